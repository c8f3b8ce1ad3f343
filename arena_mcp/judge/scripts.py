"""The wrapper scripts and makefiles that a test command goes through, and that a patch must therefore leave alone."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from arena_mcp.domain.challenge import Challenge

LAUNCHER = re.compile(r"\w+=.*|env|exec|time|then|do|npx|uv|poetry|pipenv|bundle|coverage|run|-.*|[@!{]")
INTERPRETER = re.compile(r"(ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ruby|perl|php")
HARNESS_NAME = re.compile("test|spec|check|verify|manage|^ci|^run", re.IGNORECASE)
READS = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile",)}
READS |= dict.fromkeys(("npm", "yarn", "pnpm"), ("package.json",))


def behind_command(challenge: Challenge) -> set[str]:
    found: set[str] = set()
    lines = [(posixpath.normpath(challenge.workdir), challenge.test_command)]
    while lines:
        start, line = lines.pop()
        entered = re.findall(r"(?:\bcd|\s-C|--prefix) +([\w./-]+)", line)
        for folder in {start, *(posixpath.normpath(f"{start}/{name}") for name in entered)}:
            for name in _files_run(line, challenge.language):
                path = posixpath.normpath(posixpath.join(folder, name))
                if path not in found and not path.startswith(("..", "/")):
                    found.add(path)
                    lines.append((folder, _commands_in(name, read(challenge, path))))
    # A patch may change the rest of a package.json.
    return {path for path in found if not path.endswith("package.json")}


def read(challenge: Challenge, path: str) -> str:
    try:
        return (challenge.repo / path).read_bytes().decode(errors="replace")
    except (OSError, ValueError):
        return ""


def _files_run(line: str, language: str) -> Iterator[str]:
    for command in re.split(r"[;&|()\n]", line):
        words = [word for word in (word.strip("\"'") for word in command.split()) if not LAUNCHER.fullmatch(word)]
        if not words:
            continue
        program = posixpath.basename(words[0])
        yield from READS.get(program, ())
        script = words[1] if INTERPRETER.fullmatch(program) and len(words) > 1 else words[0]
        # `python add.py` may well run the code under test, so the name has to say otherwise.
        is_wrapper = script.endswith(".sh") and language not in ("shell", "bash", "sh", "unknown")
        if re.search("[./]", script) and (is_wrapper or HARNESS_NAME.search(posixpath.basename(script))):
            yield script


def _commands_in(name: str, text: str) -> str:
    if name == "package.json":
        with suppress(ValueError, AttributeError, TypeError):
            scripts = json.loads(text.removeprefix("\ufeff")).get("scripts", {})
            return "\n".join(line for script, line in scripts.items() if "test" in script)
    if name.endswith("akefile"):
        return "\n".join(re.findall(r"(?m)^\t[@-]*(.*)", text))
    return text if name.endswith(".sh") or re.match(r"#!.*sh\b", text) else ""
