"""The commands that start a run."""

from pathlib import Path
from typing import Annotated

import typer

from arena_mcp.cli import files
from arena_mcp.cli.commands.export import markdown_report
from arena_mcp.cli.commands.follow import follow, start
from arena_mcp.cli.display.reports import exit_status, show_report, show_summary
from arena_mcp.cli.display.views import can_redraw
from arena_mcp.cli.flags import Arguments, Json, flags_of
from arena_mcp.cli.terminal import Exit, err, out, plain, print_document, print_json, show
from arena_mcp.client import Client
from arena_mcp.domain import requests
from arena_mcp.domain.results import Status

Detach = Annotated[bool, typer.Option("--detach", help="Start the run and return immediately.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the lanes to play and a cost range, and start nothing.")]
Models = Annotated[list[str] | None, typer.Option("--models", hidden=True)]
"""A common guess, which the manager answers with the right form."""
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the Markdown report here.")]


@flags_of(requests.StartRace, positional="challenge", files=("tests",))
async def race(arguments: Arguments, detach: Detach = False, as_json: Json = False, models: Models = None) -> Exit:
    """Race agents on one task, live. By default, two agents race on a small bundled bug."""
    if "tests" in arguments:
        arguments["tests"] = files.read_text(arguments["tests"])
    arguments |= {"models": ",".join(models)} if models else {}
    return await _run("start_race", arguments, detach, as_json)


@flags_of(requests.StartAudit, positional="challenge", files=("patch", "source", "tests"))
async def audit(arguments: Arguments, output: Output = None, detach: Detach = False, as_json: Json = False) -> Exit:
    """Have a verifier write new tests against code or a fix, and report in Markdown."""
    for name, read in (("patch", files.read_patch), ("source", files.read_text), ("tests", files.read_text)):
        if name in arguments:
            arguments[name] = read(arguments[name])
    if output:
        files.check_writable(output)
    return await _run("start_audit", arguments, detach, as_json, output)


@flags_of(requests.StartArcade, positional="game")
async def arcade(arguments: Arguments, detach: Detach = False, as_json: Json = False) -> Exit:
    """Have models solve newly generated puzzles side by side."""
    return await _run("start_arcade", arguments, detach, as_json)


@flags_of(requests.StartTournament, positional="challenges")
async def tournament(
    arguments: Arguments, dry_run: DryRun = False, detach: Detach = False, as_json: Json = False, models: Models = None
) -> Exit:
    """Rank agents over many challenges, or on challenges mined from your repository."""
    arguments |= {"models": ",".join(models)} if models else {}
    if not dry_run:
        return await _run("start_tournament", arguments, detach, as_json)
    estimate = await Client().call("dry_run", arguments)
    print_json(estimate) if as_json else show(plain(estimate["summary"]))
    return Exit.OK


@flags_of(requests.AddChallenges, positional="source")
async def add(arguments: Arguments, detach: Detach = False, as_json: Json = False) -> Exit:
    """Create challenges from a repository's current state or history, by injecting bugs, or from a file."""
    return await _run("add_challenges", arguments, detach, as_json)


async def _run(tool: str, arguments: Arguments, detach: bool, as_json: bool, output: Path | None = None) -> Exit:
    client = Client()
    result = await start(client, tool, arguments)
    status = Status.model_validate(result)
    if detach:
        print_json(result) if as_json else show_summary(status)
        return Exit.OK

    console = err if as_json or status.kind == "audit" else out
    show(plain(status.summary, "bold"), plain(status.dashboard_url or status.run_id, "dim"), console=console)
    result = await follow(client, status, None if as_json and not can_redraw(err) else console)
    status = Status.model_validate(result)

    wanted = not as_json or status.kind in ("audit", "tournament", "import")
    report = await client.call("get_report", {"run_id": status.run_id}) if wanted else {}
    if output:
        files.write_text(output, await markdown_report(client, status.run_id))
    if as_json:
        print_json(result | {name: value for name, value in report.items() if result.get(name) is None})
    elif status.kind != "audit":
        show_report(status, report)
    elif output or status.state == "error":
        show(plain(status.error or status.summary, "bold"), console=err)
    else:
        print_document(await markdown_report(client, status.run_id))
    return exit_status(status, report)
