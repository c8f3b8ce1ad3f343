"""Everything a front can ask of the manager."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from arena_mcp.domain import requests, results
from arena_mcp.domain.details import AgentChoices, ChallengeDetails, ModelPreview, RunRequest
from arena_mcp.domain.evidence.applied import Applied, RacedFolder


@dataclass(frozen=True)
class Operation:
    request: type[requests.Request]
    result: type[results.Result]


TOOLS = {
    "list_challenges": Operation(requests.ListChallenges, results.Challenges),
    "start_race": Operation(requests.StartRace, results.Status),
    "race_status": Operation(requests.RaceStatus, results.Status),
    "get_events": Operation(requests.GetEvents, results.Events),
    "play_lane": Operation(requests.PlayLane, results.LaneOutput),
    "get_report": Operation(requests.GetReport, results.Report),
    "apply_patch": Operation(requests.ApplyPatch, Applied),
    "cancel_race": Operation(requests.OneRun, results.Status),
    "delete_run": Operation(requests.OneRun, results.Deleted),
    "list_races": Operation(requests.ListRaces, results.Runs),
    "get_leaderboard": Operation(requests.GetLeaderboard, results.Leaderboard),
    "check_setup": Operation(requests.Request, results.Setup),
    "start_audit": Operation(requests.StartAudit, results.Status),
    "start_arcade": Operation(requests.StartArcade, results.Status),
    "add_challenges": Operation(requests.AddChallenges, results.Status),
    "get_challenge": Operation(requests.GetChallenge, ChallengeDetails),
    "update_challenge": Operation(requests.UpdateChallenge, ChallengeDetails),
    "delete_challenge": Operation(requests.OneChallenge, results.Deleted),
    "delete_collection": Operation(requests.DeleteCollection, results.Deleted),
    "start_tournament": Operation(requests.StartTournament, results.Status),
    "estimate_tournament": Operation(requests.EstimateTournament, results.Estimate),
}

OPERATIONS = TOOLS | {
    "read_resource": Operation(requests.ReadResource, results.Document),
    "get_reference": Operation(requests.OneChallenge, results.Document),
    "preview_patch": Operation(requests.ApplyPatch, Applied),
    "export_patch": Operation(requests.ApplyPatch, results.Document),
    "get_raced_folder": Operation(requests.OneRun, RacedFolder),
    "get_choices": Operation(requests.Request, AgentChoices),
    "preview_model": Operation(requests.PreviewModel, ModelPreview),
    "get_request": Operation(requests.OneRun, RunRequest),
    "list_pasted_audits": Operation(requests.Request, results.Runs),
    "export": Operation(requests.ExportRuns, results.Export),
    "export_collection": Operation(requests.ExportCollection, results.CollectionFile),
    "dry_run": Operation(requests.StartTournament, results.Estimate),
    "complete": Operation(requests.Complete, results.Completion),
    "prune": Operation(requests.Prune, results.Deleted),
    "info": Operation(requests.Request, results.ManagerInfo),
}


class Caller(Protocol):
    """A way to the manager: over its socket, or from inside it."""

    async def call(
        self, operation: str, arguments: Mapping[str, Any] | None = None, *, page_bytes: int | None = None
    ) -> dict[str, Any]:
        """The result as JSON data: whole, or a page whose JSON fits `page_bytes`. A refusal is an `ArenaError`."""
        ...
