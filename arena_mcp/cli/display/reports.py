"""The final output and exit status for each kind of run."""

from collections.abc import Callable
from typing import Any

from rich.rule import Rule
from rich.text import Text

from arena_mcp.cli.display.event_text import diff_line
from arena_mcp.cli.display.standings import show_comparisons, show_grid, show_standings
from arena_mcp.cli.display.tables import show_table
from arena_mcp.cli.terminal import Exit, duration, joined, money, plain, show, word
from arena_mcp.cli.wording import with_flags
from arena_mcp.domain.evidence.audits import Findings, GeneratedTest, Verification
from arena_mcp.domain.evidence.cross_tests import lanes_of
from arena_mcp.domain.evidence.lane_facts import lane_facts
from arena_mcp.domain.evidence.reports import ImportReport, RaceReport
from arena_mcp.domain.evidence.tournaments import Conclusion
from arena_mcp.domain.results import ENDED, LaneReport, LaneStatus, Report, Status
from arena_mcp.domain.text import count, one_line

ReportJson = dict[str, Any]
"""The result of `get_report`, whose fields depend on the kind of run."""
MAX_DIFF_LINES = 120
MAX_LISTED = 10
MAX_CROSS_TESTS = 30


def exit_status(status: Status, report: ReportJson) -> Exit:
    verdicts = {lane.verdict for lane in status.lanes}
    if status.state == "error" and not status.failure and not any(lane.seconds for lane in status.lanes):
        return Exit.BAD_INPUT  # Preparation failed: a bad clone or setup, or tests that already pass.
    if status.kind == "audit":
        return _audit_status(report) if status.state == "finished" else Exit.UNDECIDED
    won = bool(ImportReport.model_validate(report).challenges) if status.kind == "import" else "solved" in verdicts
    if won:
        return Exit.OK
    decided = status.kind == "import" or (verdicts & {"failed", "suspect"} and "unverified" not in verdicts)
    return Exit.FAILED if decided and status.state == "finished" else Exit.UNDECIDED


def _audit_status(report: ReportJson) -> Exit:
    """A failing generated test counts only if a reference validated it. Existing tests always count."""
    found = Findings.model_validate(report)
    if found.regressions or found.failing_tests or (found.outcome == "defect_found" and found.validated):
        return Exit.FAILED
    return Exit.OK if found.outcome == "no_defect_found" else Exit.UNDECIDED


def show_report(status: Status, report: ReportJson, *, one_lane: bool = False) -> None:
    """Prints the verdict last, so that it is still on screen after a long report."""
    if one_lane:
        for lane in Report.model_validate(report).lanes:
            _lane(lane, status.run_id)
    elif body := _BODIES.get(status.kind):
        body(status, report)
    show_summary(status)


def show_summary(status: Status) -> None:
    show("", plain(with_flags(status.summary), "bold red" if status.state == "error" else "bold"))
    if status.error and status.error not in status.summary:
        show(plain(with_flags(status.error), "red"))
    if status.kind == "race" and any(lane.verdict == "unverified" for lane in status.lanes):
        show(plain(f"arena apply {status.run_id} --lane N", "dim"))
    next_step = f"arena replay {status.run_id}" if status.state in ENDED else f"arena status {status.run_id} --watch"
    show(*(plain(line, "dim") for line in (next_step, status.dashboard_url) if line))


def show_lanes(status: Status) -> None:
    several = len({lane.challenge for lane in status.lanes}) > 1
    score = "rounds" if status.kind == "arcade" else "tests"
    show_table(
        ["lane", "entrant", "verdict", "challenge", score, "time", "tokens", "cost", "calls", "tools", "repairs"],
        (
            [
                f"{lane.lane}{' ★' * (lane.lane == status.winner)}",
                _name(lane, status),
                word(lane.verdict) or lane.phase,
                lane.challenge if several else None,
                f"{lane.tests_passed}/{lane.tests_total}" if lane.tests_total else None,
                duration(lane.seconds),
                "unknown" if lane.is_guest else f"{'~' * lane.tokens_estimated}{lane.tokens:,}",
                money(lane.cost_usd),
                None if lane.is_guest else lane.model_calls,
                lane.tool_calls or None,
                lane.repairs or None,
            ]
            for lane in status.lanes
        ),
    )


def _name(lane: LaneStatus, status: Status) -> str:
    if status.kind == "arcade":
        return lane.model or lane.agent
    return lane.entrant if len({other.model for other in status.lanes} - {None}) > 1 else lane.configured_agent


def _race(status: Status, report: ReportJson) -> None:
    race = RaceReport.model_validate(report)
    lanes = race.lanes
    for lane in lanes:
        if lane.verdict:
            _lane(lane, status.run_id)
    if race.cross_tests or race.cross_test_notes:
        _cross_tests(race)
    if race.verification:
        _verification(race.verification)
    if lanes:
        show(Rule(style="bright_black"))
    for note in dict.fromkeys(lane.tests.note for lane in lanes if lane.tests.note):
        show(plain(note, "dim"))
    show_lanes(status)


