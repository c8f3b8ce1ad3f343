"""What each kind of run adds to its report."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag

from arena_mcp.domain.evidence.audits import Findings, Verification
from arena_mcp.domain.evidence.cross_tests import CrossTests
from arena_mcp.domain.evidence.imports import Decision


def _class_name(evidence: Any) -> str:
    """Stored evidence does not name its class, so a field that only one of them has tells them apart."""
    fields = dict(evidence)
    telling = {"name": "Decision", "lanes": "Verification", "cross_tests": "CrossTests"}
    return next((name for field, name in telling.items() if field in fields), "Findings")


Evidence = Annotated[
    Annotated[Findings, Tag("Findings")]
    | Annotated[Verification, Tag("Verification")]
    | Annotated[CrossTests, Tag("CrossTests")]
    | Annotated[Decision, Tag("Decision")],
    Discriminator(_class_name),
]
"""An audit's findings, a race's generated tests or cross tests, or an import's decision on one candidate."""
