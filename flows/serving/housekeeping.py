"""What `dpw serve` does for a monitor between runs: retry its alerts, and see that each failure is told."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dpw_tasks.config import Monitor, load_monitor
from dpw_tasks.engine import Hooks, retry_alerts
from dpw_tasks.errors import Fault, InputError, safe_error
from dpw_tasks.outputs.alert import Notice, alarms
from dpw_tasks.outputs.alert.notice import FAILED
from dpw_tasks.store import Store, StoreError, monitors
from flows.terminal.console import announce
from flows.unattended import tell_failure

ROUND_SECONDS = 30
LAST_WORDS_SECONDS = 60  # the longest that the exit waits for failures to be told


@dataclass
class _Unrecorded:
    """A failure that the store may not have, since the store may be what failed."""

    error: InputError | Fault
    over: bool = False  # a later run has succeeded


class Housekeeping:
    """A run whose config does not load has nowhere to send an alert. This keeps the last one that did."""

    def __init__(self, config: Path, monitor: Monitor, store: Store) -> None:
        self.config, self.monitor, self._store = config, monitor, store
        self._broken = False
        self._unrecorded: _Unrecorded | None = None
        self._recording = threading.Lock()
        self._tellers: list[threading.Thread] = []

    def failed(self, error: InputError | Fault) -> None:
        """Tell of a failure that no run could. It returns at once, though the store or a target may hang."""
        self._hold(error, tell=True)

    def run_ended(self, error: InputError | Fault | None) -> None:
        if error:
            self._hold(error, tell=False)
        elif unrecorded := self._unrecorded:
            unrecorded.over = True

    def _hold(self, error: InputError | Fault, tell: bool) -> None:
        def hold() -> None:
            if tell:
                tell_failure(self.monitor, self._store, error)
            with self._recording, suppress(StoreError):
                self._unrecorded = _Unrecorded(error)
                if self._store_has_failure():
                    self._unrecorded = None

        self._tellers = [*filter(threading.Thread.is_alive, self._tellers), _in_background(hold)]

    def do_round(self) -> None:
        try:
            self.monitor, self._broken = load_monitor(self.config), False
        except InputError as error:
            if not self._broken:
                self.failed(error)
            self._broken = True
        with self._recording:
            if self._unrecorded:
                self._record(self._unrecorded)
        retry_alerts(self.monitor, self._store, hooks=Hooks(announce=announce))

    def _record(self, failure: _Unrecorded) -> None:
        """Only an alarm that the store has raised can be ended, so without this no recovery would follow."""
        if not self._store_has_failure():
            with self._store.writing() as db:
                alarms.post(
                    db, self.monitor, Notice(status=FAILED, details=(*str(failure.error).splitlines(),))
                )
                if failure.over:
                    alarms.end(db, self.monitor, [FAILED])
                else:
                    monitors.note_failure(
                        db, str(failure.error), config=str(self.config), name=self.monitor.name
                    )
        self._unrecorded = None

    def _store_has_failure(self) -> bool:
        return any(state.failure for state in self._store.monitors() if state.name == self.monitor.name)

    def keep(self, ended: threading.Event) -> None:
        """Do a round at once and then every half minute, in the background."""

        def do_rounds() -> None:
            while not ended.is_set():
                try:
                    self.do_round()
                except Exception as error:  # such as a store that is down; the next round tries again
                    announce(f"The alerts of {self.monitor.name} wait: {safe_error(error)}")
                ended.wait(ROUND_SECONDS)

        _in_background(do_rounds)

    def await_telling(self, deadline: float) -> None:
        for teller in self._tellers:
            teller.join(max(0.0, deadline - time.monotonic()))


def await_last_words(kept: Iterable[Housekeeping]) -> None:
    deadline = time.monotonic() + LAST_WORDS_SECONDS
    for housekeeping in kept:
        housekeeping.await_telling(deadline)


def _in_background(work: Callable[[], None]) -> threading.Thread:
    # A daemon, so that a target that hangs cannot hold up the exit. Its alert stays queued.
    thread = threading.Thread(target=work, name="housekeeping", daemon=True)
    thread.start()
    return thread
