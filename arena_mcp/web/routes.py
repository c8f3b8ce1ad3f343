"""The dashboard's HTTP routes: one page, its assets, and the manager's operations. `Guard` controls access."""

import io
import json
import re
import zipfile
from collections.abc import AsyncIterator
from functools import cache
from typing import Any

from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.operations import TOOLS, Caller
from arena_mcp.domain.requests import MAX_PATCH_BYTES
from arena_mcp.domain.results import Export
from arena_mcp.web.bundle import SHEETS, STATIC, document, notice_page
from arena_mcp.web.export import NO_LANES, export_html

PAGES = ("/", "/audit", "/arcade", "/tournament", "/challenges", "/history", "/leaderboard", "/setup")
PAGES_WITH_ID = ("/runs/{run_id}", "/challenges/{challenge}")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'self'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
FILE_ENDINGS = {
    "report": "-report.html",
    "markdown": ".md",
    "html": ".html",
    "csv": ".csv",
    "jsonl": ".jsonl",
    "atif": "-trajectories.jsonl",
    "swebench": "-swebench.jsonl",
    "predictions": "-predictions.zip",
}
MAX_BODY_BYTES = 2 * MAX_PATCH_BYTES
BATCH = 2000
POLL_SECONDS = 20
NO_STORE = {"Cache-Control": "no-store"}


def dashboard(caller: Caller) -> Starlette:
    app = Starlette(
        routes=[
            *(Route(path, page) for path in PAGES + PAGES_WITH_ID),
            Mount("/assets", Assets(directory=STATIC)),
            Route("/api/tools", tools),
            Route("/api/tools/{name}", call_tool, methods=["POST"]),
            Route("/api/challenges/{challenge}/reference", reference),
            Route("/api/choices", choices),
            Route("/api/model", model),
            Route("/api/pasted", pasted_audits),
            # Not under /api/runs/, because a request may hold hidden tests, which a run's link must not open.
            Route("/api/requests/{run_id}", run_request),
            Route("/api/folders/{run_id}", raced_folder),
            Route("/api/folders/{run_id}/preview/{lane}", preview_patch),
            # A run's link opens these five, so each reads the run in its path and nothing else.
            Route("/api/runs/{run_id}/status", status),
            Route("/api/runs/{run_id}/report", report),
            Route("/api/runs/{run_id}/events", events),
            Route("/api/runs/{run_id}/download/{format}", download),
            Route("/api/runs/{run_id}/patches/{lane:int}", download_patch),
        ],
        exception_handlers={ArenaError: bad_request, 404: not_found},
    )
    app.state.caller = caller
    return app


