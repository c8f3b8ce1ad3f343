"""Generated tests and their findings as Markdown that can be pasted into a pull request."""

from collections.abc import Sequence

from arena_mcp.domain.evidence.audits import Citation, GeneratedTest, Verification
from arena_mcp.domain.evidence.reports import AuditReport
from arena_mcp.domain.text import clip, count, fenced, inline
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.reports.markdown.parts import flag_markdown, table

FAILURES = {"assertion": "an assertion failed", "exception": "the code raised", "broken": "the test is broken"}
MAX_NOTES = 10
MAX_NAMES = 30
MAX_PART_CHARS = 12_000
"""For each long part, so that the whole fits the 65,536 characters of a GitHub comment."""
UNVALIDATED = "There is no reference to check the generated tests against, so read a failing one before believing it."
BROKEN = "These tests cannot run, so they say nothing about the code. Fix them, or install what they need."
SCORE = "A model wrote these tests from the stated behaviour. Passing them does not prove that the code is right."


def audit_markdown(report: AuditReport) -> str:
    if report.error:
        parts = [
            "# Audit: could not finish",
            fenced(clip(report.error, MAX_PART_CHARS)),
            f"Subject: {inline(report.subject)}.",
        ]
    elif report.state != "finished" or report.outcome is None:
        title = "cancelled" if report.state == "cancelled" else "under way"
        parts = [f"# Audit: {title}", inline(report.summary), f"Subject: {inline(report.subject)}."]
    else:
        parts = [
            f"# Audit: {report.outcome.replace('_', ' ')}",
            inline(report.summary),
            *_failing_tests(report),
            *_subject(report),
            *_other_existing_tests(report),
            *_generated_tests(report),
            *(f"> {inline(caveat)}" for caveat in report.caveats if caveat[:60] not in report.summary),
            _folded("Diff", report.patch, "diff"),
            _folded("Test source", report.test_source),
            _folded("Execution log", report.execution_log),
        ]
    return "\n\n".join([*filter(None, parts), f"Arena run `{report.run_id}`."]) + "\n"


def verification_markdown(verification: Verification) -> str:
    rows = [(found.lane, found.outcome, f"{found.score.passed}/{found.score.total}") for found in verification.lanes]
    differences = [
        f"- {inline(found.name)} passes on {_lanes(found.passes)} and fails on {_lanes(found.fails)}"
        + ("." if found.valid else ", but it was set aside.")
        for found in verification.differences
    ]
    results = [
        table(("Lane", "Outcome", "Valid tests passed"), rows),
        "\n".join(differences) or "No generated test tells the passing patches apart.",
        "" if verification.validated else UNVALIDATED,
    ]
    parts = [
        "## Generated tests",
        *(results if any(found.generated_tests for found in verification.lanes) else ["No generated test ran."]),
        *(f"> {inline(caveat)}" for caveat in verification.caveats),
        _folded("Test source", verification.test_source),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _failing_tests(report: AuditReport) -> list[str]:
    parts = [
        *_notes("Regressions", report.regressions),
        *_notes("Failing tests", report.failing_tests),
        *_notes("Broken tests", report.broken_tests, BROKEN),
    ]
    if report.tests_problem and not report.broken_tests:
        output = fenced(report.tests_output) if report.tests_output else ""
        parts += ["## The existing tests could not check the code", inline(report.tests_problem), output]
    return parts


def _subject(report: AuditReport) -> list[str]:
    facts = {
        "Subject": report.subject,
        "Commit": report.commit and report.commit[:8],
        "Compared with": report.base,
        "Test command": report.test_command,
        "Verifier's model": report.lanes[-1].model if report.lanes else None,
    }
    behaviour = clip(report.expected_behavior, MAX_PART_CHARS)
    parts = [
        "## What was audited",
        "\n".join(f"- {name}: {inline(value)}" for name, value in facts.items() if value),
        f"### Stated behaviour\n\n{fenced(behaviour, 'text')}" if behaviour else "No behaviour was stated.",
    ]
    # Pasted code is deleted after a day, so the report keeps all of it.
    pasted = {"Pasted code": report.pasted_source, "Pasted tests": report.pasted_tests}
    parts += [f"### {title}\n\n{fenced(text, 'python')}" for title, text in pasted.items() if text]
    if report.pasted_source and report.patch:
        parts.append("The results are for this code after the repair, which is under Diff.")
    return parts


def _other_existing_tests(report: AuditReport) -> list[str]:
    counted = f"{report.tests_passed:,} of {count(report.tests_total, 'test')} passed." if report.tests_total else ""
    parts = [
        counted if report.by_id or report.tests_problem else "Only the command's exit status could be read.",
        "\n".join(map(flag_markdown, report.flags)),
        *_names("Passing tests that the change removes or skips", report.dropped_tests),
        *_names("Tests that fail on the base too", report.already_failing),
        *_names("Flaky tests, which do not count", report.flaky_tests),
    ]
    return ["## Existing tests", *parts] if any(parts) else []


def _generated_tests(report: AuditReport) -> list[str]:
    tests = sorted(report.generated_tests, key=lambda test: not test.finds_defect)  # Long lists are cut short.
    return [
        *(["## Generated tests", SCORE, _tests_table(tests), "" if report.validated else UNVALIDATED] if tests else []),
        *[_failure(test, report.research) for test in tests if test.output or test.set_aside][:MAX_NOTES],
        *(["## References", "\n".join(map(_citation, report.research))] if report.research else []),
    ]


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
    excerpt, url = f"“{inline(clip(citation.excerpt, 400))}”", inline(citation.url)
    if not citation.tests:
        return f"- {url} was shown to the verifier, and no test cites it: {excerpt}"
    found = (
        "stands in" if citation.matched else "was not found in" if citation.checked else "could not be checked against"
    )
    return f"- {excerpt} {found} {url}, cited by {inline(', '.join(citation.tests))}"


def _notes(title: str, notes: Sequence[TestNote], explanation: str = "") -> list[str]:
    """Tests that fail with the same message, as after a broken import, share one copy of it."""
    groups: dict[str, list[str]] = {}
    for note in notes[:MAX_NAMES]:
        groups.setdefault(clip(note.message, 800) or note.outcome, []).append(f"**{inline(note.id)}**")
    shown = list(groups.items())[:MAX_NOTES]
    parts = ["  \n".join(names) + f"\n\n{fenced(message)}" for message, names in shown]
    rest = _more(len(notes) - sum(len(names) for _, names in shown))
    return [f"## {title}", explanation, *parts, rest] if notes else []


def _names(title: str, names: Sequence[str]) -> list[str]:
    listed = "\n".join(f"- {inline(name)}" for name in names[:MAX_NOTES])
    return [f"### {title}", listed, _more(len(names) - MAX_NOTES)] if names else []


def _more(left: int) -> str:
    return f"And {count(left, 'more test')}." if left > 0 else ""


def _folded(title: str, text: str, language: str = "") -> str:
    return (
        f"<details><summary>{title}</summary>\n\n{fenced(clip(text, MAX_PART_CHARS), language)}\n\n</details>"
        if text
        else ""
    )
