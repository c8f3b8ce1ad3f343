"""Ways to reach the MCP server."""

import re
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import mcp

from arena_mcp.server import build_server
from tests.support.arena import TIMEOUT_SECONDS
from tests.support.model_server import fixes

FIX = fixes("src/calculator.py", "a - b", "a + b")


class HeldFix:
    """A model that makes the fix, but says nothing until `go` is set, so that the race is sure to be running."""

    def __init__(self):
        self.go = threading.Event()

    def __call__(self, request):
        self.go.wait(TIMEOUT_SECONDS)
        return FIX(request)


@dataclass
class Served:
    process: subprocess.Popen
    base: str
    token: str

    @property
    def url(self):
        """For clients that cannot send a header."""
        return f"{self.base}/mcp?token={self.token}"


@contextmanager
def serving(arena, **env):
    """`arena serve --http` on a free port, found as a user finds it: in what it prints."""
    command = [*arena.command, "serve", "--http", "--port", "0"]
    with subprocess.Popen(command, env=arena.environ | env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Served(process, *re.fullmatch(r"Dashboard: (.+)/\?token=(.+)\n", process.stdout.readline()).groups())
        finally:
            process.terminate()


def stdio(arena, **env):
    return mcp.StdioServerParameters(
        command=arena.command[0], args=[*arena.command[1:], "serve"], env=arena.environ | env
    )


def connect(arena, mode="legacy", env=None, **options):
    """A client and a server in this process, with the real manager behind them."""
    return mcp.Client(build_server(arena.client(**env or {})), mode=mode, **options)


async def ask(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert not answer.is_error, answer.content[0].text
    return answer.structured_content
