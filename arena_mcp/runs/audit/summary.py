"""An audit's findings in a few sentences."""

from arena_mcp.domain.evidence.audits import IMPORTING, JUDGE, OUTSIDE_TESTS, WHOLE_COMMAND, WHOLE_SUITE, Findings
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import TestNote

OPENINGS = {"defect_found": "Found a defect", "no_defect_found": "Found no defect"}
NOT_TESTS = {
    IMPORTING: "the code cannot be imported",
    JUDGE: "the judge does not accept the patch",
    OUTSIDE_TESTS: "the run fails outside any test",
    WHOLE_COMMAND: "the test command fails",
    WHOLE_SUITE: "the tests cannot be built or loaded",
}


def findings_in_words(findings: Findings) -> str:
    facts = [*_existing(findings), *_generated(findings)]
    if findings.dropped_tests:
        facts.append(f"it removes or skips {count(len(findings.dropped_tests), 'passing test')}")
    if findings.flaky_tests:
        facts.append(f"{count(len(findings.flaky_tests), 'flaky test')} did not count")
    sentences = [f"{OPENINGS.get(findings.outcome or '', 'Inconclusive')}: {'; '.join(facts)}."]
    if findings.base:
        sentences.append(f"Compared with {findings.base}.")
    if findings.caveats and not findings.generated_tests:
        sentences.append(one_line(findings.caveats[-1], 300))
    return " ".join(sentences)


def _existing(findings: Findings) -> list[str]:
    facts = _failures(findings.regressions, "the change breaks", "test")
    facts += _failures(findings.failing_tests, "it fails", "existing test")
    if problem := findings.tests_problem:
        facts.append(problem[0].lower() + problem[1:].removesuffix("."))
    if not findings.generated_tests and findings.outcome == "no_defect_found":
        facts.append("no existing test regressed")
    return facts


def _failures(notes: list[TestNote], verb: str, noun: str) -> list[str]:
    others = list(dict.fromkeys(NOT_TESTS[note.id] for note in notes if note.id in NOT_TESTS))
    tests = [one_line(note.id, 120) for note in notes if note.id not in NOT_TESTS]
    if not tests:
        return others
    return [f"{verb} {count(len(tests), noun)}, {'such as ' if tests[1:] else ''}{tests[0]}", *others]


def _generated(findings: Findings) -> list[str]:
    tests, score = findings.generated_tests, findings.score
    if defects := sum(test.finds_defect for test in tests):
        backing = "the reference passes them" if findings.validated else "unvalidated, as there is no reference"
        facts = [f"it fails {defects} of {count(score.total, 'generated test')} ({backing})"]
    elif score.total:
        facts = [f"it passes {score.passed} of {count(score.total, 'generated test')}"]
    else:
        facts = ["no valid generated test ran" if tests else "no tests were generated"]
    if aside := sum(not test.valid for test in tests):
        facts.append(f"{count(aside, 'generated test')} had to be set aside")
    return facts
