"""A column that is computed from other cells of the same row."""

from typing import Any, Literal, Self

from pydantic import model_validator

from dpw_tasks.config.base import Name, Section, Zone

# What a stored column is read as. "anything" asks only whether a cell is there.
Use = Literal["numbers", "categories", "times", "text", "anything"]

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_READS: dict[str, Use] = {
    "agrees": "categories",
    "same_side": "numbers",
    "difference": "numbers",
    "absolute_difference": "numbers",
    "squared_difference": "numbers",
    "days_between": "times",
    "length": "text",
    "hour": "times",
    "weekday": "times",
}
_OF_ONE = ("length", "hour", "weekday")


class Derive(Section):
    agrees: tuple[Name, Name] | None = None
    """[prediction, label]: true where the two are equal."""
    same_side: tuple[Name, Name] | None = None
    """[a, b]: true where both exceed their centres in `of`, or neither does."""
    difference: tuple[Name, Name] | None = None
    """[a, b]: a - b."""
    absolute_difference: tuple[Name, Name] | None = None
    """[a, b]: the size of a - b, without its sign."""
    squared_difference: tuple[Name, Name] | None = None
    """[a, b]: the square of a - b."""
    days_between: tuple[Name, Name] | None = None
    """[start, end]: the days from the first to the second, with their fraction."""
    length: Name | None = None
    """The number of characters in this column's text."""
    hour: Name | None = None
    """The hour of this column's time, from 0 to 23."""
    weekday: Name | None = None
    """The weekday of this column's date: from 1 for Monday to 7 for Sunday, or by name."""
    threshold: float | None = None
    """For `agrees`: the prediction is a score, which says true at this value and above."""
    of: tuple[float, float] | None = None
    """For `same_side`: a centre for each column, such as its median."""
    timezone: Zone | None = None
    """The clock that times are read on. By default, that of data.window."""

    @property
    def operation(self) -> str:
        return next(name for name in _READS if getattr(self, name) is not None)

    @property
    def inputs(self) -> list[tuple[str, Use]]:
        """The table's columns that it is computed from, and what each is read as."""
        names = getattr(self, self.operation)
        if self.threshold is not None:
            return [(names[0], "numbers"), (names[1], "categories")]
        return [(name, _READS[self.operation]) for name in ([names] if isinstance(names, str) else names)]

    @property
    def gives_flags(self) -> bool:
        return self.operation in ("agrees", "same_side")

    @property
    def reads_times(self) -> bool:
        return self.inputs[0][1] == "times"

    @model_validator(mode="before")
    @classmethod
    def _one_known_operation(cls, written: Any) -> Any:
        if isinstance(written, cls):
            return written
        known = f"The operations are {', '.join(_READS)}"
        if not isinstance(written, dict):
            raise ValueError(f"write an operation and its columns, such as {{length: note}}. {known}")
        if unknown := [str(key) for key in written if key not in cls.model_fields]:
            raise ValueError(f"{', '.join(unknown)} is not an operation. {known}")
        given = [name for name in _READS if written.get(name) is not None]
        if len(given) != 1:
            raise ValueError(f"give exactly one operation. {known}")
        operation, names = given[0], written[given[0]]
        names = list(names) if isinstance(names, list | tuple) else [names]
        if len(names) != (1 if operation in _OF_ONE else 2):
            raise ValueError(f"{operation} takes {'one column' if operation in _OF_ONE else 'two columns'}")
        return {**written, operation: names[0] if operation in _OF_ONE else names}

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.threshold is not None and self.agrees is None:
            raise ValueError(f"threshold applies to agrees, not to {self.operation}")
        if (self.of is None) != (self.same_side is None):
            raise ValueError(
                "same_side and of go together, as in {same_side: [height, weight], of: [168, 75]}"
            )
        if self.timezone and not self.reads_times:
            raise ValueError(f"timezone applies to times, not to {self.operation}")
        return self


def weekday_named(category: str) -> int | None:
    """The day, from 1 to 7, that a category stands for: its number, or its name or the start of it."""
    for number, name in enumerate(WEEKDAYS, 1):
        if category == str(number) or (len(category) > 1 and name.lower().startswith(category.lower())):
            return number
    return None
