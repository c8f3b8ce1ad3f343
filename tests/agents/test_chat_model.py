import json
import os
import re

import pytest

from arena_mcp.agents.task import as_current
from arena_mcp.domain.blame import Failure, LaneFailure
from tests.support.model_server import Reply, called, error, offered

both = pytest.mark.parametrize("agent", ["langgraph", "deepagents"])


@both
async def test_tool_arguments_go_back_to_the_model_unchanged(runner, agent):
    arguments = '{"timeout": 1.5, "command": "echo é"}'

    def script(request):
        return Reply(calls=[("execute", arguments)]) if "execute" in offered(request) and not called(request) else "OK"

    outcome = await runner.run(agent, script, max_iterations=1)
    messages = outcome.server.requests[-1]["messages"]
    assert outcome.ending is None and [message["role"] for message in messages[:2]] == ["system", "user"]
    assert [call["function"]["arguments"] for m in messages for call in m.get("tool_calls", ())] == [arguments]


async def test_a_lane_failure_reaches_the_agent_unchanged_and_is_not_retried(runner):
    from arena_mcp.agents.chat_model import chat_model

    raised = []

    class Catches:
        async def solve(self, task):
            with as_current(task), pytest.raises(LaneFailure) as caught:
                await chat_model().with_retry().ainvoke("A file name that is not UTF-8: caf\udce9")
            raised.append(caught.value)

    outcome = await runner.run(Catches(), lambda _: error(401, "Bad key"))
    assert raised == [outcome.ending] and outcome.ending.failure is Failure.BAD_KEY
    assert outcome.server.calls == 1


async def test_the_managers_environment_does_not_affect_the_chat_model(runner, monkeypatch):
    from arena_mcp.agents import chat_model

    async def requests():
        return re.sub(r"call_\d+", "call", json.dumps((await runner.run("langgraph")).server.requests))

    expected = await requests()
    environ = dict.fromkeys(["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"], "clé")
    environ |= dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_PROXY", "ALL_PROXY"], "not a://url")
    environ |= {"OPENAI_CUSTOM_HEADERS": "X-Team: é", "SSL_CERT_FILE": os.devnull, "LC_OUTPUT_VERSION": "v1"}
    with monkeypatch.context() as patch:
        for name, value in environ.items():
            patch.setenv(name, value)
        chat_model.chat_model.cache_clear()
        chat_model._openai_client.cache_clear()
        chat_model.chat_model()
    assert await requests() == expected
