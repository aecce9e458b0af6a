"""A PostgreSQL server of the benchmark's own, which it may stop and restart."""

import os
import shutil
import socket
import subprocess
from pathlib import Path


class Postgres:
    def __init__(self):
        self._bin = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        self._data = self._run("mktemp", "-d").strip()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://dpw@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        self._run(self._bin / "initdb", "-D", self._data, "-U", "dpw", "-A", "trust", "-E", "UTF8")
        self.control("start")
        return self

    def __exit__(self, *_):
        if Path(self._data, "postmaster.pid").exists():
            self.control("stop")
        shutil.rmtree(self._data)

    def control(self, action):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._data}"
        self._run(
            self._bin / "pg_ctl", action, "-D", self._data, "-l", f"{self._data}/log", "-w", "-o", options
        )

    @staticmethod
    def _run(*command):
        user = ["runuser", "-u", "postgres", "--"] if os.getuid() == 0 else []  # it refuses to run as root
        return subprocess.run([*user, *command], cwd="/", check=True, capture_output=True, text=True).stdout
