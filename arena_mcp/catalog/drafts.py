"""A draft is a challenge that has not been copied to the cache yet: a manifest and the paths of its files."""

import asyncio
import posixpath
import re
import shlex
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any, Self

from arena_mcp.catalog.detect import detect, detect_language, is_dependency_file, missing_setup
from arena_mcp.catalog.detect.placement import new_test_path
from arena_mcp.catalog.folders import list_folder
from arena_mcp.catalog.git.command import Git
from arena_mcp.catalog.manifest import MANIFEST, Manifest, find_manifest, find_part, read_manifest
from arena_mcp.catalog.source import Source
from arena_mcp.catalog.trees import Tree, below, walk
from arena_mcp.domain.challenge import NO_TEST_COMMAND, Challenge, ChallengeKind, SourceCommit
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.event_data import WARNING
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import one_line
from arena_mcp.judge.paths import is_test_file
from arena_mcp.settings import Settings


@dataclass(frozen=True)
class Draft:
    id: str
    kind: ChallengeKind
    manifest: Manifest
    repo: Tree
    hidden: Tree = field(default_factory=dict)
    reference: Tree = field(default_factory=dict)
    tag: str | None = None
    commit: SourceCommit | None = None
    warnings: tuple[str, ...] = ()

    @property
    def trees(self) -> dict[str, Tree]:
        return {"repo": self.repo, "hidden": self.hidden, "reference": self.reference}

    def revise(self, **fields: Any) -> Self:
        """A copy of the draft with some manifest fields changed."""
        manifest = Manifest.model_validate(self.manifest.model_dump() | fields)
        _check_workdir(self.repo, manifest.workdir)
        return replace(self, manifest=manifest)


def own_draft(folder: Path, id: str, kind: ChallengeKind) -> Draft:
    """Read a draft from a folder that Arena made or ships. No ignore rules apply."""
    parts = (folder / part for part in ("repo", "hidden", "reference"))
    repo, hidden, reference = (walk(part) if part.is_dir() else {} for part in parts)
    return Draft(id, kind, read_manifest(folder / MANIFEST), repo, hidden, reference)


def draft_of(challenge: Challenge) -> Draft:
    draft = own_draft(challenge.folder, challenge.id, challenge.kind)
    draft = replace(draft, tag=challenge.tag, commit=challenge.commit, warnings=tuple(challenge.warnings))
    return draft.revise(title=challenge.title)


async def read_draft(folder: Path, source: Source, scratch: Path, settings: Settings, emit: Emit) -> Draft:
    """Read a draft from a user's folder: a challenge folder if it has a manifest, otherwise a plain repository."""
    manifest_file = find_manifest(folder)
    if not manifest_file:
        files = _without_answers(await list_folder(folder, scratch, settings), source, emit)
        first_test = await asyncio.to_thread(_first_test, files, source, scratch) if source.any_task else None
        return await _plain_draft(files, folder, source, settings, await _working_date(folder, settings), first_test)

    repo_folder, *overlays = (find_part(folder, part) for part in ("repo", "hidden", "reference"))
    if not repo_folder or not repo_folder.is_dir():
        raise ArenaError(f"{source.name} has a {MANIFEST} but no repo/ beside it. Put the code for the agents there.")
    repo = await list_folder(repo_folder, scratch, settings)
    # People git-ignore these two folders to keep them secret, so ignore rules do not apply to them.
    hidden, reference = [
        await asyncio.to_thread(walk, part, settings.max_repository_mb) if part and part.is_dir() else {}
        for part in overlays
    ]
    manifest = read_manifest(manifest_file)
    has_history = (repo_folder / ".git").exists()
    tag = await _latest_tag(repo_folder, settings) if has_history else None
    date = await _working_date(repo_folder, settings) if has_history else None
    draft = Draft(source.name, "folder", manifest, repo, hidden, reference, tag).revise(**source.overrides)
    language = manifest.language or await asyncio.to_thread(detect_language, repo, draft.manifest.workdir)
    draft = draft.revise(title=manifest.title or source.name, language=language)
    return draft.revise(**await asyncio.to_thread(missing_setup, repo, hidden | reference, draft.manifest, tag, date))


async def plain_draft(repo: Tree, folder: Path, source: Source, settings: Settings, date: str | None = None) -> Draft:
    """Detect the environment as of `date`, by default that of the commit which `folder` has checked out."""
    return await _plain_draft(repo, folder, source, settings, _day(date) or await _commit_date(folder, settings))


async def _plain_draft(
    repo: Tree, folder: Path, source: Source, settings: Settings, date: str | None, first_test: Tree | None = None
) -> Draft:
    workdir = source.workdir or "."
    _check_workdir(repo, workdir)
    tag = await _latest_tag(folder, settings)
    given = (source.test_command, tag, source.setup_command, date)
    project = await asyncio.to_thread(detect, repo, workdir, *given, first_test=first_test)
    fields = {"title": source.name, **vars(project), **source.overrides}
    return Draft(source.name, "repository", Manifest.model_validate(fields), repo, tag=tag)


