"""Decide what to do about a Prefect server that has stopped answering."""

import time

from dpw_tasks.errors import Fault
from flows.orchestrate.connection import LocalServer
from flows.terminal.console import announce

HUNG_SECONDS = 45  # of silence from a local server that still has a process
LOST_SECONDS = 150  # of silence from any, which leaves time to tell people within three minutes
MOST_RESTARTS = 3  # without an answer between them


class ServerLost(Fault):
    """No run can start, so `dpw serve` must say so and exit."""


class ServerWatch:
    def __init__(self, local: LocalServer | None) -> None:
        self._local = local
        self._answered_at, self._restarts, self._misses = time.monotonic(), 0, 0

    def answered(self) -> None:
        if self._misses > 1 or self._restarts:
            announce("The Prefect server answers again.")
        self._answered_at, self._restarts, self._misses = time.monotonic(), 0, 0

    def missed(self) -> None:
        self._misses += 1
        if self._misses == 2 and not self._restarts:  # a busy server refuses a request now and then
            announce("The Prefect server does not answer. No run starts until it does.", "yellow")

    def check(self) -> None:
        """Restart a local server that is dead or hung. Raises `ServerLost` when that has not helped."""
        local, silence = self._local, time.monotonic() - self._answered_at if self._misses else 0
        dead = local is not None and not local.alive
        if silence > LOST_SECONDS or (dead and self._restarts == MOST_RESTARTS):
            where = f"Its log is {local.log_file}." if local else "It is the one at PREFECT_API_URL."
            raise ServerLost(f"The Prefect server is down, so no run can start: `dpw serve` exits. {where}")
        if local and (dead or (silence > HUNG_SECONDS and not self._restarts)):
            announce("The local Prefect server has stopped. Starting it again.", "yellow")
            self._restarts += 1
            local.restart()
