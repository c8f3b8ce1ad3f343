"""How long mining takes, beside another release: `python -m benchmarks.mining --against PATH/TO/arena FOLDER…`.

Every import starts from an empty home and empty package caches, with its manager already running.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.work import row

TARGET = 0.4
THIS = Path(sys.executable).with_name("arena")


def call(arena, home, *arguments, timeout=None):
    caches = dict.fromkeys(("XDG_CACHE_HOME", "npm_config_cache"), f"{home}/cache")
    environ = os.environ | caches | {"ARENA_HOME": f"{home}/arena"}
    return subprocess.run([arena, *arguments], env=environ, capture_output=True, text=True, timeout=timeout)


def result(arena, home, *arguments, timeout=None):
    """The run's status, with its report."""
    done = call(arena, home, *arguments, "--json", timeout=timeout)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def verdicts(arena, home):
    """How often oracle was solved and noop failed, in a tournament on what was mined."""
    lanes = result(arena, home, "tournament", "mined", "--agent", "oracle,noop")["lanes"]
    seen = Counter((lane["agent"], lane["verdict"]) for lane in lanes)
    return f" (oracle solved {seen['oracle', 'solved']}, noop failed {seen['noop', 'failed']})"


def mine(arena, folder, count, judge=False, timeout=None):
    """The seconds that it took, how many challenges it kept, and a note on them."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        try:
            call(arena, home, "challenges")
            started = time.monotonic()
            options, note = ("--mode=history", f"--count={count}", "--collection=mined"), ""
            try:
                result(arena, home, "add", folder, *options, timeout=timeout)
            except subprocess.TimeoutExpired:
                note = ", when it was stopped, so the ratio is an upper bound"
            seconds, kept = time.monotonic() - started, len(list(Path(home).glob("arena/collections/mined/mined-*")))
            return seconds, kept, verdicts(arena, home) if judge and kept else note
        finally:
            call(arena, home, "stop")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="a git repository")
    parser.add_argument("--against", required=True, type=Path, help="the `arena` executable of another release")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--judge", action="store_true", help="afterwards, race oracle and noop on what this one kept")
    parser.add_argument("--stop-at", type=float, metavar="RATIO", help="stop the other one once the ratio is this low")
    options = parser.parse_args()
    if options.stop_at and options.stop_at > TARGET:
        parser.error(f"--stop-at must be at most the target, {TARGET}")
    print("| Repository | Measured | Ratio | Target | |\n|---|---|---|---|---|")
    for folder in map(Path.resolve, options.folders):
        # This release goes first, so any cache on the way to the package index favours the other.
        seconds, kept, judged = mine(THIS, folder, options.count, options.judge)
        print(f"{folder.name} took {seconds:.0f} s. Now the other release…", file=sys.stderr)
        timeout = options.stop_at and seconds / options.stop_at
        other_seconds, other_kept, stopped = mine(options.against, folder, options.count, timeout=timeout)
        times = f"{kept} in {seconds:.0f} s{judged} against {other_kept} in {other_seconds:.0f} s{stopped}"
        is_behind = kept < (options.count if stopped else other_kept)
        row(folder.name, times, math.inf if is_behind else seconds / other_seconds, TARGET)


if __name__ == "__main__":
    main()
