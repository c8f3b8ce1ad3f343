"""A lane's model client with the events that it emits, and sample requests, for the gateway's tests."""

import asyncio
import json
from dataclasses import dataclass, field

import pytest

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.store import new_event


def tool(name, *required, **optional):
    properties = {key: {"type": kind} for key, kind in (dict.fromkeys(required, "string") | optional).items()}
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {"type": "function", "function": {"name": name, "description": f"Does {name}.", "parameters": parameters}}


TOOLS = [
    tool("execute", "command"),
    tool("read_file", "file_path", limit="integer"),
    tool("write_file", "file_path", "content"),
    tool("edit_file", "file_path", "old_string", "new_string"),
]
TASK = [{"role": "system", "content": "You fix bugs."}, {"role": "user", "content": "Fix it."}]


def step(number, result, command=None):
    """A tool call and its result, as messages in a conversation."""
    function = {"name": "execute", "arguments": json.dumps({"command": command or f"step {number}"})}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": f"c{number}", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def calls_of(message):
    return [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in message.get("tool_calls", [])]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


@dataclass
class Lane:
    server: object
    clock: object
    client: object = None
    events: list = field(default_factory=list)

    def emit(self, type, message="", /, **details):
        self.events.append(new_event(type, message, seq=len(self.events) + 1, **details))

    def of(self, type):
        return [event for event in self.events if event.type == type]

    @property
    def repairs(self):
        kinds = [event.data["kind"] for event in self.of("repair")]
        assert len(kinds) == self.client.metrics.repairs
        return kinds

    async def ask(self, messages=TASK, **request):
        completion = await self.client.complete({"messages": messages, "tools": TOOLS} | request)
        return completion["choices"][0]["message"]

    async def fault(self, messages=TASK, **request):
        with pytest.raises(LaneFailure) as raised:
            await self.ask(messages, **request)
        assert self.client.fault is raised.value
        assert self.client.ended.is_set()
        return raised.value
