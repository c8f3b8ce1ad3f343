"""A real Postgres of the test's own, on a socket in a private folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest


class Postgres:
    def __init__(self):
        found = [shutil.which("pg_ctl"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))]
        self._pg_ctl = next(filter(None, found), None) or pytest.skip("Postgres (pg_ctl) is not installed")
        self._folder = Path(tempfile.mkdtemp(prefix="arena-pg-", dir="/tmp"))
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._numbers = itertools.count()
        if self._user:
            shutil.chown(self._folder, self._user)

    def __enter__(self):
        self._control("init", "-o", "--no-sync --auth=trust --username=arena --encoding=UTF8 --locale=C")
        self.start()
        return self

    def __exit__(self, *_):
        self._control("stop", "-m", "immediate", check=False)
        shutil.rmtree(self._folder)

    def start(self):
        self._control("start", "-l", f"{self._folder}/log", "-o", f"-k {self._folder} -c listen_addresses= -F")

    def crash(self):
        self._control("stop", "-m", "immediate")

    def new_database(self):
        name = f"arena{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://arena@/{name}?host={self._folder}"

    def _control(self, *arguments, check=True):
        command = [self._pg_ctl, "-D", self._folder / "data", "-t", "120", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
