"""Shortens a command's output for a model. The log keeps the original."""

import re
from itertools import groupby

from arena_mcp.domain.text import clip

ROOT = "/workspace/challenge"

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NOISE = re.compile(
    r"""
    \s*(at\ )?(async\ |new\ )?(\S+\ )?(\[as\ \w+\]\ )?\(?node:[\w/]+:\d+:\d+\)?(\ \{)?   # a frame inside Node itself
    | \s*[#ℹ]?\s*duration_ms:?\ [\d.]+
    | [#ℹ]\ (suites|cancelled|skipped|todo)\ 0
    | \s*\#\ Subtest:\ .*
    | \s+(failureType:\ 'testCodeFailure'|type:\ 'test'|code:\ 'ERR_ASSERTION',?|generatedMessage:\ true,)
    | \s+(name:\ 'AssertionError'|operator:\ '\w+'|stack:\ \|-)
    | TAP\ version\ \d+ | 1\.\.\d+
    """,
    re.VERBOSE,
)
_YAML_FENCE = re.compile(r"^( +)---\n(?=\1duration_ms)((?:.*\n){1,200}?)\1\.\.\.$\n?", re.MULTILINE)
_RULE = re.compile(r"([=_\-*─⎯])\1{9,}")
_MAX_LINE_CHARS = 1000


def compact(output: str, max_chars: int, root: str = ROOT) -> str:
    """Remove colours, timings and repeated lines, shorten paths, and cut out the middle if it is still too long."""
    plain = _YAML_FENCE.sub(r"\2", _COLOUR.sub("", clip(output, max_chars * 20)))
    plain = re.sub(rf"(?:file://)?{re.escape(root)}/(?=[\w.])", "", plain)
    lines = (line.rstrip().rpartition("\r")[2] for line in plain.split("\n"))
    kept = []
    for line, run in groupby(line for line in lines if not _NOISE.fullmatch(line[:_MAX_LINE_CHARS])):
        line = _RULE.sub(r"\1\1\1", line) if len(line) >= 60 and line[0] == line[-1] else line
        times = sum(1 for _ in run)
        kept += [line, f"[… the same line {times - 1:,} more times …]"] if line and times > 3 else [line] * times
    return clip("\n".join(clip(line, _MAX_LINE_CHARS) for line in kept).strip("\n"), max_chars)
