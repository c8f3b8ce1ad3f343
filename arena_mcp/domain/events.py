"""The typed events that are the record of a run. Everything a user sees is a fold over them."""

from enum import StrEnum
from typing import Any, Protocol, TypedDict, Unpack

from pydantic import BaseModel


class EventType(StrEnum):
    """Each member says what its events carry besides `message`."""

    RUN_STATE = "run_state"
    """data: state; at the end, winner or error and failure, and the message is the summary."""
    NOTICE = "notice"
    """A line for race control, or for one lane. data: level ("warning"), if it is one."""
    PROGRESS = "progress"
    """data: what, done, total (null if unknown), unit."""
    LANE_ADDED = "lane_added"
    """data: agent, model, challenge, repeat."""
    LANE_STARTED = "lane_started"
    """data: attempt (above 1 after a crash: the lane starts afresh), worker."""
    BRIEFING = "briefing"
    """The message is the task as the entrant got it. data: isolation."""
    PHASE = "phase"
    """phase, which the lane's later events repeat."""
    WAITING = "waiting"
    """Without duration_ms as a wait begins, with it once over. data: on (worker, slot, rate_limit, retry, key)."""
    LLM_CHUNK = "llm_chunk"
    """The message is the new text. data: channel (text, reasoning, tool)."""
    LLM_END = "llm_end"
    """The whole reply. duration_ms, metrics; data: reasoning, tool_calls [{id, name, arguments}], usage, finish."""
    REPAIR = "repair"
    """metrics; data: kind."""
    COMMAND_START = "command_start"
    """command."""
    COMMAND = "command"
    """The message is the output. command, duration_ms; data: exit_code, timed_out, tests (it is the test command)."""
    FILE_READ = "file_read"
    """path; data: result (what the model was shown), error."""
    FILE_WRITE = "file_write"
    """path; data: diff, error."""
    TOOL = "tool"
    """Any other tool. data: name, arguments, result, error."""
    TEST_RESULT = "test_result"
    """duration_ms; data: stage (baseline, reference, lane, judge, generated), passed, total, output."""
    TRACE = "trace"
    """data: url."""
    PUZZLE = "puzzle"
    """data: game, difficulty, seed, round, and the board."""
    ATTEMPT = "attempt"
    """data: round, attempt, outcome (correct, wrong, unreadable), answer, rule, marks."""
    PATCH = "patch"
    """data: patch."""
    VERDICT = "verdict"
    """metrics; data: a `Judgement`."""
    EVIDENCE = "evidence"
    """A part of the run's report that belongs to no verdict. Its data depends on the kind of run."""


class Metrics(BaseModel):
    """What a lane has used so far."""

    tokens: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    tokens_estimated: bool = False
    model_calls: int = 0
    tool_calls: int = 0
    repairs: int = 0
    cost_usd: float | None = None


class Event(BaseModel):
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
    data: dict[str, Any] = {}


class Details(TypedDict, total=False):
    phase: str
    command: str
    path: str
    duration_ms: int
    metrics: Metrics
    data: dict[str, Any]


class Emit(Protocol):
    """Hands an event to the log, in order and without blocking. Call it from the event loop's thread."""

    def __call__(self, type: EventType, message: str = "", /, **details: Unpack[Details]) -> None: ...
