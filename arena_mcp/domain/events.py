"""The events that are the record of a run, with a class for each type. Everything a user sees is a fold over them."""

from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Literal, Protocol, TypedDict, Unpack

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, WithJsonSchema

from arena_mcp.domain.event_data import (
    AttemptData,
    BriefingData,
    ChunkData,
    CommandData,
    Data,
    FileReadData,
    FileWriteData,
    LaneAddedData,
    LaneStartedData,
    Metrics,
    NoticeData,
    PatchData,
    ProgressData,
    PuzzleData,
    RepairData,
    ReplyData,
    RunStateData,
    TestResultData,
    ToolData,
    TraceData,
    WaitingData,
)
from arena_mcp.domain.evidence import Evidence
from arena_mcp.domain.verdicts import Judgement


class EventType(StrEnum):
    RUN_STATE = "run_state"
    NOTICE = "notice"
    PROGRESS = "progress"
    LANE_ADDED = "lane_added"
    LANE_STARTED = "lane_started"
    BRIEFING = "briefing"
    PHASE = "phase"
    WAITING = "waiting"
    LLM_CHUNK = "llm_chunk"
    LLM_END = "llm_end"
    REPAIR = "repair"
    COMMAND_START = "command_start"
    COMMAND = "command"
    FILE_READ = "file_read"
    FILE_WRITE = "file_write"
    TOOL = "tool"
    TEST_RESULT = "test_result"
    TRACE = "trace"
    PUZZLE = "puzzle"
    ATTEMPT = "attempt"
    PATCH = "patch"
    VERDICT = "verdict"
    EVIDENCE = "evidence"


class Event(BaseModel):
    """The fields that all events have. `parse_event` gives the subclass, whose `data` is typed."""

    model_config = ConfigDict(defer_build=True)

    seq: int
    at: float
    """Seconds since the Unix epoch. An event with a duration is stamped when it ends."""
    type: EventType
    lane: int | None = None
    phase: str | None = None
    message: str = ""
    seconds: float | None = None
    """The lane's working time at that moment."""
    command: str | None = None
    path: str | None = None
    duration_ms: int | None = None
    metrics: Metrics | None = None
    data: Annotated[Any, WithJsonSchema({"type": "object"})] = {}


class RunStateEvent(Event):
    """The run moved to another state. When it ends, the message is its summary."""

    type: Literal[EventType.RUN_STATE]
    data: RunStateData


class NoticeEvent(Event):
    """A message about the run, or about one lane."""

    type: Literal[EventType.NOTICE]
    data: NoticeData = NoticeData()


class ProgressEvent(Event):
    """How far a long job is, such as a download."""

    type: Literal[EventType.PROGRESS]
    data: ProgressData


class LaneAddedEvent(Event):
    """The run has this lane. Every lane is added before any starts."""

    type: Literal[EventType.LANE_ADDED]
    data: LaneAddedData


class LaneStartedEvent(Event):
    """A worker took the lane. Of what earlier attempts did, only their `metrics` still count."""

    type: Literal[EventType.LANE_STARTED]
    data: LaneStartedData = LaneStartedData()


class BriefingEvent(Event):
    """The message is the task as the entrant got it."""

    type: Literal[EventType.BRIEFING]
    data: BriefingData = BriefingData()


class PhaseEvent(Event):
    """The lane entered `phase`, which its later events repeat."""

    type: Literal[EventType.PHASE]


class WaitingEvent(Event):
    """Sent without `duration_ms` when a wait begins, and with it when the wait ends."""

    type: Literal[EventType.WAITING]
    data: WaitingData


class LlmChunkEvent(Event):
    """The message is new text of a reply that is still arriving."""

    type: Literal[EventType.LLM_CHUNK]
    data: ChunkData = ChunkData()


class LlmEndEvent(Event):
    """The message is a model's whole reply. Has `duration_ms` and `metrics`."""

    type: Literal[EventType.LLM_END]
    data: ReplyData = ReplyData()


class RepairEvent(Event):
    """The gateway repaired a reply or a request. Has `metrics`."""

    type: Literal[EventType.REPAIR]
    data: RepairData


class CommandStartEvent(Event):
    """`command` began."""

    type: Literal[EventType.COMMAND_START]


class CommandEvent(Event):
    """`command` ended after `duration_ms`. The message is its output."""

    type: Literal[EventType.COMMAND]
    data: CommandData = CommandData()


class FileReadEvent(Event):
    """The agent read the file at `path`."""

    type: Literal[EventType.FILE_READ]
    data: FileReadData = FileReadData()


class FileWriteEvent(Event):
    """The agent wrote or edited the file at `path`."""

    type: Literal[EventType.FILE_WRITE]
    data: FileWriteData = FileWriteData()


class ToolEvent(Event):
    """The agent called any other tool."""

    type: Literal[EventType.TOOL]
    data: ToolData


class TestResultEvent(Event):
    """A run of the tests ended."""

    type: Literal[EventType.TEST_RESULT]
    data: TestResultData


class TraceEvent(Event):
    """The lane is traced in LangSmith."""

    type: Literal[EventType.TRACE]
    data: TraceData


class PuzzleEvent(Event):
    """The message is the puzzle of a new round, as text."""

    type: Literal[EventType.PUZZLE]
    data: PuzzleData


class AttemptEvent(Event):
    """An answer to the current puzzle was graded."""

    type: Literal[EventType.ATTEMPT]
    data: AttemptData


class PatchEvent(Event):
    """The entrant's work is over, and this is what it changed."""

    type: Literal[EventType.PATCH]
    data: PatchData


class VerdictEvent(Event):
    """The lane's last event. Has `metrics` if the lane was started."""

    type: Literal[EventType.VERDICT]
    data: Judgement


class EvidenceEvent(Event):
    """A part of the run's report that belongs to no verdict."""

    type: Literal[EventType.EVIDENCE]
    data: Evidence


AnyEvent = (
    RunStateEvent
    | NoticeEvent
    | ProgressEvent
    | LaneAddedEvent
    | LaneStartedEvent
    | BriefingEvent
    | PhaseEvent
    | WaitingEvent
    | LlmChunkEvent
    | LlmEndEvent
    | RepairEvent
    | CommandStartEvent
    | CommandEvent
    | FileReadEvent
    | FileWriteEvent
    | ToolEvent
    | TestResultEvent
    | TraceEvent
    | PuzzleEvent
    | AttemptEvent
    | PatchEvent
    | VerdictEvent
    | EvidenceEvent
)


def parse_event(event: str | Mapping[str, Any]) -> AnyEvent:
    """The typed event for an event's JSON, given as text or as data."""
    return _adapter().validate_json(event) if isinstance(event, str) else _adapter().validate_python(event)


@cache
def _adapter() -> TypeAdapter[AnyEvent]:
    return TypeAdapter(Annotated[AnyEvent, Field(discriminator="type")])


class Details(TypedDict, total=False):
    phase: str
    command: str
    path: str
    duration_ms: int
    metrics: Metrics
    data: Data


class Emit(Protocol):
    """Hands an event to the log, in order and without blocking. Call it from the event loop's thread."""

    def __call__(self, type: EventType, message: str = "", /, **details: Unpack[Details]) -> None: ...
