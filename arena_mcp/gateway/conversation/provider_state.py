"""Keeps the parts of a model's replies that agents drop but that the provider needs in later requests."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from arena_mcp.gateway.model import Api, Call, Json, Message, Reply, TurnState, mapping


@dataclass
class Conversation:
    """A request's messages, with the provider's state restored."""

    messages: list[Message]
    digest: str = ""
    """Identifies the tools and the agent's messages, exactly as the provider sees them."""
    added: list[Message] = field(default_factory=list)
    """The last of `messages`, which the gateway added and the agent knows nothing about."""

    @property
    def unseen_tokens(self) -> int:
        """The reasoning of the latest turn, which no earlier prompt contained."""
        states = [message.state for message in self.messages if message.role == "assistant"]
        return states[-1].tokens if states and states[-1] else 0


@dataclass(eq=False)
class _Turn:
    state: TurnState
    digest: str
    """The conversation that the turn answered."""
    added: list[Message]


class ProviderState:
    """One lane's assistant turns. A turn is found by the id of any of its calls, or by its text if it has none."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._numbers = itertools.count(1)
        self._extras: dict[str, Json] = {}
        self._turns: dict[tuple[str, str], list[_Turn]] = {}

    def reserve(self, ids: Iterable[str]) -> None:
        """Keeps new calls from getting these ids."""
        self._ids.update(ids)

    def name_calls(self, reply: Reply) -> None:
        """Gives each call a unique id, because servers may omit ids or reuse one in every reply."""
        for call in reply.calls:
            while not call.id or call.id in self._ids:
                # Nine letters and digits: the only form that Mistral's chat templates accept.
                call.id = f"call{next(self._numbers):05}"
            self._ids.add(call.id)

    def add(self, reply: Reply, state: TurnState, answered: Conversation) -> None:
        self._extras |= {call.id: call.extra for call in reply.calls if call.extra}
        if state.items or state.reasoning:
            # Signed thinking is valid only after the messages that led to it, including the gateway's own.
            turn = _Turn(state, answered.digest, answered.added if state.items else [])
            for key in _keys(reply.calls, reply.text):
                self._turns.setdefault(key, []).append(turn)

    def forget(self) -> bool:
        """Drops the state of every turn so far. Returns False if there was none."""
        turns, self._turns = self._turns, {}
        return bool(turns)

    def restore(self, request: Json, api: Api, added: list[Message], *, exact: bool) -> Conversation:
        """With `exact`, a turn keeps its state only if nothing before it has changed, as Claude requires."""
        messages: list[Message] = []
        used: set[_Turn] = set()
        digest = hashlib.sha256(json.dumps(request.get("tools")).encode())
        for given in request["messages"]:
            message = to_message(given)
            turn = self._find(message, digest.hexdigest(), used, exact) if message.role == "assistant" else None
            if turn and turn.state.api == api:
                used.add(turn)
                message.state = turn.state
                messages += turn.added
            message.calls = [replace(call, extra=self._extras.get(call.id)) for call in message.calls]
            messages.append(message)
            digest.update(json.dumps([given | {"cache_control": None}, bool(message.state)], sort_keys=True).encode())
        return Conversation(messages + added, digest.hexdigest(), added)

    def _find(self, message: Message, digest: str, used: set[_Turn], exact: bool) -> _Turn | None:
        keys = _keys(message.calls, message.text)
        turns = [turn for key in keys for turn in self._turns.get(key, ()) if turn not in used]
        # Subagents may give the same answer, so the conversation decides between turns with the same text.
        matching = [turn for turn in turns if turn.digest == digest]
        return matching[-1] if matching else turns[0] if turns and not exact else None


def _keys(calls: list[Call], text: str) -> list[tuple[str, str]]:
    return [("call", call.id) for call in calls] or [("text", text.strip())]


def to_message(message: Json) -> Message:
    calls = [Call(c["function"]["name"], c["function"]["arguments"], c["id"]) for c in message.get("tool_calls", ())]
    mark = mapping(message.get("cache_control")) or None
    return Message(message["role"], message["content"], calls, message.get("tool_call_id", ""), mark)


def rebuild_turn(
    message: Message,
    text_type: str,
    write_text: Callable[[str, Json], Json],
    is_call: Callable[[Json], bool],
    write_call: Callable[[Call, Json], Json],
) -> list[Json]:
    """An assistant turn in the provider's order: its own items, with the text and calls that the agent now has.

    `write_text` and `write_call` are also given the item that they replace, or an empty one.
    """
    state, calls = message.state, list(message.calls)
    items = state.items if state else []
    same_text = bool(state and state.text is not None and state.text.strip() == message.text.strip())
    text = "" if same_text or not message.text.strip() else message.text
    rebuilt = []
    for item in items:
        is_text = item.get("type") == text_type
        if text and (is_text or is_call(item)):
            rebuilt.append(write_text(text, item if is_text else {}))
            text = ""
        if is_call(item):
            rebuilt += [write_call(calls.pop(0), item)] if calls else []
        elif same_text or not is_text:
            rebuilt.append(item)
    return rebuilt + ([write_text(text, {})] if text else []) + [write_call(call, {}) for call in calls]
