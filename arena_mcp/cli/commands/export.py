"""`arena export`: a run, all runs with a label, or a collection, in a format for other tools."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from arena_mcp.cli.commands.follow import which_run
from arena_mcp.cli.files import check_writable, write_text
from arena_mcp.cli.flags import Run
from arena_mcp.cli.terminal import err, plain, print_document, show
from arena_mcp.client import Client
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.requests import ExportRuns
from arena_mcp.domain.results import CollectionFile, Export
from arena_mcp.domain.text import count, printable

FORMATS = ["html", "patch", *get_args(ExportRuns.model_fields["format"].annotation)]
_SUFFIXES = {".html": "html", ".patch": "patch", ".diff": "patch", ".csv": "csv", ".jsonl": "jsonl", ".md": "markdown"}


async def export(
    run_id: Run = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}.")] = None,
    html: Annotated[bool, typer.Option("--html", help="Write one HTML file that replays the run offline.")] = False,
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Export all runs with this label instead of RUN.")
    ] = None,
    collection: Annotated[
        str | None, typer.Option(metavar="NAME", help="Export this collection as a file that `arena add` reads.")
    ] = None,
    lane: Annotated[int | None, typer.Option(metavar="N", help="Only this lane.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout, or a new file for HTML.")
    ] = None,
) -> None:
    """Export a collection, or a run as a report, an offline replay, a patch, trajectories, predictions or results."""
    if collection is not None:
        if run_id or label or lane or html or (format or "jsonl").strip().lower() != "jsonl":
            raise ArenaError("--collection exports challenges, not a run. Use it with --output FILE.jsonl only.")
        await _export_collection(collection, output)
        return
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
        text = (await client.call("export_patch", {"run_id": run_id, "lane": lane}))["text"]
    else:
        exported = await _exported(client, run_id=run_id, label=label, format=format, lane=lane)
        if format == "swebench":
            _write_predictions(exported, output)
            return
        text = exported.text
        if format == "report":
            output = output or Path(f"arena-{run_id}-report.html" if run_id else "arena-report.html")
    _write(printable(text) if format == "markdown" and _is_stdout(output) else text, output)


def _is_stdout(output: Path | None) -> bool:
    return output is None or str(output) == "-"


def _write(text: str, output: Path | None) -> None:
    if output is None or _is_stdout(output):
        print_document(text)
    else:
        write_text(output, text)
        show(plain(f"Wrote {output}"), console=err)


def _write_predictions(exported: Export, output: Path | None) -> None:
    """SWE-bench's harness would silently drop all but one of the predictions for an instance in a file."""
    several = len(exported.files) > 1
    if output and not _is_stdout(output) and output.expanduser().is_dir():
        for name, text in exported.files.items():
            _write(text, output / name)
    elif output and not _is_stdout(output) and several:
        for name, text in exported.files.items():
            _write(text, output.with_name(f"{output.stem}-{name}"))
    else:
        _write(exported.text, output)
        if several:
            advice = "SWE-bench's harness keeps one prediction per instance. --output writes a file for each."
            show(plain(f"These lines are from several entrants or repeats. {advice}", "yellow"), console=err)
    if not exported.files:
        show(plain("No lane has been judged, so there are no predictions.", "yellow"), console=err)


async def _export_collection(name: str, output: Path | None) -> None:
    folder = Path.cwd()
    if output and not _is_stdout(output):
        if output.suffix.lower() != ".jsonl":
            raise ArenaError(f"A collection is saved as JSON Lines. Give --output a name such as {name}.jsonl.")
        check_writable(output)
        folder = output.expanduser().absolute().parent
    answer = await Client().call("export_collection", {"collection": name, "folder": str(folder)})
    file = CollectionFile.model_validate(answer)
    for id, reason in file.left_out.items():
        show(plain(f"Left out {id}: {reason}", "yellow"), console=err)
    if not file.exported:
        raise ArenaError(f"No challenge of {name} can be rebuilt from a commit, so nothing was written.")
    _write(file.text, output)
    show(plain(f"Exported {count(file.exported, 'challenge')}. `arena add FILE` rebuilds the collection."), console=err)


async def markdown_report(caller: Caller, run_id: str) -> str:
    """Printable even in a pipe, since it ends up in CI logs and pagers."""
    return printable((await _exported(caller, run_id=run_id, format="markdown")).text)


async def _exported(caller: Caller, **arguments: object) -> Export:
    return Export.model_validate(await caller.call("export", arguments))


def _choose_format(format: str | None, html: bool, output: Path | None) -> str:
    chosen = format.strip().lower() if format else "html" if html else output and _SUFFIXES.get(output.suffix.lower())
    if not chosen or (html and chosen != "html"):
        raise ArenaError(f"Choose one format: --html, or --format with one of {', '.join(FORMATS)}.")
    if chosen not in FORMATS:
        raise unknown("format", chosen, FORMATS, f"The formats are {', '.join(FORMATS)}.")
    return chosen