def _lane(lane: LaneReport, run_id: str) -> None:
    heading = joined([plain(f"{lane.lane} {lane.configured_agent}", "bold"), lane.model, word(lane.verdict)])
    show(Rule(heading, align="left", style="bright_black"), lane.reason or "")
    show(*(plain(f"{name}: {text}", "dim") for name, text in lane_facts(lane).items()))
    for flag in lane.flags:
        place = ":".join(str(part) for part in (flag.file, flag.line) if part)
        show(plain(f"flag {flag.kind}{f' at {place}' * bool(place)}: {flag.message}", "yellow"))
    for test in lane.tests.failed[:MAX_LISTED]:
        show(joined([plain(f"{test.outcome} {test.id}", "red"), one_line(test.message, 160)], ": "))
    lines = lane.patch.removesuffix("\n").split("\n")
    diff = Text("\n", no_wrap=True).join(map(diff_line, lines[:MAX_DIFF_LINES]))
    show(diff if lane.patch else plain("No changes.", "dim"))
    if len(lines) > MAX_DIFF_LINES:
        rest = count(len(lines) - MAX_DIFF_LINES, "more line")
        show(plain(f"… {rest}: arena export {run_id} --format patch --lane {lane.lane}", "dim"))
    if lane.left_out_patch:
        show(plain(f"Other changes were left out: arena export {run_id} --format markdown", "dim"))


def _cross_tests(race: RaceReport) -> None:
    show(Rule(plain("Cross tests", "bold"), align="left", style="bright_black"))
    tests, lanes = race.cross_tests[:MAX_CROSS_TESTS], lanes_of(race.cross_tests)
    show_table(
        ["test", "by", "base", *(f"lane {lane}" for lane in lanes)],
        (
            [plain(it.test, "yellow" * it.disagree), it.author, it.on_base, *(word(it.on_lanes[n]) for n in lanes)]
            for it in tests
        ),
        essential=len(lanes) + 3,
        wraps="test",
    )
    if rest := len(race.cross_tests) - len(tests):
        show(plain(f"… {count(rest, 'more test')}: arena export {race.run_id} --format markdown", "dim"))
    for test in [test for test in tests if test.disagree][:MAX_LISTED]:
        for lane, message in test.messages.items():
            show(joined([plain(f"lane {lane} fails {test.test}", "yellow"), message], ": "))
    show(*(plain(note, "dim") for note in race.cross_test_notes))


def _verification(found: Verification) -> None:
    show(Rule(plain("Generated tests", "bold"), align="left", style="bright_black"))
    by_test: dict[str, dict[int, GeneratedTest]] = {}
    for lane in found.lanes:
        for test in lane.generated_tests:
            by_test.setdefault(test.name, {})[lane.lane] = test
    numbers = [lane.lane for lane in found.lanes]
    show_table(
        ["test", *(f"lane {number}" for number in numbers)],
        ([name, *(_behaviour(tests.get(number)) for number in numbers)] for name, tests in by_test.items()),
        essential=len(numbers) + 1,
        wraps="test",
    )
    for difference in found.differences:
        passes, fails = (", ".join(map(str, lanes)) for lanes in (difference.passes, difference.fails))
        show(plain(f"Solved patches differ on {difference.name}: lane {passes} passes, {fails} fails.", "yellow"))
    show(*(plain(caveat, "dim") for caveat in found.caveats))


def _behaviour(test: GeneratedTest | None) -> Text:
    if test is None or not test.valid:
        return plain(f"{test.on_candidate} (set aside)" if test else "", "dim")
    return plain(test.on_candidate, "red" if test.finds_defect else "green" if test.on_candidate == "passed" else "")


def _arcade(status: Status, report: ReportJson) -> None:
    show("")
    show_lanes(status)
    for lane in status.lanes:
        if lane.reason and lane.verdict != "solved":
            show(plain(f"{lane.lane} {lane.model}: {lane.reason}", "dim"))


def _tournament(status: Status, report: ReportJson) -> None:
    conclusion = Conclusion.model_validate(report)
    show_grid(conclusion.grid)
    show_standings(conclusion.standings)
    show_comparisons(conclusion.comparisons)


def _import(status: Status, report: ReportJson) -> None:
    imported = ImportReport.model_validate(report)
    show("")
    rows = ([each.name, with_flags(each.reason)] for each in imported.rejected)
    show_table(["rejected", "reason"], rows, wraps="reason")
    show(*(plain(f"kept {challenge}", "green") for challenge in imported.challenges))


_BODIES: dict[str, Callable[[Status, ReportJson], None]] = {
    "race": _race,
    "arcade": _arcade,
    "tournament": _tournament,
    "import": _import,
}
