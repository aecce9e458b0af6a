"""A config that does not load is a failed run too. Its targets are told, if that much of it can be read."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dpw_tasks.config import Monitor, load_monitor
from dpw_tasks.config.monitor import Budget
from dpw_tasks.config.operations import Alert
from dpw_tasks.config.reference import Reference
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.alert import Notice, alarms, deliver_pending
from dpw_tasks.outputs.alert.notice import FAILED
from dpw_tasks.store import MonitorState, Store, StoreError, monitors
from dpw_tasks.store.address import exists


def note_bad_config(config: Path, store: str | None, error: InputError) -> None:
    """Mark the monitor that last ran from this file, or that it names, as failed. No store is created."""
    settings = _settings_in(config)
    name = settings.get("name") if isinstance(settings.get("name"), str) else None
    cause = str(error)
    with suppress(StoreError):
        if not exists(store):
            return
        with Store.open(store) as opened:
            with opened.writing() as db:
                monitors.note_failure(db, cause, config=str(config.absolute()), name=name)
            for state in opened.monitors():
                if state.failure == cause:
                    monitor = _enough_to_alert(state, settings)
                    with opened.writing() as db:
                        alarms.post(db, monitor, Notice(status=FAILED, details=tuple(cause.splitlines())))
                    deliver_pending(opened, monitor)


def _settings_in(config: Path) -> dict[str, Any]:
    read: list[Any] = []  # its settings, if it is YAML at all
    with suppress(InputError):
        load_monitor(config, read.append)
    return read[0] if read and isinstance(read[0], dict) else {}


def _enough_to_alert(state: MonitorState, settings: dict[str, Any]) -> Monitor:
    parts: dict[str, Any] = {
        "name": state.name,
        "budget": Budget(dataset=state.dataset, epsilon=Decimal(1)),  # the stored cap is what an alert shows
        "reference": Reference.model_construct(),
    }
    with suppress(ValidationError):
        parts["alerts"] = TypeAdapter(tuple[Alert, ...]).validate_python(settings.get("alerts", ()))
    return Monitor.model_construct(**parts)
