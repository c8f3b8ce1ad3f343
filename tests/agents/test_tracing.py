import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langsmith.utils import get_env_var

from tests.support.arena import eventually

PROJECT, TENANT = uuid.uuid4(), uuid.uuid4()


class LangSmith(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, self.headers["x-api-key"], self.body()))
        project = {"id": str(PROJECT), "tenant_id": str(TENANT), "name": "races", "reference_dataset_id": None}
        answer = json.dumps(project if self.path.startswith("/sessions") else {}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_PATCH = do_POST

    def body(self):
        return self.rfile.read(int(self.headers.get("content-length", 0))).decode(errors="replace")

    def log_message(self, *_):
        pass


@pytest.fixture
def langsmith():
    with ThreadingHTTPServer(("127.0.0.1", 0), LangSmith) as server:
        server.received = []
        server.environ = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "LANGSMITH_API_KEY": "lsv2-of-the-test",
            "LANGSMITH_PROJECT": "races",
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("agent", ["langgraph", "deepagents"])
async def test_a_traced_lane_links_to_the_trace_that_langsmith_receives(runner, langsmith, agent):
    [link] = (await runner.run(agent, env=langsmith.environ)).log.of("trace")
    page, run = link.data["url"].removesuffix("?poll=true").split("/r/")
    assert page.endswith(f"/o/{TENANT}/projects/p/{PROJECT}")

    def arrived():
        sent = "".join(body for _, _, body in langsmith.received).replace(" ", "")
        return all(part in sent for part in (f'"parent_run_id":"{run}"', '"run_type":"llm"', "Thefixbelongs"))

    await eventually(arrived)
    assert {key for _, key, _ in langsmith.received} == {"lsv2-of-the-test"}


async def test_the_managers_own_environment_does_not_turn_tracing_on(runner, langsmith, monkeypatch, request):
    from langchain_core.tracers.langchain import wait_for_all_tracers

    for name, value in langsmith.environ.items():
        monkeypatch.setenv(name, value)
    get_env_var.cache_clear()
    request.addfinalizer(get_env_var.cache_clear)

    for agent in ("langgraph", "deepagents"):
        outcome = await runner.run(agent)
        assert outcome.patch and not outcome.log.of("trace")
    wait_for_all_tracers()
    assert langsmith.received == []


@pytest.mark.parametrize(("key", "warning"), [("", "LANGSMITH_API_KEY is not set"), ("lsv2-unheard", "failed")])
async def test_a_lane_that_cannot_be_traced_runs_with_a_warning(runner, key, warning):
    outcome = await runner.run("langgraph", env={"LANGSMITH_TRACING": "true", "LANGSMITH_API_KEY": key})
    assert outcome.patch and not outcome.log.of("trace")
    assert any(warning in notice.message for notice in outcome.log.of("notice"))
