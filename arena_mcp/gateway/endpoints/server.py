"""Serves one model client on a Unix socket. A reply is sent only when complete, so that it can be repaired first."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from socket import AF_UNIX, create_server
from typing import Protocol

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from arena_mcp.asgi import BackgroundServer
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.client import ModelClient
from arena_mcp.gateway.endpoints import chat, messages, responses
from arena_mcp.gateway.endpoints.isolation import Isolation
from arena_mcp.gateway.model import Api, Json, NativeRequest
from arena_mcp.gateway.upstreams.stream_parser import parse

MAX_REQUEST_BYTES = 32_000_000
# Agents give up on a silent stream, and the wait for a shared local model can last minutes.
KEEP_ALIVE_SECONDS = 10.0
LANE_ENDED = "The lane has ended."
# The headers that change how a provider reads a request, or which cache it reaches. Credentials are never among them.
FORWARDED_HEADERS = re.compile(r"anthropic-(beta|version)|openai-beta|session[-_]id|x-codex-.*|x-openai-internal-.*")


class EndpointApi(Protocol):
    """A module that translates one API to and from chat completions."""

    API: Api
    PING: str

    def to_chat(self, request: Json) -> Json: ...

    def to_native(self, request: Json) -> Json | None:
        """The request to forward to a provider with the same API, or None if it is already in the gateway's format."""

    def from_native(self, native: Json, repaired: Json | None) -> Json:
        """The answer to a forwarded request. `repaired` is the translated reply, if its text or calls were changed."""

    def from_chat(self, completion: Json, request: Json) -> Json: ...

    def events(self, answer: Json) -> Iterator[Json | str]: ...

    def failure(self, message: str) -> Json: ...


APIS: dict[str, EndpointApi] = {"/chat/completions": chat, "/messages": messages, "/responses": responses}


@asynccontextmanager
async def serve(client: ModelClient, socket: Path) -> AsyncIterator[None]:
    """Serves the client as the OpenAI Chat Completions, OpenAI Responses and Anthropic Messages APIs."""
    app = _App(client)
    server = BackgroundServer(app, ws="none", lifespan="off", proxy_headers=False, timeout_keep_alive=3600)
    if socket.is_socket():
        socket.unlink()
    # The socket listens from here on, so an agent can connect before the server's task has started.
    serving = asyncio.create_task(server.serve([create_server(str(socket), family=AF_UNIX)]))
    try:
        yield
    finally:
        server.should_exit = True
        app.stop()
        socket.unlink(missing_ok=True)
        # uvicorn takes up to 0.2 s to stop, which is not the agent's working time.
        with client.clock.waiting():
            await asyncio.shield(serving)


class _App:
    def __init__(self, client: ModelClient) -> None:
        self.client = client
        self._calls: set[asyncio.Task[Json]] = set()
        self._stopped = False

    def stop(self) -> None:
        """Cancels the model calls in progress and refuses new ones, so that the server need not wait for them."""
        self._stopped = True
        for call in self._calls:
            call.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Agents differ on whether their base URL includes /v1.
        path = "/" + "/".join(part for part in scope["path"].split("/") if part not in ("", "v1"))
        try:
            body = await _read(Request(scope, receive)) if scope["method"] == "POST" else {}
            if path in APIS and scope["method"] == "POST":
                await self._complete(APIS[path], body, scope, receive, send)
            else:
                await self._page(path, body)(scope, receive, send)
        except (ArenaError, LaneFailure) as error:
            await _refusal(400, str(error))(scope, receive, send)
        except ClientDisconnect:
            pass

    def _page(self, path: str, body: Json) -> Response:
        name = self.client.model.name
        model = {
            "id": name,
            "object": "model",
            "type": "model",
            "display_name": name,
            "created": 0,
            "owned_by": "arena",
        }
        model |= {"context_length": self.client.window} if self.client.window else {}
        if path == "/models":
            return _json({"object": "list", "data": [model], "models": [], "has_more": False})
        if path.startswith("/models/"):
            return _json(model)
        if path == "/messages/count_tokens":
            return _json({"input_tokens": self.client.count_tokens(messages.to_chat(body))})
        return _refusal(404, f"Arena's gateway serves /v1/models, and POST {', '.join(f'/v1{p}' for p in APIS)}.")

    async def _ask(self, api: EndpointApi, given: Json, headers: Mapping[str, str]) -> Json:
        isolation = Isolation(api.API)
        body = isolation.apply(given)
        request, native = api.to_chat(body), api.to_native(body)
        if isolation.removed:
            self.client.notice(
                f"Removed from the agent's requests: {', '.join(sorted(set(isolation.removed)))}. "
                "A provider may not search, run tools or change the model or its price for an agent."
            )
        if native is None:
            return api.from_chat(await self.client.complete(request), body)
        kept = {name: value for name, value in headers.items() if FORWARDED_HEADERS.fullmatch(name) and value.isascii()}
        answer = await self.client.forward(NativeRequest(api.API, native, kept), request)
        if answer.native is None:
            return api.from_chat(answer.completion, body)
        return api.from_native(answer.native, api.from_chat(answer.completion, body) if answer.repaired else None)

    async def _complete(self, api: EndpointApi, body: Json, scope: Scope, receive: Receive, send: Send) -> None:
        if self._stopped:
            raise ArenaError(LANE_ENDED)
        call = asyncio.create_task(self._ask(api, body, Request(scope).headers))
        self._calls.add(call)
        disconnect = asyncio.ensure_future(receive())
        stream = _Stream(send)
        try:
            timeout = KEEP_ALIVE_SECONDS if body.get("stream") else None
            while not (await asyncio.wait((call, disconnect), timeout=timeout, return_when=asyncio.FIRST_COMPLETED))[0]:
                await stream.write(api.PING)
            if disconnect.done():
                return
            error = ArenaError(LANE_ENDED) if call.cancelled() else call.exception()
            if error and stream.begun:
                await stream.write(_event(api.failure(str(error))), last=True)
            elif error:
                raise error
            elif body.get("stream"):
                await stream.write("".join(map(_event, api.events(call.result()))), last=True)
            else:
                await _json(call.result())(scope, receive, send)
        finally:
            self._calls.remove(call)
            call.cancel()
            disconnect.cancel()
            await asyncio.gather(call, disconnect, return_exceptions=True)


@dataclass
class _Stream:
    send: Send
    begun: bool = False

    async def write(self, text: str, *, last: bool = False) -> None:
        if not self.begun:
            headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
            await self.send({"type": "http.response.start", "status": 200, "headers": headers})
            self.begun = True
        await self.send({"type": "http.response.body", "body": text.encode(), "more_body": not last})


async def _read(request: Request) -> Json:
    sent = bytearray()
    async for part in request.stream():
        sent += part
        if len(sent) > MAX_REQUEST_BYTES:
            raise ArenaError(f"A request may have at most {MAX_REQUEST_BYTES:,} bytes.")
    body = parse(bytes(sent))
    if not isinstance(body, dict):
        raise ArenaError("The request body must be an uncompressed JSON object.")
    return body


def _event(data: Json | str) -> str:
    if isinstance(data, str):
        return f"data: {data}\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _json(body: Json, status: int = 200) -> Response:
    return Response(json.dumps(body), status, {"x-should-retry": "false"}, "application/json")


def _refusal(status: int, message: str) -> Response:
    """Use a status that clients do not retry: the gateway has already done its own retries."""
    return _json(messages.failure(message), status)
