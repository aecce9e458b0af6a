"""A monitor from what a caller has: a config's path or a mapping, and perhaps a frame."""

import os
from collections.abc import Callable, Collection, Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from pydantic import SecretStr, ValidationError

from dpw_tasks import limits
from dpw_tasks.config import Monitor, load_monitor
from dpw_tasks.config.data import IN_MEMORY
from dpw_tasks.config.loading import describe_problems
from dpw_tasks.errors import InputError

Config = str | os.PathLike[str] | Mapping[str, Any]


def as_written(value: Any, depth: int = 0) -> Any:
    """The value as a config file would give it, with scalars as text. So both make the same monitor."""
    if depth > limits.CONFIG_DEPTH:
        raise InputError(f"The config is nested deeper than the limit of {limits.CONFIG_DEPTH} levels.")
    if hasattr(value, "columns"):
        raise InputError("The config holds a frame. Give it as data=, beside the config.")
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if value is None or isinstance(value, timedelta | SecretStr):
        return value
    if isinstance(value, Mapping):
        return {as_written(key): as_written(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        items = [as_written(item, depth + 1) for item in value]
        return sorted(items, key=str) if isinstance(value, set | frozenset) else items
    if isinstance(value, date):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


def monitor_of(config: Config, frame: Any = None) -> Monitor:
    """With a frame, the config need name no `data.path`."""
    if frame is None:
        return _load(config, lambda settings: settings)
    monitor = _load(config, _with_some_path)
    data = monitor.data
    if data.path and Path(data.path).name == IN_MEMORY:  # the same from any folder
        data = data.model_copy(update={"path": IN_MEMORY})
    # The frame is in this process, so it is counted here.
    return monitor.model_copy(update={"data": data.with_frame(frame), "dask": None})


def _with_some_path(settings: Any) -> Any:
    data = settings.get("data") or {} if isinstance(settings, dict) else None
    if not isinstance(data, dict) or data.get("path") or data.get("url"):
        return settings
    return settings | {"data": data | {"path": IN_MEMORY}}


def _load(config: Config, complete: Callable[[Any], Any]) -> Monitor:
    if isinstance(config, str | os.PathLike):
        return load_monitor(Path(config).expanduser(), complete)
    if not isinstance(config, Mapping):
        raise InputError("A config is the path of a YAML file, or a mapping with the same keys.")
    try:
        return Monitor.model_validate(complete(as_written(config)), context={"folder": Path.cwd()})
    except ValidationError as error:
        raise InputError(f"The config has problems:\n{describe_problems(error)}") from None
