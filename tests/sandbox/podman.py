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


@contextmanager
def podman_service():
    """Yields the settings that lead to it."""
    for program in ("podman", "runc", "debootstrap"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    folder = Path(tempfile.mkdtemp(prefix="podman-"))
    (folder / "containers.conf").write_text(CONFIG)
    podman = ["podman", "--root", folder / "store", "--runroot", folder / "run", "--tmpdir", folder / "tmp"]
    env = os.environ | {"CONTAINERS_CONF": str(folder / "containers.conf")}
    subprocess.run([*podman, "import", root_file_system(), IMAGE], env=env, check=True, capture_output=True)
    service = subprocess.Popen([*podman, "system", "service", "--time=0", f"unix://{folder}/api"], env=env)
    try:
        _wait_for(folder / "api")
        yield {"DOCKER_HOST": f"unix://{folder}/api", "ARENA_CONTAINER_IMAGE": IMAGE}
    finally:
        service.terminate()
        service.wait()
        subprocess.run([*podman, "rm", "--all", "--force", "--time=0"], env=env, capture_output=True)
        subprocess.run(["umount", folder / "store/overlay"], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)


def _wait_for(path):
    deadline = time.monotonic() + 60
    while True:
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(str(path)) == 0:
                return
        assert time.monotonic() < deadline, "podman did not start"
        time.sleep(0.05)
