"""Requests that start a run, or estimate one."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from arena_mcp.domain.event_data import Effort
from arena_mcp.domain.requests.base import (
    MAX_ENTRANTS,
    Choice,
    Entrants,
    MiningMode,
    ModelName,
    Names,
    Request,
    Seed,
    Since,
    as_list,
)
from arena_mcp.domain.requests.checks import MAX_PATCH_BYTES, MAX_SOURCE_CHARS
from arena_mcp.domain.text import one_line


class Limits(Request):
    """The same for every lane of a run."""

    max_iterations: int = Field(5, ge=1, le=1000, description="Edit rounds for langgraph.")
    max_model_calls: int = Field(150, ge=1, description="Per lane, subagents included.")
    max_tokens: int | None = Field(None, ge=1, description="Per lane, prompt plus reply.")
    max_cost_usd: float | None = Field(None, gt=0, description="Per lane. Needs a price.")
    max_total_cost_usd: float | None = Field(None, gt=0, description="For the whole run.")
    timeout_seconds: float = Field(1800, gt=0, description="Working time per lane.")
    command_timeout_seconds: float = Field(120, gt=0, description="Per command or test.")
    request_timeout_seconds: float = Field(300, gt=0, description="For a silent model server.")
    temperature: float = Field(0.1, ge=0, le=2, description="For every model call.")
    strict: bool = Field(False, description="No repairs or prompted tools.")
    effort: Annotated[Effort, Choice] | None = Field(None, description="How much models reason.")


class Start(Request):
    label: str | None = Field(None, max_length=100, description="A name to group runs by.")
    request_id: str | None = Field(None, max_length=200, description="A repeat returns the same run.")


class Commands(Request):
    """How to get and test a repository."""

    ref: str | None = Field(None, description="A branch, tag or commit.")
    workdir: str | None = Field(None, description="A package's folder in a monorepo.")
    test_command: str | None = Field(None, description="Runs the tests. Default: detected.")
    setup_command: str | None = Field(None, description="Installs dependencies. Default: detected.")
    build_command: str | None = Field(None, description="Runs before the tests. Default: detected.")


class Contest(Request):
    """A request with `agents`."""

    @model_validator(mode="before")
    @classmethod
    def _explain_models(cls, arguments: Any) -> Any:
        if isinstance(arguments, dict) and "models" in arguments:
            given = as_list(arguments["models"])
            models = given[:3] if given and isinstance(given, list) else ["openai:gpt-5", "ollama:qwen3"]
            entrants = ", ".join(f"deepagents@{one_line(str(model))}" for model in models)
            raise ValueError(
                f'Unknown argument "models". To compare models, give `agents` (--agent) such as {entrants}'
            )
        return arguments


class StartRace(Contest, Limits, Start, Commands):
    challenge: str | None = Field(None, description="An id, folder or git URL. Default: a bundled bug.")
    agents: Entrants = ["langgraph", "deepagents"]
    model: ModelName = None
    instructions: str | None = Field(None, max_length=MAX_SOURCE_CHARS, description="The task: a fix or a feature.")
    tests: str | None = Field(None, max_length=MAX_SOURCE_CHARS, description="A file of hidden acceptance tests.")
    tests_path: str | None = Field(None, max_length=500, description="Their path. Default: beside other tests.")
    fresh_snapshot: bool = Field(False, description="Run setup again.")
    verify: bool = Field(False, description="Also run generated tests on each patch.")


class StartAudit(Limits, Start, Commands):
    challenge: str | None = Field(None, description="An id, folder or git URL.")
    patch: str | None = Field(None, max_length=MAX_PATCH_BYTES, description="A unified diff to apply and audit.")
    base: str | None = Field(None, description="What `ref` is compared with. Default: the default branch.")
    source: str | None = Field(None, max_length=MAX_SOURCE_CHARS, description="One Python file, as module `solution`.")
    tests: str | None = Field(None, max_length=MAX_SOURCE_CHARS, description="Existing pytest tests for `source`.")
    expected_behavior: str | None = Field(None, max_length=MAX_SOURCE_CHARS, description="What the code should do.")
    repair: bool = Field(False, description="Let an agent fix the code first.")
    agent: str = Field("langgraph", description="The agent that repairs.")
    research: bool = Field(False, description="Look up docs first. Needs TAVILY_API_KEY.")
    model: ModelName = None
    fresh_snapshot: bool = Field(False, description="Run setup again.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.challenge is None) == (self.source is None):
            raise ValueError("Give either `challenge` (an id, folder or git URL) or `source` (pasted Python)")
        if self.source is not None and not self.expected_behavior:
            raise ValueError("Give `expected_behavior` with `source`: the verifier tests against it")
        if self.source is not None and (self.patch or self.ref or self.base):
            raise ValueError("`patch`, `ref` and `base` go with `challenge`, not with `source`")
        if self.tests is not None and self.source is None:
            raise ValueError("`tests` goes with `source`. For a repository, give `test_command`")
        return self


class StartArcade(Limits, Start):
    game: Annotated[str, Choice] = Field(description="sudoku, word_ladder, maze, hanoi, countdown or logic_grid.")
    models: Names = Field([], max_length=MAX_ENTRANTS, description="One lane each. Default: as configured.")
    seed: Seed = None
    rounds: int = Field(1, ge=1, le=100, description="Number of puzzles.")
    difficulty: Annotated[Literal["easy", "medium", "hard"], Choice] = Field(
        "easy", description="How hard the puzzles are."
    )
    max_attempts: int = Field(3, ge=1, le=20, description="Attempts per puzzle.")
    vision: bool = Field(False, description="Send the board as a picture.")


class AddChallenges(Start, Commands):
    source: str = Field(description="A folder, a git URL, or a .jsonl, .json or .parquet file of instances.")
    only: Names = Field([], description="Instance ids to take from the file. Default: all.")
    mode: Annotated[MiningMode, Choice] = Field(
        "as_is",
        description="as_is: unchanged. history: past fixes. issues: past commits with hidden tests, as issues that "
        "`model` writes. mutate: planted bugs.",
    )
    collection: str | None = Field(None, max_length=60, description="To add to. Default: the source's name.")
    count: int | None = Field(None, ge=1, le=1000, description="How many to keep. Default: 10; all for as_is.")
    seed: Seed = None
    command_timeout_seconds: float = Field(120, gt=0, description="Time limit per test.")
    model: ModelName = None
    effort: Annotated[Effort, Choice] | None = Field(None, description="How much the model reasons.")
    max_total_cost_usd: float | None = Field(None, gt=0, description="Cost limit for writing issues.")
    since: Since = None

    @model_validator(mode="after")
    def _has_commits_to_filter(self) -> Self:
        if self.since and self.mode not in ("history", "issues"):
            raise ValueError("`since` selects commits, so give it with the mode history or issues")
        return self


class EstimateTournament(Contest):
    challenges: Names = Field([], description="Ids, collections, folders or git URLs. Required without `extend`.")
    agents: Entrants = ["langgraph", "deepagents"]
    model: ModelName = None
    repeats: int = Field(1, ge=1, le=100, description="Attempts per entrant and challenge.")
    extend: str | None = Field(None, description="A tournament's id: keep its scored lanes, and play what is missing.")
    mode: Annotated[MiningMode, Choice] | None = Field(None, description="How to mine a repository. Default: issues.")
    count: int | None = Field(None, ge=1, le=1000, description="Challenges per repository. Default: 10.")
    since: Since = None

    @model_validator(mode="after")
    def _has_challenges(self) -> Self:
        if not self.challenges and not self.extend:
            raise ValueError('The argument "challenges" is required: ids, collections, folders or git URLs')
        return self


class StartTournament(EstimateTournament, Limits, Start):
    stop_early: bool = Field(False, description="Drop entrants that solve less, and stop at a recommendation.")
    margin: float = Field(0.1, ge=0, le=1, description="How much lower a solve rate still counts as good.")
