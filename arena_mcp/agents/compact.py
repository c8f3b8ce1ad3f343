"""Shortens a command's output for a model. The log keeps the original."""

import re
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate, filterfalse, groupby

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
_PASSING_TEST = re.compile(
    r"""
    \s*(===\ (RUN|PAUSE|CONT|NAME)\ |---\ (PASS|SKIP):\ |ok\ \d+\ |[✓✔√]\ |PASS(ED)?\ ).*   # Go, TAP, Jest
    | .*(\ \.\.\.\ ok|\ PASSED(\ +\[[\ \d]+%\])?)                                       # unittest, Rust, pytest
    """,
    re.VERBOSE,
)
_MAX_LINE_CHARS = 1000


def compact(output: str, max_chars: int, root: str = ROOT, advice: str = "") -> str:
    """Remove noise and shorten paths. If it is still too long, leave out the passing tests, and then the middle.

    `advice` says how to see what was left out.
    """

    def gap(what: str) -> str:
        return f"[… {what} left out{f'. {advice}' if advice else ''} …]"

    if len(output) > max_chars * 20:  # to bound the time that cleaning takes
        output = "\n".join(_cut_middle(_cut_long_lines(output.split("\n"), max_chars, gap), max_chars * 20, gap))
    lines = _cut_long_lines(_clean(output, root), min(_MAX_LINE_CHARS, max_chars // 3), gap)
    if _length(lines) > max_chars and len(others := list(filterfalse(_PASSING_TEST.fullmatch, lines))) < len(lines):
        lines = [gap("passing tests"), *others]
    return "\n".join(_cut_middle(lines, max_chars, gap))


def _clean(output: str, root: str) -> list[str]:
    """The lines without colours, timings, repeats or the repository's own path."""
    plain = _YAML_FENCE.sub(r"\2", _COLOUR.sub("", output))
    plain = re.sub(rf"(?:file://)?{re.escape(root)}/(?=[\w.])", "", plain)
    lines = (line.rstrip().rpartition("\r")[2] for line in plain.split("\n"))
    kept = []
    for line, run in groupby(line for line in lines if not _NOISE.fullmatch(line[:_MAX_LINE_CHARS])):
        line = _RULE.sub(r"\1\1\1", line) if len(line) >= 60 and line[0] == line[-1] else line
        times = sum(1 for _ in run)
        kept += [line, f"[… the same line {times - 1:,} more times …]"] if line and times > 3 else [line] * times
    return "\n".join(kept).strip("\n").split("\n")


def _cut_long_lines(lines: list[str], max_chars: int, gap: Callable[[str], str]) -> list[str]:
    half, marker = max_chars // 2, gap("part of this line")
    return [f"{line[:half]} {marker} {line[len(line) - half :]}" if len(line) > max_chars else line for line in lines]


def _cut_middle(lines: list[str], max_chars: int, gap: Callable[[str], str]) -> list[str]:
    """Keep whole lines from the start and the end, where commands put what matters."""
    if _length(lines) <= max_chars:
        return lines
    head, tail = (
        bisect(list(accumulate(len(line) + 1 for line in side)), max_chars // 2) for side in (lines, lines[::-1])
    )
    return [*lines[:head], gap("lines"), *lines[len(lines) - tail :]]


def _length(lines: list[str]) -> int:
    return sum(map(len, lines)) + len(lines)
