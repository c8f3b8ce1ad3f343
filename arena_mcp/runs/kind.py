"""What a kind of run must provide. The log is a run's only memory, so `conduct` and `play` may start again."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Generic, TypeVar

from arena_mcp.domain.folds import fastest_solver
from arena_mcp.domain.requests import RunKind, Start
from arena_mcp.domain.results import LaneStatus, Report
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway, Model
from arena_mcp.runs.context import Lane, Record, Run
from arena_mcp.settings import Settings

R = TypeVar("R", bound=Start)


@dataclass(frozen=True)
class Seat:
    """A lane to be."""

    agent: str
    model: Model | None = None
    challenge: str | None = None
    repeat: int = 1


@dataclass(frozen=True)
class Plan:
    subject: str | None
    """Shown as the run's challenge."""
    seats: list[Seat] = field(default_factory=list)
    isolation: str | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    """What `recall` gives from the start, such as a seed that was drawn."""
    private: bool = False
    """Kept out of history and leaderboards, and deleted after a day."""


class Kind(ABC, Generic[R]):
    request: type[R]

    @abstractmethod
    async def plan(self, request: R, settings: Settings, gateway: Gateway) -> Plan:
        """Quick checks, while the client waits. An `ArenaError` refuses the run, and nothing is stored."""

    @abstractmethod
    async def conduct(self, run: Run[R]) -> None:
        """Prepare, then `run.play` the lanes. Returning finishes the run; an `ArenaError` ends it in `error`."""

    async def play(self, lane: Lane[R]) -> Judgement:
        """One lane, on any worker. A `Fault` that escapes is blamed by the table."""
        raise NotImplementedError

    @abstractmethod
    async def summary(self, record: Record[R]) -> str:
        """A sentence to read aloud, while the run goes on or once `record.row.state` is finished."""

    @abstractmethod
    async def report(self, record: Record[R]) -> dict[str, Any]:
        """The fields of the report besides run_id, kind, state and summary. The run may be in any state."""

    @abstractmethod
    def markdown(self, report: Report) -> str: ...

    def winner(self, lanes: list[LaneStatus]) -> int | None:
        fastest = fastest_solver(lanes)
        return fastest.lane if fastest else None


_KINDS: dict[RunKind, tuple[str, str]] = {
    "race": ("race", "Race"),
    "audit": ("audit", "Audit"),
    "arcade": ("arcade", "Arcade"),
    "tournament": ("tournament", "Tournament"),
    "import": ("imports", "Import"),
}


@cache
def kind_of(name: RunKind) -> Kind[Any]:
    """Imported on first use: a race should not wait for the arcade's word list."""
    module, attribute = _KINDS[name]
    kind: Kind[Any] = getattr(import_module(f"arena_mcp.runs.{module}"), attribute)()
    return kind
