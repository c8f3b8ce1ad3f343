import json
from pathlib import Path

import pytest

from arena_mcp.cli.commands.assistant import Assistant
from tests.server.support import FIX, connect
from tests.support.model_server import ModelServer, by_model, call, in_turn, offered
from tests.support.races import FIXED, repository


def chat(arena, assistant, typed, *options):
    with ModelServer(by_model(coder=FIX, assistant=assistant), models=["coder", "assistant"]) as model:
        done = arena.cli("chat", "--model", "assistant", *options, env=model.environ, input=typed)
    return done, [request for request in model.requests if request["model"] == "assistant"]


@pytest.mark.slow
def test_start_a_race_leads_to_the_verdict_and_the_chat_continues(arena):
    def assistant(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            result = json.loads(last["content"])
            return f"It changed:\n{result['lanes'][0]['patch']}" if "lanes" in result else f"Done. {result['summary']}"
        if last["content"] == "start a race":
            return call("start_race", challenge="add-py")
        [started] = [message for message in request["messages"] if message["role"] == "tool"]
        return call("get_report", run_id=json.loads(started["content"])["run_id"])

    done, requests = chat(arena, assistant, "start a race\r\n\nwhat changed?\n")

    assert (done.returncode, done.stderr) == (0, "")
    assert "Done. langgraph won" in done.stdout or "Done. deepagents won" in done.stdout
    assert "+    return a + b" in done.stdout
    assert len(requests) == 4, "the model is not asked to poll"
    assert len(json.dumps(requests[0])) < 4000


@pytest.mark.slow
async def test_a_model_cannot_invent_an_address_delete_unasked_or_start_a_run_twice(arena):
    kept = (await arena.finish("start_race", {"challenge": "add-py", "agents": ["noop"]}))["run_id"]
    race = call("start_race", challenge="add-py", agents=["noop"], label="chat-twice")
    assistant = in_turn(
        call("start_race", challenge=f"file://{arena.home}/invented.git"),
        call("delete_run", run_id=kept),
        race,
        race,
        "\x1b[2JFinished.",
    )

    done, requests = chat(arena, assistant, "do something\n", "--all-tools")

    assert done.stdout.count("The user did not name") == 2
    assert (await arena.call("race_status", {"run_id": kept}))["state"] == "finished"
    assert len((await arena.call("list_races", {"label": "chat-twice"}))["runs"]) == 1
    assert offered(requests[-1]) == []
    assert done.stdout.endswith("\\x1b[2JFinished.\n")


@pytest.mark.slow
def test_the_assistant_plays_as_a_guest_and_a_patch_is_applied_only_after_a_yes(arena, tmp_path):
    folder = repository(tmp_path / "r")
    show = {"action": "execute", "command": "cat numbers_.py"}
    edit = {"action": "edit_file", "file_path": "numbers_.py", "old_string": "n + 2", "new_string": "n * 2"}
    reads = [{"action": "read_file", "file_path": "numbers_.py", "limit": limit} for limit in range(1, 6)]
    moves = [("play_lane", arguments) for arguments in (show, *reads, edit, show, {"action": "finish"})]
    moves.append(("race_status", {"wait_seconds": 45}))

    def assistant(request):
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        if not results:
            return call("start_race", challenge=folder, agents=["guest"])
        run = {"run_id": json.loads(results[0])["run_id"]}
        if len(results) <= len(moves):
            return call(moves[len(results) - 1][0], **run, **moves[len(results) - 1][1])
        return call("apply_patch", **run) if request["messages"][-1]["role"] == "user" else "Done."

    done, requests = chat(arena, assistant, f"race on {folder}\napply it\nno\napply it\nY\r\n", "--all-tools")

    assert "n * 2" in requests[9]["messages"][-1]["content"], "a repeated command runs again"
    assert done.stdout.count("Write these files?") == 2
    assert done.stdout.index("did not agree") < done.stdout.index("Applied the patch of lane 1")
    assert Path(folder, "numbers_.py").read_text() == FIXED


async def test_what_the_embedded_model_makes_up_is_left_out_and_it_acts_once(arena, capsys):
    class Inventor:
        async def call(self, operation, request):
            arguments = json.dumps({"challenge": "ADD-PY", "agents": ["noop"], "model": "Model 1"})
            calls = [{"id": "1", "function": {"name": "start_race", "arguments": arguments}}]
            message = {"tool_calls": calls} if request["tools"] else {"content": "Done."}
            return {"model": "embedded:small", "message": {"role": "assistant", **message}}

    async with connect(arena) as client:
        tools = (await client.list_tools()).tools
        await Assistant(client, tools, Inventor(), None, all_tools=False).answer("race noop on add-py")

    said = capsys.readouterr().out
    assert said.count("Leaving out") == said.count("Leaving out `model`") == 1
    assert said.count("→ start_race") == 1
    assert "Nobody solved add-py: noop failed." in said
