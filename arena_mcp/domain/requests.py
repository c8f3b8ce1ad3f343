"""The arguments of every operation. Their descriptions are what an assistant reads."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from arena_mcp.domain.errors import ArenaError, explain
from arena_mcp.domain.event_data import Effort
from arena_mcp.domain.text import clip, one_line, printable

MAX_ENTRANTS = 16
MAX_PATCH_BYTES = 10_000_000
MAX_SOURCE_CHARS = 200_000
MAX_WAIT_SECONDS = 45
MAX_NAME_CHARS = 4096
"""For any text that has no limit of its own, such as an id, a path or a ref."""
MAX_ITEMS = 20_000
MAX_NESTING = 32
MAX_ARGUMENTS = 100
MAX_DIGITS = 100

_SURROGATE = re.compile("[\ud800-\udfff]")

RunKind = Literal["race", "audit", "arcade", "tournament", "import"]
MiningMode = Literal["issues", "history", "mutate", "as_is"]


def _as_list(value: Any) -> Any:
    """Some clients send a list as its JSON text, and people write `a, b`."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError('write a list such as ["a", "b"], or the names with commas between them') from None
    return [part.strip() for part in value.split(",") if part.strip()]


def _as_choice(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def _as_day(value: str) -> str:
    try:
        return datetime.fromisoformat(value.strip()).date().isoformat()
    except ValueError:
        raise ValueError("write the day as YYYY-MM-DD, such as 2025-06-01") from None


Names = Annotated[list[str], BeforeValidator(_as_list)]
Choice = BeforeValidator(_as_choice)
Since = Annotated[Annotated[str, AfterValidator(_as_day)] | None, Field(description="Only commits from this day on.")]
RunId = Annotated[str, Field(description="The run's id.")]
Cursor = Annotated[int, Field(ge=0, lt=2**31, description="The last next_cursor.")]
LaneNumber = Annotated[int | None, Field(ge=1, lt=2**31, description="Only this lane, counted from 1.")]
ModelName = Annotated[str | None, Field(description="`[provider:]name`. Default: as configured.")]
Entrants = Annotated[
    Names,
    Field(
        min_length=1,
        max_length=MAX_ENTRANTS,
        description="Each is `agent[+option=value][@model]`. Options: effort, agents_md (repo, none), planning, "
        "subagents. Built in: langgraph, deepagents, claude-code, codex, opencode, guest, oracle, noop.",
    ),
]
Seed = Annotated[int | None, Field(ge=0, lt=2**53, description="Makes the run repeatable.")]


def check_shape(arguments: Mapping[str, Any]) -> None:
    """Refuse what is too deep or too large to be sent as JSON, or to be quoted in an error."""
    if len(arguments) > MAX_ARGUMENTS:
        raise ArenaError(f"The request has {len(arguments):,} arguments. Give only those that the tool lists.")
    for name, value in arguments.items():
        level = [value]
        for _ in range(MAX_NESTING):
            if any(isinstance(item, int) and abs(item) >= 10**MAX_DIGITS for item in level):
                raise _bad(name, f"the number has more than {MAX_DIGITS} digits")
            nests = {id(item): item for item in level if isinstance(item, dict | list | tuple)}.values()
            if not (level := [item for nest in nests for item in (nest.values() if isinstance(nest, dict) else nest)]):
                break
        else:
            raise _bad(name, f"it is nested more than {MAX_NESTING} levels deep. Give a value or a flat list")


def _check_text(name: str, field: FieldInfo, value: Any) -> None:
    """Only a document (a field with a large limit of its own) may hold NUL, since it is no path or command."""
    if isinstance(value, list) and len(value) > MAX_ITEMS:
        raise _bad(name, f"it has {len(value):,} items, and the limit is {MAX_ITEMS:,}")
    own_limit = max((getattr(rule, "max_length", 0) for rule in field.metadata), default=0)
    is_document = own_limit >= MAX_SOURCE_CHARS
    limit = own_limit if is_document else MAX_SOURCE_CHARS if name.endswith("command") else MAX_NAME_CHARS
    for text in value if isinstance(value, list) else [value]:
        if not isinstance(text, str):
            continue
        if len(text) > limit:
            raise _bad(name, f"it has {len(text):,} characters, and the limit is {limit:,}")
        if "\0" in text and not is_document:
            raise _bad(name, "it holds a NUL character. Remove it")
        if _SURROGATE.search(text):
            raise _bad(name, "it holds a lone surrogate, which is not valid Unicode. Send it as UTF-8 text")


def _bad(name: str, reason: str) -> ArenaError:
    return ArenaError(f'Bad argument "{printable(one_line(name))}": {reason}.')


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def parse(cls, arguments: Mapping[str, Any]) -> Self:
        """Clients send null or an empty string for an argument they mean to leave out."""
        check_shape(arguments)
        given = {k: v for k, v in arguments.items() if v not in (None, "") or k not in cls.model_fields}
        try:
            request = cls.model_validate(given)
        except ValidationError as error:
            raise ArenaError(printable(clip(explain(error, "argument", cls.model_fields), 2000))) from None
        # Not validators, because a run that was stored before these limits must still open.
        for name, field in cls.model_fields.items():
            _check_text(name, field, getattr(request, name))
        return request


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
            given = _as_list(arguments["models"])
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


class OneRun(Request):
    run_id: RunId


class RaceStatus(OneRun):
    wait_seconds: float = Field(0, ge=0, description=f"Seconds to wait for the run to end, at most {MAX_WAIT_SECONDS}.")
    cursor: Cursor = 0


class GetEvents(OneRun):
    cursor: int = Field(0, ge=0, lt=2**31, description="The last seq seen.")
    limit: int = Field(200, ge=1, le=10_000, description="Maximum events to return.")
    lane: LaneNumber = None
    types: Names = Field([], description='Event types to keep. Default: all but llm_chunk; ["all"] for every one.')
    wait_seconds: float = Field(0, ge=0, description=f"Seconds to wait for a new event, at most {MAX_WAIT_SECONDS}.")
    digest: bool = Field(False, description="Give `lines`, one per action, gathered over the whole wait.")


class PlayLane(OneRun):
    action: Annotated[Literal["briefing", "execute", "read_file", "write_file", "edit_file", "finish"], Choice] = Field(
        description="Start with briefing; finish has your changes judged."
    )
    lane: int | None = Field(None, ge=1, lt=2**31, description="Default: the next guest lane.")
    command: str | None = Field(None, description="For execute. Leave it out to wait for the last one.")
    file_path: str | None = Field(None, description="Relative to the repository's root.")
    content: str | None = Field(None, max_length=MAX_PATCH_BYTES, description="For write_file.")
    old_string: str | None = Field(
        None, max_length=MAX_PATCH_BYTES, description="For edit_file: the exact text to replace."
    )
    new_string: str | None = Field(None, max_length=MAX_PATCH_BYTES, description="Its replacement.")
    replace_all: bool = Field(False, description="Replace every occurrence.")
    offset: int = Field(0, ge=0, description="For read_file: lines to skip.")
    limit: int | None = Field(None, ge=1, description="The most lines to read.")

    @classmethod
    def parse(cls, arguments: Mapping[str, Any]) -> Self:
        """An empty file and an empty replacement are meant as they are given."""
        empty = {name: "" for name in ("content", "new_string") if arguments.get(name) == ""}
        return super().parse(arguments).model_copy(update=empty)


class GetReport(OneRun):
    lane: LaneNumber = None
    cursor: Cursor = 0


class ApplyPatch(OneRun):
    lane: int | None = Field(None, ge=1, lt=2**31, description="Default: the winner.")


class ListChallenges(Request):
    query: str | None = Field(None, description="Words to search for.")
    cursor: Cursor = 0


class GetLeaderboard(Request):
    kind: Annotated[RunKind, Choice] | None = Field(None, description="Default: races and tournaments.")
    challenge: str | None = Field(None, description="A challenge, collection or game, or part of a name.")
    cursor: Cursor = 0


class ListRaces(Request):
    kind: Annotated[RunKind, Choice] | None = Field(None, description="Only runs of this kind.")
    challenge: str | None = Field(None, description="A challenge, collection or game, or part of a name.")
    label: str | None = Field(None, description="A label, or part of one.")
    limit: int = Field(20, ge=1, le=1000, description="Maximum runs to return.")
    cursor: Cursor = 0


class DeleteCollection(Request):
    collection: str = Field(description="A collection that add_challenges made.")


class OneChallenge(Request):
    challenge: str = Field(description="A challenge's id.")


class GetChallenge(OneChallenge):
    cursor: Cursor = 0


class UpdateChallenge(OneChallenge):
    model_config = ConfigDict(str_strip_whitespace=True)

    title: str | None = Field(None, min_length=1, max_length=200, description="The new title.")
    instructions: str | None = Field(None, min_length=1, max_length=MAX_SOURCE_CHARS, description="The new task.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.title is None and self.instructions is None:
            raise ValueError("Give a new `title`, new `instructions` or both")
        self.title = self.title and " ".join(self.title.split())
        self.instructions = self.instructions and self.instructions.replace("\r\n", "\n")
        return self


class ReadResource(Request):
    uri: str


class ExportRuns(Request):
    run_id: str | None = None
    label: str | None = None
    format: Annotated[Literal["atif", "swebench", "csv", "jsonl", "markdown", "report"], Choice]
    lane: LaneNumber = None


class ExportCollection(Request):
    collection: str
    folder: str = "."
    """Where the file will be saved. Paths in it are relative to this folder."""


class Complete(Request):
    """One turn of `arena chat`, in the OpenAI shape."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    model: ModelName = None


class PreviewModel(Request):
    model: ModelName = None


class Prune(Request):
    everything: bool = False
