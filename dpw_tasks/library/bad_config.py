"""A config that does not load is a failed run too, though it names no monitor and nobody to tell."""

from contextlib import suppress
from pathlib import Path

from dpw_tasks.errors import InputError
from dpw_tasks.store import Store, StoreError, monitors
from dpw_tasks.store.address import resolve


def note_bad_config(config: Path, store: str | None, error: InputError) -> None:
    """Mark the monitor that last ran from this file as failed. No store is created for it."""
    with suppress(StoreError):
        url = resolve(store)
        if url.drivername != "sqlite" or Path(url.database or "").exists():
            with Store.open(store) as opened, opened.writing() as db:
                monitors.note_failure(db, str(error), config=str(config.absolute()), name=None)
