"""Recognizes a test whose id has changed, because the id holds a random value, the time, or a result of the code."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass

from arena_mcp.judge.results import TestRun

CASE = re.compile(r"(.*?::\w+|[\w.]+) ?[\[(](.*)[\])]|((?:[^:]*::)?(?:Test|Fuzz)\w*)/(.*)", re.DOTALL)
"""One case of a parametrized test: `test_a.py::test_b[3]`, or Go's `TestB/3`."""
SCOPED = re.compile(r"(.*?::|[\w.]+\.(?=\w)|)(.*)", re.DOTALL)
VALUE = re.compile(r"/tmp/\S+|-?\b\w*\d[\w.:+-]*")
CLUES = 5


@dataclass(frozen=True)
class TestName:
    scope: str
    """The part that cannot change: the test function of a case, and otherwise the file or class."""
    rest: str
    is_case: bool

    @classmethod
    def parse(cls, test: str) -> "TestName":
        case = CASE.fullmatch(test)
        found = case or SCOPED.fullmatch(test)
        assert found
        scope, rest = (part for part in found.groups() if part is not None)
        return cls(scope, rest, bool(case))

    def clues(self, loose: bool) -> list[Hashable | None]:
        """What a renamed test may have kept, from the most to the least convincing. `None` matches nothing."""
        shape = VALUE.sub("#", self.rest)
        if self.is_case:
            return [(self.scope, shape), None, None, None, self.scope]
        suite, _, title = shape.rpartition(" > ")
        first, last = title.partition(" ")[0], title.rpartition(" ")[2]
        kept = [shape, (suite, first), (suite, last), title]
        return [*((self.scope, part) for part in kept), self.scope if loose else None]


def family(test: str) -> Hashable:
    """The same for all the tests that one definition generates."""
    name = TestName.parse(test)
    return name.scope if name.is_case else name.clues(loose=False)[0]


def find_renames(known: Iterable[str], run: TestRun, unstable: Collection[str]) -> dict[str, str]:
    """Map new ids in the run to the known ids that it lacks, in order.

    Each new id stands for only one known id, so a run with fewer cases still has missing tests.
    Ids that are known to be `unstable` may change completely.
    """
    known = dict.fromkeys(known)
    by_position = "tap" in run.runners  # A script often words a failure differently from a pass.
    missing = {
        test: TestName.parse(test).clues(by_position or test in unstable) for test in known if test not in run.results
    }
    new = {test: TestName.parse(test).clues(loose=True) for test in run.results if missing and test not in known}
    renames: dict[str, str] = {}
    for clue in range(CLUES):
        waiting: dict[Hashable, deque[str]] = defaultdict(deque)
        for test, clues in missing.items():
            if clues[clue] is not None:
                waiting[clues[clue]].append(test)
        for test, clues in new.items():
            # A patch can add tests to a source file, and those must not stand in for others.
            if test not in renames and waiting[clues[clue]] and not (clue and run.results[test].inline):
                renames[test] = waiting[clues[clue]].popleft()
                del missing[renames[test]]
    return renames


def renamed(run: TestRun, renames: Mapping[str, str]) -> TestRun:
    results = {renames.get(test, test): result for test, result in run.results.items()}
    return run.model_copy(update={"results": results})
