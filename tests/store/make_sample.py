"""Writes a sample of the current stored format: `python -m tests.store.make_sample`. Run it once a format."""

import asyncio
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from arena_mcp.store.tables import FORMAT
from tests.support.arena import Arena
from tests.support.model_server import ModelServer, performs
from tests.support.races import challenge_folder, fix_double

SAMPLES = Path(__file__).parent / "samples"
TEST = "from numbers_ import double\n\n\ndef test_zero():\n    assert double(0) == 0\n"


def script(request):
    verifier = performs(("write_file", {"file_path": "test_more.py", "content": TEST}))
    return (verifier if "You verify" in json.dumps(request["messages"]) else fix_double)(request)


async def fill(arena, folder):
    """A run of each kind, and what a client is told of them."""
    starts = [
        ("add_challenges", {"source": folder, "collection": "mine"}),
        ("start_race", {"challenge": folder, "agents": ["langgraph", "noop"], "label": "sample"}),
        ("start_audit", {"challenge": folder}),
        ("start_arcade", {"game": "sudoku", "seed": 1, "max_attempts": 1}),
        ("start_tournament", {"challenges": ["mine"], "agents": ["oracle", "noop"]}),
    ]
    ids = [(await arena.finish(*start))["run_id"] for start in starts]
    asks = [("list_races", {}), ("list_challenges", {"query": "mine"})]
    asks += [(name, {"run_id": id}) for id in ids for name in ("race_status", "get_report", "get_events")]
    return [[*ask, await arena.call(*ask) | {"dashboard_url": None}] for ask in asks]


def main():
    sample = SAMPLES / f"format-{FORMAT}"
    sample.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder, ModelServer(script) as server:
        arena = Arena(Path(folder, "home"), PATH="/usr/bin:/bin", **server.environ)
        answers = asyncio.run(fill(arena, challenge_folder(Path(folder, "double"))))
        arena.stop()
        with closing(sqlite3.connect(arena.home / "arena.db")) as database:
            (sample / "arena.sql").write_text("\n".join(database.iterdump()) + "\n")
        for name in ("collections", "challenges"):
            shutil.copytree(arena.home / name, sample / "home" / name)
    (sample / "answers.jsonl").write_text("".join(f"{json.dumps(answer)}\n" for answer in answers))


if __name__ == "__main__":
    main()
