import os
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from arena_mcp.cli import main


@pytest.fixture
def command(capsys):
    """Runs `arena` in this process, which spares each test a second of imports."""

    def run(*arguments, env):
        with patch.dict(os.environ, env, clear=True), pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        return CompletedProcess(arguments, ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def cli(command, arena):
    return lambda *arguments, env=None: command(*arguments, env=arena.environ | (env or {}))
