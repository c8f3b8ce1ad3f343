import socket
from contextlib import contextmanager

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.server.support import HeldFix, ask, serving, stdio
from tests.support.model_server import ModelServer


@contextmanager
def over_stdio(arena, **env):
    yield lambda: stdio(arena, **env)


@contextmanager
def over_http(arena, **env):
    with serving(arena, **env) as served:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {served.token}"}, timeout=60, trust_env=False)
        yield lambda: streamable_http_client(f"{served.base}/mcp", http_client=http)


@pytest.mark.parametrize("over", [over_stdio, over_http])
@pytest.mark.slow
async def test_a_second_client_finds_the_race_that_the_first_left_and_misses_no_event(over, arena):
    fix = HeldFix()
    with ModelServer(fix) as model, over(arena, **model.environ) as transport:
        async with mcp.Client(transport(), mode="legacy") as first:
            started = await ask(first, "start_race", challenge="add-py", label=over.__name__)
        await arena.until(started["run_id"], "briefing")

        async with mcp.Client(transport()) as second:
            [found] = (await ask(second, "list_races", label=over.__name__))["runs"]
            fix.go.set()
            page, events = {"done": False, "next_cursor": 0}, []
            while not page["done"]:
                paging = {"cursor": page["next_cursor"], "limit": 7, "wait_seconds": 45}
                page = await ask(second, "get_events", run_id=found["run_id"], types=["all"], **paging)
                events += page["events"]
            status = await ask(second, "race_status", run_id=found["run_id"])
            log = await second.read_resource(f"arena://runs/{found['run_id']}/log")
            revision = second.protocol_version

    assert "custom" in started["summary"]
    assert (found["run_id"], found["state"], revision) == (started["run_id"], "running", "2026-07-28")
    assert [event["seq"] for event in events] == [event["seq"] for event in await arena.events(found["run_id"])]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [lane["verdict"] for lane in status["lanes"]] == ["solved", "solved"]
    assert "src/calculator.py" in log.contents[0].text


@pytest.mark.slow
async def test_the_http_server_guards_both_routes_and_outlives_its_manager(own_arena):
    with serving(own_arena, ARENA_TOKEN="a token & more") as served:
        async with httpx2.AsyncClient(base_url=served.base, timeout=60, trust_env=False) as http:
            refusals = [
                await http.post("/mcp"),
                await http.get("/"),
                await http.post(served.url, headers={"Host": "rebound.invalid"}),
                await http.post(served.url, headers={"Origin": "http://other.invalid"}),
            ]
            page = await http.get(f"/?token={served.token}", follow_redirects=True)
        async with mcp.Client(served.url, mode="legacy") as client:
            await ask(client, "list_races")
            assert own_arena.stop()
            assert (await ask(client, "list_races"))["runs"] == []
            started = await ask(client, "start_race", challenge="add-py", agents=["noop"])

    assert started["dashboard_url"].startswith(f"{served.base}/runs/")
    assert [refusal.status_code for refusal in refusals] == [401, 401, 421, 403]
    assert (page.status_code, page.headers["content-type"]) == (200, "text/html; charset=utf-8")


@pytest.mark.slow
def test_a_port_that_is_taken_is_refused_with_the_way_out(arena):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = arena.cli("serve", "--http", "--port", port)

    assert done.returncode == 2
    assert done.stderr == f"Port {port} on 127.0.0.1 is taken. Give another with --port, or 0 for any free one.\n"
