"""Refusals: what a user is told when Arena cannot do as asked."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class ArenaError(Exception):
    """The message names the cause and the next step, and reaches the user as it is."""


class InternalError(ArenaError):
    """The request was fine, but Arena, its disk or its database is not."""


def unknown(what: str, name: str, known: Iterable[str], next_step: str) -> ArenaError:
    """Refuse a name that is not among the known ones, offering the nearest."""
    return ArenaError(f'No {what} "{name}".{did_you_mean(name, known)} {next_step}')


def did_you_mean(name: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(name.lower(), list(known), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def cause_of(error: BaseException) -> str:
    """An exception in words, without its class or its error number."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror} ({error.filename})" if error.filename else error.strerror
    told = re.sub(r"^\[Errno -?\d+\] ", "", str(error)).rstrip(".")  # Libraries wrap an OSError's text in their own.
    return told or ("it timed out" if isinstance(error, TimeoutError) else "no reason was given")


def explain(error: ValidationError, what: str, known: Iterable[str]) -> str:
    """Say what is wrong with each field by name, without echoing its value, which may be a key."""
    names = list(known)
    sentences = []
    for problem in error.errors():
        name = ".".join(map(str, problem["loc"]))
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            hint = did_you_mean(name, names) or (f" Known: {', '.join(names)}." if names else "")
            sentences.append(f'Unknown {what} "{name}".{hint}')
        elif problem["type"] == "missing":
            sentences.append(f'The {what} "{name}" is required.')
        else:
            sentences.append(f'Bad {what} "{name}": {reason}.' if name else f"{reason}.")
    return " ".join(sentences)
