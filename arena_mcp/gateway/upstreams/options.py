"""What the gateway decides about a call, whichever API carries it."""

from dataclasses import dataclass

from arena_mcp.gateway.model import Model


@dataclass(frozen=True)
class CallOptions:
    model: Model
    max_tokens: int | None = None
    temperature: float | None = None
    effort: str | None = None
    replaces_effort: bool = False
    """True if `effort` must replace what a forwarded request asks for."""
    cache_key: str | None = None
    refused: frozenset[str] = frozenset()
    """The parameters and features that the server has refused."""
