"""Judges the known fix and half a fix on a suite with timing assertions, while every core is kept busy.

    python -m benchmarks.busy_machine

The known fix must be solved every time, and the half fix never.
"""

import asyncio
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from arena_mcp.sandbox.processes.cores import CORES
from tests.judge.cases import CaseFactory
from tests.support.environment import load_settings

CALIBRATIONS, ROUNDS = 2, 10
SPIN = "import time\nend = time.monotonic() + 600\nwhile time.monotonic() < end: pass"
BUG, HALF, FIX = (f"def add(a, b):\n    return {body}\n" for body in ("a - b", "abs(a + b)", "a + b"))
# The timed work needs 1 ms of CPU and is allowed 2 ms, so it fails whenever another process interrupts it.
TESTS = """
    import time, unittest
    from calc import add

    class Add(unittest.TestCase):
        def in_time(self):
            started, used = time.perf_counter(), time.process_time()
            while time.process_time() - used < 0.001:
                pass
            self.assertLess(time.perf_counter() - started, 0.002)

        def test_positive(self):
            self.assertEqual(add(2, 3), 5)

        def test_negative(self):
            self.assertEqual(add(1, -4), -3)

        def test_fast(self):
            self.in_time()

        def test_fast_again(self):
            self.in_time()
"""


async def measure(folder: Path) -> Counter[str]:
    cases, seen = CaseFactory(folder / "challenges", load_settings(folder / "home")), Counter[str]()
    for number in range(CALIBRATIONS):
        repo = {"calc.py": BUG, "test_calc.py": TESTS, "number.txt": str(number)}
        case = await cases.create("python -m unittest", repo, reference={"calc.py": FIX})
        expected = await case.calibrate()
        print(f"Targets: {expected.failing}. Flaky: {expected.flaky}. Left out: {len(expected.left_out)}.", flush=True)
        for name, source, rounds in (("oracle", FIX, ROUNDS), ("half fix", HALF, ROUNDS // 2)):
            patch = await case.patch({"calc.py": source})
            for judgement in await asyncio.gather(*(case.judge(patch) for _ in range(rounds))):
                seen[f"{name} {judgement.verdict}"] += 1
                seen["needed a retry"] += bool(judgement.flags)
    return seen


def main() -> None:
    with ExitStack() as stack:
        for _ in range(CORES):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN]))
            stack.callback(spinner.kill)
        seen = asyncio.run(measure(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
    print(dict(seen))
    sys.exit(seen["oracle solved"] != CALIBRATIONS * ROUNDS or seen["half fix solved"] > 0)


if __name__ == "__main__":
    main()
