"""Challenges written in a test, set up in a real sandbox, and patches made as a lane makes them."""

from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from arena_mcp.domain.challenge import Challenge
from arena_mcp.judge import ExpectedTests, calibrate, judge, run_tests
from arena_mcp.sandbox import Snapshot
from tests.support.challenges import make_challenge, make_snapshot


def content(text):
    return text if isinstance(text, bytes) else dedent(text).removeprefix("\n").encode()


@dataclass
class Case:
    challenge: Challenge
    snapshot: Snapshot
    timeout: float
    expected: ExpectedTests | None = None
    events: list = field(default_factory=list)

    def emit(self, type, message="", /, **details):
        self.events.append((type, message, details))

    async def calibrate(self, **options):
        self.expected = await calibrate(self.snapshot, self.challenge, self.timeout, self.emit, **options)
        return self.expected

    async def patch(self, files, command=None):
        async with self.snapshot.fork() as workspace:
            for path, text in files.items():
                await (workspace.remove(path) if text is None else workspace.write(path, content(text)))
            if command:
                done = await workspace.run(command, timeout=60)
                assert done.exit_code == 0, done.output
            return await workspace.diff()

    async def judge(self, files, command=None):
        patch = files if isinstance(files, str) else await self.patch(files, command)
        return await judge(
            self.snapshot, self.challenge, self.expected or await self.calibrate(), patch, self.timeout, self.emit
        )

    async def run_all(self, files=None):
        """Run the whole test command once, with these files written over the repository."""
        async with self.snapshot.fork() as workspace:
            for path, text in (files or {}).items():
                await workspace.write(path, content(text))
            return await run_tests(workspace, self.challenge, self.timeout)

    async def run(self, new_tests, others={}):  # noqa: B006
        async with self.snapshot.fork() as workspace:
            for path, text in (others | new_tests).items():
                await workspace.write(path, content(text))
            return await run_tests(workspace, self.challenge, self.timeout, files=list(new_tests))


class CaseFactory:
    def __init__(self, folder, settings):
        self.folder, self.settings = Path(folder), settings

    async def create(self, command, repo, *, hidden=None, reference=None, timeout=120, **fields):
        trees = (tree and {path: content(text) for path, text in tree.items()} for tree in (repo, hidden, reference))
        repo, hidden, reference = trees
        challenge = make_challenge(
            self.folder, repo, hidden=hidden, reference=reference, test_command=command, **fields
        )
        return Case(challenge, await make_snapshot(challenge, self.settings), timeout)


def flags(judgement):
    return [(flag.kind, flag.file, flag.line) for flag in judgement.flags]


def kinds(run):
    """Each test's last name, with how it ended."""
    names = {test: test.replace(".", "::").split("::")[-1] for test in run.results}
    return {names[test]: result.kind or result.outcome for test, result in run.results.items()}


def outcomes(run):
    return {test: result.outcome for test, result in run.results.items()}
