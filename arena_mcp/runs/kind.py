"""What a kind of run must provide. After a crash `coordinate` and `work_on_lane` are called again, from the start."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from arena_mcp.domain.event_data import Effort
from arena_mcp.domain.folds import fastest_solver
from arena_mcp.domain.requests import Start
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway, Model
from arena_mcp.runs.lane import Lane
from arena_mcp.runs.notes import Note
from arena_mcp.runs.run import Run, StoredRun
from arena_mcp.settings import Settings

R = TypeVar("R", bound=Start)


@dataclass(frozen=True)
class Entrant:
    """Who takes a lane, and on which challenge."""

    agent: str
    model: Model | None = None
    challenge: str | None = None
    repeat: int = 1
    effort: Effort | None = None


@dataclass(frozen=True)
class Plan:
    subject: str | None
    """Shown as the run's challenge."""
    entrants: list[Entrant] = field(default_factory=list)
    """One per lane."""
    isolation: str | None = None
    notes: dict[Note[Any], Any] = field(default_factory=dict)
    """Notes that the run has from the start, such as a seed that was drawn."""
    other_models: list[Model] = field(default_factory=list)
    """Models that the run uses outside its lanes."""
    private: bool = False
    """Kept out of history and leaderboards, and deleted after a day."""

    @property
    def models(self) -> list[Model]:
        return [*(entrant.model for entrant in self.entrants if entrant.model), *self.other_models]


class Kind(ABC, Generic[R]):
    request: type[R]

    @abstractmethod
    async def plan(self, request: R, settings: Settings, gateway: Gateway) -> Plan:
        """Quick checks, while the client waits. An `ArenaError` refuses the run, and nothing is stored."""

    @abstractmethod
    async def coordinate(self, run: Run[R]) -> None:
        """Prepare the run and queue its lanes. Returning finishes the run; an `ArenaError` ends it in `error`."""

    async def work_on_lane(self, lane: Lane[R]) -> Judgement:
        """Take one queued lane to its verdict, on any worker. If a `LaneFailure` escapes, the blame table decides."""
        raise NotImplementedError

    @abstractmethod
    async def summary(self, run: StoredRun[R]) -> str:
        """A sentence to read aloud, while the run goes on or once `run.row.state` is finished."""

    @abstractmethod
    async def report(self, run: StoredRun[R]) -> dict[str, Any]:
        """The fields of the report besides run_id, kind, state and summary. The run may be in any state."""

    def winner(self, lanes: list[LaneStatus]) -> int | None:
        fastest = fastest_solver(lanes)
        return fastest.lane if fastest else None
