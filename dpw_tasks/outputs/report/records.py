"""A monitor's stored results, each beside the settings that it was drawn under."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic import Field
from sqlalchemy import Text, cast, select

from dpw_tasks import wording
from dpw_tasks.drift_state import Marks
from dpw_tasks.outputs.report import text
from dpw_tasks.outputs.report.settings import Settings
from dpw_tasks.results import Bar, Change, Estimate, Explanation, Interval, Result, Status
from dpw_tasks.store import Store, sources, summaries, tables
from dpw_tasks.store.store import rows_of_last_source, verdict_stands, window_order


@dataclass(frozen=True, slots=True)
class Point:
    """What a chart needs of a reading."""

    column: str
    tolerance: float | None
    measure: str
    distance: Estimate
    missing: Estimate
    invalid: Estimate
    outside: Estimate | None = None
    mean: Estimate | None = None
    leading: str | None = None
    leading_share: Estimate | None = None
    usual: Interval | None = None
    within_tolerance: bool = False
    coarse: bool = False
    against_history: bool = False

    @property
    def level(self) -> Estimate | None:
        return self.mean or self.leading_share

    @property
    def limit(self) -> float | None:
        """The distance past which it matters. Under history there is none."""
        return None if self.against_history else self.tolerance or None

    @property
    def unusual(self) -> float | None:
        """How far the level lies from the middle of its usual range, which ends at 1."""
        if not (self.level and self.usual and self.usual.high > self.usual.low) or wording.is_too_noisy(self):
            return None
        return abs(2 * self.level.value - self.usual.low - self.usual.high) / (
            self.usual.high - self.usual.low
        )


# Bars and readings are most of a store, and the page shows few of them whole. These three read the rest.
class _BriefChange(Change):
    bars: list[Bar] = Field(default_factory=list, validation_alias="unread")


class _BriefExplanation(Explanation):
    changes: list[_BriefChange]  # type: ignore[assignment]


class BriefResult(Result):
    explanation: _BriefExplanation | None = None
    readings: list[Point] = Field(default_factory=list)  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Record:
    id: int  # in the order stored
    result: BriefResult
    settings: Settings | None  # absent when no noise was drawn
    store: Store
    stands: bool  # it is a verdict, and the window's rows have not changed since

    @property
    def has_verdict(self) -> bool:
        return self.result.status in (Status.OK, Status.LEARNING, Status.DRIFT, Status.INVALID)

    @property
    def changes(self) -> Sequence[Change]:
        return self.result.explanation.changes if self.result.explanation else []

    @property
    def refuser(self) -> str:
        """The dataset whose cap refused it. A private reference from another file has its own."""
        return self.result.refused_by or self.result.dataset

    def chart_id(self, change: int) -> str:
        return f"change-{self.id}-{change}"

    @property
    def gist(self) -> str:
        """What was found, short enough for a cell of a table."""
        found, result = wording.findings(self.result), self.result
        if len(found) > 2:
            return f"{text.some_of(result.drifted_columns or result.invalid_columns or found)}."
        return " ".join(found)

    @property
    def is_estimate(self) -> bool:
        """Whether all that it found is in a model's estimated metrics."""
        estimated = self.result.model is not None and self.result.model.estimated
        return estimated and {change.kind for change in self.changes} == {"performance"}

    @property
    def is_of_volume_alone(self) -> bool:
        return {change.kind for change in self.changes} == {"volume"} and (self.result.margin or 0) <= 0

    @cached_property
    def whole(self) -> Result:
        with self.store.reading() as db:
            return Result.model_validate(db.scalar(select(tables.results.c.body).filter_by(id=self.id)))


@dataclass(frozen=True, eq=False)
class Window:
    """All that was stored for one window, oldest first. In data with no windows, each run is one."""

    records: list[Record]

    @cached_property
    def draws(self) -> list[Record]:
        """The verdicts that stand, or else the newest record."""
        return [record for record in self.records if record.stands] or self.records[-1:]

    @property
    def was_redrawn(self) -> bool:
        return len(self.draws) > 1

    @property
    def record(self) -> Record:
        return self.draws[-1]

    @property
    def result(self) -> BriefResult:
        return self.record.result

    @property
    def epsilon(self) -> Decimal:
        """What all of its draws cost."""
        return sum((Decimal(str(record.result.epsilon_spent)) for record in self.records), Decimal(0))

    @property
    def name(self) -> str:
        return self.result.window or f"{self.result.audited_at:%Y-%m-%d %H:%M}"


def read_marks(store: Store, monitor: str) -> dict[str | None, Marks]:
    """By window: the marks that decide whether later baselines learn from it."""
    with store.reading() as db:
        return {
            it.label: it.marks for it in summaries.windows_of(db, monitor, sources.last_read(db, monitor))
        }


def read_windows(store: Store, monitor: str) -> tuple[list[Window], Record | None]:
    """The last source's windows in order, and its newest record if that says the next window has not come."""
    body = cast(tables.results.c.body, Text).label("body")
    with store.reading() as db:
        rows = rows_of_last_source(db, monitor, body, tables.results.c.remarks, tables.draws.c.settings)
        used = select(tables.settings).where(tables.settings.c.digest.in_({row.settings for row in rows}))
        settings = {row.digest: Settings(row.body) for row in db.execute(used)}
    windows: dict[str | int, list[Record]] = {}
    order: dict[str | int, Any] = {}
    awaited = None
    for row in rows:
        result = BriefResult.model_validate_json(row.body)
        if row.remarks:
            result = result.model_copy(update={"notes": [*result.notes, *row.remarks]})
        record = Record(row.id, result, settings.get(row.settings), store, verdict_stands(row))
        # `stale` carries the label of the last window that came, and is no verdict on that window.
        about_no_window = result.status is Status.STALE or (row.key and row.window_label is None)
        awaited = record if about_no_window else None
        if not about_no_window:
            windows.setdefault(row.key or row.id, []).append(record)
            order[row.key or row.id] = window_order(row)
    return [Window(windows[key]) for key in sorted(windows, key=order.__getitem__)], awaited
