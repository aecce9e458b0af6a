"""What a caller hands to an audit: a monitor, a store, and ways to follow it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from dpw_tasks.config import Monitor, load_monitor
from dpw_tasks.errors import Fault
from dpw_tasks.store import Store

T = TypeVar("T")

Config = Path | Monitor
StoreOrUrl = Store | str | None
# These neither charge nor draw, so `Hooks.step` may try them again.
REPEATABLE_STEPS = frozenset({"read", "validate", "alert"})


@dataclass(frozen=True)
class Hooks:
    step: Callable[[str, str | None, Callable[[], None]], None] = lambda name, window, work: work()
    """Given a step's name, its window and its work, calls the work: once, unless the step is repeatable."""
    announce: Callable[[str], None] = lambda text: None
    planned: Callable[[int], None] = lambda results: None
    """Hears how many results are to come."""
    progress: Callable[[int, int], None] | None = None
    """Hears the rows read, and the rows to read."""
    config_file: Path | None = None
    """Where a monitor that is handed over already loaded came from."""
    peers: Sequence[Monitor] = ()
    """Monitors that run with this one. `test.epsilon: auto` leaves them their shares."""

    def run(self, name: str, window: str | None, work: Callable[[], T]) -> T:
        """Run a step. Its value, which may be private, goes around `step` and not through it."""
        values: list[T] = []
        waiting = [work]

        def once() -> None:
            if not waiting:
                raise Fault(f"The step {name} was tried again. That could draw twice on one charge.")
            values.append((work if name in REPEATABLE_STEPS else waiting.pop())())

        self.step(name, window, once)
        return values.pop()


SILENT = Hooks()


def loaded(config: Config) -> Monitor:
    return config if isinstance(config, Monitor) else load_monitor(config)


def file_of(config: Config, hooks: Hooks) -> str | None:
    file = hooks.config_file if isinstance(config, Monitor) else Path(config)
    return str(file.absolute()) if file else None


def opened(store: StoreOrUrl, hooks: Hooks) -> AbstractContextManager[Store]:
    """A store that the caller opened stays open."""
    return nullcontext(store) if isinstance(store, Store) else Store.open(store, hooks.announce)
