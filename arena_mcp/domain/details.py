"""What is shown about one challenge, and what the dashboard's forms are filled with."""

from typing import Any

from arena_mcp.domain.challenge import SourceCommit
from arena_mcp.domain.requests import RunKind
from arena_mcp.domain.results import AgentCheck, Cell, Page, Result


class ChallengeDetails(Page):
    """It never holds the reference, the text of the hidden tests or the judge's command."""

    id: str
    summary: str
    title: str
    instructions: str
    language: str
    kind: str
    collection: str | None = None
    editable: bool
    test_command: str
    failing_tests: list[str]
    """Those that a fix must make pass. For a challenge that release 0.1 added, they are known once it is run."""
    hidden: bool
    """It has hidden tests."""
    has_reference: bool
    origin: str
    commit: SourceCommit | None = None
    warnings: list[str]
    records: list[Cell]
    """Each entrant's results on the present instructions."""
    earlier_lanes: int = 0
    """Lanes that were given other instructions. They are not in `records`."""


class AgentChoice(AgentCheck):
    options: dict[str, str | bool | None]
    """The inline options that it takes, each with the value that it has if none is given."""


class AgentChoices(Result):
    agents: list[AgentChoice]
    providers: list[str]


class ModelPreview(Result):
    """What a model's name would mean to a run that started now."""

    provider: str
    name: str
    destination: str
    """A sentence on who receives the code."""
    download: str | None = None
    """A sentence on what would be downloaded first."""
    is_last_resort: bool = False
    """Nobody chose the embedded model, but no model server answered."""


class RunRequest(Result):
    kind: RunKind
    arguments: dict[str, Any]
    """Those that differ from the defaults, hidden tests and pasted code included."""
    models: list[str]
    """The id of each model that the run used, whatever the default model is by now."""
