"""A real Ollama on a free loopback port, with a home of its own and one very small model."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx2
import pytest

from tests.support.tools import CACHE

PROGRAM = CACHE / "ollama/bin/ollama"
MODEL = "tiny:latest"
# The stops keep replies short whatever limit a request sets. A second thread only spins on a busy machine.
MODELFILE = 'FROM {gguf}\nPARAMETER num_thread 1\nPARAMETER stop "."\nPARAMETER stop ":"\nPARAMETER stop " the"\n'


class Ollama:
    def __init__(self, home, window):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.host = f"127.0.0.1:{free.getsockname()[1]}"
        self.log = home / "ollama.log"
        self.environ = {"PATH": os.defpath, "HOME": str(home), "OLLAMA_HOST": self.host, "OLLAMA_NO_CLOUD": "1"}
        # At this level the log holds each prompt that the model is given.
        self.environ |= {"OLLAMA_CONTEXT_LENGTH": str(window), "OLLAMA_DEBUG": "2"}

    def ask(self, path, body=None):
        url = f"http://{self.host}{path}"
        return httpx2.request("POST" if body else "GET", url, json=body, timeout=200, trust_env=False).json()

    @property
    def prompts(self):
        """Every prompt that was run, after Ollama had dropped the messages that did not fit."""
        logged = re.findall(r'msg="completion request" prompt=(".*")', self.log.read_text(errors="replace"))
        return [json.loads(prompt) for prompt in logged]

    def wait_until_listening(self, process):
        while process.poll() is None:
            try:
                return self.ask("/api/version")
            except httpx2.TransportError:
                time.sleep(0.05)
        pytest.fail(f"Ollama did not start:\n{self.log.read_text()}")


@contextmanager
def cold_ollama(home, gguf, window):
    """Yields a server that has the model but has not loaded it."""
    if not PROGRAM.exists():
        pytest.skip("Ollama is not installed; .ci/run shows how to install it")
    home.mkdir()
    (home / "Modelfile").write_text(MODELFILE.format(gguf=gguf))
    ollama = Ollama(home, window)
    with (
        ollama.log.open("wb") as log,
        subprocess.Popen([PROGRAM, "serve"], env=ollama.environ, stdout=log, stderr=log) as process,
    ):
        try:
            ollama.wait_until_listening(process)
            subprocess.run([PROGRAM, "create", MODEL], env=ollama.environ, cwd=home, check=True, capture_output=True)
            yield ollama
        finally:
            process.terminate()
