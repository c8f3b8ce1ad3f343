"""The catalog lists challenges, resolves a name to a source, and freezes a copy for a run."""

import asyncio
import os
from functools import cache, partial
from pathlib import Path

from arena_mcp.catalog.challenge_cache import ChallengeCache, cannot_copy
from arena_mcp.catalog.collections import BUNDLED, Collections, bundled, bundled_failing_tests, slug
from arena_mcp.catalog.description import describe
from arena_mcp.catalog.detect import needs_tags
from arena_mcp.catalog.drafts import Draft, draft_of, own_draft, read_draft, with_acceptance_tests
from arena_mcp.catalog.git.repository import Repository
from arena_mcp.catalog.git.urls import check_url, is_url, repository_name, without_credentials
from arena_mcp.catalog.manifest import Manifest, check_workdir
from arena_mcp.catalog.pasted import IMPORT_CHECK, MODULE, RUN_TESTS, as_saved
from arena_mcp.catalog.source import Source, check_folder, check_ref
from arena_mcp.catalog.trees import walk
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.events import Emit
from arena_mcp.domain.results import ChallengeSummary
from arena_mcp.domain.text import one_line
from arena_mcp.home import locate
from arena_mcp.sandbox import which
from arena_mcp.settings import Settings

PROGRAMS = {"javascript": ("node", "npm"), "typescript": ("node", "npm"), "go": ("go",), "rust": ("cargo",)}
"""The programs that each language needs on the host. The sandbox provides Python."""
DEFAULTS = ("add-js", "add-py")
"""The default challenge is the first of these that can run."""


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.cache = ChallengeCache(settings.home)
        self.collections = Collections(settings.home)
        self._which = cache(partial(which, settings=settings))

    def entries(self, query: str | None = None) -> list[ChallengeSummary]:
        summaries = [self._summary(id, manifest, "bundled") for id, manifest in bundled().items()]
        summaries += [self._summary(c.id, c, c.kind, c.collection) for c in self.collections.members()]
        words = (query or "").casefold().split()
        return [summary for summary in summaries if all(word in _searchable(summary) for word in words)]

    def describe(self, id: str) -> str:
        """What an agent would be given, as Markdown."""
        return describe(self._draft_by_id(id.strip().lower()))

    async def get(self, id: str) -> Challenge:
        """A bundled or collected challenge, whether or not it can run here."""
        if (name := id.strip().lower()) in bundled():
            challenge = await self.cache.freeze(await asyncio.to_thread(self._draft_by_id, name))
            return challenge.model_copy(update={"failing_tests": bundled_failing_tests(name)})
        return await asyncio.to_thread(self._collected, id.strip())

    def member(self, id: str) -> Challenge:
        """A challenge that the user may edit or delete. Its files may be missing."""
        if id.strip().lower() in bundled():
            raise ArenaError(
                f'"{id}" is bundled with Arena. Only a challenge in a collection can be edited or deleted.'
            )
        if not (member := self.collections.get(id.strip())):
            raise self._unknown_id(id)
        return member

    def check(
        self,
        challenge: str | None,
        *,
        ref: str | None = None,
        workdir: str | None = None,
        test_command: str | None = None,
        setup_command: str | None = None,
        build_command: str | None = None,
        instructions: str | None = None,
    ) -> Source:
        """Resolve an id, a folder or a git URL to a source. This is quick and does not use the network."""
        ref, workdir, test_command, setup_command, build_command, instructions = (
            (text or "").strip() or None
            for text in (ref, workdir, test_command, setup_command, build_command, instructions)
        )
        source = self._find((challenge or "").strip() or self._default(), ref and check_ref(ref), workdir)
        given = {
            "ref": ref,
            "workdir": workdir and check_workdir(workdir),
            "test_command": test_command,
            "setup_command": setup_command,
            "build_command": build_command,
            "instructions": instructions,
        }
        return source.model_copy(update=given | ({"name": f"{source.name}@{ref}"} if ref else {}))

    async def freeze(self, source: Source, emit: Emit) -> Challenge:
        if source.kind in ("bundled", "collected"):
            return await self._freeze_by_id(source)
        try:
            async with self.cache.scratch() as scratch:
                folder = await self.open(source, scratch, emit)
                draft = await read_draft(folder, source, scratch, self.settings, emit)
                return await self._freeze_draft(draft, source, source.origin)
        except OSError as error:
            raise cannot_copy(error) from None

    async def open(self, source: Source, scratch: Path, emit: Emit) -> Path:
        """A folder to read the source from: the user's own, or a checkout in `scratch`."""
        folder = Path(source.location)
        if source.kind == "folder" and source.ref is None and not is_bare(folder):
            return folder
        repository = await Repository.open(source, scratch, self.settings, emit, history=False)
        folder = await repository.check_out(repository.head)
        files = await asyncio.to_thread(walk, folder)
        if needs_tags(files, source.workdir or ".") or await repository.reads_tags():
            await repository.fetch_tags()
        return folder

    async def paste(self, source: str, tests: str | None, behaviour: str) -> Challenge:
        """One Python file, importable as `solution`."""
        tests, command = (tests, RUN_TESTS) if tests and tests.strip() else (None, IMPORT_CHECK)
        manifest = Manifest(title="Pasted Python", instructions=behaviour, language="python", test_command=command)
        async with self.cache.scratch() as scratch:
            for name, text in {MODULE: source, "test_solution.py": tests}.items():
                if text is not None:
                    (scratch / name).write_text(as_saved(text), encoding="utf-8")
            return await self.cache.freeze(Draft("pasted", "pasted", manifest, walk(scratch)))

    def expand(self, names: list[str]) -> list[str]:
        """Expand ids and collection names to unique ids. `bundled` means every bundled challenge that can run here."""
        groups: dict[str, list[str]] = {"bundled": []}
        for entry in self.entries():
            groups[entry.id.lower()] = [entry.id]
            if entry.collection or entry.runnable:
                groups.setdefault(entry.collection or "bundled", []).append(entry.id)
        ids: list[str] = []
        for name in names:
            found = groups.get(name.strip().lower()) or groups.get(slug(name))
            if not found:
                advice = "list_challenges shows them all, and add_challenges makes a collection of a folder or git URL."
                raise unknown("challenge or collection", one_line(without_credentials(name)), groups, advice)
            ids += found
        return list(dict.fromkeys(ids))

    def name_collection(self, wanted: str | None, source: Source) -> str:
        """Choose a collection's name. It must differ from every id, because the two are given in the same list."""
        taken = {"bundled", *bundled(), *self.collections.ids()}
        if wanted is None:
            name = slug(source.name.removesuffix(f"@{source.ref}").removesuffix(".git")) or "challenges"
            return f"my-{name}" if name in taken else name
        if not slug(wanted) or slug(wanted) in taken:
            raise ArenaError(
                f'A collection cannot be named "{wanted}". Use a name with letters or digits that is not an id.'
            )
        return slug(wanted)

    def delete_collection(self, name: str) -> list[Challenge]:
        """Delete a collection and return its challenges. Call `forget` on those that no run needs."""
        names = self.collections.names()
        if slug(name) not in names and not self.collections.deleted(slug(name)):
            advice = f"The collections are: {', '.join(names)}." if names else "add_challenges makes one."
            raise unknown("collection", one_line(name), names, advice)
        members = self.collections.members(slug(name))
        self.collections.remove(slug(name))
        return members

    def forget(self, digest: str) -> bool:
        """Delete a frozen copy, unless it belongs to a collection."""
        return all(member.digest != digest for member in self.collections.members()) and self.cache.erase(digest)

    def sweep(self) -> None:
        self.cache.sweep()

    def pack(self, challenge: Challenge) -> bytes:
        return self.cache.pack(challenge)

    def unpack(self, challenge: Challenge, packed: bytes) -> Challenge:
        return self.cache.unpack(challenge, packed)

    def local(self, challenge: Challenge) -> Challenge | None:
        """This home's copy of the challenge, if it has one."""
        return self.cache.find(challenge)

    def _default(self) -> str:
        return next(id for id in DEFAULTS if not self._missing(bundled()[id].language))

    def _find(self, name: str, ref: str | None, workdir: str | None) -> Source:
        id = name.lower()
        if known := bundled().get(id) or self.collections.get(id):
            if ref:
                raise ArenaError(f'`ref` applies only to a folder or a git URL, and "{id}" is an id. Remove `ref`.')
            if missing := self._missing(known.language):
                raise ArenaError(f'Cannot run "{id}": {missing}. Install it, or pick another from list_challenges.')
            if isinstance(known, Challenge):
                return Source(kind="collected", name=known.id, location=known.id)
            return Source(kind="bundled", name=id, location=id)

        # "Copy as path" adds the quotes.
        name = name[1:-1] if len(name) > 2 and name[0] == name[-1] and name[0] in "\"'" else name
        path = locate(name, self.settings.environ, self.settings.cwd) if "\0" not in name else None
        if path and os.path.exists(path):
            folder = check_folder(path, ref, workdir, self.settings)
            return Source(kind="folder", name=folder.name, location=str(folder))
        if is_url(name):
            url, login_id = check_url(name)
            return Source(kind="url", name=repository_name(url), location=url, ticket=login_id)
        if path and "/" in name and "@" not in name:
            raise ArenaError(f"There is no folder {path}. Check the path; a git URL starts with https:// or git@.")
        raise self._unknown(name.rpartition("@")[2] if "/" in name else name)

    def _unknown(self, name: str) -> ArenaError:
        if slug(name) in self.collections.names():
            return ArenaError(f'"{name}" is a collection. Give one of its ids, or start a tournament on it.')
        ids = [*bundled(), *self.collections.ids()]
        advice = f"list_challenges shows all {len(ids)}; a folder or a git URL works too."
        return unknown("challenge", one_line(name), ids, advice)

    def _unknown_id(self, id: str) -> ArenaError:
        if slug(id) in self.collections.names():
            return ArenaError(f'"{id}" is a collection. Give one of its ids, which list_challenges shows.')
        advice = "It may have been deleted. list_challenges (`arena challenges`) shows those that exist."
        return unknown("challenge", one_line(without_credentials(id)), [*bundled(), *self.collections.ids()], advice)

    def _draft_by_id(self, id: str) -> Draft:
        return own_draft(BUNDLED / id, id, "bundled") if id in bundled() else draft_of(self._collected(id))

    def _collected(self, id: str) -> Challenge:
        if not (challenge := self.cache.find(self.member(id))):
            raise ArenaError(
                f'The files of "{id}" are missing from the home folder. Delete its collection and add it again.'
            )
        return challenge

    async def _freeze_by_id(self, source: Source) -> Challenge:
        member = self._collected(source.location) if source.kind == "collected" else None
        if member and not source.overrides and not source.tests:
            return member
        draft = await asyncio.to_thread(self._draft_by_id, source.location)
        return await self._freeze_draft(draft.revise(**source.overrides), source, member.origin if member else None)

    async def _freeze_draft(self, draft: Draft, source: Source, origin: Path | None) -> Challenge:
        if not source.tests:
            return await self.cache.freeze(draft, origin)
        async with self.cache.scratch() as scratch:
            draft, path = await asyncio.to_thread(
                with_acceptance_tests, draft, source.tests, source.tests_path, scratch
            )
            return (await self.cache.freeze(draft, origin)).model_copy(update={"acceptance_tests": path})

    def _summary(self, id: str, of: Manifest | Challenge, kind: str, collection: str | None = None) -> ChallengeSummary:
        missing = self._missing(of.language)
        return ChallengeSummary(
            id=id,
            title=of.title,
            language=of.language,
            kind=kind,
            runnable=not missing,
            missing=missing,
            collection=collection,
        )

    def _missing(self, language: str) -> str | None:
        """Which required program is missing, if any. Containers and remote sandboxes provide their own."""
        if self.settings.sandbox in ("container", "langsmith"):
            return None
        return next((f"{name} is not installed" for name in PROGRAMS.get(language, ()) if not self._which(name)), None)


def _searchable(summary: ChallengeSummary) -> str:
    return f"{summary.id} {summary.title} {summary.language} {summary.kind} {summary.collection or ''}".casefold()


def is_bare(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir() and (folder / "refs").is_dir()
