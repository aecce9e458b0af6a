"""An export: the file in which a monitor's summaries leave its store.

docs/reference/exports.md describes the format. A change needs a new `version`, and old files stay readable.
A file comes from another site, so nothing in it is trusted until it has been checked here.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dpw_tasks import limits
from dpw_tasks.config.attached import read_text
from dpw_tasks.config.base import Name, Share
from dpw_tasks.config.columns import BUCKETS, Column, Number
from dpw_tasks.errors import InputError

VERSION = 1
FOLDED = 64  # the cells of a list of categories that is too long for its rows
_MOST_NODES = 300
_FURTHEST_NOISE = 50  # standard deviations

Noised = Annotated[float, Field(ge=-1e9, le=1e9)]
Deviation = Annotated[float, Field(ge=0, le=1e9)]
Text = Annotated[str, Field(min_length=1, max_length=10_000)]
Kind = Literal["numbers", "categories", "buckets", "presence"]


def kind_of(column: Column) -> Kind:
    if not column.categories:
        return "numbers"
    return "buckets" if column.in_buckets else "presence" if column.presence_only else "categories"


def derivation(declared: Mapping[str, Any]) -> str | None:
    """From a column's settings, without their defaults."""
    return json.dumps(declared["derive"], sort_keys=True) if "derive" in declared else None


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, hide_input_in_errors=True)


class Promise(_Checked):
    """The cap of the dataset that paid for the summaries."""

    protects: Literal["row", "person"]
    hides_membership: bool
    epsilon: float = Field(ge=0)
    delta: Share
    accounting: Literal["pure", "zcdp"]
    per: Literal["month", "quarter", "year"] | None = None

    @property
    def words(self) -> str:
        delta = f" and delta {self.delta:g}" if self.delta else ""
        period = f" in each {self.per}" if self.per else ""
        hidden = ", with membership hidden" if self.hides_membership else ""
        return f"at most epsilon {self.epsilon:g}{delta} a {self.protects}{period}{hidden}"


class ExportedColumn(_Checked):
    """What a column's cells mean, and how much change its site tolerates."""

    kind: Kind
    bounds: tuple[Number, Number] | None = None
    categories: list[Text] | None = Field(None, min_length=1, max_length=limits.CATEGORIES, fail_fast=True)
    measured_in: Name | None = None
    transform: Literal["log1p"] | None = None
    derive: Text | None = None
    tolerance: Annotated[Number, Field(ge=0)] | None = None
    missing_tolerance: Share
    outside_tolerance: Share | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.kind == "numbers", self.kind == "categories") != (bool(self.bounds), bool(self.categories)):
            raise ValueError("numbers need bounds, categories need a list, and no other kind has either")
        if self.bounds and not self.bounds[1] - self.bounds[0] >= 1e-100:
            raise ValueError("the lower bound must be less than the upper")
        if self.categories and len({name.strip() for name in self.categories} - {""}) < len(self.categories):
            raise ValueError("each category must be listed once, and none may be blank")
        return self

    @property
    def listed(self) -> int:
        """How many cells of categories it has."""
        return len(self.categories or (BUCKETS if self.kind == "buckets" else [""]))


class SpikeShare(_Checked):
    share: Noised
    noise_sd: Deviation


class Shares(_Checked):
    """One column in one window: the noised share of its rows in each cell of a `ColumnSummary`."""

    shares: list[Noised] = Field(min_length=4, max_length=limits.CATEGORIES + 3, fail_fast=True)
    noise: Literal["laplace", "gaussian"]
    noise_sd: Deviation
    nodes: list[Number] | None = Field(None, min_length=2, max_length=_MOST_NODES, fail_fast=True)
    bulk: tuple[Number, Number] | None = None
    spike: SpikeShare | None = None

    def problem_as(self, column: ExportedColumn) -> str | None:
        nodes, cells = self.nodes, len(self.shares)
        if abs(sum(self.shares) - 1) > 0.03:
            return "its shares do not add up to 1"
        if min(self.shares) < -0.001 - _FURTHEST_NOISE * self.noise_sd:
            return "a share is further below 0 than its noise could take it"
        if column.bounds is None:
            fewest = min(FOLDED, column.listed)
            fits = nodes is None and cells - 3 in (fewest, column.listed)
            return None if fits else "its shares do not fit its categories"
        if nodes is None or cells != len(nodes) + 4:
            return "its shares do not fit its nodes"
        if (nodes[0], nodes[-1]) != column.bounds or any(b - a < 1e-110 for a, b in pairwise(nodes)):
            return "its nodes do not rise from one bound to the other"
        if self.bulk is None or not nodes[0] <= self.bulk[0] < self.bulk[1] <= nodes[-1]:
            return "its bulk is no range within its bounds"
        return None


