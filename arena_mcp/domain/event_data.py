"""What each type of event carries in its `data` field."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from arena_mcp.domain.blame import Failure

RunState = Literal["queued", "preparing", "running", "finished", "cancelled", "error"]
TestStage = Literal["baseline", "reference", "lane", "judge", "generated"]
WaitReason = Literal["worker", "slot", "rate_limit", "retry", "key"]
Effort = Literal["none", "low", "medium", "high", "max"]
Options = dict[str, str | bool]
"""An entrant's inline options other than `effort`, where they differ from its agent's own."""
Channel = Literal["text", "reasoning", "tool"]


class Metrics(BaseModel):
    """What a lane has used so far."""

    tokens: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    tokens_estimated: bool = False
    model_calls: int = 0
    tool_calls: int = 0
    repairs: int = 0
    cost_usd: float | None = None


class Data(BaseModel):
    """An event's data. Users' programs may also read it by key, as they read the JSON."""

    model_config = ConfigDict(defer_build=True)

    def __getitem__(self, key: str) -> Any:
        return self.model_dump(mode="json")[key]

    def __contains__(self, key: str) -> bool:
        return key in self.model_dump(mode="json")

    def __eq__(self, other: object) -> bool:
        return self.model_dump(mode="json") == other if isinstance(other, dict) else super().__eq__(other)

    def get(self, key: str, default: Any = None) -> Any:
        return self.model_dump(mode="json").get(key, default)


class SparseData(Data):
    """Its JSON holds exactly the fields that were given, including any that this version does not know."""

    model_config = ConfigDict(extra="allow")

    @model_serializer(mode="wrap")
    def _given_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if name in self.model_fields_set}


class RunStateData(SparseData):
    state: RunState
    winner: int | None = None
    error: str | None = None
    failure: Failure | None = None


class NoticeData(SparseData):
    level: Literal["warning"] | None = None


class ProgressData(SparseData):
    what: str
    done: int | float
    total: int | float | None = None
    """None if it is not known."""
    unit: str = ""
    seconds_left: float | None = None
    stage: str | None = None
    """What is being done now, such as an import's commit and command."""


class LaneAddedData(SparseData):
    agent: str
    model: str | None = None
    challenge: str | None = None
    repeat: int = 1
    effort: Effort | None = None
    options: Options = {}
    kept_from: str | None = None


class LaneStartedData(SparseData):
    attempt: int = 1
    """Above 1 after a crash, when the lane starts again."""
    worker: str | None = None


class BriefingData(SparseData):
    isolation: str | None = None


class WaitingData(SparseData):
    on: WaitReason


class ChunkData(SparseData):
    channel: Channel = "text"


class ToolCall(SparseData):
    id: str = ""
    name: str
    arguments: Any = None


class CallUsage(SparseData):
    """What one model call used."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False
    cost_usd: float | None = None


class ReplyData(SparseData):
    reasoning: str = ""
    tool_calls: list[ToolCall] = []
    usage: CallUsage | None = None
    finish: str | None = None
    discarded: bool = False
    """The reply was paid for but not used."""
    replayed: bool = False
    """An earlier attempt at the lane got this reply and paid for it, so it has no `usage` here."""


class RepairData(SparseData):
    kind: str


class CommandData(SparseData):
    exit_code: int | None = None
    timed_out: bool = False
    tests: bool = False
    """The command is the challenge's test command."""
    setup: bool = False
    """The command is the challenge's setup command."""


class FileReadData(SparseData):
    result: str = ""
    """What the model was shown."""
    error: str | None = None


class FileWriteData(SparseData):
    diff: str = ""
    error: str | None = None


class ToolData(SparseData):
    name: str
    arguments: Any = None
    result: str = ""
    error: str | None = None


class TestResultData(SparseData):
    stage: TestStage
    passed: int | None = None
    total: int | None = None
    output: str = ""


class TraceData(SparseData):
    url: str


class PuzzleData(SparseData):
    """The board's fields, which differ by game, stand beside these and are in `model_extra`."""

    game: str
    difficulty: str = ""
    seed: int | None = None
    round: int = 1
    rounds: int = 1
    vision: bool = False


class AttemptData(SparseData):
    round: int = 1
    attempt: int = 1
    outcome: Literal["correct", "wrong", "unreadable"]
    answer: Any = None
    rule: str | None = None
    marks: list[dict[str, int | str]] = []
    """Where on the board the rule was broken."""


class PatchData(SparseData):
    patch: str = ""
    left_out_patch: str | None = None
    """Set in a lane's second patch event, which follows the judging if not all of the change is to be taken."""


WARNING = NoticeData(level="warning")
