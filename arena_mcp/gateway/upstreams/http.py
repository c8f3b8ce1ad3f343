"""HTTP requests to model servers, over connection pools that all lanes share."""

import asyncio
import ipaddress
import json
import re
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2

from arena_mcp import __version__
from arena_mcp.domain.errors import cause_of
from arena_mcp.gateway.errors import Cause, ProviderError, read_error
from arena_mcp.gateway.model import Json
from arena_mcp.gateway.upstreams.stream_parser import StreamParser, parse

CONNECT_SECONDS = 5
DROPPED_RETRIES = 3
MAX_PAGE_BYTES = 64_000_000
MAX_ERROR_BYTES = 1_000_000


def api_roots(given: str) -> list[str]:
    """The possible API roots for a base URL as a user might paste it, most likely first."""
    url = given.strip().strip("\"'")
    if "://" not in url:
        url = f"{'http' if is_local(f'//{url}') else 'https'}://{url}"
    url = re.sub(r"(/+(chat/completions|completions|models|responses|messages))?/*$", "", url)
    url = re.sub(r"(/+v1)+$", "/v1", url, flags=re.IGNORECASE)
    if url.endswith("/v1"):
        return [url, url.removesuffix("/v1")]
    return [url, f"{url}/v1"] if url.count("/") > 2 else [f"{url}/v1", url]


def holds_credentials(url: str | None) -> bool:
    return bool(re.match(r"(\w+://)?[^/]*@|.*\?", (url or "").strip()))


def is_local(url: str) -> bool:
    """Whether the URL is on this machine or its private network."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return True
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan"))


@dataclass(frozen=True)
class Server:
    """A model server with one client's credentials. Redirects are not followed, so the key goes to no other host."""

    transport: httpx2.AsyncHTTPTransport
    headers: Mapping[str, str] = field(repr=False)

    def with_headers(self, headers: Mapping[str, str]) -> "Server":
        return Server(self.transport, {**self.headers, **headers})

    async def fetch(self, url: str, seconds: float, body: Json | None = None) -> Any:
        """For requests that are safe to repeat. A server may close a pooled connection just as it is reused."""
        for _ in range(DROPPED_RETRIES):
            try:
                return await self._fetch_once(url, seconds, body)
            except ProviderError as error:
                if error.cause is not Cause.DROPPED:
                    raise
        return await self._fetch_once(url, seconds, body)

    async def _fetch_once(self, url: str, seconds: float, body: Json | None) -> Any:
        try:
            async with asyncio.timeout(seconds), self._respond(url, body, seconds) as response:
                page = await _read(response, MAX_PAGE_BYTES)
        except TimeoutError:
            raise ProviderError(Cause.SILENT, f"no answer in {seconds:g} s") from None
        return parse(page) if len(page) < 200_000 else await asyncio.to_thread(parse, page)

    async def complete(
        self,
        url: str,
        body: Json,
        read_timeout: float,
        parser: StreamParser,
        on_data: Callable[[], None] = lambda: None,
    ) -> None:
        async with (
            self._respond(url, body, read_timeout) as response,
            aclosing(response.aiter_bytes()) as parts,
        ):
            async for part in parts:
                on_data()
                parser.feed(part)
                if parser.done:
                    break
            # Reading to the end lets the connection be reused, but some servers never end the stream.
            with suppress(TimeoutError, httpx2.HTTPError):
                async with asyncio.timeout(0.2):
                    async for _ in parts:
                        pass
        parser.end()

    @asynccontextmanager
    async def _respond(self, url: str, body: Json | None, read_timeout: float) -> AsyncIterator[httpx2.Response]:
        timeout = {
            "connect": min(CONNECT_SECONDS, read_timeout),
            "read": read_timeout,
            "write": read_timeout,
            "pool": None,
        }
        content = None if body is None else json.dumps(body).encode()
        with _as_provider_error(read_timeout):
            request = httpx2.Request(
                "POST" if content else "GET",
                url,
                headers=self.headers,
                content=content,
                extensions={"timeout": timeout},
            )
            response = await self.transport.handle_async_request(request)
            response.request = request
            try:
                if response.is_redirect:
                    raise ProviderError(Cause.WRONG_URL, f"it redirects to {response.headers.get('location')}")
                if not response.is_success:
                    error = parse(await _read(response, MAX_ERROR_BYTES))
                    raise read_error(response.status_code, error, response.headers)
                yield response
            finally:
                await response.aclose()


class Upstream:
    """Keeps one connection pool per proxy and TLS setting, because creating one loads the system's certificates."""

    def __init__(self) -> None:
        self._pools: dict[tuple[bool, str | None, str | None], httpx2.AsyncHTTPTransport] = {}

    def server(self, url: str, key: str | None, environ: Mapping[str, str], *, anthropic: bool = False) -> Server:
        key = (key or "").strip().strip("\"'")
        if not (key.isascii() and key.isprintable()):
            raise ProviderError(
                Cause.BAD_KEY, "it contains a character that is not printable ASCII, so it was not sent"
            )
        headers = {"content-type": "application/json", "user-agent": f"arena-mcp/{__version__}"}
        headers |= {"authorization": f"Bearer {key}"} if key else {}
        headers |= {"x-api-key": key, "anthropic-version": "2023-06-01"} if anthropic else {}
        secure = url.lower().startswith("https:")
        with _as_provider_error(0):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(url)
            route = (secure, _proxy(url, environ), environ.get("SSL_CERT_FILE") if secure else None)
            if route not in self._pools:
                self._pools[route] = _pool(*route)
        return Server(self._pools[route], headers)

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


def _pool(secure: bool, proxy: str | None, certificates: str | None) -> httpx2.AsyncHTTPTransport:
    # Plain HTTP needs no certificates, so it gets an empty TLS context, which is quick to create.
    trust: ssl.SSLContext | bool = secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if certificates:
        try:
            trust = ssl.create_default_context(cafile=certificates)
        except OSError:
            raise ProviderError(Cause.UNTRUSTED, f"no certificate could be read from {certificates}") from None
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=4)
    return httpx2.AsyncHTTPTransport(verify=trust, proxy=proxy, limits=limits, trust_env=False)


def _proxy(url: str, environ: Mapping[str, str]) -> str | None:
    """Uses the proxy settings of the client, not those of the manager's own environment."""

    def setting(name: str) -> str:
        return environ.get(f"{name}_proxy") or environ.get(f"{name}_proxy".upper(), "")

    parts = urlsplit(url)
    if is_local(url) or proxy_bypass_environment(parts.netloc, {"no": setting("no")}):
        return None
    proxy = setting(parts.scheme) or setting("all")
    return (proxy if "://" in proxy else f"http://{proxy}") if proxy else None


async def _read(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    async for part in response.aiter_bytes():
        body += part
        if len(body) > limit:
            break
    return bytes(body)


@contextmanager
def _as_provider_error(read_timeout: float) -> Iterator[None]:
    try:
        yield
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError, OverflowError):
        raise ProviderError(Cause.WRONG_URL, "that address, or the proxy's, is not a valid URL") from None
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, OSError, ImportError) as error:
        cause = Cause.UNTRUSTED if "certificate" in str(error).lower() else Cause.UNREACHABLE
        raise ProviderError(cause, cause_of(error).replace("All connection attempts failed", "")) from None
    except httpx2.TimeoutException:
        raise ProviderError(Cause.SILENT, f"nothing for {read_timeout:g} s") from None
    except httpx2.HTTPError:
        raise ProviderError(Cause.DROPPED) from None
