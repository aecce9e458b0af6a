"""A whole monitor."""

from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dpw_tasks.config.base import Epsilon, Name, Section, StoredName, fold
from dpw_tasks.config.columns import Column, Columns, stored_columns
from dpw_tasks.config.data import Data
from dpw_tasks.config.model import MODEL, Model
from dpw_tasks.config.operations import Alert, Dask, Schedule
from dpw_tasks.config.reference import Reference
from dpw_tasks.config.testing import Delta, TestSettings

MOST_SEGMENT_TESTS = 5_000


class Budget(Section):
    dataset: StoredName | None = None
    """Monitors that name one dataset share one budget. By default, the monitor's name."""
    epsilon: Epsilon
    """The cap on what any one row, or person, is charged in all. It is stored when the dataset is first
    used."""
    delta: Delta = Decimal(0)
    """The cap on delta. Under pure accounting only `dpw init --discover` spends it."""
    accounting: Literal["pure", "zcdp"] = "pure"
    """How charges add up. zcdp needs a delta, and pays for many more audits of the same rows or people."""
    per: Literal["1mo", "1q", "1y"] | None = None
    """The cap holds for the rows of each calendar month, quarter or year of data.window.column."""

    @model_validator(mode="after")
    def _zcdp_has_a_delta(self) -> Self:
        if self.accounting == "zcdp" and not self.delta:
            raise ValueError("accounting: zcdp states its cap at a delta. Set delta, such as 1e-6")
        return self


class Volume(Section):
    tolerance: float = Field(gt=0, le=100)
    """A window may have this share more or fewer rows than usual."""


class Monitor(Section):
    name: StoredName
    """Identifies the monitor in the store and in alerts."""
    data: Data
    """Where the rows are, and how they fall into windows."""
    columns: Columns = Field(default_factory=dict)
    """The columns to watch, each with its public range or categories."""
    model: Model | None = None
    """A model whose performance is watched, from its predictions and the outcomes."""
    segments: tuple[Name, ...] = ()
    """Columns of categories. The other columns are also tested within each of their categories."""
    volume: Volume | None = None
    """With this, too few rows, too many, or a missing window is drift."""
    reference: Reference
    """What each window is compared with."""
    test: TestSettings
    """What an audit spends, and its false-alarm rate."""
    budget: Budget
    """The cap on all spending."""
    schedule: Schedule | None = None
    """When `dpw serve` runs this monitor."""
    alerts: tuple[Alert, ...] = ()
    """Who is told, and of what."""
    dask: Dask | None = None
    """Count on a Dask cluster, and not in this process."""

    @property
    def dataset(self) -> str:
        return self.budget.dataset or self.name

    @property
    def counted(self) -> dict[str, Column]:
        """The columns, and the one that a model is counted in."""
        return self.columns | ({MODEL: self.model.column} if self.model else {})

    @field_validator("columns", mode="before")
    @classmethod
    def _may_be_left_empty(cls, columns: Any) -> Any:
        return {} if columns is None else columns

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        reference, problems = self.reference, []
        if self.data.window is None and (
            reference.window or reference.first or reference.lag or reference.history
        ):
            problems.append("reference: a window, a range, a lag or a history needs data.window")
        if reference.distribution is not None and set(reference.distribution) != set(self.columns):
            problems.append("reference.distribution: give one entry for each of the columns, and no others")
        if self.data.unit and self.data.unit.max_windows and self.data.window is None:
            problems.append("data.unit.max_windows: needs data.window")
        problems += self._segment_problems() + self._model_problems()
        if problems:
            raise ValueError("\n".join(problems))
        return self

    @model_validator(mode="after")
    def _labels_may_be_missing(self) -> Self:
        """A column that reads a model's labels does not drift for lack of them, unless it says so itself."""
        if self.model is None:
            return self
        label = fold(self.model.label or self.model.actual or "")
        for name, column in self.columns.items():
            if column.missing_tolerance is None and label in map(fold, stored_columns({name: column})):
                self.columns[name] = column.model_copy(update={"missing_tolerance": 1.0})
        return self

    def _model_problems(self) -> list[str]:
        if self.model is None:
            return [] if self.columns else ["columns: list at least one, or give a model"]
        timed = self.data.window and self.data.window.timed
        refused = {
            f"columns: the name `{MODEL}` is kept for the model": MODEL in self.columns,
            "model: a distribution says nothing of it. Use a reference of rows": self.reference.distribution,
            f"model: needs test.method: omnibus, not {self.test.method}": self.test.method != "omnibus",
            "model.label_delay: needs windows of time. Set data.window.every, such as 1w": (
                self.model.label_delay and not timed
            ),
            "test.cumulative: it looks at columns, and there are none": self.test.cumulative
            and not self.columns,
        }
        return [problem for problem, applies in refused.items() if applies]

    def _segment_problems(self) -> list[str]:
        problems, tests = [], 0
        for name in self.segments:
            column = self.columns.get(name)
            if column is None or not column.names_categories:
                problems.append(f"segments: {name} must be one of the columns, with a list of categories")
            else:
                tests += len(column.categories or ()) * (len(self.columns) - 1)
        if len(set(self.segments)) < len(self.segments):
            problems.append("segments: name each column once")
        if tests > MOST_SEGMENT_TESTS:
            problems.append(
                f"segments: their categories times the other columns make {tests:,} tests, past the limit of "
                f"{MOST_SEGMENT_TESTS:,}. List fewer categories, or watch fewer columns"
            )
        if self.segments and self.reference.distribution:
            problems.append("segments: a distribution says nothing of each segment. Use a reference of rows")
        if self.segments and self.test.method != "omnibus":
            problems.append(f"segments: need test.method: omnibus, not {self.test.method}")
        return problems
