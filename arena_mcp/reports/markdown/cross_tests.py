"""A race's cross tests: one row per test, and one column per patch."""

from arena_mcp.domain.evidence.cross_tests import CrossTest, lanes_of
from arena_mcp.domain.evidence.reports import RaceReport
from arena_mcp.domain.text import inline
from arena_mcp.reports.markdown.parts import table

ABOUT = (
    "The tests that each entrant added, run on the base and on every patch. They change no verdict: a test may expect "
    "something that only its author's patch does."
)


def cross_tests_markdown(report: RaceReport) -> str:
    tests, lanes = report.cross_tests, lanes_of(report.cross_tests)
    if not tests and not report.cross_test_notes:
        return ""
    header = ("Test", "Added by", "Base", *(f"Lane {lane}" for lane in lanes), "Patches")
    reasons = [
        f"- {inline(test.test)} fails on lane {lane}: {inline(message)}"
        for test in tests
        for lane, message in test.messages.items()
        if test.disagree and message
    ]
    grid = table(header, [_row(test, lanes) for test in tests]) if tests else ""
    parts = ["## Cross tests", ABOUT, grid, "\n".join(reasons), *map(inline, report.cross_test_notes)]
    return "\n\n".join(filter(None, parts))


def _row(test: CrossTest, lanes: list[int]) -> list[str]:
    outcomes = (it.replace("_", " ") for it in (test.on_base, *(test.on_lanes[lane] for lane in lanes)))
    return [test.test, f"lane {test.author}", *outcomes, "disagree" if test.disagree else ""]
