"""Runs one agent on a real fork, through the real gateway, without a manager."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from arena_mcp.agents import Task, Toolbox, attempt, brief, load_agent
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.requests import Limits
from arena_mcp.gateway import Gateway
from tests.support.challenges import fork_of, make_challenge
from tests.support.environment import load_settings
from tests.support.model_server import ModelServer, fixes

GREETING = {"src/greet.sh": "echo helo\n", "check.sh": 'test "$(sh src/greet.sh)" = hello\n'}
FIXES_GREETING = fixes("src/greet.sh", "helo", "hello")
DOCS_PAGE = Path(__file__).parents[2] / "docs/agents.md"


def from_docs(language, beginning):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", DOCS_PAGE.read_text(), re.DOTALL | re.MULTILINE)
    return next(block for block in blocks if block.startswith(beginning))


@dataclass
class Log:
    events: list = field(default_factory=list)

    def __call__(self, type, message="", /, **details):
        self.events.append(SimpleNamespace(type=type, message=message, **details))

    def of(self, *types):
        return [event for event in self.events if event.type in types]


@dataclass
class Outcome:
    log: Log
    server: ModelServer
    patch: str
    ending: LaneFailure | None
    metrics: object

    @property
    def phases(self):
        return [event.phase for event in self.log.of("phase")]

    @property
    def results(self):
        """The tool results in the last request to the model."""
        return [message["content"] for message in self.server.requests[-1]["messages"] if message["role"] == "tool"]


@dataclass
class AgentRunner:
    home: Path

    def challenge(self, repo=GREETING, **fields):
        return make_challenge(self.home.parent, repo, **{"language": "other", "test_command": "sh check.sh"} | fields)

    def settings(self, config="", **env):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(config)
        return load_settings(self.home, **env)

    async def run(
        self,
        agent,
        script=FIXES_GREETING,
        *,
        challenge=None,
        failure="It fails.",
        left_out=(),
        config="",
        env=None,
        **limits,
    ):
        challenge, limits = challenge or self.challenge(), Limits(**limits)
        gateway, log, clock, ending = Gateway(), Log(), Clock(), None
        with ModelServer(script) as server:
            settings = self.settings(config, **server.environ | (env or {}))
            if isinstance(agent, str):
                agent = await load_agent(agent, settings, challenge)
            try:
                model = await gateway.resolve(settings, None, limits)
                async with (
                    gateway.open(model, settings, limits, log, clock) as client,
                    fork_of(challenge, settings) as fork,
                ):
                    briefing = await brief(challenge, await fork.files(), failure, left_out, limits=limits)
                    tools = Toolbox(fork, limits, log, clock, challenge.test_command)
                    try:
                        await attempt(agent, Task(briefing, tools, client, limits, log, fork, settings))
                    except LaneFailure as error:
                        ending = error
                    return Outcome(log, server, await fork.diff(), ending, client.metrics)
            finally:
                await gateway.aclose()
