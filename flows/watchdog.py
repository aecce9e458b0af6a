"""A scheduled run watches itself from a thread, so that it ends when it stalls, whatever it waits on."""

import os
import signal
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

from flows.jobs import Watcher

CHECK_SECONDS = 1.0
UNWIND_SECONDS = 8  # between asking a run to stop and killing it
# The same, while it holds a charge with no result yet. The size limits keep a draw well within this.
PAID_UNWIND_SECONDS = 120


def is_paid(doing: str) -> bool:
    return doing.split()[0] in ("charge", "draw", "record")


class Watchdog(Watcher):
    """Each step, and each batch of rows, is progress: a long backfill goes on, and a hung query ends."""

    def __init__(self) -> None:
        self.doing, self._progressed_at = "starting", time.monotonic()
        self._released = threading.Event()

    def progress(self, monitor: str, doing: str, done: int = 0, total: int | None = None) -> None:
        self.doing, self._progressed_at = doing, time.monotonic()

    def finished(self, monitor: str) -> None:
        self.progress(monitor, "finishing")

    @property
    def idle(self) -> timedelta:
        return timedelta(seconds=time.monotonic() - self._progressed_at)

    def watch(self, must_end: Callable[[], bool]) -> None:
        """Ask `must_end` every second, until `release`. If it says so, end this process."""

        def check() -> None:
            while not self._released.wait(CHECK_SECONDS):
                if must_end():
                    self._end_process()

        threading.Thread(target=check, name="watchdog", daemon=True).start()

    def release(self) -> None:
        self._released.set()

    def _end_process(self) -> NoReturn:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        asked_at = time.monotonic()
        while time.monotonic() - asked_at < PAID_UNWIND_SECONDS and is_paid(self.doing):
            time.sleep(CHECK_SECONDS / 10)
        time.sleep(UNWIND_SECONDS)
        if os.getpgrp() == os.getpid():  # with the Dask workers that it started
            os.killpg(0, signal.SIGKILL)
        os._exit(128 + signal.SIGTERM)
