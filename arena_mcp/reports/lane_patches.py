"""A lane's patch as the user takes it: which lane, which folder it is for, and the form that `git apply` needs."""

import os
from pathlib import Path
from typing import Any

from arena_mcp.catalog import Catalog
from arena_mcp.catalog.git.command import Git
from arena_mcp.catalog.manifest import find_part
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.results import LaneReport
from arena_mcp.domain.text import listed
from arena_mcp.judge.source import edits
from arena_mcp.patches.diffs import FileVersions, file_diffs
from arena_mcp.reports.status import find_lane
from arena_mcp.runs import notes
from arena_mcp.runs.run import StoredRun
from arena_mcp.sandbox.trees import off_loop
from arena_mcp.settings import Settings


async def chosen_lane(run: StoredRun[Any], number: int | None) -> LaneReport:
    """The lane with this number, or else the winner or an audit's repair. It has a patch."""
    number = number or run.row.winner or (1 if run.row.kind == "audit" and run.request.repair else None)
    if number is None:
        raise ArenaError(_no_winner(run, await run.lane_reports()))
    await find_lane(run.store, run.row, number)
    lane = await run.lane_report(number)
    if not lane.patch:
        raise ArenaError(f"Lane {number} has no patch. get_report (`arena report {run.id}`) shows what it did.")
    return lane


def _no_winner(run: StoredRun[Any], lanes: list[LaneReport]) -> str:
    choices = [f"{lane.lane} ({lane.entrant}, {lane.verdict})" for lane in lanes if lane.patch and lane.verdict]
    choose = f"Choose a lane with `lane` (--lane): {listed(choices, 8)}." if choices else "No lane has a judged patch."
    return f"{run.id} has no winner{'' if run.row.ended else ' yet, as it is still going'}. {choose}"


async def raced_folder(run: StoredRun[Any], settings: Settings) -> Path | None:
    """The user's folder that the run's patches are for, whether or not it is still there."""
    challenge = await run.find_note(notes.challenge("")) if run.row.kind in ("race", "audit") else None
    if not challenge or not (origin := challenge.origin):
        return None
    # A collected challenge has an origin too, and forgets its collection if the race changes its commands.
    named_after_it = challenge.id == origin.name or challenge.id.startswith(f"{origin.name}@")
    if challenge.collection or not named_after_it or Catalog(settings).collections.get(run.request.challenge.strip()):
        return None
    if challenge.kind == "folder":
        return (os.path.isdir(origin) and find_part(origin, "repo")) or origin / "repo"
    return origin


async def raced_copy(run: StoredRun[Any], settings: Settings) -> Challenge:
    """The code as the entrants got it."""
    if copy := Catalog(settings).local(await run.note(notes.challenge(""))):
        return copy
    raise ArenaError(f"The copy of the code that {run.id} used is not in this home folder. get_report has the patch.")


def changed_files(patch: str, challenge: Challenge, prefix: str = "") -> list[FileVersions]:
    """This blocks."""
    return [(prefix + edit.path, edit.old, edit.new) for edit in edits.of_patch(patch, challenge)]


async def exported_patch(run: StoredRun[Any], number: int | None, settings: Settings) -> str:
    return await for_git_apply(run, (await chosen_lane(run, number)).patch, settings)


async def for_git_apply(run: StoredRun[Any], patch: str, settings: Settings) -> str:
    """`git apply` reads paths from the top of the repository, and silently skips those outside the current folder."""
    folder = await raced_folder(run, settings)
    prefix = await Git(settings).ask(folder, "rev-parse", "--show-prefix") if folder else None
    if not prefix:
        return patch
    files = await off_loop(changed_files, patch, await raced_copy(run, settings), prefix)
    return "".join(await off_loop(file_diffs, files))
