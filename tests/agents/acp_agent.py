"""A small ACP agent on the standard library: it asks the gateway for a command, asks permission, and runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(call, **fields):
    change = {"sessionUpdate": "tool_call_update", "toolCallId": call, **fields}
    send(method="session/update", params={"sessionId": "s", "update": change})


def work(prompt):
    settings = json.loads((Path.home() / ".config/agent.json").read_text())
    messages = [{"role": "user", "content": "\n".join(part["text"] for part in prompt)}]
    body = json.dumps({"model": os.environ["MODEL"], "messages": messages}).encode()
    with urlopen(Request(f"{settings['url']}/chat/completions", body, {"content-type": "application/json"})) as answer:
        command = json.load(answer)["choices"][0]["message"]["content"]
    if command == "crash":
        sys.exit("Out of ideas")

    file = Path("src/greet.sh").absolute()
    before = file.read_text()
    update("1", kind="read", locations=[{"path": str(file)}], rawOutput=before, status="completed")
    update("2", kind="execute", title="Shell")
    update("2", rawInput={"command": ["sh", "-c", command]})
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    send(id="may I", method="session/request_permission", params={"sessionId": "s", "options": options})
    assert json.loads(input())["result"]["outcome"]["optionId"] == "allow_once"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    update("2", status="completed", rawOutput={"output": done.stdout, "exit_code": done.returncode})
    change = {"type": "diff", "path": str(file), "oldText": before, "newText": file.read_text()}
    update("3", kind="edit", content=[change], status="completed")
    update("4", kind="search", title="find", rawInput={"pattern": "*"})
    return {"stopReason": "end_turn"}


print("A banner that is not JSON", flush=True)
while line := sys.stdin.readline():
    request = json.loads(line)
    if "method" in request:
        default = {"protocolVersion": 1, "sessionId": "s"}
        send(id=request["id"], result=work(request["params"]["prompt"]) if "prompt" in request["params"] else default)
