"""The Markdown report for each kind of run."""

from collections.abc import Callable

from arena_mcp.domain.evidence.arcade import ArcadeScore
from arena_mcp.domain.evidence.audits import Verification
from arena_mcp.domain.requests import RunKind
from arena_mcp.domain.results import Report
from arena_mcp.domain.text import one_line
from arena_mcp.reports.markdown.audit import audit_markdown, verification_markdown
from arena_mcp.reports.markdown.parts import heading, lanes_markdown, table
from arena_mcp.reports.markdown.tournament import tournament_markdown


def race_markdown(report: Report) -> str:
    verification = (report.model_extra or {}).get("verification")
    generated = f"\n{verification_markdown(Verification.model_validate(verification))}" if verification else ""
    return f"{heading(report)}\n\n{lanes_markdown(report.lanes)}\n{generated}"


def arcade_markdown(report: Report) -> str:
    header = ("Lane", "Model", "Verdict", "Solved", "First try", "Wrong", "Unreadable", "Rules broken", "Reason")
    rows = [
        (
            *(score.lane, score.model, lane.verdict or "not yet", f"{score.solved}/{score.played}"),
            *(score.first_try, score.wrong, score.unreadable),
            ", ".join(f"{rule} ×{times}" for rule, times in score.broken_rules.items()),
            lane.reason or "",
        )
        for lane, score in zip(report.lanes, map(ArcadeScore.model_validate, dict(report)["scores"]), strict=True)
    ]
    return f"{heading(report)}\n\n{table(header, rows)}\n"


def import_markdown(report: Report) -> str:
    fields, parts = report.model_dump(), [heading(report)]
    if kept := [(origin["id"], origin["name"]) for origin in fields["origins"]]:
        parts += ["## Kept", table(("Challenge", "Made from"), kept)]
    if rejected := [(each["name"], one_line(each["reason"], 300)) for each in fields["rejected"]]:
        parts += ["## Rejected", table(("Candidate", "Reason"), rejected)]
    return "\n\n".join(parts) + "\n"


MARKDOWN_REPORTS: dict[RunKind, Callable[[Report], str]] = {
    "race": race_markdown,
    "audit": audit_markdown,
    "arcade": arcade_markdown,
    "tournament": tournament_markdown,
    "import": import_markdown,
}
