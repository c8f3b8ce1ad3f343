"""Git repositories for tests, and a password-protected server for them."""

import base64
import os
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from arena_mcp.catalog import Catalog
from tests.support.challenges import no_events, write_files

PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "no_proxy": "127.0.0.1"}


def git(folder, *arguments):
    options = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    command = ["git", "-C", folder, *options, *arguments]
    return subprocess.run(
        command, env=os.environ | PLAIN_GIT, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(folder, files, message="Change"):
    """Makes the repository if need be. A file whose content is None is deleted."""
    write_files(folder, {name: content for name, content in files.items() if content is not None})
    for name in (name for name, content in files.items() if content is None):
        (folder / name).unlink()
    if not (folder / ".git").exists():
        git(folder, "init", "--initial-branch=main", "--template=")
    git(folder, "add", "--all")
    git(folder, "commit", "--message", message)
    return git(folder, "rev-parse", "HEAD")


async def freeze(settings, challenge, emit=no_events, **given):
    catalog = Catalog(settings)
    return await catalog.freeze(catalog.check(challenge and str(challenge), **given), emit)


def files_of(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {
        str(path.relative_to(folder)): path.readlink() if path.is_symlink() else path.read_bytes() for path in paths
    }


@contextmanager
def private_server(repository, user, password):
    """Yields the repository's URL."""
    git(repository, "update-server-info")
    expected = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == expected:
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=repository.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{repository.name}/.git"
        finally:
            server.shutdown()
