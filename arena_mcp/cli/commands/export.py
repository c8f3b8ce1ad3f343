"""`arena export`: a run, or all runs with a label, in a format for other tools."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from arena_mcp.cli.commands.follow import which_run
from arena_mcp.cli.files import write_text
from arena_mcp.cli.flags import Run
from arena_mcp.cli.terminal import err, print_document, show
from arena_mcp.client import Client
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.requests import ExportRuns
from arena_mcp.domain.results import Document, Report, Status
from arena_mcp.domain.text import printable

FORMATS = ["html", "patch", *get_args(ExportRuns.model_fields["format"].annotation)]
_SUFFIXES = {".html": "html", ".patch": "patch", ".diff": "patch", ".csv": "csv", ".jsonl": "jsonl", ".md": "markdown"}


async def export(
    run_id: Run = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}.")] = None,
    html: Annotated[bool, typer.Option("--html", help="Write one HTML file that replays the run offline.")] = False,
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Export all runs with this label instead of RUN.")
    ] = None,
    lane: Annotated[int | None, typer.Option(metavar="N", help="Only this lane.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout, or arena-RUN.html for html.")
    ] = None,
) -> None:
    """Export a run as an offline replay, a patch, trajectories, predictions or rows of results."""
    format = _choose_format(format, html, output)
    if label and (run_id or format in ("html", "patch")):
        raise ArenaError(
            "--label selects several runs. Use it without RUN, and with a format other than html or patch."
        )
    client = Client()
    run_id = None if label else await which_run(client, run_id)
    if run_id and format == "html":
        from arena_mcp.web import export_html

        text, output = await export_html(client, run_id), output or Path(f"arena-{run_id}.html")
    elif run_id and format == "patch":
        text = await _patch(client, run_id, lane)
    else:
        text = await _exported(client, run_id=run_id, label=label, format=format, lane=lane)
    if output is None or str(output) == "-":
        print_document(printable(text) if format == "markdown" else text)
    else:
        write_text(output, text)
        show(f"Wrote {output}", console=err)


async def markdown_report(caller: Caller, run_id: str) -> str:
    """Printable even in a pipe, since it ends up in CI logs and pagers."""
    return printable(await _exported(caller, run_id=run_id, format="markdown"))


async def _exported(caller: Caller, **arguments: object) -> str:
    return Document.model_validate(await caller.call("export", arguments)).text


def _choose_format(format: str | None, html: bool, output: Path | None) -> str:
    chosen = format.strip().lower() if format else "html" if html else output and _SUFFIXES.get(output.suffix.lower())
    if not chosen or (html and chosen != "html"):
        raise ArenaError(f"Choose one format: --html, or --format with one of {', '.join(FORMATS)}.")
    if chosen not in FORMATS:
        raise unknown("format", chosen, FORMATS, f"The formats are {', '.join(FORMATS)}.")
    return chosen


async def _patch(caller: Caller, run_id: str, lane: int | None) -> str:
    lane = lane or Status.model_validate(await caller.call("race_status", {"run_id": run_id})).winner
    if lane is None:
        raise ArenaError("This run has no winner. Choose a lane with --lane.")
    lanes = Report.model_validate(await caller.call("get_report", {"run_id": run_id, "lane": lane})).lanes
    if not lanes or not lanes[0].patch:
        raise ArenaError(f"Lane {lane} has no patch. `arena report {run_id}` shows what it did.")
    return lanes[0].patch
