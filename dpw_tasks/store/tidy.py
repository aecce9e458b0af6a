"""Results as flat rows, for a spreadsheet or a data frame."""

from collections.abc import Collection
from typing import Any

from dpw_tasks.config.model import MODEL
from dpw_tasks.results import METRICS, Estimate, Interval, Reading, Result
from dpw_tasks.wording import findings

RESULT_FIELDS = (
    *("monitor", "window", "status", "drifted_columns", "invalid_columns", "findings", "notes"),
    *("epsilon_spent", "budget_left", "dataset", "reference", "method", "alpha", "audited_at", "since"),
)
_PARTS = {"": "value", "_low": "low", "_high": "high"}


def _with_ends(*estimates: str) -> tuple[str, ...]:
    return tuple(name + end for name in estimates for end in _PARTS)


# New fields go last, since a program may read a CSV file by position.
READING_FIELDS = (
    *("monitor", "window", "status", "audited_at", "column"),
    *_with_ends("distance", "change", "missing", "invalid"),
    *("tolerance", "within_tolerance", "direction", "category", "measure", "measured_in", "coarse"),
    "severity",
    *_with_ends("mean", "leading_share", "outside", "since_start", "beyond"),
    *("usual_low", "usual_high", "clipped_low", "clipped_high", "leading", "transform"),
)
# What a result's own row shows of each reading: before its severity, and after it.
_DISTANCE = ("distance", "distance_low", "distance_high", "tolerance", "direction", "missing")
_LEVEL = (
    *("mean", "leading", "leading_share", "usual_low", "usual_high", "outside"),
    *("clipped_low", "clipped_high", "beyond"),
)
_OF_A_MODEL = tuple(f"model.{name}" for name in ("estimated", *_with_ends(*METRICS)))


def _measures(reading: Reading) -> dict[str, Any]:
    fields = dict(reading)
    for name, value in reading:
        if isinstance(value, Estimate | Interval):
            fields |= {name + end: getattr(value, part, None) for end, part in _PARTS.items()}
    fields["clipped_low"], fields["clipped_high"] = reading.clipped_to or (None, None)
    return fields


def result_fields(columns: Collection[str]) -> list[str]:
    """The keys of `result_row`, for results with readings of these columns."""
    distances, levels = (
        [f"{column}.{name}" for column in columns if column != MODEL for name in names]
        for names in (_DISTANCE, _LEVEL)
    )
    return [*RESULT_FIELDS, *distances, "severity", *levels, *(_OF_A_MODEL if MODEL in columns else ())]


def result_row(result: Result) -> dict[str, Any]:
    row = {name: findings(result) if name == "findings" else getattr(result, name) for name in RESULT_FIELDS}
    row |= {"status": result.status.value, "severity": result.severity}
    for reading in result.readings:
        measures = _measures(reading)
        row |= {f"{reading.column}.{name}": measures.get(name) for name in (*_DISTANCE, *_LEVEL)}
    if result.model:
        row["model.estimated"] = result.model.estimated
        for name, figure in result.model.metrics.items():
            row |= {f"model.{name}{end}": getattr(figure, part) for end, part in _PARTS.items()}
    return row


def reading_rows(result: Result) -> list[dict[str, Any]]:
    """A row for each reading, with the keys `READING_FIELDS`. Its severity is that of its own column."""
    about = {"monitor": result.monitor, "window": result.window, "status": result.status.value}
    rows = (
        {
            **about,
            "audited_at": result.audited_at,
            "severity": severity_of(result, each.column),
            **_measures(each),
        }
        for each in result.readings
    )
    return [{name: row.get(name) for name in READING_FIELDS} for row in rows]


def severity_of(result: Result, column: str) -> float | None:
    changes = result.explanation.changes if result.explanation else []
    return max((each.severity for each in changes if each.severity and column in each.columns), default=None)
