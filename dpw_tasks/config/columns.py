"""What the user declares about a column, from public knowledge."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from dpw_tasks import limits
from dpw_tasks.config.attached import listed_in_file, with_suites
from dpw_tasks.config.base import Name, Section, Share, Texts
from dpw_tasks.config.rules import Rule

DEFAULT_MISSING_TOLERANCE = 0.05

Number = Annotated[float, Field(ge=-1e100, le=1e100)]


class Tail(Section):
    """Declares P(|x - center| > r) <= c1 exp(-r / scale)."""

    center: Number
    scale: float = Field(ge=1e-100, le=1e100)
    c1: float = Field(default=2.0, ge=1, le=1e6)


class Column(Section):
    bounds: tuple[Number, Number] | None = None
    """The lowest and highest value. Values outside are clipped."""
    tail: Tail | None = None
    """For a column with no natural bounds: its rough centre and scale."""
    categories: Texts | None = None
    """The values to tell apart, or {file: codes.csv}. All others count together, unnamed."""
    transform: Literal["log1p"] | None = None
    """Applied before clipping. Bounds, tail and tolerance are then on that scale."""
    tolerance: float | None = Field(default=None, ge=0)
    """Drift that does not matter: W1 in the column's units, or a share of rows for categories."""
    measured_in: Name | None = None
    """The unit of its values, such as years, for sentences and charts."""
    missing_tolerance: Share | None = None
    """Allowed change in the share missing. 0.05 when there is a tolerance."""
    max_invalid: Share = 0.25
    """Allowed share of cells that do not parse, or are not listed."""
    missing: Texts = ()
    """Marks for a missing value in this column, such as 999, beside those of data.missing."""
    expect: tuple[Rule, ...] = Field(default=(), max_length=limits.RULES)
    """Great Expectations rules on rows, or {file: suite.json}."""

    @field_validator("bounds")
    @classmethod
    def _ordered(cls, bounds: tuple[float, float] | None) -> tuple[float, float] | None:
        if bounds and not bounds[1] - bounds[0] >= 1e-100:
            raise ValueError("the lower bound must come first, and be less than the upper")
        return bounds

    @field_validator(
        "categories", mode="before", json_schema_input_type=list[str] | dict[Literal["file", "column"], str]
    )
    @classmethod
    def _from_file(cls, listed: Any, info: ValidationInfo) -> Any:
        if isinstance(listed, str):
            raise ValueError("write a list, such as [a, b], or {file: codes.csv}")
        return list(dict.fromkeys(listed_in_file(listed, info))) if isinstance(listed, dict) else listed

    @field_validator(
        "expect", mode="before", json_schema_input_type=list[dict[str, Any] | str] | dict[str, Any] | str
    )
    @classmethod
    def _one_or_many(cls, rules: Any) -> Any:
        return [rules] if isinstance(rules, dict | str) else rules

    @field_validator("categories")
    @classmethod
    def _distinct(cls, listed: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if listed is not None and (not listed or "" in listed or len(set(listed)) < len(listed)):
            raise ValueError("list at least one category, each once and none empty")
        return listed

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.bounds, self.tail, self.categories)) != 1:
            raise ValueError(
                "declare exactly one of bounds, tail and categories, from public knowledge: "
                "no private test can work on values with no declared range"
            )
        if self.categories and self.transform:
            raise ValueError("transform applies to numbers, not to categories")
        if self.categories and (self.tolerance or 0) >= 1:
            raise ValueError("the tolerance of categories is a share of rows, less than 1")
        return self

    @property
    def names_categories(self) -> bool:
        """Whether its categories are values that a reader would know, and so may be named in results."""
        return bool(self.categories)

    @property
    def tolerant(self) -> bool:
        """Whether the null allows this column some change, instead of none."""
        return bool(self.tolerance or self.missing_tolerance)

    @property
    def allowed_missing_change(self) -> float:
        if self.missing_tolerance is not None:
            return self.missing_tolerance
        return DEFAULT_MISSING_TOLERANCE if self.tolerance else 0.0


def _attach_suites(columns: Any, info: ValidationInfo) -> Any:
    return with_suites(columns, info) if isinstance(columns, dict) else columns


def _rules_fit(columns: dict[str, Column]) -> dict[str, Column]:
    problems = []
    for name, column in columns.items():
        for rule in column.expect:
            other = columns.get(rule.column_B or name)
            if other is None or bool(other.categories) != bool(column.categories):
                problems.append(f"{rule.name} on {name}: column_B must be in columns, and of the same kind")
    if problems:
        raise ValueError("\n".join(problems))
    return columns


Columns = Annotated[
    dict[Name, Column],
    Field(min_length=1, max_length=limits.COLUMNS),
    BeforeValidator(_attach_suites),
    AfterValidator(_rules_fit),
]
