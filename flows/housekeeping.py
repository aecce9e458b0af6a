"""What `dpw serve` does between runs: retry alerts, and raise one when a config stops loading."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dpw_tasks.config import Monitor, load_monitor
from dpw_tasks.engine import Hooks, report_failure, retry_alerts
from dpw_tasks.errors import InputError, safe_error
from dpw_tasks.store import Store

ROUND_SECONDS = 60


@dataclass
class Housekeeping:
    """A run whose config does not load has nowhere to send an alert. This keeps the last one that did."""

    config: Path
    monitor: Monitor
    broken: bool = False

    def do_round(self, store: Store, announce: Callable[[str], None]) -> None:
        hooks = Hooks(announce=announce)
        try:
            self.monitor, self.broken = load_monitor(self.config), False
        except InputError as error:
            if not self.broken:
                announce(f"Error: {error}")
                report_failure(self.monitor, store, error, hooks=hooks)
            self.broken = True
        retry_alerts(self.monitor, store, hooks=hooks)


@contextmanager
def keeping_house(
    monitors: Mapping[Path, Monitor], store: Store, announce: Callable[[str], None]
) -> Iterator[None]:
    """Do a round at once and then every minute, in the background."""
    monitored = [Housekeeping(config, monitor) for config, monitor in monitors.items()]
    ended = threading.Event()

    def do_rounds() -> None:
        while not ended.is_set():
            for housekeeping in monitored:
                try:
                    housekeeping.do_round(store, announce)
                except Exception as error:  # such as a store that is down; the next round tries again
                    announce(f"The alerts of {housekeeping.monitor.name} wait: {safe_error(error)}")
            ended.wait(ROUND_SECONDS)

    # A daemon, so that a target that hangs cannot hold up the exit. Its alert stays queued.
    threading.Thread(target=do_rounds, name="housekeeping", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
