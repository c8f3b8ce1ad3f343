"""The three APIs behind one interface, and the choice between them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from arena_mcp.domain.blame import Failure
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Api, Json, Message, Model
from arena_mcp.gateway.upstreams import chat, messages, responses
from arena_mcp.gateway.upstreams.http import Server, api_roots
from arena_mcp.gateway.upstreams.options import CallOptions
from arena_mcp.gateway.upstreams.stream_parser import StreamParser
from arena_mcp.settings import Provider

BuildBody = Callable[[Json, list[Message], CallOptions], Json]


@dataclass(frozen=True)
class UpstreamApi:
    title: str
    path: str
    parser: type[StreamParser]
    body: BuildBody
    """Translates a request in the gateway's format."""
    forward: BuildBody | None = None
    """Adjusts a request that is already in this API, and appends the gateway's own messages."""


UPSTREAMS: dict[Api, UpstreamApi] = {
    "chat": UpstreamApi("Chat Completions", chat.PATH, chat.Parser, chat.body),
    "responses": UpstreamApi("Responses", responses.PATH, responses.Parser, responses.body, responses.forward),
    "messages": UpstreamApi("Messages", messages.PATH, messages.Parser, messages.body, messages.forward),
}
_NEEDS_RESPONSES = re.compile(r"v1/responses|responses (api|endpoint)|not a chat model", re.IGNORECASE)
_NO_ROUTE = re.compile(
    r"^HTTP 501|(unknown|unsupported|invalid|no such) (api |request )?(route|endpoint|path|url)", re.I
)


def with_api_headers(server: Server, api: Api, forwarded: Mapping[str, str]) -> Server:
    """The Messages API takes the key in its own header, whichever provider serves it."""
    if api != "messages":
        return server.with_headers(forwarded)
    key = server.headers.get("authorization", "").removeprefix("Bearer ")
    return server.with_headers(
        {"anthropic-version": messages.VERSION, **forwarded} | ({"x-api-key": key} if key else {})
    )


@dataclass(frozen=True)
class Route:
    """Where a model's calls go."""

    api: Api
    base_url: str | None
    """None for the embedded server, whose address can change."""


@dataclass
class RouteFinder:
    """Finds the API and the URL that serve a model, from one call's errors. Each route is tried at most once."""

    provider: Provider
    model: Model
    _tried: set[Route] = field(default_factory=set)

    def after(self, route: Route, error: ProviderError) -> Route | None:
        """The route to try next, or None if no other route would avoid this error."""
        self._tried.add(route)
        automatic = self.provider.api == "auto"
        if route.api == "chat" and error.failure is Failure.REQUEST_REFUSED and _NEEDS_RESPONSES.search(error.detail):
            return self._to_responses(route, error, automatic)
        if error.cause is not Cause.WRONG_URL and (route.api == "chat" or not _NO_ROUTE.search(error.detail)):
            return None
        apis: list[Api] = [self.model.api, "chat"] if automatic else [self.model.api]
        roots = [route.base_url, *(api_roots(self.model.base_url) if self.model.base_url else [])]
        routes = (Route(api, root) for root in roots for api in apis)
        return next((other for other in routes if other not in self._tried), None)

    def _to_responses(self, route: Route, error: ProviderError, automatic: bool) -> Route | None:
        if automatic and (other := Route("responses", route.base_url)) not in self._tried:
            return other
        advice = "The server has no such route" if automatic else f"Set {self.provider.variable('api')}=responses"
        error.cause, error.detail = Cause.REFUSED, f"the model needs the Responses API. {advice}. {error.detail}"
        return None
