"""What `dpw init` was asked for, and the file that it writes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import jinja2

from dpw_tasks.config.base import fold
from dpw_tasks.errors import InputError
from dpw_tasks.sources.describe import describe_file
from dpw_tasks.sources.parse.cells import Kind
from dpw_tasks.starter import names
from dpw_tasks.starter.entries import Entry, scalar

_MOST_COLUMNS_IN_SEGMENTS = 30


@dataclass(frozen=True, kw_only=True)
class Request:
    data: str
    output: Path
    columns: Sequence[str] = ()
    window: str | None = None
    every: str | None = None
    start: str | None = None
    labels: Sequence[str] = ()
    window_format: str | None = None
    unit: str | None = None
    hide_membership: bool = False
    dataset: str | None = None
    dialect: Mapping[str, str] = field(default_factory=dict)  # keys of the config's `data`, such as encoding
    title_lines: int = 0
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of the table's columns, once `described`

    def described(self) -> Self:
        """With the table's header read, and each column named as it is there."""
        self._require_room()
        kinds = describe_file(self.data, self.title_lines, **self.dialect)
        return replace(
            self,
            kinds=kinds,
            window=self.window and _as_in_header(self.window, kinds),
            unit=self.unit and _as_in_header(self.unit, kinds),
            columns=[_as_in_header(name, kinds) for name in self.columns],
        )

    @property
    def candidates(self) -> list[str]:
        """The columns that might be watched."""
        return [
            name for name in dict.fromkeys(self.columns or self.kinds) if name not in (self.window, self.unit)
        ]

    @property
    def path(self) -> str:
        """As the monitor names it."""
        kept = "://" in self.data or Path(self.data).is_absolute()
        return self.data if kept else os.path.relpath(self.data, self.output.parent)

    def _require_room(self) -> None:
        if os.path.lexists(self.output):
            raise InputError(f"{self.output} exists already, and was left alone. Name another with --output.")
        if not (self.output.parent.is_dir() and os.access(self.output.parent, os.W_OK)):
            raise InputError(
                f"The monitor cannot be written to {self.output}: its folder is absent or read-only."
            )

    def write(self, entries: Sequence[Entry], **facts: Any) -> None:
        """An existing file is left alone."""
        watched = [entry for entry in entries if not entry.left_out]
        sites = [entry.name for entry in watched if entry.may_segment and names.is_site(entry.name)]
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("dpw_tasks.starter", "."),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        templates.filters["scalar"] = scalar
        text = templates.get_template("monitor.yaml.jinja").render(
            asked=self,
            entries=entries,
            segment=sites[0] if sites and 1 < len(watched) <= _MOST_COLUMNS_IN_SEGMENTS else None,
            person=next(filter(names.is_personal, self.kinds), None)
            or next(filter(names.is_identifier, self.kinds), "person_id"),
            untyped=any(entry.declaration == "TODO" for entry in watched),
            **{"public": False, "found": None} | facts,
        )
        self._require_room()
        try:
            with self.output.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"The monitor cannot be written to {self.output}: {error.strerror}.") from None


def _as_in_header(name: str, kinds: Mapping[str, Kind]) -> str:
    matches = [name] if name in kinds else [known for known in kinds if fold(known) == fold(name)]
    if not matches:
        raise InputError(f"There is no column {name}. The columns are: {', '.join(kinds)}.")
    return matches[0]
