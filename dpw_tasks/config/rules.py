"""Great Expectations rules that judge each row alone, written inline or as a 1.x suite holds them."""

import contextlib
import math
import re
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dpw_tasks.config.base import Name, Section, Share, Texts
from dpw_tasks.config.conditions import Condition, read_condition
from dpw_tasks.config.regex import for_polars

_RANGE = "min_value max_value strict_min strict_max"
# For each rule, the arguments that it needs and those that it may have.
_ARGUMENTS = {
    "expect_column_values_to_not_be_null": ("", ""),
    "expect_column_values_to_be_null": ("", ""),
    "expect_column_values_to_be_between": ("", _RANGE),
    "expect_column_values_to_be_in_set": ("value_set", ""),
    "expect_column_values_to_not_be_in_set": ("value_set", ""),
    "expect_column_values_to_match_regex": ("regex", ""),
    "expect_column_values_to_not_match_regex": ("regex", ""),
    "expect_column_values_to_match_regex_list": ("regex_list", "match_on"),
    "expect_column_values_to_not_match_regex_list": ("regex_list", ""),
    "expect_column_value_lengths_to_be_between": ("", _RANGE),
    "expect_column_value_lengths_to_equal": ("value", ""),
    "expect_column_pair_values_to_be_equal": ("column_B", "ignore_row_if"),
    "expect_column_pair_values_a_to_be_greater_than_b": ("column_B", "or_equal ignore_row_if"),
}
# These say how Great Expectations reports a rule, not which rows fail it.
_REPORTING = {"id", "meta", "notes", "description", "result_format", "catch_exceptions"}
_REPORTING |= {"batch_id", "rendered_content", "condition_parser"}
_ACROSS_ROWS = re.compile(
    "unique|increasing|decreasing|z_scores|distinct|divergence|most_common|proportion|row_count"
    "|column_(mean|median|min|max|sum|stdev|quantile)"
)


def _matchable(pattern: str) -> str:
    for_polars(pattern)
    return pattern


def number_or_time(text: str) -> float | datetime | str:
    """What a value in a config stands for. It stays text if it is neither."""
    with contextlib.suppress(ValueError):
        return number if math.isfinite(number := float(text)) else text
    with contextlib.suppress(ValueError):
        return time if 1000 <= (time := datetime.fromisoformat(text)).year < 9000 else text
    return text


def _limit(written: Any) -> Any:
    text = written.isoformat() if isinstance(written, date) else str(written)
    # No date that dpw reads lies further out, and suites write 9999-12-31 for "no end".
    text = re.sub(r"^0\d{3}-\d\d-\d\d", "1000-01-01", re.sub(r"^9\d{3}-\d\d-\d\d", "8999-12-31", text))
    if isinstance(limit := number_or_time(text), str):
        raise ValueError("write a number, or an ISO date or time")
    return limit


Regex = Annotated[str, AfterValidator(_matchable)]
Limit = Annotated[float | datetime, BeforeValidator(_limit)]


class Rule(Section):
    type: str
    """The expectation's name, such as expect_column_values_to_be_between."""
    max_failures: Share = 0.0
    """Allowed share of rows that fail."""
    # These two are left out of stored settings, whose digests date from before they were kept.
    mostly: Share | None = Field(default=None, exclude=True)
    """Or the share that must pass, of the rows whose value is not missing."""
    severity: Literal["critical", "warning", "info"] = Field(default="critical", exclude=True)
    """Only a critical rule makes a window invalid."""
    row_condition: Annotated[Condition, BeforeValidator(read_condition, str | dict[str, Any])] | None = None
    """Judge only the rows that meet this, such as "age >= 18"."""
    min_value: Limit | None = None
    max_value: Limit | None = None
    strict_min: bool = False
    strict_max: bool = False
    value: int | None = None
    value_set: Texts | None = None
    regex: Regex | None = None
    regex_list: tuple[Regex, ...] | None = Field(default=None, min_length=1)
    match_on: str = Field(default="any", pattern="^(any|all)$")
    column_B: Name | None = None
    """The other column of a pair."""
    or_equal: bool = False
    ignore_row_if: Literal["both_values_are_missing", "either_value_is_missing", "neither"] = (
        "both_values_are_missing"
    )

    @property
    def on_dates(self) -> bool:
        return isinstance(self.min_value, datetime) or isinstance(self.max_value, datetime)

    @property
    def failure(self) -> str:
        """What is wrong when the rule fails, in words that come from the config alone."""
        rows = "rows" if self.mostly is None or self.type.endswith("_null") else "rows with a value"
        limit = f"over {100 * self.max_failures:g}% of {rows}" if self.max_failures else "rows"
        return f"{limit} fail {self.name}{', where its row_condition holds' if self.row_condition else ''}"

    @property
    def name(self) -> str:
        return self.type

    @model_validator(mode="before")
    @classmethod
    def _as_great_expectations_writes_it(cls, written: Any) -> Any:
        if isinstance(written, str):
            written = {"type": written}
        if not isinstance(written, dict) or not isinstance(written.get("kwargs", {}), dict):
            return written
        keys = {**written, **written.get("kwargs", {})}
        keys = {k: v for k, v in keys.items() if v is not None and k != "kwargs" and k not in _REPORTING}
        if "type" in keys:
            keys["type"] = _supported(str(keys["type"]))
        if "mostly" in keys:
            mostly = str(keys["mostly"])
            if "max_failures" in keys or not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", mostly):
                raise ValueError("give either mostly or max_failures, as a share from 0 to 1")
            keys["max_failures"] = round(1 - float(mostly), 12)
        if "severity" in keys:
            keys["severity"] = str(keys["severity"]).lower()
        return keys

    @model_validator(mode="after")
    def _has_its_arguments(self) -> Self:
        needed, optional = (names.split() for names in _ARGUMENTS[self.type])
        given = set(self.model_dump(exclude_defaults=True)) - {"type", "max_failures", "row_condition"}
        if not set(needed) <= given <= {*needed, *optional}:
            raise ValueError(f"{self.type} takes {', '.join(needed + optional) or 'no arguments'}")
        if optional == _RANGE.split() and self.min_value is None and self.max_value is None:
            raise ValueError(f"{self.type} needs min_value or max_value")
        if self.on_dates and (
            "lengths" in self.type or float in (type(self.min_value), type(self.max_value))
        ):
            raise ValueError(f"{self.type} needs min_value and max_value to be of one kind, and to fit it")
        return self


def snake_case(written: str) -> str:
    """An expectation's type, which may be written as its class's name."""
    return re.sub(r"(?<=[A-Za-z])(?=[A-Z])", "_", written).lower()


def _supported(written: str) -> str:
    name = snake_case(written)
    if name in _ARGUMENTS:
        return name
    if _ACROSS_ROWS.search(name):
        raise ValueError(f"{written} reads across rows, so one row could change many outcomes")
    raise ValueError(f"{written} is not a rule that dpw can check. These are: {', '.join(_ARGUMENTS)}")
