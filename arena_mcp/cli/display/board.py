"""The state of a run as the terminal shows it, built from its events both live and in a replay."""

from collections import deque
from dataclasses import dataclass, field

from arena_mcp.domain import events
from arena_mcp.domain.event_data import AttemptData, Channel, ProgressData, PuzzleData, RunState
from arena_mcp.domain.events import Event
from arena_mcp.domain.folds import ClockState, advance, advance_clock
from arena_mcp.domain.results import ENDED, LaneStatus

MAX_PANES = 6
"""With more lanes than this, each gets a row instead of a pane."""
KEPT_EVENTS = 60
KEPT_CHARACTERS = 4000


@dataclass
class LaneView:
    """A lane's status, with the recent events and text that its pane shows."""

    status: LaneStatus
    clock: ClockState = field(default_factory=ClockState)
    updated_at: float = 0.0
    """When the lane's working time was `status.seconds`."""
    recent: deque[Event] = field(default_factory=lambda: deque(maxlen=KEPT_EVENTS))
    stream: str = ""
    """The reply that is still arriving."""
    channel: Channel | None = None
    puzzle: PuzzleData | None = None
    attempt: AttemptData | None = None

    @property
    def name(self) -> str:
        """In the arcade every lane has the same agent, so the model identifies the lane."""
        return (self.status.agent == "arcade" and self.status.model) or self.status.configured_agent

    def working_time(self, now: float) -> float:
        return self.status.seconds + (max(0.0, now - self.updated_at) if self.clock.running else 0.0)

    def apply(self, event: Event) -> None:
        self.status, self.clock = advance(self.status, event), advance_clock(self.clock, event)
        self.updated_at = event.at
        match event:
            case events.LlmChunkEvent(data=chunk):
                gap = " " if chunk.channel != self.channel else ""
                self.stream, self.channel = (self.stream + gap + event.message)[-KEPT_CHARACTERS:], chunk.channel
                return
            case events.LaneAddedEvent(data=added):
                self.status = self.status.model_copy(update=dict(added))
            case events.LaneStartedEvent():
                self.stream, self.puzzle, self.attempt = "", None, None
            case events.LlmEndEvent() | events.VerdictEvent():
                self.stream = ""
            case events.PuzzleEvent(data=puzzle):
                self.puzzle, self.attempt = puzzle, None
            case events.AttemptEvent(data=attempt):
                self.attempt = attempt
        self.recent.append(event)


@dataclass
class Board:
    title: str
    lanes: dict[int, LaneView] = field(default_factory=dict)
    progress: ProgressData | None = None
    notices: deque[Event] = field(default_factory=lambda: deque(maxlen=3))
    state: RunState = "queued"

    def apply(self, event: Event) -> None:
        match event:
            case events.ProgressEvent(data=progress):
                self.progress = progress
            case Event(lane=int(number)):
                if number not in self.lanes:
                    self.lanes[number] = LaneView(LaneStatus(lane=number, agent=""))
                if isinstance(event, events.VerdictEvent) and len(self.lanes) > MAX_PANES:
                    self.lanes[number].recent.clear()  # A row shows only the last, and there may be thousands of lanes.
                self.lanes[number].apply(event)
            case events.RunStateEvent(data=run):
                self.state, self.progress = run.state, None
                for lane in self.lanes.values() if run.state in ENDED else ():
                    lane.clock = ClockState()
            case _:
                self.notices.append(event)
