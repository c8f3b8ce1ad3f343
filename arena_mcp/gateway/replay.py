"""Gives a lane that was interrupted the replies that it has already paid for.

The agent starts again on a fresh fork and knows nothing of this. A request that an earlier attempt also made, timings
aside, gets the recorded reply. Any other goes to the model. Requests are matched by content and not by order, so
subagents may ask in any order, and one whose results have changed does not stop the others from being replayed.
"""

import hashlib
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import takewhile
from typing import Any, Protocol

from pydantic import TypeAdapter

from arena_mcp.gateway.budget import Spending
from arena_mcp.gateway.conversation.provider_state import Conversation
from arena_mcp.gateway.model import Answer, Json, NativeRequest, Reply, TurnState

# Every result is searched, so each pattern starts with something that can be found quickly, and never backtracks.
_TIMINGS = re.compile(
    r"""
    [0-9](?<![0-9.][0-9])[0-9]*+
    (?: (?:\.[0-9]++)?+\ ?(?:[mµn]?s|secs?|(?:milli)?seconds?)\b    # a duration
      | -\d\d-\d\d(?:T|\b) | :\d\d(?::\d\d(?:[.,]\d++)?)?(?!\d)     # a date or a time of day
      | x[0-9a-f]{8,16}\b                                           # an object's address
    )
    """,
    re.VERBOSE,
)
# Codex gives each output a random id, and a count of its tokens that depends on how many digits its timings have.
_LABELLED = re.compile(
    r"""(?:duration_ms|_seconds|Chunk ID|chunk_id|Original token count|original_token_count)[\\": ]++[0-9a-f.-]++"""
)
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|session_[0-9a-f]{8,32}")
_FORK = re.compile(r"forks[/-]([0-9a-f]{8})[/-]tree")
"""Some sandboxes cannot give each fork the same path. Claude Code also writes a path with dashes."""


class CallStore(Protocol):
    """Keeps one lane's recorded calls across its attempts."""

    async def load(self) -> list[Json]:
        """Oldest first."""

    async def save(self, call: Json) -> None:
        """Returns once the call, and every event before it, would survive a crash."""


@dataclass(frozen=True)
class Exchange:
    """A call's outcome, with all that the gateway needs in order to continue the conversation."""

    answer: Answer
    reply: Reply
    state: TurnState
    conversation: Conversation
    characters: int
    """The size of the request that was answered."""
    spending: Spending
    """Includes the replies that were unusable and asked for again."""
    began: float
    ended: float
    """The lane's working time when the call began and ended."""


@dataclass(frozen=True)
class RecordedCall:
    key: str
    fork: str
    timed_texts: list[str]
    """The request's new messages that had timings in them."""
    exchange: Exchange


class Replay:
    def __init__(self, store: CallStore, recorded: Iterable[Json]) -> None:
        self.has_gone_live = False
        self.call_ids: set[str] = set()
        """Those of the recorded tool calls, which a live reply must not use again."""
        self._store = store
        self._fork = ""
        self._waiting: dict[str, deque[RecordedCall]] = {}
        self._first_seen: dict[str, list[str]] = {}
        """For a text of this attempt, the text that the model saw in its place at each occurrence."""
        for call in map(_adapter().validate_python, recorded):
            self._waiting.setdefault(call.key, deque()).append(call)
            self.call_ids |= {made.id for made in call.exchange.reply.calls}

    def key(self, request: Json) -> str:
        """Covers the task and the latest step. The ids of that step's calls stand for the steps before it."""
        messages = request["messages"]
        opening = list(takewhile(lambda message: message["role"] != "assistant", messages))
        latest = messages[max(len(opening), len(messages) - len(_new_messages(messages)) - 1) :]
        tools = [tool["function"]["name"] for tool in request.get("tools", ())]
        parts = [len(messages), tools, *map(self._essentials, opening + latest)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def take(self, key: str, request: Json) -> Exchange | None:
        """The recorded outcome of this request, if there is one that has not been used."""
        if not self._waiting.get(key):
            self.has_gone_live = True
            return None
        call = self._in_this_fork(self._waiting[key].popleft())
        for now, then in zip(_timed_texts(request), call.timed_texts, strict=False):
            if _untimed(now) == _untimed(then):
                self._first_seen.setdefault(now, []).append(then)
        return call.exchange

    def as_first_seen(self, request: Json, native: NativeRequest | None) -> tuple[Json, NativeRequest | None]:
        """Puts back the timings that the model saw. Signed thinking and prompt caches need the very same history."""
        if not self._first_seen:
            return request, native
        return self._restored(request), native and replace(native, body=self._restored(native.body))

    async def record(self, key: str, request: Json, exchange: Exchange) -> None:
        # The provider's items are in the state and the answer, and the agent sends the messages again.
        reply = replace(exchange.reply, items=[], native=None)
        kept = replace(exchange, reply=reply, conversation=replace(exchange.conversation, messages=[]))
        await self._store.save(asdict(RecordedCall(key, self._fork, _timed_texts(request), kept)))

    def _essentials(self, message: Json) -> list[str]:
        content = message["content"]
        text = content if isinstance(content, str) else json.dumps([part | {"cache_control": None} for part in content])
        if fork := _FORK.search(text):
            self._fork = fork[1]
        # An id in a tool's result may name something that the model goes on to use, so there it has to match.
        if message["role"] != "tool":
            text = _SESSION_ID.sub("", text)
        calls = json.dumps(message.get("tool_calls"))
        return [message["role"], _untimed(_FORK.sub("", text)), _FORK.sub("", calls)]

    def _in_this_fork(self, call: RecordedCall) -> RecordedCall:
        if not call.fork or not self._fork or call.fork == self._fork:
            return call
        moved = _FORK.sub(lambda path: path[0].replace(call.fork, self._fork), json.dumps(asdict(call)))
        return _adapter().validate_json(moved)

    def _restored(self, request: Json) -> Json:
        earlier = {now: iter(then) for now, then in self._first_seen.items()}
        return {name: _with_texts(value, earlier) for name, value in request.items()}


def _with_texts(value: Any, texts: dict[str, Iterator[str]]) -> Any:
    if isinstance(value, str):
        return next(texts[value], value) if value in texts else value
    if isinstance(value, dict):
        return {name: _with_texts(item, texts) for name, item in value.items()}
    return [_with_texts(item, texts) for item in value] if isinstance(value, list) else value


def _untimed(text: str) -> str:
    """Without what differs between two runs of the same command and means nothing for the task."""
    return _TIMINGS.sub("", _LABELLED.sub("", text))


def _new_messages(messages: list[Json]) -> list[Json]:
    """Those that follow the model's latest reply."""
    return list(takewhile(lambda message: message["role"] != "assistant", reversed(messages)))[::-1]


def _timed_texts(request: Json) -> list[str]:
    contents = [message["content"] for message in _new_messages(request["messages"])]
    return [content for content in contents if isinstance(content, str) and _untimed(content) != content]


@cache
def _adapter() -> TypeAdapter[RecordedCall]:
    return TypeAdapter(RecordedCall)
