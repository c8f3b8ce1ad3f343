"""The parts that several kinds of report share."""

from collections.abc import Mapping, Sequence

from arena_mcp.domain.evidence.lane_facts import lane_facts
from arena_mcp.domain.results import LaneReport, Report
from arena_mcp.domain.text import fenced, inline
from arena_mcp.domain.verdicts import Flag

MAX_LISTED_TESTS = 20


def heading(report: Report) -> str:
    return f"# {report.kind.capitalize()} `{report.run_id}`\n\n{inline(report.summary)}"


def lanes_markdown(lanes: Sequence[LaneReport]) -> str:
    rows = [
        (
            lane.lane,
            lane.configured_agent,
            lane.model or "none",
            lane.verdict or "not yet",
            f"{lane.tests.passed}/{lane.tests.total}",
        )
        for lane in lanes
    ]
    return "\n\n".join([table(("Lane", "Agent", "Model", "Verdict", "Tests"), rows), *map(lane_markdown, lanes)])


def lane_markdown(lane: LaneReport) -> str:
    facts = [f"- {name}: {inline(text)}" for name, text in lane_facts(lane).items()]
    failed = [f"- Not passed: {inline(test.id)} ({test.outcome})" for test in lane.tests.failed]
    left_out = [f"- Left out: {inline(test.id)} ({test.outcome})" for test in lane.tests.left_out]
    parts = [
        f"## Lane {lane.lane}: {inline(lane.configured_agent)}, {lane.verdict or 'not judged yet'}",
        inline(f"{lane.reason or ''} {lane.tests.note}"),
        "\n".join([*facts, *map(flag_markdown, lane.flags), *_first(failed), *_first(left_out)]),
        fenced(lane.patch, "diff") if lane.patch else "No patch.",
        f"Left out of the patch:\n\n{fenced(lane.left_out_patch, 'diff')}" if lane.left_out_patch else "",
    ]
    return "\n\n".join(filter(None, parts))


def flag_markdown(flag: Flag) -> str:
    place = f" at {inline(flag.file)}{f':{flag.line}' if flag.line else ''}" if flag.file else ""
    return f"- **{inline(flag.kind)}**{place}: {inline(flag.message)}"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([inline(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table_of_columns(columns: Mapping[str, Sequence[object]]) -> str:
    """None is a missing value, and a column with no value is left out."""
    shown = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    rows = [["n/a" if cell is None else cell for cell in row] for row in zip(*shown.values(), strict=True)]
    return table(list(shown), rows)


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_LISTED_TESTS
    return lines if more <= 0 else [*lines[:MAX_LISTED_TESTS], f"- and {more:,} more"]