class ExportedWindow(_Checked):
    label: Text | None = None
    rows_at_least: int = Field(ge=1, le=10**15)
    columns: dict[Name, Shares] = Field(max_length=limits.COLUMNS)


class _Heading(_Checked):
    format: Literal["dpw export"]
    version: int = Field(ge=1, le=10**6)


class Export(_Heading):
    site: Name
    promise: Promise
    columns: dict[Name, ExportedColumn] = Field(min_length=1, max_length=limits.COLUMNS)
    windows: list[ExportedWindow] = Field(min_length=1, max_length=limits.WINDOWS, fail_fast=True)

    @model_validator(mode="after")
    def _windows_fit_columns(self) -> Self:
        if {name for window in self.windows for name in window.columns} != set(self.columns):
            raise ValueError("its windows do not hold the columns that it describes")
        if len({window.label for window in self.windows}) < len(self.windows):
            raise ValueError("it holds a window twice")
        for place, window in enumerate(self.windows):
            for name, counted in window.columns.items():
                if problem := counted.problem_as(self.columns[name]):
                    raise ValueError(f"windows.{place}.columns.{name}: {problem}")
        return self


def read_export(path: Path) -> Export:
    """Raises InputError, with the first problem that the file has."""
    try:
        text = read_text(path, limits.EXPORT_BYTES)
    except ValueError as error:
        raise InputError(f"Cannot read an export: {error}.") from None
    try:
        version = _Heading.model_validate_json(text).version
    except ValidationError as error:
        broken = error.errors()[0]["type"] == "json_invalid"
        cause = (
            "is not whole JSON. It may have been cut short" if broken else "was not written by `dpw export`"
        )
        raise InputError(f"{path} {cause}.") from None
    if version > VERSION:
        raise InputError(
            f"{path} is an export of version {version}, from a newer dpw. This one reads up to version "
            f"{VERSION}: upgrade dpw."
        )
    try:
        return Export.model_validate_json(text)
    except ValidationError as error:
        raise InputError(
            f"{path} is a damaged export: {_first_problem(error)}. Ask its site for a new one."
        ) from None


def _first_problem(error: ValidationError) -> str:
    if error.error_count() > limits.COLUMNS:  # listing them would be slow
        return f"{error.error_count():,} of its entries are wrong"
    first = error.errors(include_url=False, include_input=False)[0]
    where = [".".join(ascii(str(step)[:60])[1:-1] for step in first["loc"])] if first["loc"] else []
    return ": ".join([*where, first["msg"].removeprefix("Value error, ")])


def read_exports(paths: Iterable[Path]) -> list[Export]:
    """One for each site."""
    found: dict[str, tuple[Path, Export]] = {}
    for path in paths:
        export = read_export(path)
        if export.site in found:
            raise InputError(
                f"{found[export.site][0]} and {path} are both from a site named {export.site}. Give each "
                'site once. If they are two sites, or two periods, change "site" at the top of one file.'
            )
        found[export.site] = path, export
    return [export for _, export in found.values()]


def write_export(export: Export, path: Path) -> None:
    content = export.model_dump_json(exclude_none=True).encode() + b"\n"
    if len(content) > limits.EXPORT_BYTES:
        raise InputError(
            f"The export would be larger than the limit of {limits.EXPORT_BYTES:,} bytes. Choose fewer "
            "windows, with --from and --to."
        )
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"The export cannot be written to {path}: {error.strerror}.") from None
