"""A monitor's stored settings, in words.

They are read as plain data, since an earlier version may have written them. No folder or query is shown.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from dpw_tasks import wording
from dpw_tasks.config.testing import TestSettings
from dpw_tasks.outputs.report import text

# Where the table is kept, when its windows are due, and what a unit is called decide no verdict.
_UNTESTED = {("data", "path"), ("data", "max_age"), ("data", "window", "delay")}


@dataclass(frozen=True)
class Unit:
    """How a column's distances are written."""

    scale: float
    suffix: str  # follows a number
    name: str

    def exact(self, number: float) -> str:
        return f"{text.amount(number, self.scale)}{self.suffix}"


SHARE = Unit(100, "%", "share of rows")


@dataclass(frozen=True)
class Column:
    declared: Mapping[str, Any]

    @property
    def categories(self) -> list[str]:
        listed = self.declared.get("categories")
        return listed if isinstance(listed, list) else []

    @cached_property
    def is_logarithmic(self) -> bool:
        return self.declared.get("transform") == "log1p"

    @property
    def measured_in(self) -> str | None:
        return self.declared.get("measured_in")

    @property
    def unit(self) -> Unit:
        if self.declared.get("categories"):
            return SHARE
        if self.is_logarithmic:
            return Unit(1, " on the log1p scale", f"log1p of {self.measured_in or 'the values'}")
        if self.measured_in:
            return Unit(1, f" {self.measured_in}", self.measured_in)
        return Unit(1, "", "the column's own units")

    @property
    def tolerance(self) -> str:
        allowed = self.declared.get("tolerance")
        if not allowed:
            return "none"
        return self.unit.exact(allowed) + (" of rows" if self.unit is SHARE else "")

    @property
    def values(self) -> str:
        declared = self.declared
        if declared.get("categories"):
            words = text.some_of(self.categories) or "any category, unnamed"
        elif declared.get("bounds"):
            words = " to ".join(map(text.amount, declared["bounds"])) + self.unit.suffix
        elif tail := declared.get("tail"):
            words = f"around {text.amount(tail['center'])}, scale {self.unit.exact(tail['scale'])}"
        else:
            words = "rules and missing cells alone"
        return f"{words}; derived from other columns" if declared.get("derive") else words


@dataclass(frozen=True, eq=False)
class Settings:
    body: Mapping[str, Any]

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: Column(declared) for name, declared in self.body["columns"].items()}

    def column(self, name: str) -> Column:
        return self.columns.get(name) or Column({})

    @property
    def reference(self) -> Mapping[str, Any]:
        return self.body["reference"]

    @property
    def reference_is_public(self) -> bool:
        return bool(self.reference.get("public")) and not self.reference.get("distribution")

    @property
    def learns(self) -> bool:
        """Whether windows are judged by their own history."""
        return bool(self.reference.get("history"))

    @property
    def can_accept(self) -> bool:
        return "window" in self.body["data"] and not self.reference.get("lag")

    @property
    def reference_name(self) -> str:
        reference = self.reference
        if reference.get("distribution"):
            return "the declared distribution"
        if history := reference.get("history"):
            return f"what {'earlier' if history == 'auto' else f'the last {history}'} windows make usual"
        if lag := reference.get("lag"):
            return "the window before each" if lag == 1 else f"the window {lag} before each"
        if reference.get("path"):
            return f"the file {PurePosixPath(reference['path']).name}"
        if reference.get("summary"):
            return f"the export {PurePosixPath(reference['summary']).name}"
        if reference.get("window"):
            return f"window {reference['window']}"
        return f"windows {reference['from']} to {reference['to']}"

    @property
    def reference_words(self) -> str:
        """Its name, and whether its rows are protected."""
        if self.reference.get("distribution") or self.reference.get("summary") or self.learns:
            return self.reference_name
        private = "private, read once into a noised summary" if self.reference.get("release") else "private"
        return f"{self.reference_name} ({'public' if self.reference_is_public else private})"

    @cached_property
    def test(self) -> dict[str, Any]:
        return {key: field.default for key, field in TestSettings.model_fields.items()} | self.body["test"]

    @property
    def false_alarms(self) -> str:
        return wording.false_alarms(self.test["alpha"], self.learns)

    @property
    def test_words(self) -> list[str]:
        test = self.test
        words = [
            "an even share of the budget a window"
            if test["epsilon"] == "auto"
            else f"epsilon {text.amount(test['epsilon'])} a window",
        ]
        if test["method"] != "omnibus":
            words.append(f"the {test['method']} test")
        if test["cumulative"]:
            words.append("several windows are also tested together")
        if self.body["data"].get("hide_membership"):
            words.append("membership hidden, by noised row counts")
        if model := self.body.get("model"):
            predicted, true = (
                (model.get("score") or model["prediction"]),
                (model.get("label") or model["actual"]),
            )
            again = ", and each window is audited again when those are due" * ("label_delay" in model)
            words.append(f"the model's {predicted} is held against the values of {true}{again}")
        if self.body.get("segments"):
            words.append(f"also tested within each {' and each '.join(self.body['segments'])}")
        if self.body.get("volume"):
            words.append(
                f"the number of rows has a tolerance of {text.percent(self.body['volume']['tolerance'])}"
            )
        return words

    @cached_property
    def deciding(self) -> dict[tuple[str, ...], Any]:
        """Each value that a verdict depends on, by its key."""
        leaves = _leaves(self.body)
        return {key: value for key, value in leaves if key not in _UNTESTED and key[2:] != ("measured_in",)}

    def same_as(self, other: "Settings") -> bool:
        return self is other or self.deciding == other.deciding

    def changes_from(self, earlier: "Settings") -> list[str]:
        """What differs, a phrase each."""
        old, new = earlier.deciding, self.deciding
        keys = [key for key in old | new if old.get(key) != new.get(key)]
        return list(dict.fromkeys(self._change(earlier, key) for key in keys))

    def _change(self, earlier: "Settings", key: tuple[str, ...]) -> str:
        if key[0] == "reference" and earlier.reference_words != self.reference_words:
            return f"the reference went from {earlier.reference_words} to {self.reference_words}"
        if key[0] == "columns":
            name, old, new = key[1], earlier.columns.get(key[1]), self.columns.get(key[1])
            if old is None or new is None:
                return f"{name} was {'added' if new else 'removed'}"
            if key[2] == "tolerance":
                return f"the tolerance of {name} went from {old.tolerance} to {new.tolerance}"
        before, after = earlier.deciding.get(key), self.deciding.get(key)
        if key[0] in ("test", "volume") and before is not None and after is not None:
            return f"{'.'.join(key)} went from {before} to {after}"
        return f"{'.'.join(key[: 3 if key[0] == 'columns' else 2])} changed"


def _leaves(section: Mapping[str, Any], *key: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in section.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, *key, name)
        elif value is not None:
            yield (*key, name), value
