"""A real podman of the tests' own: its store, its socket and an image made with debootstrap."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.tools import installed, run

IMAGE = "localhost/arena-test:1"
CONFIG = """\
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
netns = "host"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def root_file_system():
    def install(folder):
        packages = "--include=python3,python3-venv,git,ca-certificates"
        run("debootstrap", "--variant=minbase", packages, "bookworm", folder / "root")
        run("tar", "-C", folder / "root", "--exclude=./var/cache/apt", "-cf", folder / "root.tar", ".")
        shutil.rmtree(folder / "root")

    return installed("debootstrap bookworm python3 git", install) / "root.tar"


def image_store():
    """Made once, and then shared read-only by every service."""

    def install(folder):
        with _podman(folder / "store") as (podman, _):
            run(*podman, "import", root_file_system(), IMAGE)

    return installed(f"podman store {IMAGE}", install) / "store"


@contextmanager
def podman_service():
    """Yields the settings that select it."""
    for program in ("podman", "runc", "debootstrap"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    with _podman() as (podman, folder):
        podman += ["--storage-opt", f"overlay.imagestore={image_store()}"]
        service = subprocess.Popen([*podman, "system", "service", "--time=0", f"unix://{folder}/api"])
        try:
            _wait_for(folder / "api")
            yield {"DOCKER_HOST": f"unix://{folder}/api", "ARENA_CONTAINER_IMAGE": IMAGE}
        finally:
            service.terminate()
            service.wait()
            subprocess.run([*podman, "rm", "--all", "--force", "--time=0"], capture_output=True)


@contextmanager
def _podman(store=None):
    with tempfile.TemporaryDirectory(prefix="podman-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "containers.conf").write_text(CONFIG)
        podman = ["env", f"CONTAINERS_CONF={folder}/containers.conf", "podman", "--storage-driver", "overlay"]
        podman += ["--root", store or folder / "store", "--runroot", folder / "run", "--tmpdir", folder / "tmp"]
        yield [*podman, "--storage-opt", "overlay.skip_mount_home=true"], folder


def _wait_for(path):
    deadline = time.monotonic() + 60
    while True:
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(str(path)) == 0:
                return
        assert time.monotonic() < deadline, "podman did not start"
        time.sleep(0.05)
