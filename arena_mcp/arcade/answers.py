"""Finding the answer in a reply, and grading it. A reply is only ever parsed as data."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, Field

from arena_mcp.arcade.puzzle import Broken, Mark, Puzzle, Unreadable
from arena_mcp.domain.text import printable

MAX_REPLY_CHARS = 100_000
MAX_ANSWER_CHARS = 20_000
MAX_PLACES = 8
MAX_DEPTH = 6

_KEY = re.compile(r"""\banswer["'“”*]{0,3}(?: {0,3}:| is\b:?)\*{0,2}\s{0,40}""", re.IGNORECASE)
_OPENING_FENCE = re.compile(r"\A```(?:\w*\n)?\s*")
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}")
_TOKEN = re.compile(
    r"""//[^\n]*|\#[^\n]*|(?P<token>[\[\]{}()]|"(?:[^"\\]|\\.)*"|'[^'\n]*'|[^\s\[\]{}(),:"']+|["'])""", re.DOTALL
)
_CLAUSE_END = re.compile(r"(?<!\d)\.\s|\.\s(?=[A-Z])|,? (?:which|because|since|equals)\b")
_UNESCAPED_LATEX = re.compile(r"(?<!\\)\\(?=times|cdot|div|left|right)")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_PLAIN_QUOTES = str.maketrans("“”‘’", "\"\"''")


class Attempt(BaseModel):
    outcome: Literal["correct", "wrong", "unreadable"]
    answer: Any = None
    rule: str | None = None
    marks: list[Mark] = []
    message: str = Field(exclude=True)


def grade(puzzle: Puzzle, reply: str, reasoning: str = "") -> Attempt:
    """Only one answer is checked, the last that can be read, so listing guesses gains nothing."""
    try:
        answer = _read(puzzle, reply, reasoning)
    except Unreadable as unreadable:
        return Attempt(outcome="unreadable", rule="format", message=str(unreadable))
    try:
        puzzle.check(answer)
    except Broken as broken:
        return Attempt(outcome="wrong", answer=answer, rule=broken.rule, marks=broken.marks, message=str(broken))
    return Attempt(outcome="correct", answer=answer, message="Correct.")


def _read(puzzle: Puzzle, reply: str, reasoning: str) -> Any:
    thought, _, said = reply[-MAX_REPLY_CHARS:].translate(_PLAIN_QUOTES).rpartition("</think>")
    said, _, unfinished = said.partition("<think>")
    thought = "\n".join([reasoning, thought, unfinished])[-MAX_REPLY_CHARS:]
    complaints = []
    for places, is_declared in ((_declared(said), True), (_undeclared(said), False), (_declared(thought), False)):
        for value in (value for place in places for value in _readings(place)):
            try:
                return puzzle.read(value)
            except Unreadable as unreadable:
                complaints += [unreadable] * is_declared
    raise complaints[0] if complaints else Unreadable("The reply holds no answer.")


def _declared(text: str) -> list[str]:
    """What follows each `"answer":`, last first. The JSON key outranks the word in a sentence."""
    keys = sorted(_KEY.finditer(text), key=lambda key: (key[0][6] in "\"'", key.start()), reverse=True)
    return [text[key.end() : key.end() + MAX_ANSWER_CHARS] for key in keys[:MAX_PLACES]]


def _undeclared(text: str) -> list[str]:
    """Where a model that ignored the format leaves its answer: boxed, fenced, in brackets or at the very end."""
    text = text.strip()[-MAX_ANSWER_CHARS:]
    kinds = (_BOXED.findall(text), text.split("```")[1::2], list(_outermost_brackets(text)))
    places = [re.sub(r"\A(json|text|python)\n", "", place) for kind in kinds for place in kind[::-1][:MAX_PLACES]]
    return places + [text.rpartition(opener)[2] for opener in ("\n\n", ":", "\n", " is ")]


def _outermost_brackets(text: str) -> Iterator[str]:
    depth = start = 0
    for bracket in re.finditer(r"[\[\]{}]", text):
        if bracket[0] in "[{":
            start, depth = start if depth else bracket.start(), depth + 1
        elif depth and not (depth := depth - 1):
            yield text[start : bracket.end()]


def _readings(place: str) -> Iterator[Any]:
    """The value with which a place begins: as data, or else as the rest of its paragraph, line or clause."""
    place = _OPENING_FENCE.sub("", place.strip())
    if place.startswith(("[", "{", '"', "'")):
        with suppress(ValueError):
            value = _parse(place)
            if isinstance(value, str) and value.startswith(("[", "{")):
                with suppress(ValueError):
                    yield _parse(value)
            yield value
    paragraph = re.split(r"\n\s*\n|```|\}", place, maxsplit=1)[0]
    for text in (paragraph, paragraph.partition("\n")[0], _CLAUSE_END.split(paragraph, maxsplit=1)[0]):
        yield printable(text.strip(" \t\r\n*`$."))


def _parse(text: str) -> Any:
    """JSON as models write it: with either quote or none, tuples, comments and stray commas. Never completed."""
    tokens = (match["token"] for match in _TOKEN.finditer(text) if match["token"])
    return _value(next(tokens, ""), tokens, MAX_DEPTH)


def _value(token: str, rest: Iterator[str], depth: int) -> Any:
    if token in ("", "]", ")", "}", '"', "'") or not depth:
        raise ValueError("Cut off, unbalanced or too deep")
    if token in _CLOSERS:
        items = [_value(item, rest, depth - 1) for item in iter(lambda: next(rest, ""), _CLOSERS[token])]
        return dict(zip(map(str, items[::2]), items[1::2], strict=True)) if token == "{" else items
    if token[0] == '"':
        return printable(json.loads(_UNESCAPED_LATEX.sub(r"\\\\", token), strict=False))
    return printable(token.strip("'"))
