"""What the user declares about a column, from public knowledge."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_serializer,
    field_validator,
    model_validator,
)

from dpw_tasks import limits
from dpw_tasks.config.attached import listed_in_file
from dpw_tasks.config.base import Name, Section, Share, Texts, fold
from dpw_tasks.config.dates import DateFormat
from dpw_tasks.config.derive import WEEKDAYS, Derive, Use, weekday_named
from dpw_tasks.config.rules import Rule
from dpw_tasks.config.suites import Expectation, Suites

DEFAULT_MISSING_TOLERANCE = 0.05

# To the statistics, a column with no list of values is one with these categories. No config can list them,
# since listed values are trimmed. The number of buckets is part of what a stored summary means.
BUCKETS = tuple(f" bucket {number}" for number in range(32))
PRESENT = (" present",)

_RANGES = ("bounds", "tail", "categories")
_USUAL_RANGES: dict[str, dict[str, Any]] = {
    "agrees": {"categories": (True, False)},
    "same_side": {"categories": (True, False)},
    "hour": {"bounds": (0, 23)},
    "weekday": {"categories": WEEKDAYS},
}
_FLAGS = {"true", "false", "yes", "no", "y", "n", "t", "f", "1", "0"}

Number = Annotated[float, Field(ge=-1e100, le=1e100)]


class Tail(Section):
    """Declares P(|x - center| > r) <= c1 exp(-r / scale)."""

    center: Number
    """Roughly the middle of the values."""
    scale: float = Field(ge=1e-100, le=1e100)
    """How fast values thin out away from the centre. See c1."""
    c1: float = Field(default=2.0, ge=1, le=1e6)
    """You declare that the share of values more than r from the centre is at most c1 exp(-r / scale)."""


class Column(Section):
    bounds: tuple[Number, Number] | None = None
    """The lowest and highest value. Values outside are counted apart, and compared as if on the bound."""
    tail: Tail | None = None
    """For a column with no natural bounds: its rough centre and scale."""
    categories: Texts | None = None
    """The values to tell apart, as a list or as {file: codes.csv}. All other values count together, unnamed.
    With `any`, values count in 32 buckets, and none is named."""
    derive: Derive | None = None
    """Compute the column from others in the same row, such as {length: note}."""
    format: DateFormat | None = None
    """How a column of dates, or the dates that it is derived from, are written. ISO dates need none."""
    transform: Literal["log1p"] | None = None
    """For heavy tails. Bounds, tail and tolerance are then on the scale of log(1 + x)."""
    tolerance: float | None = Field(default=None, ge=0)
    """The drift that does not matter. For numbers it is how far the values move on average, in the column's
    units. For categories it is the share of rows that move. With none, any change counts."""
    measured_in: Name | None = None
    """The unit of its values, such as years, for sentences and charts."""
    missing_tolerance: Share | None = None
    """How far the share of missing cells, or of invalid ones, may move. By default 0.05 if there is a
    tolerance, and otherwise 0."""
    outside_tolerance: Share = 0.01
    """The share of rows outside the bounds may grow by this much."""
    spike_tolerance: Share | None = None
    """The share of rows on any one value, such as a default, may grow by this much. If absent, that is not
    checked."""
    max_invalid: Share = 0.25
    """A window is `invalid` if more than this share of its cells cannot be read, or are not listed."""
    missing: Texts = ()
    """Marks for a missing value in this column, such as 999, beside those of data.missing."""
    expect: tuple[Rule, ...] = Field(default=(), max_length=limits.RULES)
    """Great Expectations rules on rows, or {file: suite.json}. A window that breaks one is `invalid`."""

    _suite: tuple[Expectation, ...] = PrivateAttr(default=())  # see `expectations_of`
    _verbatim: bool = PrivateAttr(default=False)

    @field_validator("bounds")
    @classmethod
    def _ordered(cls, bounds: tuple[float, float] | None) -> tuple[float, float] | None:
        if bounds and not bounds[1] - bounds[0] >= 1e-100:
            raise ValueError("the lower bound must come first, and be less than the upper")
        return bounds

    @model_validator(mode="before")
    @classmethod
    def _range_that_goes_without_saying(cls, written: Any) -> Any:
        if not isinstance(written, dict) or any(written.get(key) is not None for key in _RANGES):
            return written
        if isinstance(derive := written.get("derive"), dict | Derive):
            usual = [kind for name, kind in _USUAL_RANGES.items() if dict(derive).get(name)]
            return written | (usual[0] if usual else {})
        watched = any(written.get(key) is not None for key in ("expect", "missing_tolerance"))
        return written | {"categories": PRESENT} if watched and written.get("tolerance") is None else written

    @field_validator(
        "categories",
        mode="wrap",
        json_schema_input_type=list[str] | dict[Literal["file", "column"], str] | Literal["any"],
    )
    @classmethod
    def _listed(cls, listed: Any, as_texts: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if listed is PRESENT:
            return PRESENT
        if isinstance(listed, str):
            if listed != "any":
                raise ValueError("write a list, such as [a, b], or {file: codes.csv}, or any")
            return BUCKETS
        listed = as_texts(
            list(dict.fromkeys(listed_in_file(listed, info))) if isinstance(listed, dict) else listed
        )
        if listed is not None and (not listed or "" in listed or len(set(listed)) < len(listed)):
            raise ValueError("list at least one category, each once and none empty")
        return listed

    @field_serializer("categories")
    def _as_written(self, listed: tuple[str, ...] | None) -> tuple[str, ...] | str | None:
        return "any" if self.in_buckets else None if self.presence_only else listed

    @field_validator(
        "expect", mode="before", json_schema_input_type=list[dict[str, Any] | str] | dict[str, Any] | str
    )
    @classmethod
    def _one_or_many(cls, rules: Any) -> Any:
        return [rules] if isinstance(rules, dict | str) else rules

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.bounds, self.tail, self.categories)) != 1:
            raise ValueError(
                "declare exactly one of bounds, tail and categories, from public knowledge: "
                "no private test can work on values with no declared range. (For text or dates, give "
                "expect or missing_tolerance, and no tolerance.)"
            )
        if self.categories and self.transform:
            raise ValueError("transform applies to numbers, not to categories")
        if self.categories and {"outside_tolerance", "spike_tolerance"} & self.model_fields_set:
            raise ValueError("outside_tolerance and spike_tolerance apply to numbers, not to categories")
        if self.categories and (self.tolerance or 0) >= 1:
            raise ValueError("the tolerance of categories is a share of rows, less than 1")
        if self.format and not (self.derive.reads_times if self.derive else self.presence_only):
            raise ValueError("format applies to a column of dates, or to one derived from dates")
        return self

    @model_validator(mode="after")
    def _categories_fit_the_operation(self) -> Self:
        if self.derive is None or self.categories is None:
            return self
        operation, listed = self.derive.operation, self.categories
        if self.derive.gives_flags:
            fit, wanted = _FLAGS.issuperset(map(str.lower, listed)), "true and false"
        elif operation == "weekday":
            fit, wanted = all(map(weekday_named, listed)), "names of days, or 1 for Monday to 7 for Sunday"
        else:
            fit, wanted = all(map(_like_a_number, listed)), "numbers: declare bounds"
        if not fit:
            raise ValueError(f"these categories do not fit {operation}, which gives {wanted}")
        return self

    @property
    def verbatim(self) -> bool:
        """Whether letter case tells its values apart, and marks such as None are missing in every source.

        Version 0.1 counted so: see `engine.verbatim`.
        """
        return self._verbatim

    def as_verbatim(self) -> Self:
        column = self.model_copy()
        column._verbatim = True
        return column

    @property
    def in_buckets(self) -> bool:
        """Whether it is `categories: any`."""
        return self.categories == BUCKETS

    @property
    def presence_only(self) -> bool:
        """Whether it is text or dates, watched for its rules and its missing share alone."""
        return self.categories == PRESENT

    @property
    def names_categories(self) -> bool:
        """Whether its categories are values that a reader would know, and so may be named in results."""
        return bool(self.categories) and not (self.in_buckets or self.presence_only)

    @property
    def declared_range(self) -> tuple[float, float]:
        """Of a column of numbers. A tail's reaches 64 scales."""
        if self.bounds:
            return self.bounds
        assert self.tail
        reach = max(64 * self.tail.scale, math.ulp(self.tail.center))
        return self.tail.center - reach, self.tail.center + reach

    @property
    def finest_change(self) -> float:
        """Of a column of numbers: its tolerance, or else about what counting can resolve."""
        low, high = self.declared_range
        return max(self.tolerance or 0, (high - low) / 4000)

    @property
    def related(self) -> tuple[str, ...]:
        """The two columns whose relation it is about, if it is derived so."""
        return (self.derive and self.derive.same_side) or ()

    @property
    def tolerant(self) -> bool:
        """Whether the null allows this column some change, instead of none."""
        return bool(self.tolerance or self.missing_tolerance)

    @property
    def allowed_missing_change(self) -> float:
        if self.missing_tolerance is not None:
            return self.missing_tolerance
        return DEFAULT_MISSING_TOLERANCE if self.tolerance else 0.0


