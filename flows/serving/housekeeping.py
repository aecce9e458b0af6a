"""What `dpw serve` does for a monitor between runs: retry its alerts, and see that each failure is told."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from dpw_tasks.config import Monitor, load_monitor
from dpw_tasks.engine import Hooks, retry_alerts
from dpw_tasks.errors import Fault, InputError, safe_error
from dpw_tasks.store import Store
from flows.terminal.console import announce
from flows.unattended import tell_failure

ROUND_SECONDS = 30
LAST_WORDS_SECONDS = 60  # the longest that the exit waits for failures to be told


@dataclass(frozen=True)
class _Failure:
    error: InputError | Fault
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


class Housekeeping:
    """A run whose config does not load has nowhere to send an alert. This keeps the last one that did."""

    def __init__(self, config: Path, monitor: Monitor, store: Store) -> None:
        self.config, self.monitor, self._store = config, monitor, store
        self._broken = False
        self._unrecorded: _Failure | None = None
        self._telling = threading.Lock()
        self._tellers: list[threading.Thread] = []

    def failed(self, error: InputError | Fault) -> None:
        """Tell of a failure that no run could. It returns at once, though the store or a target may hang."""

        def tell() -> None:
            with self._telling:
                tell_failure(self.monitor, self._store, error)
                self.run_ended(error)

        self._tellers = [*filter(threading.Thread.is_alive, self._tellers), _in_background(tell)]

    def run_ended(self, error: InputError | Fault | None) -> None:
        """A failure is held until the store has it, since the store may be what failed."""
        self._unrecorded = _Failure(error) if error else None

    def do_round(self) -> None:
        try:
            self.monitor, self._broken = load_monitor(self.config), False
        except InputError as error:
            if not self._broken:
                self.failed(error)
            self._broken = True
        with self._telling:
            if failure := self._unrecorded:
                if not self._store_knows(failure):
                    tell_failure(self.monitor, self._store, failure.error)
                if self._unrecorded is failure and self._store_knows(failure):
                    self._unrecorded = None
            retry_alerts(self.monitor, self._store, hooks=Hooks(announce=announce))

    def _store_knows(self, failure: _Failure) -> bool:
        states = [state for state in self._store.monitors() if state.name == self.monitor.name]
        return any(state.failure or state.last_run_at > failure.at for state in states)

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


def await_last_words(monitors: Iterable[Housekeeping]) -> None:
    deadline = time.monotonic() + LAST_WORDS_SECONDS
    for housekeeping in monitors:
        housekeeping.await_telling(deadline)


def _in_background(work: Callable[[], None]) -> threading.Thread:
    # A daemon, so that a target that hangs cannot hold up the exit. Its alert stays queued.
    thread = threading.Thread(target=work, name="housekeeping", daemon=True)
    thread.start()
    return thread
