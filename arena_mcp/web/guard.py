"""Who may use which HTTP route.

Browsers send a host's cookies to every port of it, so any local server that the user visits would learn ours. A cookie
therefore opens only pages and assets, which hold no data. Data needs a key in the `Authorization` header, and the page
keeps its key in storage that belongs to its own port.
"""

import hmac
import re
import socket
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arena_mcp.run_links import run_key
from arena_mcp.web.bundle import notice_page

LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
EVERY_ADDRESS = frozenset({"0.0.0.0", "::", ""})
COOKIE_SECONDS = 30 * 24 * 3600
HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "X-Frame-Options": "DENY"}

NO_TOKEN = (
    "This request needs Arena's token. Run `arena dashboard` to get a sign-in link, "
    "or send `Authorization: Bearer` with ARENA_TOKEN. A run's link gives access to that run only."
)
BAD_HOST = "Arena does not accept this host name. Behind a tunnel or proxy, set ARENA_PUBLIC_URL to its address."
BAD_ORIGIN = "Arena does not accept requests from other sites. Behind a proxy, set ARENA_PUBLIC_URL to its address."

_RUN_PAGE = re.compile(r"/runs/([^/]+)")
_RUN_DATA = re.compile(r"/api/runs/([^/]+)/.+")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Guard:
    """Checks Host, Origin and token on every request. `hosts` are the names it accepts besides loopback names."""

    def __init__(self, app: ASGIApp, *, token: str, hosts: Iterable[str] = (), public_url: str | None = None) -> None:
        self.app = app
        self.token = token
        self.public = _address(public_url) if public_url else None
        self.hosts = {*LOOPBACK, *(_bare(host) for host in hosts)}
        self.any_address = bool(self.hosts & EVERY_ADDRESS)
        if self.any_address:
            self.hosts.add(socket.gethostname().lower())
        if self.public:
            self.hosts.add(self.public[1])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        headers = dict(HEADERS)
        answer = self._intercept(request)
        if answer is None and self._follows_run_link(request):
            headers["Set-Cookie"] = self._cookie(request, "assets")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await (answer or self.app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """An error or a sign-in redirect, or None to let the request through."""
        if not self._knows_host(request):
            return _error_response(request, 421, BAD_HOST)
        if not self._knows_origin(request):
            return _error_response(request, 403, BAD_ORIGIN)
        if _same(request.query_params.get("token"), self.token):
            return self._sign_in(request) if _reads(request) and _is_page(request.scope["path"]) else None
        return None if self._admits(request) else _error_response(request, 401, NO_TOKEN)

    def _knows_host(self, request: HTTPConnection) -> bool:
        address = _address(f"http://{request.headers.get('host', '')}")
        # DNS rebinding needs a name, so a server that listens on every interface can accept any IP address.
        return address is not None and (address[1] in self.hosts or (self.any_address and _is_ip(address[1])))

    def _knows_origin(self, request: HTTPConnection) -> bool:
        if "origin" not in request.headers:
            return True
        origin = _address(request.headers["origin"])
        return origin is not None and origin in (self.public, _address(f"{origin[0]}://{request.headers['host']}"))

    def _admits(self, request: HTTPConnection) -> bool:
        path = request.scope["path"]
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        key = bearer.strip() if scheme.lower() == "bearer" else None
        if _same(key, self.token) or (path.startswith("/api/") and _same(key, self._derive("dashboard"))):
            return True
        if not _reads(request):
            return False
        if run := _RUN_DATA.fullmatch(path):
            return _same(key, run_key(self.token, run[1]))
        if path.startswith("/assets/"):
            return self._has_cookie(request, "assets") or self._has_cookie(request, "pages")
        return _is_page(path) and (self._has_cookie(request, "pages") or self._follows_run_link(request))

    def _follows_run_link(self, request: HTTPConnection) -> bool:
        run = _RUN_PAGE.fullmatch(request.scope["path"])
        return run is not None and _same(request.query_params.get("key"), run_key(self.token, run[1]))

    def _sign_in(self, request: HTTPConnection) -> Response:
        """The address is relative, to survive a proxy's prefix. The page takes its key and clears the fragment."""
        page = quote(request.scope["path"].rpartition("/")[2])
        query = request.url.remove_query_params("token").query
        return RedirectResponse(
            f"./{page}{'?' if query else ''}{query}#key={self._derive('dashboard')}",
            status_code=303,
            headers={"Set-Cookie": self._cookie(request, "pages"), "Cache-Control": "no-store"},
        )

    def _cookie(self, request: HTTPConnection, opens: str) -> str:
        secure = self.public is not None and self.public[:2] == ("https", _bare(request.headers["host"]))
        cookie = f"{self._cookie_name(opens)}={self._derive(opens)}; Max-Age={COOKIE_SECONDS}; Path=/"
        return f"{cookie}; HttpOnly; SameSite=Lax{'; Secure' if secure else ''}"

    def _has_cookie(self, request: HTTPConnection, opens: str) -> bool:
        return _same(request.cookies.get(self._cookie_name(opens)), self._derive(opens))

    def _cookie_name(self, opens: str) -> str:
        """Differs by token, so that an Arena on another port does not sign the user out of this one."""
        return f"arena_{opens}_{self._derive('cookie name')[:8]}"

    def _derive(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), f"web:{purpose}".encode(), "sha256").hexdigest()


def _same(given: str | None, secret: str) -> bool:
    return bool(given) and hmac.compare_digest(str(given).encode(), secret.encode())


def _reads(request: HTTPConnection) -> bool:
    return request.scope.get("method") in ("GET", "HEAD")


def _is_page(path: str) -> bool:
    return not path.startswith(("/api/", "/assets/", "/mcp"))


def _address(url: str) -> tuple[str, str, int] | None:
    """Scheme, host and port."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or "@" in parts.netloc:
            return None
        return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme]
    except ValueError:
        return None


def _bare(host: str) -> str:
    """A host without its port or brackets."""
    address = None if _is_ip(host) else _address(f"http://{host}")
    return address[1] if address else host.lower()


def _is_ip(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _error_response(request: HTTPConnection, status: int, message: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(notice_page("Access denied", message), status, headers)
    return JSONResponse({"error": message}, status, headers)
