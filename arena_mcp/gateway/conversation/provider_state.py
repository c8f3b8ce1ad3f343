"""Keeps the parts of a model's replies that agents drop but that the server may require in later requests."""

import itertools

from arena_mcp.gateway.model import Json, Reply, text_of


class ProviderState:
    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._numbers = itertools.count(1)
        self._reasoning: dict[str, str] = {}
        self._extras: dict[str, Json] = {}

    def add(self, reply: Reply) -> None:
        """Also gives each call a unique id, because servers may omit ids or reuse one in every reply."""
        for call in reply.calls:
            while not call.id or call.id in self._ids:
                # Nine letters and digits: the only form that Mistral's chat templates accept.
                call.id = f"call{next(self._numbers):05}"
            self._ids.add(call.id)
            if call.extra:
                self._extras[call.id] = call.extra
        if reply.reasoning:
            self._reasoning[reply.calls[0].id if reply.calls else reply.text] = reply.reasoning

    def restore(self, request: Json, *, reasoning: bool) -> Json:
        if not (reasoning or self._extras):
            return request
        return request | {"messages": [self._restore(message, reasoning) for message in request["messages"]]}

    def _restore(self, message: Json, reasoning: bool) -> Json:
        restored, calls = dict(message), message.get("tool_calls", [])
        if calls:
            extras = self._extras
            restored["tool_calls"] = [c | {"extra_content": extras[c["id"]]} if c["id"] in extras else c for c in calls]
        if reasoning and message["role"] == "assistant":
            # Servers that require this field reject an empty value.
            restored["reasoning_content"] = self._reasoning.get(
                calls[0]["id"] if calls else text_of(message["content"]), " "
            )
        return restored