class Assets(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        """Browsers must revalidate each time, or an upgrade would mix old modules with new ones."""
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


async def page(request: Request) -> Response:
    head = [
        f'<base href="{"../" if request.path_params else "./"}">',
        '<link rel="icon" href="assets/icon.svg">',
        *(f'<link rel="stylesheet" href="assets/{sheet}">' for sheet in SHEETS),
        '<script type="module" src="assets/js/dashboard.js"></script>',
    ]
    html = document("Arena", "\n".join(head), "<noscript>The dashboard needs JavaScript.</noscript>")
    return HTMLResponse(html, headers={"Content-Security-Policy": POLICY, **NO_STORE})


async def tools(request: Request) -> Response:
    """Forms take their help, defaults and bounds from these, so they cannot drift from the tools."""
    return _json(_schemas())


async def call_tool(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in TOOLS:
        raise unknown("tool", name, TOOLS, "GET /api/tools lists them.")
    return _json(await _caller(request).call(name, await _arguments(request)))


async def reference(request: Request) -> Response:
    """It is not a tool, so no chat can read it."""
    return _json(await _caller(request).call("get_reference", request.path_params))


async def choices(request: Request) -> Response:
    return _json(await _caller(request).call("get_choices"))


async def model(request: Request) -> Response:
    return _json(await _caller(request).call("preview_model", {"model": request.query_params.get("name")}))


async def pasted_audits(request: Request) -> Response:
    """It is not a tool, so one chat cannot find the code that another pasted."""
    return _json(await _caller(request).call("list_pasted_audits"))


async def run_request(request: Request) -> Response:
    return _json(await _caller(request).call("get_request", request.path_params))


async def raced_folder(request: Request) -> Response:
    return _json(await _caller(request).call("get_raced_folder", request.path_params))


async def preview_patch(request: Request) -> Response:
    return _json(await _caller(request).call("preview_patch", request.path_params))


async def status(request: Request) -> Response:
    return _json(await _caller(request).call("race_status", request.path_params) | NO_LANES)


async def report(request: Request) -> Response:
    return _json(await _caller(request).call("get_report", request.path_params) | NO_LANES)


async def events(request: Request) -> Response:
    """Each message is a list of events, and its id is the cursor after them."""
    caller = _caller(request)
    arguments = {
        "run_id": request.path_params["run_id"],
        "lane": request.query_params.get("lane"),
        "types": request.query_params.get("types", "all"),
        "limit": BATCH,
    }
    # Called before the stream opens, so that an error gets an ordinary HTTP response.
    first = await caller.call("get_events", arguments | {"cursor": request.headers.get("last-event-id", 0)})

    async def messages(page: dict[str, Any]) -> AsyncIterator[dict[str, str]]:
        while True:
            cursor = page["next_cursor"]
            name = "end" if page["done"] else "backlog" if len(page["events"]) == BATCH else "events"
            yield {"event": name, "id": str(cursor), "data": json.dumps(page["events"])}
            if page["done"]:
                return
            wait = 0 if name == "backlog" else POLL_SECONDS
            try:
                page = await caller.call("get_events", arguments | {"cursor": cursor, "wait_seconds": wait})
            except ArenaError:
                return  # The page reconnects and then gets the error.

    return EventSourceResponse(messages(first), sep="\n")


async def download(request: Request) -> Response:
    run_id, form = request.path_params["run_id"], request.path_params["format"]
    if form not in FILE_ENDINGS:
        raise unknown("format", form, FILE_ENDINGS, f"Choose from {', '.join(FILE_ENDINGS)}.")
    return _attachment(await _exported(_caller(request), run_id, form), run_id, FILE_ENDINGS[form])


async def download_patch(request: Request) -> Response:
    patch = (await _caller(request).call("export_patch", request.path_params))["text"]
    return _attachment(patch.encode(), request.path_params["run_id"], f"-lane-{request.path_params['lane']}.patch")


def _attachment(content: bytes, run_id: str, ending: str) -> Response:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"arena-{run_id}")
    headers = {"Content-Disposition": f'attachment; filename="{name}{ending}"', **NO_STORE}
    return Response(content, media_type="application/octet-stream", headers=headers)


async def _exported(caller: Caller, run_id: str, form: str) -> bytes:
    if form == "html":
        return (await export_html(caller, run_id)).encode(errors="replace")
    answer = await caller.call("export", {"run_id": run_id, "format": "swebench" if form == "predictions" else form})
    exported = Export.model_validate(answer)
    if form != "predictions":
        return exported.text.encode(errors="replace")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in exported.files.items():
            archive.writestr(name, text)
    return packed.getvalue()


async def bad_request(request: Request, error: Exception) -> Response:
    return _json({"error": str(error)}, 400)


async def not_found(request: Request, error: Exception) -> Response:
    message = "There is no page at this address. Run `arena dashboard` to open the dashboard."
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(notice_page("Page not found", message), 404)
    return _json({"error": message}, 404)


async def _arguments(request: Request) -> dict[str, Any]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise ArenaError(f"The request is over {MAX_BODY_BYTES // 10**6} MB. Give a folder or a git URL instead.")
    try:
        arguments = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ArenaError('Send the arguments as a JSON object, such as {"run_id": "…"}.')
    return arguments


@cache
def _schemas() -> dict[str, Any]:
    return {name: tool.request.model_json_schema() for name, tool in TOOLS.items()}


def _caller(request: Request) -> Caller:
    caller: Caller = request.app.state.caller
    return caller


def _json(content: Any, status: int = 200) -> Response:
    """Escaped to ASCII, as a model's text may hold half a surrogate pair, which UTF-8 cannot."""
    return Response(json.dumps(content), status, NO_STORE, "application/json")
