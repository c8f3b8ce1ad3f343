"""Generated tests and their findings as Markdown that can be pasted into a pull request."""

from collections.abc import Sequence

from arena_mcp.domain.evidence.audits import Citation, GeneratedTest, Verification
from arena_mcp.domain.evidence.reports import AuditReport
from arena_mcp.domain.text import clip, count, fenced, inline
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.reports.markdown.parts import flag_markdown, table

HEADLINES = {"defect_found": "defect found", "no_defect_found": "no defect found", None: "under way"}
FAILURES = {"assertion": "an assertion failed", "exception": "the code raised", "broken": "the test is broken"}
MAX_NOTES = 10
MAX_PART_CHARS = 12_000
"""For each long part, so that the whole fits the 65,536 characters of a GitHub comment."""
UNVALIDATED = "There is no reference to check the generated tests against, so read a failing one before believing it."


def audit_markdown(report: AuditReport) -> str:
    tests = report.generated_tests
    existing = f"Existing tests: {report.tests_passed} of {report.tests_total} pass." if report.tests_total else ""
    parts = [
        f"# Audit: {HEADLINES.get(report.outcome, report.outcome)}",
        inline(report.summary),
        f"{existing} {f'Compared with {inline(report.base)}.' if report.base else ''}".strip(),
        *_notes("Regressions", report.regressions),
        *_notes("Failing tests", report.failing_tests),
        *_names("Passing tests that the change removes or skips", report.dropped_tests),
        *_names("Tests that fail on the base too", report.already_failing),
        "\n".join(map(flag_markdown, report.flags)),
        *(["## Generated tests", _tests_table(tests), "" if report.validated else UNVALIDATED] if tests else []),
        *[_failure(test, report.research) for test in tests if test.output or test.set_aside][:MAX_NOTES],
        *(["## References", "\n".join(map(_citation, report.research))] if report.research else []),
        *(f"> {inline(caveat)}" for caveat in report.caveats if caveat[:60] not in report.summary),
        _folded("Diff", report.patch, "diff"),
        _folded("Test source", report.test_source),
        _folded("Execution log", report.execution_log),
        f"Arena run `{report.run_id}`. The score counts checks that ran; it is no probability that the code is right.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def verification_markdown(verification: Verification) -> str:
    rows = [(found.lane, found.outcome, f"{found.score.passed}/{found.score.total}") for found in verification.lanes]
    differences = [
        f"- {inline(found.name)} passes on {_lanes(found.passes)} and fails on {_lanes(found.fails)}"
        + ("." if found.valid else ", but it was set aside.")
        for found in verification.differences
    ]
    parts = [
        "## Generated tests",
        table(("Lane", "Outcome", "Valid tests passed"), rows) if rows else "",
        "\n".join(differences) or "No generated test tells the passing patches apart.",
        "" if verification.validated else UNVALIDATED,
        *(f"> {inline(caveat)}" for caveat in verification.caveats),
        _folded("Test source", verification.test_source),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _lanes(numbers: list[int]) -> str:
    return f"lane{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def _tests_table(tests: Sequence[GeneratedTest]) -> str:
    rows = [(t.name, t.on_candidate, t.on_reference or "none", "yes" if t.valid else "set aside") for t in tests[:50]]
    return table(("Test", "Candidate", "Reference", "Valid"), rows)


def _failure(test: GeneratedTest, research: Sequence[Citation]) -> str:
    parts = [
        f"### {inline(test.name)}: {FAILURES.get(test.failure or '', test.on_candidate.replace('_', ' '))}",
        inline(f"{test.rationale} {f'Set aside: {test.set_aside}' if test.set_aside else ''}"),
        "\n".join(_citation(citation) for citation in research if test.name in citation.tests),
        fenced(clip(test.output, 800)) if test.output else "",
    ]
    return "\n\n".join(filter(None, parts))


def _citation(citation: Citation) -> str:
    found = "stands in" if citation.matched else "was not found in"
    by = f", cited by {inline(', '.join(citation.tests))}" if citation.tests else ""
    return f"- “{inline(clip(citation.excerpt, 400))}” {found} {inline(citation.url)}{by}"


def _notes(title: str, notes: Sequence[TestNote]) -> list[str]:
    shown = [f"**{inline(n.id)}**\n\n{fenced(clip(n.message, 800) or n.outcome)}" for n in notes[:MAX_NOTES]]
    return [f"## {title}", *shown, _more(len(notes))] if notes else []


def _names(title: str, names: Sequence[str]) -> list[str]:
    listed = "\n".join(f"- {inline(name)}" for name in names[:MAX_NOTES])
    return [f"## {title}", listed, _more(len(names))] if names else []


def _more(total: int) -> str:
    return f"And {count(total - MAX_NOTES, 'more test')}." if total > MAX_NOTES else ""


def _folded(title: str, text: str, language: str = "") -> str:
    return (
        f"<details><summary>{title}</summary>\n\n{fenced(clip(text, MAX_PART_CHARS), language)}\n\n</details>"
        if text
        else ""
    )
