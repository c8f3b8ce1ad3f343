"""`cargo test`, through a wrapper around each test binary. Results come from libtest's log, not from its output."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator

from arena_mcp.judge.paths import is_test_file
from arena_mcp.judge.results import ProbeRecord, TestOutcome
from arena_mcp.judge.runners.base import TestSession
from arena_mcp.judge.source.inline_tests import test_modules

OUTCOMES: dict[str, TestOutcome] = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
ASSERTIONS = ("assert_eq!(1, 2)", "assert_ne!(1, 1)", "assert!(1 == 2)")
# Every binary must run even if an earlier one fails, and doctests must print their names.
SHIM = """
case " $* " in *" test "* | *" t "*)
    seen=
    for argument do
        shift
        case $seen$argument in
            -q | --quiet | 1-q | 1--quiet | 1--no-fail-fast) ;;
            test | t) seen=1; set -- "$@" test --no-fail-fast --config 'target."cfg(all())".runner="arena-rust-test"' ;;
            *) set -- "$@" "$argument" ;;
        esac
    done
esac
"""


class Rust:
    name = "rust"
    suffixes: tuple[str, ...] = (".rs",)
    narrows = False

    async def hook(self, session: TestSession) -> None:
        files = [file for file in await session.listing() if file.endswith(".rs")]
        if not files:
            return
        session.install("shell", "arena-rust-test", into="bin")
        session.shims["cargo"] = SHIM
        # `should_panic` keeps a canary out of the exit status: it is "ok" when its assertion fails.
        canaries = "".join(
            f"\n#[test] #[should_panic] fn {session.canary}_{number}() {{ {assertion}; }}\n"
            for number, assertion in enumerate(ASSERTIONS)
        )
        for file in files if session.canary else ():
            source = await session.text(file)
            if re.search(r"#\[(\w+::)*(test|rstest)\b", source):
                end = max((module.end - 1 for module in test_modules(source)), default=len(source))
                await session.add_file(file, source[:end] + canaries + source[end:])

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        if "cargo" not in session.shims:
            return []
        records = []
        for line in (await session.log("rust-index")).splitlines():
            process, target, folder = line.split(" ", 2)
            records += await self._binary(session, process, target, posixpath.relpath(folder, session.workspace.root))
        if not records and re.search(r"^error: could not compile", session.output, re.MULTILINE):
            errors = re.findall(r"^(error.*)\n +--> (\S+:\d+):\d+", session.output, re.MULTILINE)
            record = ProbeRecord(runner="rust", process="", outcome="unloaded", error="CompileError")
            record.message = "\n".join(f"{place}: {error}" for error, place in errors)
            record.frames = [place for _, place in errors]
            return [record]
        records += _doctests(session)
        return records + await session.exits("rust", "rust-exits") if records else []

    async def command_for(self, session: TestSession) -> str:
        crate = posixpath.dirname(posixpath.dirname(session.only[0])) or "."
        targets = [word for file in session.only for word in ("--test", posixpath.basename(file).removesuffix(".rs"))]
        return f"cd {session.relative([crate])} && cargo test --offline {shlex.join(targets)}"

    async def _binary(self, session: TestSession, process: str, target: str, crate: str) -> list[ProbeRecord]:
        candidates = (posixpath.normpath(f"{crate}/tests/{name}.rs") for name in (target, target.replace("_", "-")))
        file = next(iter(set(candidates) & set(await session.listing())), posixpath.normpath(f"{crate}/src"))
        prefix = target if crate == "." else f"{crate}/{target}"
        base = ProbeRecord(runner="rust", process=f"{prefix}#{process}", outcome="started", file=file)
        base.inline = not is_test_file(file)
        log = await session.log(f"rust-{process}")
        outcomes = {name: OUTCOMES[word] for word, name in re.findall(r"^(ok|failed|ignored).* (\S+)$", log, re.M)}
        listed = re.findall(r"^(\S+): test$", await session.log(f"rust-{process}.list"), re.MULTILINE)
        canaries = [name for name in listed if session.canary and session.canary in name]
        records = [base]
        for name in listed:
            record = base.model_copy(update={"id": f"{prefix}::{name}", "outcome": outcomes.get(name, "not_run")})
            if name not in canaries:
                records.append(record.model_copy(update={"outcome": "not_run"}))
                if name in outcomes:
                    records.append(_explained(record, name, session.output))
            elif all(canary in outcomes for canary in canaries):
                record.outcome = "failed" if record.outcome == "passed" else "passed"
                record.message = ASSERTIONS[int(name[-1])]
                records.append(record)
        return records


def _explained(record: ProbeRecord, name: str, output: str) -> ProbeRecord:
    if record.outcome == "failed":
        record.error = "assertion"
        panic = rf"^thread '{re.escape(name)}'.* panicked at (\S+?:\d+):\d+:\n((?:(?!note: ).+\n)*)"
        if found := re.search(panic, output, re.MULTILINE):
            record.message = f"{found[1]}: {found[2]}"
            record.frames = [] if record.inline else [found[1]]
            record.error = "assertion" if "assertion" in found[2] or is_test_file(found[1].split(":")[0]) else "panic"
    return record


def _doctests(session: TestSession) -> Iterator[ProbeRecord]:
    """rustdoc captures each doctest's output. A patch moves line numbers, so ids use a counter instead."""
    section = session.output.partition("Doc-tests ")[2]
    found = re.findall(r"^test (\S+) - (.*?) ?\(line (\d+)\).* \.\.\. (ok|FAILED|ignored)", section, re.MULTILINE)
    seen: Counter[str] = Counter()
    base = ProbeRecord(runner="rust", process="doctests", outcome="failed", id=session.canary or "", inline=True)
    for file, item, _, word in sorted(found, key=lambda test: int(test[2])):
        name = f"{file} - {item}".removesuffix(" - ")
        seen[name] += 1
        test = f"{name} (doctest {seen[name]})"
        yield base.model_copy(
            update={"id": test, "file": file, "outcome": OUTCOMES[word.lower()], "error": "assertion"}
        )
    if found and session.canary:
        yield base.model_copy(update={"outcome": "skipped"})
