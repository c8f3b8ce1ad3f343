"""`go test`, through a wrapper around each test binary."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from textwrap import dedent

from arena_mcp.judge.results import ProbeRecord, TestOutcome
from arena_mcp.judge.runners.base import TestSession

OUTCOMES: dict[str, TestOutcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
TEST = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
CANARY_NAME = re.compile(r"Test_zz[0-9a-f]{16}")
# The canary only prints a failure. A real one would change the result that TestMain sees, and turn off its leak checks.
CANARY = """package {package}_test

import (
    "fmt"
    "testing"
)

func Test_{name}(t *testing.T) {{ fmt.Println("--- FAIL: Test_{name}/check (0.00s)") }}
"""


class Go:
    name = "go"
    suffixes: tuple[str, ...] = (".go",)
    narrows = False

    async def hook(self, session: TestSession) -> None:
        packages = {_folder(file): file for file in await _test_files(session)}
        if not packages:
            return
        session.install("shell", "arena-go-test", into="bin")
        session.files["bin/canary"] = f"{session.canary or ''}\n".encode()
        session.prepend("GOFLAGS", "-exec=arena-go-test", " ", ["go"])
        for folder, file in packages.items() if session.canary else ():
            if package := re.search(r"^package (\w+?)(_test)?\b", await session.text(file), re.MULTILINE):
                # The last file of the external test package runs last, so an early exit skips the canary.
                source = CANARY.format(package=package[1], name=session.canary)
                await session.add_file(posixpath.normpath(f"{folder}/{session.canary}_test.go"), source)

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        if "GOFLAGS" not in session.variables:
            return []
        file_of: dict[tuple[str, str], str] = {}
        for file in await _test_files(session):
            file_of |= {(_folder(file), name): file for name in TEST.findall(await session.text(file))}
        records = await self._unbuilt(session)
        for line in (await session.log("go-index")).splitlines():
            process, folder = line.split(" ", 1)
            folder = posixpath.relpath(folder, session.workspace.root)
            for record in _parse(await session.log(f"go-{process}"), session.workspace.root):
                file = file_of.get((folder, record.id.partition("/")[0]), folder)
                test = record.id if folder == "." else f"{folder}::{record.id}"
                records.append(record.model_copy(update={"id": test, "file": file, "process": f"{folder}#{process}"}))
        return records

    async def command_for(self, session: TestSession) -> str:
        names = [name for file in session.only for name in TEST.findall(await session.text(file))]
        folders = session.relative(sorted({_folder(file) for file in session.only}))
        return f"go test -run {shlex.quote('^(' + '|'.join(names) + ')$')} {folders}"

    async def _unbuilt(self, session: TestSession) -> list[ProbeRecord]:
        failed = re.findall(r"FAIL(?:\s|\\t)+(\S+) \[(?:build|setup) failed\]", session.output)
        modules = {}
        for file in await session.listing() if failed else ():
            if posixpath.basename(file) == "go.mod" and (
                name := re.search(r"module\s+(\S+)", await session.text(file))
            ):
                modules[name[1].strip('"')] = _folder(file)
        errors = re.findall(r"^(?:vet: )?((\S+\.go:\d+):\d+: .*)", session.output, re.MULTILINE)
        records = []
        for package in failed:
            module = max((name for name in modules if f"{package}/".startswith(f"{name}/")), key=len, default=None)
            folder = posixpath.normpath(modules[module] + package[len(module) :]) if module else "."
            record = ProbeRecord(runner="go", process=folder, outcome="unloaded", file=folder, error="CompileError")
            record.message = "\n".join(line for line, _ in errors) or f"{package} does not build"
            record.frames = [place for _, place in errors]
            records.append(record)
        return records


def _parse(log: str, root: str) -> Iterator[ProbeRecord]:
    """The wrapper's log: the names of the tests, a separator, their verbose output, and the exit status."""
    listed, _, output = log.partition("\n=== LISTED\n")
    yield ProbeRecord(runner="go", process="", outcome="started")
    for name in re.findall(r"^(?:Test|Example|Fuzz)\w*$", listed, re.MULTILINE):
        if not CANARY_NAME.fullmatch(name):
            yield ProbeRecord(runner="go", process="", outcome="not_run", id=name)
    logged: dict[str, str] = {}
    for name, text in re.findall(r"=== (?:RUN|CONT|NAME) +(\S+)\n((?: {4}(?! *--- ).*\n)*)", output):
        logged[name] = logged.get(name, "") + text
    panic = re.search(r"^(?:panic|fatal error): .*", output, re.MULTILINE)
    results = re.findall(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)", output)
    results = [(word, name) for word, name in results if not CANARY_NAME.fullmatch(name)]
    failures = [name for word, name in results if word == "FAIL" and not CANARY_NAME.match(name)]
    for word, name in results:
        record = ProbeRecord(runner="go", process="", outcome=OUTCOMES[word], id=name, error="assertion")
        record.message = dedent("".join(text for test, text in logged.items() if f"{test}/".startswith(f"{name}/")))
        if panic and name in failures and name.partition("/")[0] == failures[-1].partition("/")[0]:
            record.error, record.message = "panic", panic[0]
            record.frames = re.findall(rf"\t{re.escape(root)}/(\S+\.go:\d+)", output)[::-1]
        yield record
    ending = re.search(r"=== EXIT (\d+)\n\Z", output)
    status = int(ending[1]) if ending else 0
    if status and panic and "=== RUN" not in output:  # A panic in init().
        yield ProbeRecord(runner="go", process="", outcome="unloaded", message=panic[0])
    elif status and not (failures and (status == 1 or panic)):
        message = panic[0] if panic else "The test binary fails outside any test."
        yield ProbeRecord(runner="go", process="", outcome="error", message=message)


async def _test_files(session: TestSession) -> list[str]:
    files = (file for file in await session.listing() if file.endswith("_test.go"))
    return [file for file in files if not {"vendor", "testdata", "node_modules"} & set(file.split("/"))]


def _folder(file: str) -> str:
    return posixpath.dirname(file) or "."
