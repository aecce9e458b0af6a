"""Results as flat rows, for a spreadsheet or a data frame."""

from collections.abc import Iterable
from typing import Any

from dpw_tasks.results import Reading, Result
from dpw_tasks.wording import findings

RESULT_FIELDS = (
    *("monitor", "window", "status", "drifted_columns", "invalid_columns", "findings", "notes"),
    *("epsilon_spent", "budget_left", "dataset", "reference", "method", "alpha", "audited_at", "since"),
)
_ESTIMATES = ("distance", "change", "missing", "invalid")
_PLAIN = ("tolerance", "within_tolerance", "direction", "category", "measure", "measured_in", "coarse")
MEASURE_FIELDS = (*(f"{name}{end}" for name in _ESTIMATES for end in ("", "_low", "_high")), *_PLAIN)
READING_FIELDS = ("monitor", "window", "status", "audited_at", "column", *MEASURE_FIELDS)
# What a result's own row shows of each reading.
_BRIEF = ("distance", "distance_low", "distance_high", "tolerance", "direction", "missing")


def _measures(reading: Reading) -> dict[str, Any]:
    fields = {name: getattr(reading, name) for name in _PLAIN}
    for name in _ESTIMATES:
        estimate = getattr(reading, name)
        for end, part in (("", "value"), ("_low", "low"), ("_high", "high")):
            fields[name + end] = estimate and getattr(estimate, part)
    return {name: fields[name] for name in MEASURE_FIELDS}


def result_fields(columns: Iterable[str]) -> list[str]:
    """The keys of `result_row`, for results with readings of these columns."""
    return [*RESULT_FIELDS, *(f"{column}.{name}" for column in columns for name in _BRIEF)]


def result_row(result: Result) -> dict[str, Any]:
    row = {name: findings(result) if name == "findings" else getattr(result, name) for name in RESULT_FIELDS}
    row["status"] = result.status.value
    for reading in result.readings:
        measures = _measures(reading)
        row |= {f"{reading.column}.{name}": measures[name] for name in _BRIEF}
    return row


def reading_rows(result: Result) -> list[dict[str, Any]]:
    """A row for each reading, with the keys `READING_FIELDS`."""
    about = {"monitor": result.monitor, "window": result.window, "status": result.status.value}
    return [
        {**about, "audited_at": result.audited_at, "column": reading.column, **_measures(reading)}
        for reading in result.readings
    ]
