"""How events add up to a status."""

from collections.abc import Iterable

from arena_mcp.domain.events import Event, EventType
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.text import one_line
from arena_mcp.domain.verdicts import Judgement

MAX_FLAGS = 5
"""A status shows the first few; the report has them all."""


def advance(lane: LaneStatus, event: Event) -> LaneStatus:
    """The lane's status after one more of its events."""
    if event.type is EventType.LANE_STARTED:
        lane = LaneStatus(**lane.model_dump(include={"lane", "agent", "model", "challenge", "repeat"}))
    changes = dict(event.metrics or {}) | {"phase": event.phase, "seconds": event.seconds, "last_action": action(event)}
    match event.type:
        case EventType.TRACE:
            changes["trace_url"] = event.data["url"]
        case EventType.TEST_RESULT if event.data.get("stage") in ("lane", "judge"):
            changes |= {"tests_passed": event.data.get("passed"), "tests_total": event.data.get("total")}
        case EventType.VERDICT:
            judgement = Judgement.model_validate(event.data)
            changes |= {"verdict": judgement.verdict, "reason": one_line(judgement.reason, 600), "phase": "done"}
            changes |= {"failure": judgement.failure, "flags": judgement.flags[:MAX_FLAGS]}
            if judgement.tests.total:
                changes |= {"tests_passed": judgement.tests.passed, "tests_total": judgement.tests.total}
    return lane.model_copy(update={name: value for name, value in changes.items() if value is not None})


def action(event: Event) -> str | None:
    """What the lane is doing, if this event says."""
    match event.type:
        case EventType.COMMAND_START | EventType.COMMAND:
            text = f"$ {event.command}"
        case EventType.FILE_READ:
            text = f"read {event.path}"
        case EventType.FILE_WRITE:
            text = f"{'could not write' if event.data.get('error') else 'wrote'} {event.path}"
        case EventType.TOOL:
            text = str(event.data.get("name", event.message))
        case EventType.WAITING if event.duration_ms is not None:
            text = "working"
        case EventType.WAITING | EventType.ATTEMPT | EventType.LLM_END if event.message:
            text = event.message
        case EventType.VERDICT:
            text = "judged"
        case _:
            return None
    return one_line(text, 160 if event.type is EventType.WAITING else 80)


def fastest_solver(lanes: Iterable[LaneStatus]) -> LaneStatus | None:
    return min((lane for lane in lanes if lane.verdict == "solved"), key=lambda lane: lane.seconds, default=None)
