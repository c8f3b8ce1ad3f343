"""`apply_patch`: the only operation that writes to a user's folder."""

import asyncio
import os
import threading
from pathlib import Path
from typing import Any

from arena_mcp.catalog.catalog import is_bare
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.evidence.applied import Applied
from arena_mcp.domain.results import LaneReport
from arena_mcp.domain.text import count, listed, one_line, printable
from arena_mcp.judge.source.edits import files_under
from arena_mcp.patches.parser import parse
from arena_mcp.patches.writing import plan_changes, write_changes
from arena_mcp.reports.lane_patches import changed_files, chosen_lane, raced_copy, raced_folder
from arena_mcp.reports.status import find_lane
from arena_mcp.runs import notes
from arena_mcp.runs.run import StoredRun
from arena_mcp.settings import Settings

_one_at_a_time = threading.Lock()
"""Otherwise two patches could both be checked against a file, and the second would overwrite the first."""


async def apply_patch(
    run: StoredRun[Any], number: int | None, settings: Settings, worker: str, *, write: bool
) -> Applied:
    """Without `write`, it makes every check and says what would change."""
    folder = await _folder(run, settings, worker)
    lane = await chosen_lane(run, number)
    await _check_verdict(run, lane)
    challenge = await raced_copy(run, settings)
    files, merged = await asyncio.to_thread(_apply, lane.patch, challenge, folder, settings.home, write)
    whose = f"the patch of lane {lane.lane} ({lane.entrant})"
    if not files:
        summary = f"{folder} already has {whose}, so nothing was changed."
    else:
        did = f"{'Applied' if write else 'This will apply'} {whose} to {folder}: {count(len(files), 'file')}."
        summary = " ".join([did, *_caveats(run, lane, challenge, merged)])
    return Applied(summary=printable(summary), files=list(map(printable, files)), lane=lane.lane, folder=str(folder))


async def _folder(run: StoredRun[Any], settings: Settings, worker: str) -> Path:
    export = f"`arena export {run.id} --format patch` prints the patch."
    if run.row.kind != "race" and not (run.row.kind == "audit" and run.request.repair):
        raise ArenaError(f"Only a race or an audit's repair has a patch to apply, and {run.id} is neither.")
    if not (challenge := await run.find_note(notes.challenge(""))):
        raise ArenaError(f"{run.id} has no patch: no lane has started. race_status (`arena status`) shows its state.")
    if not (folder := await raced_folder(run, settings)):
        raise ArenaError(
            f"{run.id} did not run on a folder of yours, so there is nowhere to apply it: Arena never writes to a "
            f"bundled or collected challenge, a git URL or pasted code. {export}"
        )
    if run.row.origin != worker:
        raise ArenaError(f"{run.id} raced a folder on another machine. Apply it there. {export}")
    if challenge.origin and is_bare(challenge.origin):
        raise ArenaError(f"{challenge.origin} is a bare repository, which has no working files. {export}")
    if not os.path.isdir(folder) or folder.resolve() != folder:
        raise ArenaError(f"{folder} has been moved or deleted, and Arena writes nowhere else. Move it back. {export}")
    return folder


async def _check_verdict(run: StoredRun[Any], lane: LaneReport) -> None:
    reason = one_line(lane.reason or "", 300)
    if lane.verdict is None:
        raise ArenaError(f"Lane {lane.lane} has not been judged yet. Wait for its verdict.")
    if lane.verdict == "suspect":
        raise ArenaError(f"Lane {lane.lane} is suspect, so Arena does not apply it. {reason} Choose another lane.")
    if lane.verdict == "unscored" and (await find_lane(run.store, run.row, lane.lane)).failure:
        raise ArenaError(f"Lane {lane.lane} was not judged, so Arena does not apply it. {reason} Choose another lane.")


def _apply(patch: str, challenge: Challenge, folder: Path, home: Path, write: bool) -> tuple[list[str], list[str]]:
    """The files that change, and those of them in which the user's own edits are kept."""
    if not any(os.path.lexists(folder / path) for path in files_under(challenge, "repo")):
        raise ArenaError(f"{folder} has none of the files that were raced. Put the project back there and apply again.")
    files = changed_files(patch, challenge)
    for path, _, _ in files:
        if f"{folder / path}/".casefold().startswith(f"{home}/".casefold()):
            raise ArenaError(f"Nothing was changed: {printable(path)} is in Arena's home folder. Choose another lane.")
    with _one_at_a_time:
        changes = plan_changes(folder, files)
        if write and changes:
            write_changes(folder, changes)
    return sorted(changes), [path for path, _, new in files if changes.get(path, new) != new]


def _caveats(run: StoredRun[Any], lane: LaneReport, challenge: Challenge, merged: list[str]) -> list[str]:
    caveats = []
    if lane.verdict == "unverified":
        caveats.append("No test checks the task, so review the change.")
    elif lane.verdict != "solved":
        caveats.append(f"Its verdict is {lane.verdict}. {one_line(lane.reason or '', 200)}")
    if left_out := [(it.new or it.old or "").partition("/")[2] for it in parse(lane.left_out_patch)]:
        caveats.append(f"Other changes to {listed(left_out, 5)} are left out. The report has them.")
    if (replaced := challenge.acceptance_tests) and (challenge.repo / replaced).is_file():
        caveats.append(f"Your {replaced} may now fail: the judge ran the acceptance tests in its place.")
    if run.request.ref:
        caveats.append(f"It was judged on {run.request.ref}, which may differ from the folder's files.")
    if merged:
        caveats.append(f"It is merged with your own changes to {listed(merged)}, so run the tests.")
    return caveats