def _first_test(repo: Tree, source: Source, scratch: Path) -> Tree:
    """An empty file stands in for it, so that setup does not install what the entrants are meant to write."""
    (empty := scratch / "first-test").touch()
    return {source.tests_path or new_test_path(repo, source.workdir or ".", source.tests or ""): empty}


def with_acceptance_tests(draft: Draft, text: str, path: str | None, scratch: Path) -> tuple[Draft, str]:
    """The draft with one more hidden file, and that file's path. This blocks."""
    files, manifest = draft.repo | draft.hidden, draft.manifest
    if manifest.fail_to_pass:
        raise ArenaError(f"{draft.id} lists the tests that decide it, so it cannot take more. Leave out `tests`.")
    path = path or new_test_path(files, manifest.workdir, text)
    if below(files, path) or any(str(folder) in files for folder in PurePosixPath(path).parents):
        raise ArenaError(f'`tests_path` "{path}" is a folder, or leads through a file or a link. Give a file\'s path.')
    if path in draft.hidden or (path in files and not is_test_file(path)):
        what = "a hidden test" if path in draft.hidden else "a file that is not a test"
        raise ArenaError(f'`tests_path` "{path}" would replace {what}. Give another path.')
    if manifest.test_command == NO_TEST_COMMAND:
        if not path.endswith(".sh"):
            raise ArenaError(f"Found no runner for the acceptance tests at {path}. Give `test_command` or `workdir`.")
        shell = "bash" if re.match(r"#!.*bash", text) else "sh"
        script = posixpath.relpath(f"/{path}", f"/{manifest.workdir}")
        draft = draft.revise(judge_command=f"{shell} {shlex.quote(script)}")
    (file := scratch / "acceptance-tests").write_text(text, encoding="utf-8")
    return replace(draft, hidden=draft.hidden | {path: file}), path


async def _latest_tag(folder: Path, settings: Settings) -> str | None:
    """The nearest tag on the folder's commit or its ancestors, so never that of a later release."""
    tag = await Git(settings).ask(folder, "describe", "--tags", "--abbrev=0")
    return tag if tag and tag.isprintable() else None


async def _commit_date(folder: Path, settings: Settings) -> str | None:
    return _day(await Git(settings).ask(folder, "log", "-1", "--format=%cI"))


async def _working_date(folder: Path, settings: Settings) -> str | None:
    """The commit's date, unless the commit does not have the folder's dependency files as they are now."""
    git = Git(settings)
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", ".")
    changed = [entry[3:] for entry in (await git.ask(folder, *status) or "").split("\0")]
    changed = [path for path in changed if not re.search(r"(^|/)(node_modules|site-packages)/", path)]
    is_committed = await git.ask(folder, "ls-tree", "HEAD") and not any(map(is_dependency_file, changed))
    return await _commit_date(folder, settings) if is_committed else None


def _day(time: str | None) -> str | None:
    """The day in UTC, which is what package indexes go by."""
    moment = datetime.fromisoformat(time) if time else None
    return (moment.astimezone(UTC) if moment.tzinfo else moment).date().isoformat() if moment else None


def _without_answers(files: Tree, source: Source, emit: Emit) -> Tree:
    """A plain repository may hold challenge folders, whose hidden tests and references no agent may see."""
    answers: set[str] = set()
    for folder in (folder for folder, _, name in (path.rpartition("/") for path in files) if name.lower() == MANIFEST):
        parts = {name.partition("/")[0] for name in below(files, folder) if "/" in name}
        if "repo" not in map(str.lower, parts):  # Some other program's file of that name.
            continue
        if f"{source.workdir}/".startswith(f"{folder}/"):
            raise ArenaError(
                f'"{folder}" in {source.name} is a challenge folder, so `workdir` cannot point inside it. '
                "Give that folder itself as the challenge, cloning the repository first if necessary."
            )
        answers |= {f"{folder}/{part}/" for part in parts if part.lower() in ("hidden", "reference")}
    left_out = tuple(sorted(answers))
    if left_out:
        message = f"Left out the hidden tests and references of challenge folders: {one_line(', '.join(left_out))}"
        emit(EventType.NOTICE, message, data=WARNING)
    return {name: path for name, path in files.items() if not name.startswith(left_out)}


def _check_workdir(repo: Tree, workdir: str) -> None:
    if not repo:
        raise ArenaError("The repository has no files, or git ignores them all. Give the folder that holds the code.")
    if not below(repo, workdir):
        folders = {name.rpartition("/")[0] for name in repo}
        raise unknown("folder", workdir, folders, "Give `workdir` relative to the repository's root.")
