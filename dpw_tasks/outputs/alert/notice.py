"""One thing to tell. It is made from released values alone, and holds no row count."""

from datetime import UTC, datetime
from typing import Self

from pydantic import Field

from dpw_tasks.outputs.performance import in_a_sentence
from dpw_tasks.results import Released, Result
from dpw_tasks.wording import findings

# Beside the statuses of a result:
FAILED = "failed"
BUDGET = "budget"  # near its end
RESUMED = "resumed"  # a run ended an alarm without a new result
ACCEPTED = "accepted"  # a lasting change has become usual
TREND = "trend"  # a slow drift that the baseline has followed
NEW_COLUMN = "new_column"
TEST = "test"


class Notice(Released):
    status: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    window: str | None = None
    reference: str | None = None
    severity: float | None = None
    columns: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    ended: tuple[str, ...] = ()  # the alarms that this one ends
    standing_since: datetime | None = None  # set on a repeat
    new: bool = False  # it raises an alarm that did not stand
    first_window: str | None = None  # of the drift that stands, or that this one ends
    since: str | None = None  # the first window of the evidence, when several were needed

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(
            status=result.status.value,
            at=result.audited_at,
            window=result.window,
            reference=result.reference,
            since=result.since,
            severity=result.severity,
            columns=tuple(result.drifted_columns or result.invalid_columns),
            details=(*findings(result), *in_a_sentence(result.model), *result.notes),
        )
