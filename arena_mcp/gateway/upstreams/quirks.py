"""The request parameters that a server and model accept, learned from their errors."""

import re
from dataclasses import dataclass, replace
from typing import Self

from arena_mcp.gateway.errors import ProviderError
from arena_mcp.gateway.model import Json

DROPPABLE = (
    *("temperature", "stream_options", "stream", "max_tokens", "max_completion_tokens", "reasoning_effort"),
    *("parallel_tool_calls", "tool_choice", "response_format", "stop", "seed", "cache_prompt"),
)
_NAMED = re.compile(rf"\b({'|'.join(DROPPABLE)})\b")
_MOST_TOKENS = re.compile(
    r"(?:at most|less than or equal to|<=|\d > |valid range of max_tokens is \[1,|maximum of) ?`?(\d+)"
)
_REASONING_DEMANDED = re.compile(r"reasoning_content.*(missing|passed back|required)|missing.*reasoning_content")


@dataclass(frozen=True)
class ServerQuirks:
    refused: frozenset[str] = frozenset()
    max_tokens: int | None = None
    echoes_reasoning: bool = False
    base_url: str | None = None
    """The API's actual root, if it differs from the configured one."""

    def apply(self, body: Json) -> Json:
        """Adjusts a request. `max_tokens` is tried first because older servers silently ignore the newer name."""
        adjusted = dict(body)
        if limit := adjusted.pop("max_tokens", None):
            name = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
            adjusted[name] = min(limit, self.max_tokens or limit)
        unwanted = self.refused | ({"stream_options"} if "stream" in self.refused else set())
        return {name: value for name, value in adjusted.items() if name not in unwanted}

    def adapt(self, error: ProviderError, sent: Json) -> tuple[Self, str] | None:
        """The quirks that avoid this error and a description of the change, or None if nothing can be changed."""
        text = error.detail.lower()
        if _REASONING_DEMANDED.search(text) and not self.echoes_reasoning:
            return replace(self, echoes_reasoning=True), "requires its earlier reasoning, so requests now include it"
        name = next((name for name in _NAMED.findall(f"{error.parameter} {text}") if name in sent), None)
        if name is None:
            return None
        most = _MOST_TOKENS.search(text)
        if name.startswith("max_") and most and 0 < int(most[1]) < sent[name]:
            return replace(self, max_tokens=int(most[1])), f"writes at most {int(most[1]):,} tokens per reply"
        outcome = "sent as `max_completion_tokens`" if name == "max_tokens" else "left out"
        return replace(self, refused=self.refused | {name}), f"refuses `{name}`, so it is {outcome}"
