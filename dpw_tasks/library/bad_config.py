"""A config that does not load is a failed run too, though it names nobody to tell."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from dpw_tasks.config import load_monitor
from dpw_tasks.errors import InputError
from dpw_tasks.store import Store, StoreError, monitors
from dpw_tasks.store.address import resolve


def note_bad_config(config: Path, store: str | None, error: InputError) -> None:
    """Mark the monitor that last ran from this file, or that it names, as failed. No store is created."""
    with suppress(StoreError):
        url = resolve(store)
        if url.drivername != "sqlite" or Path(url.database or "").exists():
            with Store.open(store) as opened, opened.writing() as db:
                monitors.note_failure(db, str(error), config=str(config.absolute()), name=_name_in(config))


def _name_in(config: Path) -> str | None:
    read: list[Any] = []  # its settings, if it is YAML at all
    with suppress(InputError):
        load_monitor(config, read.append)
    name = read[0].get("name") if read and isinstance(read[0], dict) else None
    return name if isinstance(name, str) else None
