"""The Markdown report for each kind of run."""

from arena_mcp.domain.evidence.reports import (
    AnyReport,
    ArcadeReport,
    AuditReport,
    ImportReport,
    RaceReport,
    TournamentReport,
)
from arena_mcp.domain.text import one_line
from arena_mcp.reports.markdown.audit import audit_markdown, verification_markdown
from arena_mcp.reports.markdown.cross_tests import cross_tests_markdown
from arena_mcp.reports.markdown.parts import heading, lanes_markdown, table
from arena_mcp.reports.markdown.tournament import tournament_markdown


def report_markdown(report: AnyReport) -> str:
    match report:
        case RaceReport():
            return _race_markdown(report)
        case AuditReport():
            return audit_markdown(report)
        case ArcadeReport():
            return _arcade_markdown(report)
        case TournamentReport():
            return tournament_markdown(report)
        case ImportReport():
            return _import_markdown(report)


def _race_markdown(report: RaceReport) -> str:
    generated = f"\n{verification_markdown(report.verification)}" if report.verification else ""
    parts = [heading(report), lanes_markdown(report.lanes), cross_tests_markdown(report)]
    return "\n\n".join(filter(None, parts)) + f"\n{generated}"


def _arcade_markdown(report: ArcadeReport) -> str:
    header = ("Lane", "Model", "Verdict", "Solved", "First try", "Wrong", "Unreadable", "Rules broken", "Reason")
    rows = [
        (
            *(score.lane, score.model, lane.verdict or "not yet", f"{score.solved}/{score.played}"),
            *(score.first_try, score.wrong, score.unreadable),
            ", ".join(f"{rule} ×{times}" for rule, times in score.broken_rules.items()),
            lane.reason or "",
        )
        for lane, score in zip(report.lanes, report.scores, strict=True)
    ]
    return f"{heading(report)}\n\n{table(header, rows)}\n"


def _import_markdown(report: ImportReport) -> str:
    parts = [heading(report)]
    if kept := [(origin.id, origin.name) for origin in report.origins]:
        parts += ["## Kept", table(("Challenge", "Made from"), kept)]
    if rejected := [(each.name, one_line(each.reason, 300)) for each in report.rejected]:
        parts += ["## Rejected", table(("Candidate", "Reason"), rejected)]
    return "\n\n".join(parts) + "\n"
