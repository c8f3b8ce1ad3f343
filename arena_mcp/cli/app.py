"""The `arena` command: its subcommands, error handling and exit statuses."""

import asyncio
import inspect
import io
import os
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from arena_mcp import __version__
from arena_mcp.cli.terminal import Exit, print_json, show_error
from arena_mcp.domain.errors import ArenaError, InternalError

COMMANDS = {
    "Start a run": {
        "commands.starts": ["race", "audit", "arcade", "tournament", "add"],
        "commands.chat": ["chat"],
        "commands.play": ["play"],
    },
    "View results": {
        "commands.lookups": ["challenges", "history", "status", "report", "leaderboard", "doctor"],
        "commands.replay": ["replay"],
        "commands.apply": ["apply"],
        "commands.export": ["export"],
        "commands.analyze": ["analyze"],
    },
    "Review challenges": {"commands.curation": ["show", "edit"]},
    "Connect": {"commands.services": ["serve", "dashboard", "worker"], "install.command": ["install"]},
    "Stop and clean up": {"commands.maintenance": ["cancel", "delete", "prune", "stop"]},
}
"""For each heading in the help, the modules and the commands that they define."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII locale must not crash the output.
    try:
        status = build_app(only=arguments[0] if arguments else None)(
            arguments or ["--help"], prog_name="arena", standalone_mode=False
        )
    except ArenaError as error:
        _report_error(str(error), arguments)
        status = Exit.UNDECIDED if isinstance(error, InternalError) else Exit.BAD_INPUT
    except typer.TyperException as error:
        command = f"arena {arguments[0]}" if arguments[0] in _modules() else "arena"
        _report_error(f"{error.format_message()}\nSee `{command} --help`.", arguments)
        status = Exit.BAD_INPUT
    except (typer.Abort, KeyboardInterrupt):
        status = Exit.INTERRUPTED
    except BrokenPipeError:  # For example, `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = Exit.UNDECIDED
    sys.exit(int(status or Exit.OK))


def build_app(only: str | None = None) -> typer.Typer:
    """If `only` names a command, the others are not imported, which keeps startup fast."""
    app = typer.Typer(cls=_Group, add_completion=False, pretty_exceptions_enable=False)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_arena)
    modules = _modules()
    for name in [only] if only in modules else modules:
        heading, module = modules[name]
        command = getattr(import_module(f"arena_mcp.cli.{module}"), name)
        app.command(name, cls=_Command, rich_help_panel=heading)(_blocking(command))
    return app


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_plain_flags(super().get_params(ctx))


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_plain_flags(super().get_params(ctx))


def _with_plain_flags(params: list[Any]) -> list[Any]:
    """Typer's help puts `<bool>` after a flag, as if it took a value."""
    for param in params:
        if isinstance(param, TyperOption) and param.is_flag:
            param.metavar = ""
    return params


def _modules() -> dict[str, tuple[str, str]]:
    return {
        name: (heading, module)
        for heading, modules in COMMANDS.items()
        for module, names in modules.items()
        for name in names
    }


def _blocking(command: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.iscoroutinefunction(command):
        return command
    return wraps(command)(lambda **options: asyncio.run(command(**options)))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"arena {__version__}")
        raise typer.Exit


def _arena(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Race coding agents on identical, isolated forks, and judge their patches. Start with `arena race`."""


def _report_error(message: str, arguments: Sequence[str]) -> None:
    show_error(message)
    if "--json" in arguments:
        print_json({"error": message})
