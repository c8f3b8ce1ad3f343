"""Requests about the runs, challenges and models that exist already."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from arena_mcp.domain.requests.base import Choice, Cursor, LaneNumber, ModelName, Names, Request, RunId, RunKind
from arena_mcp.domain.requests.checks import MAX_PATCH_BYTES, MAX_SOURCE_CHARS

MAX_WAIT_SECONDS = 45


class OneRun(Request):
    run_id: RunId


class RaceStatus(OneRun):
    wait_seconds: float = Field(0, ge=0, description=f"Seconds to wait for the run to end, at most {MAX_WAIT_SECONDS}.")
    cursor: Cursor = 0


class GetEvents(OneRun):
    cursor: int = Field(0, ge=0, lt=2**31, description="The last seq seen.")
    limit: int = Field(200, ge=1, le=10_000, description="Maximum events to return.")
    lane: LaneNumber = None
    types: Names = Field([], description='Event types to keep. Default: all but llm_chunk; ["all"] for every one.')
    wait_seconds: float = Field(0, ge=0, description=f"Seconds to wait for a new event, at most {MAX_WAIT_SECONDS}.")
    digest: bool = Field(False, description="Give `lines`, one per action, gathered over the whole wait.")


class PlayLane(OneRun):
    action: Annotated[Literal["briefing", "execute", "read_file", "write_file", "edit_file", "finish"], Choice] = Field(
        description="Start with briefing; finish has your changes judged."
    )
    lane: int | None = Field(None, ge=1, lt=2**31, description="Default: the next guest lane.")
    command: str | None = Field(None, description="For execute. Leave it out to wait for the last one.")
    file_path: str | None = Field(None, description="Relative to the repository's root.")
    content: str | None = Field(None, max_length=MAX_PATCH_BYTES, description="For write_file.")
    old_string: str | None = Field(
        None, max_length=MAX_PATCH_BYTES, description="For edit_file: the exact text to replace."
    )
    new_string: str | None = Field(None, max_length=MAX_PATCH_BYTES, description="Its replacement.")
    replace_all: bool = Field(False, description="Replace every occurrence.")
    offset: int = Field(0, ge=0, description="For read_file: lines to skip.")
    limit: int | None = Field(None, ge=1, description="The most lines to read.")

    @classmethod
    def parse(cls, arguments: Mapping[str, Any]) -> Self:
        """An empty file and an empty replacement are meant as they are given."""
        empty = {name: "" for name in ("content", "new_string") if arguments.get(name) == ""}
        return super().parse(arguments).model_copy(update=empty)


class GetReport(OneRun):
    lane: LaneNumber = None
    cursor: Cursor = 0


class ApplyPatch(OneRun):
    lane: int | None = Field(None, ge=1, lt=2**31, description="Default: the winner.")


class ListChallenges(Request):
    query: str | None = Field(None, description="Words to search for.")
    cursor: Cursor = 0


class GetLeaderboard(Request):
    kind: Annotated[RunKind, Choice] | None = Field(None, description="Default: races and tournaments.")
    challenge: str | None = Field(None, description="A challenge, collection or game, or part of a name.")
    cursor: Cursor = 0


class ListRaces(Request):
    kind: Annotated[RunKind, Choice] | None = Field(None, description="Only runs of this kind.")
    challenge: str | None = Field(None, description="A challenge, collection or game, or part of a name.")
    label: str | None = Field(None, description="A label, or part of one.")
    limit: int = Field(20, ge=1, le=1000, description="Maximum runs to return.")
    cursor: Cursor = 0


class DeleteCollection(Request):
    collection: str = Field(description="A collection that add_challenges made.")


class OneChallenge(Request):
    challenge: str = Field(description="A challenge's id.")


class GetChallenge(OneChallenge):
    cursor: Cursor = 0


class UpdateChallenge(OneChallenge):
    model_config = ConfigDict(str_strip_whitespace=True)

    title: str | None = Field(None, min_length=1, max_length=200, description="The new title.")
    instructions: str | None = Field(None, min_length=1, max_length=MAX_SOURCE_CHARS, description="The new task.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.title is None and self.instructions is None:
            raise ValueError("Give a new `title`, new `instructions` or both")
        self.title = self.title and " ".join(self.title.split())
        self.instructions = self.instructions and self.instructions.replace("\r\n", "\n")
        return self


class ReadResource(Request):
    uri: str


class ExportRuns(Request):
    run_id: str | None = None
    label: str | None = None
    format: Annotated[Literal["atif", "swebench", "csv", "jsonl", "markdown", "report"], Choice]
    lane: LaneNumber = None


class ExportCollection(Request):
    collection: str
    folder: str = "."
    """Where the file will be saved. Paths in it are relative to this folder."""


class Complete(Request):
    """One turn of `arena chat`, in the OpenAI shape."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    model: ModelName = None


class PreviewModel(Request):
    model: ModelName = None


class Prune(Request):
    everything: bool = False
