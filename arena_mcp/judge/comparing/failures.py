"""What a failure's message says about its cause."""

import re

from arena_mcp.judge.results import TestResult

TIME_WORDS = (
    r"timed? ?out|deadline|elapsed|duration|latency|\btook\b|too (?:slow|long)|perf_counter|monotonic|time\.time\b"
    r"|\d ?(?:ms|s|secs?|seconds|milliseconds)\b"
)
BOUND = r"\d\)? <=? \d|\d\.\d{4,}\)? >=? \d|(?:less|greater) than|to be (?:below|at most)|toBeLessThan"
TIMING = re.compile(f"{TIME_WORDS}|{BOUND}", re.IGNORECASE)
NUMBER = re.compile(r"\d[\d.]*(?:e-?\d+)?")


def may_be_timing(message: str) -> bool:
    """Whether a busy machine could have caused this failure: it mentions time, or a number that is out of bounds."""
    return bool(TIMING.search(message))


def without_numbers(text: str) -> str:
    return NUMBER.sub("#", text)


def same_failure(one: TestResult | None, other: TestResult | None) -> bool:
    """Whether both failed at the same place with the same message, apart from the numbers in it."""
    if not one or not other or {one.outcome, other.outcome} != {"failed"}:
        return False
    first_lines = {without_numbers(result.message.partition("\n")[0]) for result in (one, other)}
    # A patch moves the lines of a source file, but not those of a test.
    places = {result.place for result in (one, other) if (result.place or "").startswith(f"{result.file}:")}
    return len(first_lines) == 1 and len(places) <= 1
