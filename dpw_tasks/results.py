"""Released things. Every value here is public, noised, or computed from a noised value."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, computed_field

CONFIDENCE = 0.95  # of every interval


class Released(BaseModel):
    model_config = ConfigDict(frozen=True)


class Status(StrEnum):
    OK = "ok"
    LEARNING = "learning"  # under `history`: too few earlier windows to judge, and no gross fault
    DRIFT = "drift"
    REFUSED = "refused"
    INVALID = "invalid"
    INSUFFICIENT = "insufficient"
    STALE = "stale"

    @property
    def exit_code(self) -> int:
        return {"drift": 3, "refused": 4, "invalid": 5, "insufficient": 6, "stale": 7}.get(self, 0)


class Estimate(Released):
    """A noised figure, with an interval that covers both the noise and the sampling error."""

    value: float
    low: float
    high: float


class Interval(Released):
    low: float
    high: float


class Bar(Released):
    """One range of values or one category: its share of all rows, on each side."""

    label: str
    current: Estimate
    reference: Estimate


Kind = Literal[
    "shift",
    "spread",
    "tail",
    "category",
    "missing",
    "invalid",
    "outside",
    "spike",
    "relation",
    "volume",
    "performance",
    "unclear",
]
Direction = Literal["up", "down"]
ScoreMetric = Literal["auc", "accuracy", "precision", "recall", "calibration_error"]
ErrorMetric = Literal["mean_absolute_error", "bias"]
Metric = Literal[ScoreMetric, ErrorMetric]
METRICS: tuple[Metric, ...] = get_args(Metric)


class Segment(Released):
    """The rows that hold one listed category of a column."""

    column: str
    value: str


class Change(Released):
    """What changed in one column, or between several (`relation`), or in the number of rows (`volume`)."""

    columns: list[str]
    kind: Kind
    direction: Direction | None = None
    segment: Segment | None = None  # absent when the change is in the whole table
    category: str | None = None  # always one that the config lists
    metric: Metric | None = None  # of a model's `performance`. Its `size` is how much worse that is
    size: Estimate | None = None
    # `distance` is W1 in the column's units; `share` is a change in a share of rows, from 0 to 1;
    # `correlation` is a change in rank correlation; `ratio` is the window's rows over the usual number.
    measure: Literal["distance", "share", "correlation", "ratio"] | None = None
    # The mean, or the share that the change is about, in the reference and in the window.
    before: Estimate | None = None
    after: Estimate | None = None
    # With segments, for a change in the whole table: False if it comes from their mix, True if from within
    # them.
    within_segments: bool | None = None
    severity: float | None = None  # how many times its limit it is
    bars: list[Bar] = []
    summary: str  # the above as one plain sentence


class Explanation(Released):
    """What a rejection was about. No changes means that dpw cannot tell."""

    changes: list[Change]
    confidence: float  # of each interval
    wrong_name_rate: float  # the most often that a run names an unchanged column
    epsilon: float


class Reading(Released):
    """How far one column lies from the reference in one window, whatever the verdict."""

    column: str
    tolerance: float | None
    # `distance` is W1 in the column's units, after any transform; `share` is the share of rows that moved.
    measure: Literal["distance", "share"]
    distance: Estimate
    change: Estimate | None = None  # signed: of the mean, or of the share of `category`
    category: str | None = None  # the one that moved most; always one that the config lists
    direction: Direction | None = None  # of `change`, when its interval leaves out zero
    mean: Estimate | None = None  # the column's own; absent if rows visibly lie outside its bounds
    leading: str | None = None  # the listed category that the reference has most of
    leading_share: Estimate | None = None
    # Under `history`, of the mean or the leading share: what is expected of it, and its slow drift.
    usual: Interval | None = None
    since_start: Estimate | None = None
    missing: Estimate  # shares of the window's rows
    invalid: Estimate
    outside: Estimate | None = None  # below or above the bounds
    clipped_to: tuple[float, float] | None = None  # the range measured on, if narrower than the declared
    beyond: Estimate | None = None  # the share of rows that this range leaves out
    within_tolerance: bool = False  # the whole interval is: evidence of no drift, which `ok` alone is not
    coarse: bool = False  # the interval is too wide to be worth drawing
    measured_in: str | None = None
    transform: str | None = None  # with `log1p`, the distance, the mean and their like are on that scale
    against_history: bool = False  # then a usual window's distance may well pass the tolerance

    @property
    def is_cut_at_bounds(self) -> bool:
        """Whether rows outside the bounds, which count as if on them, may make its change much larger."""
        outside = self.mean is None and self.outside is not None and self.outside.low > 0.01
        return outside and self.distance.low > 0 and not self.within_tolerance

    @property
    def level(self) -> Estimate | None:
        """The column's own figure, which `usual` and `since_start` are about."""
        return self.mean or self.leading_share


class CalibrationPoint(Released):
    score: float
    positives: Estimate  # their share among the labelled rows with about this score


class Performance(Released):
    """A model's metrics in one window. One that has too few rows to rest on is absent."""

    auc: Estimate | None = None
    accuracy: Estimate | None = None
    precision: Estimate | None = None
    recall: Estimate | None = None
    calibration_error: Estimate | None = None
    mean_absolute_error: Estimate | None = None
    bias: Estimate | None = None  # the mean of the prediction less the actual number
    estimated: bool  # from the scores alone, while labels are awaited
    reference: dict[Metric, Estimate] = {}  # what each was held against
    labelled: Estimate | None = None  # the share of rows whose labels are known
    labels_due: datetime | None = None  # when the window is to be measured again
    calibration: list[CalibrationPoint] = []
    segment: Segment | None = None
    segments: list["Performance"] = []

    @property
    def metrics(self) -> dict[Metric, Estimate]:
        return {name: value for name in METRICS if (value := getattr(self, name))}


class Result(Released):
    """The outcome of auditing one window."""

    monitor: str
    window: str | None
    status: Status
    epsilon_spent: float  # what the result cost when it was drawn
    replayed: bool = False
    margin: float | None = None
    explanation: Explanation | None = None
    readings: list[Reading] = []
    model: Performance | None = None
    since: str | None = None  # the first window of the evidence, when several were needed
    invalid_columns: list[str] = []
    failed_checks: list[str] = []
    reference: str | None = None  # in words
    method: str
    alpha: float
    dataset: str
    budget_left: float | None = None
    refused_by: str | None = None  # after `refused`: the dataset whose cap the audit would have passed
    unfinished: bool = False  # after `refused`: an earlier run was charged, and stored nothing
    notes: list[str] = []  # why it was refused, what has changed since a replayed draw, and the like
    audited_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def drifted_columns(self) -> list[str]:
        changes = self.explanation.changes if self.explanation else []
        return list(dict.fromkeys(name for change in changes for name in change.columns))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def severity(self) -> float | None:
        """After `drift`: how many times its limit the worst change is."""
        changes = self.explanation.changes if self.explanation else []
        severities = [change.severity for change in changes if change.severity]
        # An alarm that names nothing is known only to have passed a limit.
        return max(severities, default=1.0 if self.status is Status.DRIFT and not changes else None)
