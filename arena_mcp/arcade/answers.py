"""Finding the answer in a reply, and grading it. A reply is only ever parsed as data."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, Field

from arena_mcp.arcade.puzzle import Broken, Mark, Puzzle, Unreadable
from arena_mcp.domain.text import printable

MAX_REPLY_CHARS = 100_000
MAX_ANSWER_CHARS = 20_000
MAX_PLACES = 8
MAX_DEPTH = 6

_KEY = re.compile(
    r"""(?P<firm>\bfinal |\{\s{0,9})?\banswer(?P<quote>["'])?["'*]{0,2}(?: {0,3}:| is\b:?)\*{0,2}\s{0,40}""", re.I
)
_OPENING_FENCE = re.compile(r"\A```(?:\w*\n)?\s*")
_WRAPPED = re.compile(r"\\boxed\{([^{}]*)\}|<answer>([^<]*)</answer>")
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_TYPESETTING = re.compile(r"(?<!\\)\\[()\[\]]|\\(?:text|math)\w{0,2}\{([^{}]*)\}")
_TOKEN = re.compile(
    r"""//[^\n]*|\#[^\n]*|(?P<token>[\[\]{}()]|"(?:[^"\\]|\\.)*"|'[^'\n]*'|[^\s\[\]{}(),:"']+|["'])""", re.DOTALL
)
_CLAUSE_END = re.compile(r"(?<!\d)\.\s|\.\s(?=[A-Z])|,? (?:which|because|since|equals)\b")
_UNESCAPED_LATEX = re.compile(r"(?<!\\)\\(?=times|cdot|div|left|right)")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_PLAIN_QUOTES = str.maketrans("“”‘’", "\"\"''")


class GradedAnswer(BaseModel):
    outcome: Literal["correct", "wrong", "unreadable"]
    answer: Any = None
    rule: str | None = None
    marks: list[Mark] = []
    message: str = Field(exclude=True)


def grade(puzzle: Puzzle, reply: str, reasoning: str = "") -> GradedAnswer:
    """Only one answer is checked, the last that can be read, so listing guesses gains nothing."""
    try:
        answer = _read(puzzle, reply, reasoning)
    except Unreadable as unreadable:
        return GradedAnswer(outcome="unreadable", rule="format", message=str(unreadable))
    try:
        puzzle.check(answer)
    except Broken as broken:
        return GradedAnswer(outcome="wrong", answer=answer, rule=broken.rule, marks=broken.marks, message=str(broken))
    return GradedAnswer(outcome="correct", answer=answer, message="Correct.")


def _read(puzzle: Puzzle, reply: str, reasoning: str) -> Any:
    thought, _, said = _plain(reply).rpartition("</think>")
    said, _, unfinished = said.partition("<think>")
    thought = _plain("\n".join([reasoning, thought, unfinished]))
    errors = []
    for places, is_declared in ((_declared(said), True), (_undeclared(said), False), (_declared(thought), False)):
        for value in (value for place in places for value in _readings(place)):
            try:
                return puzzle.read(value)
            except Unreadable as unreadable:
                errors += [unreadable] * is_declared
    raise errors[0] if errors else Unreadable("The reply holds no answer.")


def _plain(text: str) -> str:
    return _TYPESETTING.sub(r"\1", text[-MAX_REPLY_CHARS:].translate(_PLAIN_QUOTES))


def _declared(text: str) -> list[str]:
    """Text labelled as the answer, last first. The word "answer" in a sentence ranks below the other labels."""
    found = [(True, it.start(), it[1] or it[2] or "") for it in list(_WRAPPED.finditer(text))[-MAX_PLACES:]]
    keys = sorted((bool(key["firm"] or key["quote"]), key.end()) for key in _KEY.finditer(text))[-MAX_PLACES:]
    found += [(firm, start, text[start : start + MAX_ANSWER_CHARS]) for firm, start in keys]
    return [place[:MAX_ANSWER_CHARS] for _, _, place in sorted(found, reverse=True)]


def _undeclared(text: str) -> list[str]:
    """Likely places for an unlabelled answer: a code block, brackets, the end, bold text or an equation."""

    def last_few(places: Iterable[str]) -> list[str]:
        return [re.sub(r"\A(json|text|python)\n", "", place) for place in list(places)[::-1][:MAX_PLACES]]

    text = text.strip()[-MAX_ANSWER_CHARS:]
    return [
        *last_few(text.split("```")[1::2]),
        *last_few(_outermost_brackets(text)),
        *(text.rpartition(opener)[2] for opener in ("\n\n", ":", "\n", " is ")),
        *last_few(_BOLD.findall(text)),
        *last_few(line for line in text.splitlines() if "=" in line),
    ]


def _outermost_brackets(text: str) -> Iterator[str]:
    depth = start = 0
    for bracket in re.finditer(r"[\[\]{}]", text):
        if bracket[0] in "[{":
            start, depth = start if depth else bracket.start(), depth + 1
        elif depth and not (depth := depth - 1):
            yield text[start : bracket.end()]


def _readings(place: str) -> Iterator[Any]:
    """Ways to read the start of the text: as data, or as the rest of its paragraph, line or clause."""
    place = _OPENING_FENCE.sub("", place.strip())
    if place.startswith(("[", "{", '"', "'")):
        with suppress(ValueError):
            value = _parse(place)
            if isinstance(value, str) and value.startswith(("[", "{")):
                with suppress(ValueError):
                    yield _parse(value)
            yield value
    paragraph = re.split(r"\n\s*\n|```|\}", place, maxsplit=1)[0]
    without_sign_off, first_line = paragraph.rpartition("\n")[0], paragraph.partition("\n")[0]
    for text in filter(None, [paragraph, without_sign_off, first_line, _CLAUSE_END.split(paragraph, maxsplit=1)[0]]):
        yield printable(text.strip(" \t\r\n*`$."))


def _parse(text: str) -> Any:
    """Parse loose JSON: any quotes or none, tuples, comments and stray commas. Truncated input is an error."""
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
