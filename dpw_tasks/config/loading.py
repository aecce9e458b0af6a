"""Read a monitor from YAML, and word its problems."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from dpw_tasks.config.monitor import Monitor
from dpw_tasks.errors import InputError


def describe_problems(error: ValidationError) -> str:
    """Every problem on a line of its own, with its key and never its value."""
    lines = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        lines.append(f"  {key}: {problem['msg'].removeprefix('Value error, ')}")
    return "\n".join(lines)


def load_monitor(path: Path) -> Monitor:
    # Every scalar is loaded as text, so `no`, `007` and `2013-01-01` mean what the user typed.
    settings = yaml.load(path.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    try:
        return Monitor.model_validate(settings, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise InputError(f"{path} has problems:\n{describe_problems(error)}") from None
