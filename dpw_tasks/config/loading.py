"""Read a monitor from YAML, and word its problems."""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from dpw_tasks import limits
from dpw_tasks.config.attached import read_text
from dpw_tasks.config.defaults import DEFAULTS_FILES, defaults_beside, with_defaults
from dpw_tasks.config.monitor import Monitor
from dpw_tasks.errors import InputError

_MOST_SHOWN = 200
_TOO_DEEP = f"it is nested deeper than the limit of {limits.CONFIG_DEPTH} levels"
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
Key = tuple[str | int, ...]


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)


def _keys_beside(key: Key) -> list[str]:
    section: type[BaseModel] = Monitor
    steps = iter(key[:-1])
    for step in steps:
        if field := section.model_fields.get(str(step)):
            section = next(_sections(field.annotation), section)
            if step == "columns":
                next(steps, None)  # the column's name
    return [field.alias or name for name, field in section.model_fields.items()]


def _wording(problem: Any, of_monitor: bool) -> str:
    kind = problem["type"]
    if kind == "extra_forbidden" and of_monitor:
        allowed = _keys_beside(problem["loc"])
        close = difflib.get_close_matches(str(problem["loc"][-1]), allowed, 1)
        return f"unknown key. {f'Did you mean {close[0]}? ' if close else ''}Allowed: {', '.join(allowed)}"
    if kind == "too_long":
        return f"has more than the limit of {problem['ctx']['max_length']:,} entries"
    plain = {
        "extra_forbidden": "unknown key",
        "missing": "is required",
        "model_type": "should hold keys and values, such as {key: value}",
        "dict_type": "should hold keys and values, such as {key: value}",
        "tuple_type": "should be a list, such as [a, b]",
    }
    return plain.get(kind) or problem["msg"].removeprefix("Value error, ").removeprefix("Input ")


def _line(key: Key, text: str) -> str:
    name = ".".join(str(part) for part in key)
    return "\n".join(f"  {name}: {line}" if name else f"  {line}" for line in text.splitlines())


def describe_problems(error: ValidationError, apart_from: Sequence[Key] = ()) -> str:
    """Every problem on a line of its own, with its key and never its value."""
    lines = [
        _line(problem["loc"], _wording(problem, error.title == Monitor.__name__))
        for problem in error.errors()
        if not any(problem["loc"][: len(key)] == key for key in apart_from)
    ]
    more = [f"  and {len(lines) - _MOST_SHOWN:,} more"] if len(lines) > _MOST_SHOWN else []
    return "\n".join(lines[:_MOST_SHOWN] + more)


class _Settings:
    """YAML as plain values. Scalars stay text, so `no`, `007` and `2013-01-01` mean what the user typed."""

    def __init__(self, text: str) -> None:
        self._nodes = 0
        depth = 0
        for event in yaml.parse(text, _Loader):  # composing recurses, so the depth is checked first
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self._within_limits(depth)
        root = yaml.compose(text, _Loader)
        self.values = {} if root is None else self._value(root, ())

    def _within_limits(self, depth: int) -> None:
        if depth > limits.CONFIG_DEPTH:
            raise ValueError(_TOO_DEEP)
        if self._nodes > limits.CONFIG_NODES:
            raise ValueError(f"it holds more than the limit of {limits.CONFIG_NODES:,} values")

    def _value(self, node: yaml.Node, key: Key) -> Any:
        self._nodes += 1  # an alias counts each time that it is used
        self._within_limits(len(key))
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*key, place)) for place, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        in_list = bool(key) and isinstance(key[-1], int)
        return (
            None
            if not getattr(node, "style", None) and not in_list and node.value in ("", "~", "null")
            else node.value
        )

    def _mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name, entry in node.value:
            line = name.start_mark.line + 1
            if not isinstance(name, yaml.ScalarNode):
                raise ValueError(f"a key on line {line} is not plain text")
            if name.value in own:
                raise ValueError(f"the key {name.value} is given twice, again on line {line}")
            if name.value != "<<":
                own[name.value] = self._value(entry, (*key, name.value))
                continue
            for base in entry.value if isinstance(entry, yaml.SequenceNode) else [entry]:
                values = self._value(base, (*key, "<<"))
                if not isinstance(values, dict):
                    raise ValueError(f"<< on line {line} needs keys and values to merge")
                merged = values | merged
        return merged | own


def _yaml_problem(error: yaml.YAMLError) -> str:
    # The error's own text shows the line, which may hold a password.
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return "it holds a character that YAML does not allow"
    problem = re.sub(r" '[^']{2,}'", "", error.problem or "")
    if "nesting depth" in problem:  # the parser looks ahead, and can meet its own limit before ours
        return _TOO_DEEP
    return (
        f"it is not valid YAML at line {error.problem_mark.line + 1}: {problem}. "
        "Indent with spaces, and put quotes around values such as '%d/%m/%Y', '*.csv' and '${NAME}'"
    )


def _read(path: Path) -> Any:
    try:
        return _Settings(read_text(path, limits.CONFIG_BYTES)).values
    except (yaml.YAMLError, ValueError) as error:
        cause = _yaml_problem(error) if isinstance(error, yaml.YAMLError) else str(error)
        raise InputError(f"Cannot read the config {path}: {cause}.") from None


def read_defaults(path: Path) -> dict[str, Any]:
    """What a file of defaults says, unchecked: only a whole monitor can be checked."""
    defaults = _read(path) or {}
    if not isinstance(defaults, dict):
        raise InputError(f"{path} should hold keys and values, such as budget: {{epsilon: 10}}.")
    if "name" in defaults:
        raise InputError(f"{path} gives a name, which monitors cannot share. Put it in the monitor's file.")
    return defaults


def _unfilled(value: Any, key: Key = ()) -> Iterator[Key]:
    if value == "TODO":
        yield key
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unfilled(inner, (*key, step))


def load_monitor(path: Path, complete: Callable[[Any], Any] = lambda values: values) -> Monitor:
    """The file's settings, over its folder's defaults. `complete` may add to them before they are checked."""
    if path.name in DEFAULTS_FILES:
        raise InputError(f"{path} holds defaults, and is no monitor. Name a monitor's file instead.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name one monitor's file in it.")
    settings, shared = _read(path), defaults_beside(path)
    if shared and isinstance(settings, dict):
        settings = with_defaults(settings, read_defaults(shared))
    unfilled = list(_unfilled(settings))
    problems = [_line(key, "left to fill in") for key in unfilled]
    try:
        monitor = Monitor.model_validate(complete(settings), context={"folder": path.absolute().parent})
    except ValidationError as error:
        problems.append(describe_problems(error, apart_from=unfilled))
    if problems:
        heading = (
            f"{path}, with the defaults in {shared}, has problems:" if shared else f"{path} has problems:"
        )
        raise InputError("\n".join([heading, *filter(None, problems)]))
    return monitor
