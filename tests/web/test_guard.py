import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

from arena_mcp.run_links import run_key
from arena_mcp.web import Guard, dashboard
from tests.web.recording import RUN_ID, Recording

TOKEN = "the-tests-own-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
RUN_KEY = run_key(TOKEN, RUN_ID)
PAGES = ["/", "/history", f"/runs/{RUN_ID}"]
RUN_DATA = [f"/api/runs/{RUN_ID}/{part}" for part in ("status", "report", "events", "download/html")]
ROUTES = [*PAGES, *RUN_DATA, "/assets/js/dashboard.js", "/api/tools", "/mcp"]


def visit(base="http://127.0.0.1:7337", **guard):
    """A client wired straight to the app: no address here is ever connected to."""
    mcp = Route("/mcp", lambda request: PlainTextResponse("mcp"), methods=["GET", "POST"])
    app = Starlette(routes=[mcp, Mount("/", dashboard(Recording("race").finish()))])
    return httpx.AsyncClient(transport=httpx.ASGITransport(Guard(app, token=TOKEN, **guard)), base_url=base)


async def statuses(client, paths, headers=None):
    return {(await client.get(path, headers=headers)).status_code for path in paths}


async def test_every_route_needs_the_token():
    async with visit() as client:
        assert await statuses(client, ROUTES, BEARER) == {200}
        assert await statuses(client, [*ROUTES, "/no/such/page"]) == {401}
        assert await statuses(client, [f"{path}?token=wr%C3%B6ng" for path in ROUTES]) == {401}
        for wrong in ("Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN):
            assert await statuses(client, ROUTES, {"Authorization": wrong}) == {401}


@pytest.mark.parametrize("host", ["rebound.test", "127.0.0.1.rebound.test:7337", "x@localhost", "localhost:port", ""])
async def test_every_route_refuses_another_host_even_with_the_token(host):
    async with visit() as client:
        assert await statuses(client, ROUTES, BEARER | {"Host": host}) == {421}


@pytest.mark.parametrize("origin", ["http://other.test", "http://127.0.0.1:3000", "null", "http://[", ""])
async def test_every_route_refuses_another_origin_even_with_the_token(origin):
    async with visit() as client:
        assert await statuses(client, ROUTES, BEARER | {"Origin": origin}) == {403}


@pytest.mark.parametrize("host", ["localhost:7337", "LOCALHOST:9000", "[::1]:7337", "127.0.0.1"])
async def test_loopback_answers_under_any_of_its_names_and_through_a_forwarded_port(host):
    async with visit() as client:
        assert await statuses(client, ROUTES, BEARER | {"Host": host, "Origin": f"http://{host.lower()}"}) == {200}


async def test_a_server_on_every_address_answers_to_addresses_but_not_to_foreign_names():
    async with visit(hosts=["0.0.0.0"]) as everywhere, visit() as loopback:
        assert await statuses(everywhere, ["/"], BEARER | {"Host": "192.0.2.7:7337"}) == {200}
        assert await statuses(everywhere, ["/"], BEARER | {"Host": "rebound.test:7337"}) == {421}
        assert await statuses(loopback, ["/"], BEARER | {"Host": "192.0.2.7:7337"}) == {421}


async def test_the_public_url_is_an_allowed_host_and_origin():
    async with visit("https://arena.test", public_url="https://Arena.test/team/") as client:
        public = BEARER | {"Origin": "https://arena.test"}
        assert await statuses(client, ROUTES, public) == {200}
        assert await statuses(client, ROUTES, public | {"Host": "127.0.0.1:7337"}) == {200}
        assert await statuses(client, ROUTES, public | {"Origin": "https://arena.test:8443"}) == {403}
        assert "; Secure" in (await client.get("/", params={"token": TOKEN})).headers["set-cookie"]


async def test_signing_in_drops_the_token_from_the_address_and_keeps_the_rest():
    async with visit() as client:
        answer = await client.get("/history", params={"token": TOKEN, "kind": "race"})
    assert answer.status_code == 303
    assert answer.headers["location"].startswith("./history?kind=race#key=")
    assert "HttpOnly" in answer.headers["set-cookie"]
    assert TOKEN not in str(answer.headers.raw)


async def test_the_cookie_which_other_ports_also_get_opens_no_data():
    async with visit() as client:
        await client.get("/", params={"token": TOKEN})
        (cookie,) = client.cookies.values()
        assert await statuses(client, [*PAGES, "/assets/js/dashboard.js"]) == {200}
        for headers in ({}, {"Authorization": f"Bearer {cookie}"}):
            assert await statuses(client, [*RUN_DATA, "/api/tools", "/mcp"], headers) == {401}
            assert (await client.post("/api/tools/list_races", headers=headers)).status_code == 401


async def test_the_pages_key_opens_the_dashboard_but_not_mcp():
    async with visit() as client:
        key = (await client.get("/", params={"token": TOKEN})).headers["location"].partition("#key=")[2]
        assert await statuses(client, [*RUN_DATA, "/api/tools"], {"Authorization": f"Bearer {key}"}) == {200}
        assert await statuses(client, ["/mcp"], {"Authorization": f"Bearer {key}"}) == {401}


async def test_a_runs_link_reads_that_run_and_nothing_else():
    key = {"Authorization": f"Bearer {RUN_KEY}"}
    others = [path.replace(RUN_ID, "another") for path in [*RUN_DATA, f"/runs/{RUN_ID}"]]
    disguised = [f"/api/runs/another%2F..%2F{RUN_ID}/status", f"/api/runs/{RUN_ID}%2F..%2Fanother/status"]
    async with visit() as client:
        assert await statuses(client, [f"/runs/{RUN_ID}?key={RUN_KEY}", "/assets/js/dashboard.js"]) == {200}
        assert await statuses(client, RUN_DATA, key) == {200}
        closed = [*others, "/", "/history", "/api/tools", "/mcp"]
        assert await statuses(client, [f"{path}?key={RUN_KEY}&token={RUN_KEY}" for path in closed], key) == {401}
        assert await statuses(client, [*disguised, "/assets/%2E%2E/guard.py"], key) == {401, 404}
        for path in ("/api/tools/cancel_race", "/api/tools/delete_run", RUN_DATA[0], "/mcp"):
            assert (await client.post(path, json={"run_id": RUN_ID}, headers=key)).status_code == 401


async def test_pages_allow_no_inline_or_outside_script_and_no_framing():
    async with visit() as client:
        headers = (await client.get("/", headers=BEARER)).headers
    policy = dict(rule.split(" ", 1) for rule in headers["content-security-policy"].split("; "))
    assert (policy["default-src"], policy["script-src"], policy["frame-ancestors"]) == ("'none'", "'self'", "'none'")
    assert headers["x-content-type-options"] == "nosniff"


async def test_a_browser_without_the_token_is_told_how_to_sign_in():
    async with visit() as client:
        assert "<code>arena dashboard</code>" in (await client.get("/", headers={"Accept": "text/html"})).text


@pytest.mark.parametrize(
    ("path", "body", "says"),
    [
        ("start_rce", b"{}", 'Did you mean "start_race"'),
        ("prune", b"{}", 'No tool "prune"'),
        ("list_races", b"[1]", "JSON object"),
        ("list_races", b"\xff{", "JSON object"),
    ],
)
async def test_a_bad_call_is_refused_with_its_cause(path, body, says):
    async with visit() as client:
        answer = await client.post(f"/api/tools/{path}", content=body, headers=BEARER)
    assert answer.status_code == 400
    assert says in answer.json()["error"]


async def test_the_event_stream_resumes_after_the_last_event_id():
    async with visit() as client:
        whole = await client.get(RUN_DATA[2], headers=BEARER)
        rest = await client.get(RUN_DATA[2], headers=BEARER | {"Last-Event-ID": "1"})
    assert '"seq": 1' in whole.text
    assert set(rest.text.strip().splitlines()) == {"event: end", "id: 1", "data: []"}