def _like_a_number(category: str) -> bool:
    return bool(re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?|true|false", category.lower()))


def _uses(name: str, column: Column, columns: Mapping[str, Column]) -> Iterator[tuple[str, Use]]:
    if column.derive:
        yield from column.derive.inputs
    elif column.presence_only:
        yield name, "times" if column.format else "anything"
    else:
        yield name, "categories" if column.categories else "numbers"
    for rule in column.expect:
        others = [rule.column_B] if rule.column_B else []
        for other in [*others, *(rule.row_condition.columns if rule.row_condition else ())]:
            if other not in columns or not columns[other].derive:
                yield other, "anything"
        if column.derive:
            continue
        if rule.on_dates:
            yield name, "times"
        elif re.search("regex|length|set", rule.type):
            yield name, "anything"  # so that a number's text is kept
        elif rule.type.endswith("between"):
            yield name, "numbers"


def stored_columns(columns: Mapping[str, Column]) -> dict[str, set[Use]]:
    """The table's columns that a reader must fetch, and what each is read as."""
    stored: dict[str, set[Use]] = {}
    for name, column in columns.items():
        for source, use in _uses(name, column, columns):
            stored.setdefault(source, set()).add(use)
    return stored


def declared_as(name: str, columns: Mapping[str, Column]) -> Column | None:
    """The declaration of a stored column, if it is monitored as it stands."""
    alike = (column for other, column in columns.items() if fold(other) == fold(name))
    column = columns.get(name) or next(alike, None)
    return None if column is None or column.derive else column


def _misfit(source: str, use: Use, column: Column, columns: dict[str, Column]) -> str | None:
    """Why the config alone shows that a column cannot be derived from this source."""
    other = columns.get(source)
    if other and other.derive and source not in dict(other.derive.inputs):
        return "is derived itself"
    if (other := declared_as(source, columns)) is None:
        return None
    if not other.categories and (use == "text" or (use == "times" and not column.format)):
        return "is declared as numbers"
    if other.names_categories and use in ("numbers", "times"):
        fits = _like_a_number if use == "numbers" else re.compile(r"\d").search
        return None if any(map(fits, other.categories or ())) else "is declared as categories"
    return "is declared as dates" if other.format and use == "numbers" else None


def _inputs_fit(columns: dict[str, Column]) -> dict[str, Column]:
    problems = [
        f"{name}: {column.derive.operation} reads {source} as the table's {use}, and {source} {misfit}"
        for name, column in columns.items()
        if column.derive
        for source, use in column.derive.inputs
        if (misfit := _misfit(source, use, column, columns))
    ]
    if problems:
        raise ValueError("\n".join(problems))
    return columns


def _attach_suites(written: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    if not isinstance(written, dict):
        return validate(written)
    suites = Suites(written, info)
    columns = validate(
        written | {name: written[name] | {"expect": rules} for name, rules in suites.rules.items()}
    )
    if suites.expectations:
        columns[str(next(iter(suites.rules)))]._suite = tuple(suites.expectations)
    return columns


def expectations_of(columns: Mapping[str, Column]) -> list[Expectation]:
    """Those of every suite that the columns name, and those written inline that are about the schema."""
    return [expectation for column in columns.values() for expectation in column._suite]


def _rules_fit(columns: dict[str, Column]) -> dict[str, Column]:
    problems = [
        f"{rule.name} on {name}: its limits are dates, and {name} is a column of numbers"
        for name, column in columns.items()
        for rule in column.expect
        if rule.on_dates and (column.derive or not column.categories)
    ]
    if problems:
        raise ValueError("\n".join(problems))
    return columns


Columns = Annotated[
    dict[Name, Column],
    Field(max_length=limits.COLUMNS),
    WrapValidator(_attach_suites),
    AfterValidator(_inputs_fit),
    AfterValidator(_rules_fit),
]
