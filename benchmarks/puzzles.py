"""How long a puzzle takes to make, and how many different ones the first seeds give.

Run it with `python benchmarks/puzzles.py [SEEDS]`. It exits with 1 if a game misses a target.
"""

import json
import statistics
import sys
import time

from arena_mcp.arcade import GAMES, LEVELS, Level, deal

TARGET_SECONDS = 1.0
TARGET_PUZZLES = 1000


def measure(game: str, level: Level, seeds: int) -> bool:
    boards, seconds = set(), []
    for seed in range(seeds):
        started = time.process_time()
        puzzle = deal(game, level, seed)
        seconds.append(time.process_time() - started)
        boards.add(json.dumps(puzzle.board()))
    median, slowest = statistics.median(seconds), statistics.quantiles(seconds, n=100, method="inclusive")[-1]
    print(f"| `{game}` | {level} | {len(boards):,} | {median * 1000:.1f} | {slowest * 1000:.1f} |", flush=True)
    return slowest < TARGET_SECONDS and len(boards) >= min(TARGET_PUZZLES, seeds // 2)


def main(seeds: int = 2000) -> int:
    print(f"| Game | Level | Different in {seeds:,} seeds | Median, CPU ms | 99th percentile, CPU ms |")
    print("|---|---|---|---|---|")
    met = [measure(game, level, seeds) for game in GAMES for level in LEVELS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
