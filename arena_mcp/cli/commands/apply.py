"""`arena apply`: write a lane's patch to the folder that was raced."""

from typing import Annotated

import typer

from arena_mcp.cli.commands.follow import which_run
from arena_mcp.cli.flags import Json, Run
from arena_mcp.cli.terminal import plain, print_json, show
from arena_mcp.client import Client
from arena_mcp.domain.evidence.applied import Applied


async def apply(
    run_id: Run = None,
    lane: Annotated[int | None, typer.Option(metavar="N", help="The lane to take. Default: the winner.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it and list the files, without writing.")] = False,
    as_json: Json = False,
) -> None:
    """Apply a lane's patch to the folder that was raced: all of it, or nothing if there is a conflict."""
    client = Client()
    arguments = {"run_id": await which_run(client, run_id), "lane": lane}
    result = await client.call("preview_patch" if dry_run else "apply_patch", arguments)
    print_json(result) if as_json else show_applied(Applied.model_validate(result))


def show_applied(applied: Applied) -> None:
    show(plain(applied.summary, "bold"), *(f"  {path}" for path in applied.files))
