"""What a run stores besides its events, so that a restarted coordinator and every lane can read it.

The keys and the fields are part of the stored format.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter

from arena_mcp.domain.challenge import Challenge
from arena_mcp.gateway import Model
from arena_mcp.judge import ExpectedTests
from arena_mcp.settings import Settings
from arena_mcp.store.cost import COSTS_OUTSIDE_LANES

T = TypeVar("T")


@dataclass(frozen=True)
class Note(Generic[T]):
    key: str
    type: type[T]

    def parse(self, stored: Any) -> T:
        value: T = _adapter(self.type).validate_python(stored)  # type: ignore[arg-type]
        return value


class AuditBase(BaseModel):
    base: str | None
    """The name of what an audited branch is compared with."""
    commit: str | None = None
    """The commit that the branch was at."""


SETTINGS = Note("settings", Settings)
MODELS = Note("models", dict[str, Model])
"""Every model that the run uses, by id."""
SILENT_MODELS = Note("silent_models", dict[str, str])
"""The problem with each model that did not answer its trial call, by id."""
VERIFIER = Note("verifier", Model)
AUDIT_BASE = Note("candidate", AuditBase)
COLLECTION = Note("collection", str)
SEED = Note("seed", int)
ANYTIME = Note("anytime", bool)
"""An extended tournament's number of challenges was not fixed beforehand."""
MINED = Note("mined", bool)
"""A tournament has finished mining, and has all its lanes."""
MINING_COSTS = Note(COSTS_OUTSIDE_LANES, list[float])
"""A tournament calls no model outside its lanes after mining."""


def request(request_type: type[T]) -> Note[T]:
    return Note("request", request_type)


def challenge(name: str) -> Note[Challenge]:
    """A run with several challenges names each. A run with one uses the empty name."""
    return Note(f"challenge:{name}", Challenge)


def expected_tests(name: str) -> Note[ExpectedTests]:
    return Note(f"exam:{name}", ExpectedTests)


def install_failure(agent: str) -> Note[str]:
    return Note(f"install_failure:{agent}", str)


@cache
def _adapter(note_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(note_type)
