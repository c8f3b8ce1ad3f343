"""What the terminal knows of a run: a fold over its events, the same live and in a replay."""

from collections import deque
from dataclasses import dataclass, field

from arena_mcp.domain.event_data import Metrics
from arena_mcp.domain.events import Event, EventType
from arena_mcp.domain.results import Progress

MAX_PANES = 6
"""With more lanes than this, each gets a row."""
KEPT_EVENTS = 60
KEPT_CHARACTERS = 4000


@dataclass
class LaneView:
    number: int
    agent: str = ""
    model: str | None = None
    challenge: str | None = None
    phase: str = "queued"
    verdict: str | None = None
    metrics: Metrics = field(default_factory=Metrics)
    recent: deque[Event] = field(default_factory=lambda: deque(maxlen=KEPT_EVENTS))
    stream: str = ""
    """The reply that is still arriving."""
    channel: str | None = None
    puzzle: Event | None = None
    attempt: Event | None = None
    seconds: float = 0.0
    working_since: float | None = None
    """When `seconds` was true, if the lane's clock is running."""

    @property
    def entrant(self) -> str:
        return f"{self.agent}@{self.model}" if self.model else self.agent

    @property
    def name(self) -> str:
        """In the arcade every lane has the same agent, and the model is the player."""
        return (self.agent == "arcade" and self.model) or self.agent

    def clock(self, now: float) -> float:
        return self.seconds + (max(0.0, now - self.working_since) if self.working_since else 0.0)

    def take(self, event: Event) -> None:
        self.phase = event.phase or self.phase
        self.metrics = event.metrics or self.metrics
        self._keep_time(event)
        match event.type:
            case EventType.LLM_CHUNK:
                gap = " " if event.data.get("channel") != self.channel else ""
                self.stream = (self.stream + gap + event.message)[-KEPT_CHARACTERS:]
                self.channel = event.data.get("channel")
                return
            case EventType.LANE_ADDED:
                self.agent, self.model = event.data["agent"], event.data.get("model")
                self.challenge = event.data.get("challenge")
            case EventType.LLM_END | EventType.LANE_STARTED:
                self.stream = ""
            case EventType.PUZZLE:
                self.puzzle, self.attempt = event, None
            case EventType.ATTEMPT:
                self.attempt = event
            case EventType.VERDICT:
                self.verdict, self.stream = event.data["verdict"], ""
        self.recent.append(event)

    def _keep_time(self, event: Event) -> None:
        if event.seconds is None:
            return
        working = self.working_since is not None or event.seconds > self.seconds
        if event.type in (EventType.BRIEFING, EventType.PUZZLE):
            working = True
        elif event.type is EventType.WAITING:
            working = event.duration_ms is not None and event.seconds > 0
        elif event.type in (EventType.LANE_STARTED, EventType.PATCH, EventType.VERDICT):
            working = False
        self.seconds, self.working_since = event.seconds, event.at if working else None


@dataclass
class Board:
    title: str
    lanes: dict[int, LaneView] = field(default_factory=dict)
    progress: Progress | None = None
    notices: deque[Event] = field(default_factory=lambda: deque(maxlen=3))
    state: str = "queued"

    def take(self, event: Event) -> None:
        if event.type is EventType.PROGRESS:
            self.progress = Progress.model_validate(event.data)
        elif event.lane is not None:
            if event.lane not in self.lanes:
                self.lanes[event.lane] = LaneView(event.lane)
            if event.type is EventType.VERDICT and len(self.lanes) > MAX_PANES:
                self.lanes[event.lane].recent.clear()  # A row shows only the last, and there may be thousands.
            self.lanes[event.lane].take(event)
        elif event.type is EventType.RUN_STATE:
            self.state, self.progress = event.data["state"], None
        else:
            self.notices.append(event)
