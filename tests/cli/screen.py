"""`arena` on a real pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import time
from contextlib import suppress

from tests.support.arena import TIMEOUT_SECONDS


class Screen:
    def __init__(self, arena, *arguments, env=None, columns=100):
        self._keyboard, terminal = pty.openpty()
        look = {"TERM": "xterm-256color", "COLUMNS": str(columns), "LINES": "30"}
        self.process = subprocess.Popen(
            [*arena.command, *arguments],
            env=arena.environ | look | (env or {}),
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
        )
        os.close(terminal)
        self.raw = b""

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.raw.decode(errors="replace"))

    def until(self, pattern):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not re.search(pattern, self.text):
            assert self._read(deadline), f"{pattern} never showed in:\n{self.text[-4000:]}"

    def press(self, keys):
        self.raw = b""
        os.write(self._keyboard, keys.encode())

    def wait(self):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._read(deadline):
            pass
        return self.process.wait(TIMEOUT_SECONDS)

    def _read(self, deadline):
        read = b""
        with suppress(OSError):  # Linux reports a closed terminal as an error.
            if (left := deadline - time.monotonic()) > 0 and select.select([self._keyboard], [], [], left)[0]:
                read = os.read(self._keyboard, 1 << 16)
        self.raw += read
        return bool(read)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)
