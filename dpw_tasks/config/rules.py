"""Great Expectations rules that judge each row alone, written inline or as a 1.x suite holds them."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from dpw_tasks.config.base import Name, Section, Share, Texts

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
    "expect_column_pair_values_to_be_equal": ("column_B", ""),
    "expect_column_pair_values_a_to_be_greater_than_b": ("column_B", "or_equal"),
}
# These say how Great Expectations reports a rule, not which rows fail it.
_REPORTING = {"id", "meta", "notes", "description", "severity", "result_format", "catch_exceptions"}
_REPORTING |= {"batch_id", "rendered_content"}
_ACROSS_ROWS = re.compile(
    "unique|increasing|decreasing|z_scores|distinct|divergence|most_common|proportion|row_count"
    "|column_(mean|median|min|max|sum|stdev|quantile)"
)


def _linear_regex(pattern: str) -> str:
    import polars as pl

    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError:
        raise ValueError("write a regular expression with no look-around or back-reference") from None
    return pattern


Regex = Annotated[str, AfterValidator(_linear_regex)]


class Rule(Section):
    type: str
    """The expectation's name, such as expect_column_values_to_be_between."""
    max_failures: Share = 0.0
    """Allowed share of rows that fail. `mostly: 0.99` says the same as 0.01."""
    min_value: float | None = None
    max_value: float | None = None
    strict_min: bool = False
    strict_max: bool = False
    value: int | None = None
    value_set: Texts | None = None
    regex: Regex | None = None
    regex_list: tuple[Regex, ...] | None = Field(default=None, min_length=1)
    match_on: str = Field(default="any", pattern="^(any|all)$")
    column_B: Name | None = None
    """The other column of a pair. It is one of the monitor's columns."""
    or_equal: bool = False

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
            mostly = str(keys.pop("mostly"))
            if "max_failures" in keys or not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", mostly):
                raise ValueError("give either mostly or max_failures, as a share from 0 to 1")
            keys["max_failures"] = round(1 - float(mostly), 12)
        return keys

    @model_validator(mode="after")
    def _has_its_arguments(self) -> Self:
        needed, optional = (names.split() for names in _ARGUMENTS[self.type])
        given = set(self.model_dump(exclude_defaults=True)) - {"type", "max_failures"}
        if not set(needed) <= given <= {*needed, *optional}:
            raise ValueError(f"{self.type} takes {', '.join(needed + optional) or 'no arguments'}")
        if optional == _RANGE.split() and self.min_value is None and self.max_value is None:
            raise ValueError(f"{self.type} needs min_value or max_value")
        return self


def _supported(written: str) -> str:
    name = re.sub(r"(?<=[A-Za-z])(?=[A-Z])", "_", written).lower()  # the class's name will do too
    if name in _ARGUMENTS:
        return name
    if _ACROSS_ROWS.search(name):
        raise ValueError(f"{written} reads across rows, so one row could change many outcomes: remove it")
    raise ValueError(f"{written} is not a rule that dpw can check. These are: {', '.join(_ARGUMENTS)}")
