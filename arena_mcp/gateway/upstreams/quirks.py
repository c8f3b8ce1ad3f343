"""What one server and model accept, learned from their refusals."""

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
    most_tokens: int | None = None
    echoes_reasoning: bool = False
    base_url: str | None = None
    """Where the API really is, if not where the settings say."""

    def speak(self, body: Json) -> Json:
        """`max_tokens` comes first because servers that do not know the newer name ignore it without a word."""
        spoken = dict(body)
        if limit := spoken.pop("max_tokens", None):
            name = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
            spoken[name] = min(limit, self.most_tokens or limit)
        unwanted = self.refused | ({"stream_options"} if "stream" in self.refused else set())
        return {name: value for name, value in spoken.items() if name not in unwanted}

    def adapt(self, setback: ProviderError, sent: Json) -> tuple[Self, str] | None:
        """The dialect that avoids this refusal, and what changed; None if it names nothing that can change."""
        words = setback.detail.lower()
        if _REASONING_DEMANDED.search(words) and not self.echoes_reasoning:
            return replace(self, echoes_reasoning=True), "wants its reasoning back, so the history now carries it"
        name = next((name for name in _NAMED.findall(f"{setback.parameter} {words}") if name in sent), None)
        if name is None:
            return None
        most = _MOST_TOKENS.search(words)
        if name.startswith("max_") and most and 0 < int(most[1]) < sent[name]:
            return replace(self, most_tokens=int(most[1])), f"writes at most {int(most[1]):,} tokens a reply"
        outcome = "sent as `max_completion_tokens`" if name == "max_tokens" else "left out"
        return replace(self, refused=self.refused | {name}), f"refuses `{name}`, so it is {outcome}"
