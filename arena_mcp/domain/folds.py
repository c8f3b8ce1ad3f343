"""How a lane's events add up to its status, and when its clock runs.

The store, the terminal and the trajectory all use this module. The browser has the same rules in
web/static/js/run/fold.js, and tests/web/test_fold.py checks that the two agree.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from arena_mcp.domain import events
from arena_mcp.domain.blame import Failure
from arena_mcp.domain.events import Event, parse_event
from arena_mcp.domain.results import LaneEntrant, LaneStatus
from arena_mcp.domain.text import one_line

MAX_FLAGS = 5
"""A status shows the first few; the report has them all."""


def advance(lane: LaneStatus, event: Event) -> LaneStatus:
    """The lane's status after one more of its events."""
    if type(event) is Event:  # A user's program may pass an event whose data is still a dict.
        event = parse_event(event.model_dump())
    changes = dict(event.metrics or {}) | {"phase": event.phase, "seconds": event.seconds, "last_action": action(event)}
    match event:
        case events.LaneStartedEvent(data=start):
            lane = LaneStatus(**lane.model_dump(include={*LaneEntrant.model_fields, "repeat"}), attempts=start.attempt)
        case events.TraceEvent(data=trace):
            changes["trace_url"] = trace.url
        case events.TestResultEvent(data=tests) if tests.stage in ("lane", "judge"):
            changes |= {"tests_passed": tests.passed, "tests_total": tests.total}
        case events.VerdictEvent(data=judgement):
            changes |= {"verdict": judgement.verdict, "reason": one_line(judgement.reason, 600), "phase": "done"}
            changes |= {"failure": judgement.failure, "flags": judgement.flags[:MAX_FLAGS], "cause": judgement.cause}
            changes["loaded"] = judgement.loaded
            if judgement.size:
                changes |= {"files_changed": judgement.size.files, "lines_changed": judgement.size.lines}
            if judgement.tests.total:
                changes |= {"tests_passed": judgement.tests.passed, "tests_total": judgement.tests.total}
    return lane.model_copy(update={name: value for name, value in changes.items() if value is not None})


def action(event: Event) -> str | None:
    """What the lane is doing, if this event says."""
    match event:
        case events.CommandStartEvent() | events.CommandEvent():
            text = f"$ {event.command}"
        case events.FileReadEvent():
            text = f"read {event.path}"
        case events.FileWriteEvent(data=write):
            text = f"{'could not write' if write.error else 'wrote'} {event.path}"
        case events.ToolEvent(data=tool):
            text = tool.name
        case events.WaitingEvent() if event.duration_ms is not None:
            text = "working"
        case events.WaitingEvent() | events.AttemptEvent() | events.LlmEndEvent() if event.message:
            text = event.message
        case events.VerdictEvent(data=judgement):
            text = "stopped" if judgement.failure is Failure.CANCELLED else "judged"
        case _:
            return None
    return one_line(text, 160 if isinstance(event, events.WaitingEvent) else 80)


@dataclass(frozen=True)
class ClockState:
    """What a lane's events say about its `Clock`, so that a view can keep counting between events.

    Each event carries the exact working time, which corrects the count for anything that sends no event.
    """

    work: Literal["agent", "puzzle", "verifier"] | None = None
    """The timed work in progress. Forking, loading the agent and judging are not timed."""
    agent_loading: bool = False
    waits: int = 0
    commands: int = 0
    streaming: bool = False

    @property
    def running(self) -> bool:
        """Subagents work in parallel, so a wait stops the clock only if nothing else is in progress."""
        return self.work is not None and (not self.waits or self.commands > 0 or self.streaming)


def advance_clock(clock: ClockState, event: Event) -> ClockState:
    """The state of the lane's clock after one more of its events."""
    match event:
        case events.LaneStartedEvent() | events.PatchEvent() | events.VerdictEvent():
            return ClockState()
        case events.PhaseEvent(phase="cancelled"):
            return ClockState()
        case events.BriefingEvent():
            return ClockState(agent_loading=True)
        # An agent announces a phase once it has loaded. It names its own phases, so later ones change nothing.
        case events.PhaseEvent() if clock.agent_loading and event.phase != "starting":
            return replace(clock, work="agent", agent_loading=False)
        case events.PhaseEvent() if clock.work in (None, "verifier"):
            return replace(clock, work="verifier" if event.phase == "writing" else None)
        case events.PuzzleEvent():
            return ClockState(work="puzzle")
        case events.TestResultEvent() if clock.work == "puzzle":  # The round is over.
            return ClockState()
        case events.WaitingEvent(duration_ms=None, data=wait):
            # Any wait but the one for a slot follows a failed call, whose reply has stopped arriving.
            return replace(clock, waits=clock.waits + 1, streaming=clock.streaming and wait.on == "slot")
        case events.WaitingEvent():
            return replace(clock, waits=max(0, clock.waits - 1))
        case events.CommandStartEvent():
            return replace(clock, commands=clock.commands + 1)
        case events.CommandEvent():
            return replace(clock, commands=max(0, clock.commands - 1))
        case events.LlmChunkEvent():
            return replace(clock, streaming=True)
        case events.LlmEndEvent():
            return replace(clock, streaming=False)
    return clock


def fastest_solver(lanes: Iterable[LaneStatus]) -> LaneStatus | None:
    return min((lane for lane in lanes if lane.verdict == "solved"), key=lambda lane: lane.seconds, default=None)
