"""`go test`, through a wrapper around each test binary."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from arena_mcp.judge.results import Outcome, ProbeRecord
from arena_mcp.judge.runners.base import TestSession

OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
TEST = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
CANARY = 'package {package}_test\n\nimport "testing"\n\nfunc Test_{name}(t *testing.T) {{ t.Errorf("{name}") }}\n'


class Go:
    name = "go"
    suffixes: tuple[str, ...] = (".go",)
    narrows = False

    async def hook(self, sitting: TestSession) -> None:
        packages = {_folder(file): file for file in await _test_files(sitting)}
        if not packages:
            return
        sitting.install("shell", "arena-go-test", into="bin")
        sitting.files["bin/canary"] = f"{sitting.canary or ''}\n".encode()
        sitting.prepend("GOFLAGS", "-exec=arena-go-test", " ", ["go"])
        for folder, file in packages.items() if sitting.canary else ():
            if package := re.search(r"^package (\w+?)(_test)?\b", await sitting.text(file), re.MULTILINE):
                # The last file of the external test package runs last, so a process that exits early loses it.
                source = CANARY.format(package=package[1], name=sitting.canary)
                await sitting.add_file(posixpath.normpath(f"{folder}/{sitting.canary}_test.go"), source)

    async def read(self, sitting: TestSession) -> list[ProbeRecord]:
        if "GOFLAGS" not in sitting.variables:
            return []
        homes: dict[tuple[str, str], str] = {}
        for file in await _test_files(sitting):
            homes |= {(_folder(file), name): file for name in TEST.findall(await sitting.text(file))}
        records = await self._unbuilt(sitting)
        for line in (await sitting.log("go-index")).splitlines():
            process, folder = line.split(" ", 1)
            folder = posixpath.relpath(folder, sitting.workspace.root)
            for record in _parse(await sitting.log(f"go-{process}"), sitting.workspace.root):
                file = homes.get((folder, record.id.partition("/")[0]), folder)
                test = record.id if folder == "." else f"{folder}::{record.id}"
                records.append(record.model_copy(update={"id": test, "file": file, "process": f"{folder}#{process}"}))
        return records

    async def command_for(self, sitting: TestSession) -> str:
        names = [name for file in sitting.only for name in TEST.findall(await sitting.text(file))]
        folders = sitting.relative(sorted({_folder(file) for file in sitting.only}))
        return f"go test -run {shlex.quote('^(' + '|'.join(names) + ')$')} {folders}"

    async def _unbuilt(self, sitting: TestSession) -> list[ProbeRecord]:
        failed = re.findall(r"FAIL(?:\s|\\t)+(\S+) \[(?:build|setup) failed\]", sitting.output)
        modules = {}
        for file in await sitting.listing() if failed else ():
            if posixpath.basename(file) == "go.mod" and (
                name := re.search(r"module\s+(\S+)", await sitting.text(file))
            ):
                modules[name[1].strip('"')] = _folder(file)
        errors = re.findall(r"^(?:vet: )?((\S+\.go:\d+):\d+: .*)", sitting.output, re.MULTILINE)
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
        if not re.fullmatch(r"Test_zz[0-9a-f]{16}", name):
            yield ProbeRecord(runner="go", process="", outcome="not_run", id=name)
    said: dict[str, str] = {}
    for name, text in re.findall(r"=== (?:RUN|CONT|NAME) +(\S+)\n((?: {4}(?! *--- ).*\n)*)", output):
        said[name] = said.get(name, "") + text
    panic = re.search(r"^(?:panic|fatal error): .*", output, re.MULTILINE)
    results = re.findall(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)", output)
    failures = [name for word, name in results if word == "FAIL"]
    for word, name in results:
        record = ProbeRecord(runner="go", process="", outcome=OUTCOMES[word], id=name, error="assertion")
        record.message = "".join(text for test, text in said.items() if f"{test}/".startswith(f"{name}/"))
        if panic and word == "FAIL" and name.partition("/")[0] == failures[-1].partition("/")[0]:
            record.error, record.message = "panic", panic[0]
            record.frames = re.findall(rf"\t{re.escape(root)}/(\S+\.go:\d+)", output)[::-1]
        # A process that reports a failure and still exits with 0 left before its end.
        if not (word == "FAIL" and name.startswith("Test_zz") and output.endswith("=== EXIT 0\n")):
            yield record


async def _test_files(sitting: TestSession) -> list[str]:
    files = (file for file in await sitting.listing() if file.endswith("_test.go"))
    return [file for file in files if not {"vendor", "testdata", "node_modules"} & set(file.split("/"))]


def _folder(file: str) -> str:
    return posixpath.dirname(file) or "."
