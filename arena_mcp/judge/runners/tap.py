"""Any command that prints the Test Anything Protocol, such as bats, prove, node-tap or a plain script."""

import asyncio
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from arena_mcp.judge.paths import is_test_file
from arena_mcp.judge.results import ProbeRecord
from arena_mcp.judge.runners.base import TestSession
from arena_mcp.judge.runners.javascript import NodeRunner

POINT = re.compile(r"(not )?ok\b(?: +(\d{1,9})\b)?(?=\s|$)(.*)")
PLAN = re.compile(r"1\.\.(\d{1,9})\s*(#.*)?")
DIRECTIVE = re.compile(r"(?<!\\)#\s*(skip|todo|time=|timeout after)", re.IGNORECASE)
COLOUR = re.compile(r"\x1b\[[\d;]*m")
FILE = "# arena: results of "
"""Precedes the output of one test file."""
# prove prints only a summary of what it reads, but it can keep a copy.
AFTER = (
    "echo $arena_status >{status}; (cd {dumps} && find . -type f -exec sh -c "
    '\'for f do printf "\\n{file}%s\\n" "$f"; cat "$f"; done\' sh {{}} +) >{log} 2>/dev/null'
)
PROGRAMS = {".bats": "PATH=$PATH:node_modules/bats/bin bats --tap", ".t": "perl -Ilib"}


class Tap:
    name = "tap"
    suffixes: tuple[str, ...] = (*PROGRAMS, *NodeRunner.suffixes)
    narrows = True

    async def hook(self, session: TestSession) -> None:
        status, dumps, log = map(session.quoted, ("tap-status", "tap-dumps", "tap"))
        session.before.append(f"export PERL_TEST_HARNESS_DUMP_TAP={dumps}")
        session.after.append(AFTER.format(status=status, dumps=dumps, file=FILE, log=log))
        session.shims["prove"] = 'set -- --verbose "$@"'  # Output is the only sign that a test has finished.

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        text = (await session.log("tap") or session.output).replace(f"{session.workspace.root}/", "")
        records = await asyncio.to_thread(parse, text)
        if not any(record.id or record.outcome == "unloaded" for record in records):
            return []
        listing = set(await session.listing())
        for record in records:
            # node-tap names each top-level test after its file.
            names = (record.file, *filter(is_test_file, [record.id.partition(" > ")[0]]))
            paths = (posixpath.normpath(f"{session.workdir}/{name}") for name in names)
            record.file = next((path for path in paths if path in listing or path in session.only), ".")
        if session.canary:  # A canary cannot be added to an unknown runner.
            records.append(_record("skipped", id=session.canary))
        return records + await session.exits(self.name, "tap-status")

    async def command_for(self, session: TestSession) -> str:
        lines = []
        for file in session.only:
            path, program = session.relative([file]), PROGRAMS.get(posixpath.splitext(file)[1], "node")
            lines.append(f"echo; echo {shlex.quote(FILE)}{path}; {program} {path}")
        return "; ".join(lines)


@dataclass
class Stream:
    """The output of one test program, or of one group of subtests."""

    file: str = "."
    has_header: bool = False
    plan: int | None = None
    plan_is_last: bool = False
    bailed_out: str = ""
    count: int = 0
    tests: list[ProbeRecord] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)

    def add(self, point: re.Match[str], subtests: "Stream | None") -> ProbeRecord:
        self.count += 1
        description, *directive = DIRECTIVE.split(point[3], maxsplit=1)
        name = description.strip().removeprefix("-").strip() or f"test {self.count}"
        self.names[name] += 1
        test = _record("failed" if point[1] else "passed", error="assertion", file=self.file)
        test.id = name if self.names[name] == 1 else f"{name} #{self.names[name]}"
        word = directive[0].lower() if directive else ""
        if word == "todo" or (word == "skip" and not point[1]):
            test.outcome = "expected_failure" if word == "todo" else "skipped"
        elif subtests and subtests.problem:
            test.outcome, test.message = "failed", f"{subtests.problem}\n"
        for subtest in subtests.tests if subtests and test.outcome != "expected_failure" else ():
            self.tests.append(subtest.model_copy(update={"id": f"{test.id} > {subtest.id}", "file": self.file}))
        self.tests.append(test)
        return test

    @property
    def problem(self) -> str:
        if self.bailed_out or self.plan == self.count:
            return self.bailed_out
        if self.plan is None:
            return "The TAP output ends without a plan."
        return f"The TAP plan is for {self.plan} tests, but {self.count} ran."

    def records(self) -> Iterator[ProbeRecord]:
        # A line that merely starts with "ok" does not make the output TAP.
        if self.plan is None and not self.has_header:
            return
        prefix = "" if self.file == "." else f"{self.file}::"
        yield from (test.model_copy(update={"id": prefix + test.id}) for test in self.tests)
        if self.problem:
            yield _record("unloaded", file=self.file, message=self.problem)
            yield _record("error", file=self.file, message=self.problem)


def parse(text: str) -> list[ProbeRecord]:
    streams = [Stream()]
    nested: dict[int, Stream] = {}
    last: ProbeRecord | None = None
    yaml_indent: int | None = None
    for raw in COLOUR.sub("", text).split("\n"):
        line, top = raw.strip(), streams[-1]
        indent = len(raw) - len(raw.lstrip(" "))
        if yaml_indent is not None and (not line or indent >= yaml_indent):
            if line == "..." and indent == yaml_indent:
                yaml_indent = None
            else:
                _explain(last, raw[yaml_indent:])
            continue
        yaml_indent = indent if line == "---" and indent and last else None
        if line.startswith(FILE):
            streams.append(Stream(posixpath.normpath(line.removeprefix(FILE)), has_header=True))
            nested, last = {}, None
        elif line.startswith("#"):
            _explain(last, line.removeprefix("#").strip())
        elif line.lower().startswith("bail out!"):
            top.bailed_out = line
        elif raw.startswith("TAP version "):
            if top.count or top.plan is not None:
                streams.append(Stream(top.file))
            streams[-1].has_header, nested = True, {}
        elif indent % 4 == 0 and (found := POINT.fullmatch(line) or PLAN.fullmatch(line)):
            if not indent and _starts_another(top, found):
                streams.append(Stream(top.file))
            stream = nested.setdefault(indent, Stream()) if indent else streams[-1]
            if found.re is PLAN:
                stream.plan, stream.plan_is_last = int(found[1]), stream.count > 0 or found[1] == "0"
            else:
                last = stream.add(found, nested.pop(indent + 4, None))
    return [record for stream in streams for record in stream.records()]


def _starts_another(stream: Stream, line: re.Match[str]) -> bool:
    """Whether this plan or test belongs to the next program of a command that runs several."""
    if line.re is PLAN:
        return stream.plan is not None
    restarts = line[2] == "1" and stream.count > 0
    return restarts or (stream.plan_is_last and (line[2] is None or stream.count == 0))


def _explain(test: ProbeRecord | None, line: str) -> None:
    if test and test.outcome == "failed" and len(test.message) < 2000:
        test.message += f"{line}\n"


def _record(outcome: str, **fields: str) -> ProbeRecord:
    return ProbeRecord.model_validate({"runner": "tap", "process": "", "outcome": outcome, **fields})
