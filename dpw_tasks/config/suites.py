"""Great Expectations suites: which of their expectations are checked privately, and which on the schema."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError, ValidationInfo

from dpw_tasks.config.attached import attached_text
from dpw_tasks.config.base import fold
from dpw_tasks.config.rules import Rule, snake_case

ON_TYPES = {"expect_column_values_to_be_of_type", "expect_column_values_to_be_in_type_list"}
_ON_SCHEMA = ON_TYPES | {
    "expect_column_to_exist",
    "expect_table_columns_to_match_set",
    "expect_table_columns_to_match_ordered_list",
    "expect_table_column_count_to_equal",
    "expect_table_column_count_to_be_between",
}
_WAY_OUT = (
    "`dpw inspect --not-private` runs a whole suite. To leave such expectations to it, "
    "write {file: suite.json, leave_to_inspect: true}"
)
_inspecting = ContextVar("inspecting", default=False)


@dataclass(frozen=True)
class Expectation:
    """As Great Expectations writes it. `checked` says where, beside `dpw inspect`, which runs them all."""

    type: str
    kwargs: dict[str, Any]
    severity: str
    checked: Literal["privately", "on the schema", "nowhere"]

    def __str__(self) -> str:
        about = [self.kwargs[key] for key in ("column", "column_A", "column_B") if key in self.kwargs]
        return f"{self.type} on {' and '.join(map(str, about))}" if about else self.type


@contextmanager
def whole_suites() -> Iterator[None]:
    """Inside, a config may hold expectations that no private run could check."""
    token = _inspecting.set(True)
    try:
        yield
    finally:
        _inspecting.reset(token)


def _flat(entry: Any) -> dict[str, Any]:
    keys = {**entry, **entry.get("kwargs", {}), "type": snake_case(str(entry["type"]))}
    return {key: value for key, value in keys.items() if key != "kwargs" and value is not None}


def _expectation(keys: dict[str, Any], checked: Any) -> Expectation:
    beside = ("type", "severity", "id", "meta", "notes", "description", "rendered_content", "result_format")
    kwargs = {key: value for key, value in keys.items() if key not in beside}
    return Expectation(keys["type"], kwargs, str(keys.get("severity", "critical")).lower(), checked)


def _read(path: str, info: ValidationInfo) -> list[dict[str, Any]]:
    try:
        return [_flat(entry) for entry in json.loads(attached_text(path, info))["expectations"]]
    except (json.JSONDecodeError, RecursionError, KeyError, TypeError, AttributeError):
        raise ValueError(f"expect: {path} is not a Great Expectations 1.x suite in JSON") from None


class Suites:
    """Sorts what the columns' `expect` entries hold. A suite's rule goes to the column that it is about."""

    def __init__(self, columns: dict[str, Any], info: ValidationInfo) -> None:
        self.rules: dict[str, list[Any]] = {}
        self.expectations: list[Expectation] = []
        self._names = {fold(str(name)): name for name, column in columns.items() if isinstance(column, dict)}
        lenient: dict[str, bool] = {}
        for name in (name for name, column in columns.items() if isinstance(column, dict)):
            written = columns[name].get("expect") or []
            for entry in written if isinstance(written, list | tuple) else [written]:
                self.rules.setdefault(name, [])
                if isinstance(entry, dict) and set(entry) - {"leave_to_inspect"} == {"file"}:
                    allowed = str(entry.get("leave_to_inspect")).lower() == "true" or _inspecting.get()
                    lenient[str(entry["file"])] = allowed or lenient.get(str(entry["file"]), False)
                else:
                    self._add_inline(name, entry)
        problems = [
            f"expect: {keys['type']} in {path} {problem}"
            for path, allowed in lenient.items()
            for keys in _read(path, info)
            if (problem := self._add(keys)) and not allowed and self.expectations[-1].severity == "critical"
        ]
        if problems:
            raise ValueError("\n".join([*problems, _WAY_OUT]))

    def _add_inline(self, name: str, entry: Any) -> None:
        shaped = isinstance(entry, dict) and "type" in entry and isinstance(entry.get("kwargs", {}), dict)
        if shaped and (keys := _flat(entry))["type"] in _ON_SCHEMA:
            self._add({"column": name} | keys if keys["type"].startswith("expect_column") else keys)
        else:
            self.rules[name].append(entry)

    def _add(self, keys: dict[str, Any]) -> str | None:
        """Why no run can check it, if none can."""
        problem, checked = None, "on the schema"
        if keys["type"] not in _ON_SCHEMA:
            problem = self._add_rule(dict(keys))
            checked = "nowhere" if problem else "privately"
        self.expectations.append(_expectation(keys, checked))
        return problem

    def _add_rule(self, keys: dict[str, Any]) -> str | None:
        about = keys.pop("column", None) or keys.pop("column_A", None)
        if about is None:
            hint = " (for row counts, use `volume`)" if "row_count" in keys["type"] else ""
            return f"is about the whole table, not one row{hint}"
        if (name := self._names.get(fold(str(about)))) is None:
            return f"is about {about}, which is not in columns"
        try:
            self.rules.setdefault(name, []).append(Rule.model_validate(keys))
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            return ": ".join(["cannot be checked privately", *map(str, first["loc"][:1]), cause])
        return None
