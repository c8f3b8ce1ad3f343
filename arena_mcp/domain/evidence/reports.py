"""The report of each kind of run, with its evidence typed."""

from collections.abc import Mapping
from typing import Any, Literal

from arena_mcp.domain.evidence.arcade import ArcadeScore
from arena_mcp.domain.evidence.audits import AuditedCode, Findings, Verification
from arena_mcp.domain.evidence.cross_tests import CrossTest
from arena_mcp.domain.evidence.tournament_details import TournamentDetails
from arena_mcp.domain.evidence.tournaments import Conclusion
from arena_mcp.domain.results import Report, Result


class RaceReport(Report):
    kind: Literal["race"]
    verification: Verification | None = None
    """Set if the race was started with `verify`."""
    cross_tests: list[CrossTest] = []
    """The tests that entrants added. Those on which patches disagree come first."""
    cross_test_notes: list[str] = []


class AuditReport(Report, Findings, AuditedCode):
    kind: Literal["audit"]
    error: str | None = None
    """Why the audit could not finish. It then has no findings."""


class ArcadeReport(Report):
    kind: Literal["arcade"]
    game: str
    difficulty: str
    seed: int
    rounds: int
    max_attempts: int
    vision: bool
    scores: list[ArcadeScore]


class TournamentReport(Report, Conclusion, TournamentDetails):
    kind: Literal["tournament"]


class ChallengeOrigin(Result):
    id: str
    name: str
    """The folder, commit or planted bug that the challenge was made from."""


class Rejection(Result):
    name: str
    reason: str


class ImportReport(Report):
    kind: Literal["import"]
    collection: str
    mode: str
    seed: int | None
    challenges: list[str]
    origins: list[ChallengeOrigin]
    rejected: list[Rejection]


AnyReport = RaceReport | AuditReport | ArcadeReport | TournamentReport | ImportReport

_REPORTS: dict[str, type[AnyReport]] = {
    "race": RaceReport,
    "audit": AuditReport,
    "arcade": ArcadeReport,
    "tournament": TournamentReport,
    "import": ImportReport,
}


def parse_report(report: Mapping[str, Any]) -> AnyReport:
    return _REPORTS[report["kind"]].model_validate(report)
