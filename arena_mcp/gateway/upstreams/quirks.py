"""The requests that a server and model accept, learned from their errors."""

import re
from dataclasses import dataclass, replace
from typing import Self

from arena_mcp.gateway.errors import ProviderError
from arena_mcp.gateway.model import Json, mapping
from arena_mcp.gateway.upstreams.apis import Route
from arena_mcp.gateway.upstreams.effort import refused_levels

DROPPABLE = (
    *("temperature", "stream_options", "stream", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("parallel_tool_calls", "tool_choice", "response_format", "stop", "stop_sequences", "seed", "verbosity"),
    *("cache_prompt", "cache_control", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_NAMED = re.compile(rf"\b({'|'.join(DROPPABLE)})\b")
_MOST_TOKENS = re.compile(
    r"(?:at most|less than or equal to|<=|\d > |valid range of max_tokens is \[1,|maximum of) ?`?(\d+)"
)
_ABOUT_EFFORT = re.compile(r"effort|\bthink|\breasoning\b|output_config")
# For each thing that a server may refuse: the error that says so, and the notice. The upstreams avoid what is refused.
FEATURES = {
    "missing reasoning": (
        r"reasoning_content.*(missing|passed back|required)|missing.*reasoning_content",
        "requires its earlier reasoning, so requests now include it",
    ),
    "user after tool": (
        r"role '?user'? after role '?tool|roles must alternate",
        "refuses a user message straight after a tool result, so an assistant message is put between them",
    ),
    "reasoning summary": (r"reasoning[. ]summar", "gives no summary of its reasoning"),
    "include": (r"^include\b|encrypted content is not supported", "has no encrypted reasoning"),
}


@dataclass(frozen=True)
class ServerQuirks:
    route: Route
    refused: frozenset[str] = frozenset()
    """Parameters, and the names in `FEATURES`."""
    refused_efforts: frozenset[str] = frozenset()
    max_tokens: int | None = None

    def apply(self, body: Json) -> Json:
        """Adjusts a request. `max_tokens` is tried first because older servers silently ignore the newer name."""
        adjusted = dict(body)
        if "max_tokens" in self.refused and "max_tokens" in adjusted:
            adjusted["max_completion_tokens"] = adjusted["max_tokens"]
        unwanted = self.refused | ({"stream_options"} if "stream" in self.refused else set())
        return {name: value for name, value in adjusted.items() if name not in unwanted}

    def adapt(self, error: ProviderError, sent: Json, effort: str | None) -> tuple[Self, str] | None:
        """The quirks that avoid this error and a notice about the change, or None if nothing can be changed."""
        text = f"{error.parameter} {error.detail}".lower()
        for feature, (pattern, notice) in FEATURES.items():
            if feature not in self.refused and re.search(pattern, text):
                return self._refusing(feature), notice
        # `cache_control` may be anywhere in a request.
        present = (sent.keys() | {"cache_control"}) - self.refused
        if name := next((name for name in _NAMED.findall(text) if name in present), None):
            return self._adapt_parameter(name, text, sent)
        return self._adapt_effort(text, sent, effort) if effort and _ABOUT_EFFORT.search(text) else None

    def _adapt_parameter(self, name: str, text: str, sent: Json) -> tuple[Self, str] | None:
        most = _MOST_TOKENS.search(text)
        if name in REPLY_LIMITS and most and 0 < int(most[1]) < sent[name]:
            return replace(self, max_tokens=int(most[1])), f"writes at most {int(most[1]):,} tokens per reply"
        if name == "max_tokens" and self.route.api == "messages":
            return None
        outcome = "sent as `max_completion_tokens`" if name == "max_tokens" else "left out"
        if name == "cache_control" and self.route.api == "messages":
            outcome = "set on the last message"
        return self._refusing(name), f"refuses `{name}`, so it is {outcome}"

    def _adapt_effort(self, text: str, sent: Json, effort: str) -> tuple[Self, str]:
        """A change of level has no notice here. It is reported once a call has succeeded, and the level is known."""
        by_budget = "sets its effort by a budget of thinking tokens"
        if mapping(sent.get("thinking")).get("type") == "adaptive" and "adaptive" in text:
            return self._refusing("adaptive thinking"), by_budget
        levels = refused_levels(text, effort)
        if "effort" in mapping(sent.get("output_config")) and "low" in levels and "high" in levels:
            return self._refusing("effort parameter", "adaptive thinking"), by_budget
        return replace(self, refused_efforts=self.refused_efforts | levels), ""

    def _refusing(self, *names: str) -> Self:
        return replace(self, refused=self.refused | set(names))
