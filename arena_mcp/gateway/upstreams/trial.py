"""One short call that shows whether a model can be used, outside any lane."""

from collections.abc import Callable
from dataclasses import dataclass

from arena_mcp.gateway.conversation.provider_state import to_message
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Api, Json, Model, Reply
from arena_mcp.gateway.upstreams.apis import UPSTREAMS, Route, RouteFinder, with_api_headers
from arena_mcp.gateway.upstreams.http import DROPPED_RETRIES, Server
from arena_mcp.gateway.upstreams.options import CallOptions
from arena_mcp.gateway.upstreams.quirks import ServerQuirks
from arena_mcp.settings import Provider

TRIAL_TOKENS = 64
TRIAL_REQUEST: Json = {
    "messages": [{"role": "user", "content": "Call the ping tool."}],
    "tools": [{"type": "function", "function": {"name": "ping", "parameters": {"type": "object", "properties": {}}}}],
}


@dataclass(frozen=True)
class TrialResult:
    api: Api
    """The API that answered, which may not be the model's first choice."""
    reply: Reply


async def trial_call(
    server: Server,
    provider: Provider,
    model: Model,
    read_timeout: float,
    request: Json = TRIAL_REQUEST,
    on_data: Callable[[], None] = lambda: None,
) -> TrialResult:
    """Asks the model to call a `ping` tool, with a lane's fallbacks. Raises the ProviderError that a lane would get."""
    routes, quirks = RouteFinder(provider, model), ServerQuirks(Route(model.api, model.base_url))
    messages, drops = [to_message(message) for message in request["messages"]], 0
    while True:
        api, upstream = quirks.route.api, UPSTREAMS[quirks.route.api]
        options = CallOptions(
            model, quirks.max_tokens or request.get("max_tokens", TRIAL_TOKENS), refused=quirks.refused
        )
        sent, parser = quirks.apply(upstream.body(request, messages, options)), upstream.parser()
        try:
            url = f"{quirks.route.base_url}{upstream.path}"
            await with_api_headers(server, api, {}).complete(url, sent, read_timeout, parser, on_data)
        except ProviderError as error:
            if route := routes.after(quirks.route, error):
                quirks = ServerQuirks(route)
            elif error.cause is Cause.REFUSED and (adapted := quirks.adapt(error, sent, None)):
                quirks = adapted[0]
            elif error.cause is Cause.DROPPED and drops < DROPPED_RETRIES:
                drops += 1
            else:
                raise
        else:
            return TrialResult(api, parser.reply)
