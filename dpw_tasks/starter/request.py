"""What `dpw init` was asked for, and the file that it writes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from zoneinfo import available_timezones

import jinja2
from pydantic import ValidationError

from dpw_tasks.config import Data
from dpw_tasks.config.base import fold
from dpw_tasks.config.defaults import defaults_beside, with_defaults
from dpw_tasks.config.loading import describe_problems, read_defaults
from dpw_tasks.config.model import Model
from dpw_tasks.errors import InputError
from dpw_tasks.sources.describe import describe
from dpw_tasks.sources.parse.cells import Kind, kind_of
from dpw_tasks.starter import names
from dpw_tasks.starter.entries import Entry, scalar
from dpw_tasks.starter.origin import Origin

NO_UNIT = "none"
_VOLUME_TOLERANCE = 0.5
_MOST_COLUMNS_IN_SEGMENTS = 30


@dataclass(frozen=True, kw_only=True)
class Request:
    origin: Origin
    output: Path
    name: str | None = None  # by default, the file's
    columns: Sequence[str] = ()
    window: str | None = None
    every: str | None = None
    start: str | None = None
    labels: Sequence[str] = ()
    window_format: str | None = None
    unit: str | None = None
    one_row_each: bool = False  # the user has said that no person has two rows
    hide_membership: bool = False
    public: bool = False
    dataset: str | None = None
    history: bool | None = None  # as the reference, or else a fixed one. None: init chooses
    dialect: Mapping[str, str] = field(default_factory=dict)  # keys of the config's `data`, such as encoding
    title_lines: int = 0
    header: bool = False  # the user has said that a text file's first line holds names
    model: Mapping[str, Any] = field(default_factory=dict)  # keys of the config's `model`
    # Once `described`:
    defaults: dict[str, Any] = field(default_factory=dict)  # of the folder, which the monitor will inherit
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of the table's columns
    zone: str | None = None  # that the window column's type names

    def described(self) -> Self:
        """With the table's header read, and each column named as it is there."""
        self._require_room()
        asked = self._with_defaults()
        of_model = asked._columns_of_model()
        typed = [name for name in (asked.window, asked.unit, *asked.columns, *of_model.values()) if name]
        schema = describe(asked.table_alone, None if self.header or self.public else typed, self.title_lines)
        if schema is None and not self.columns:
            raise InputError(
                "JSON has no header, and with --hide-membership its rows' keys may not be shown. Name each "
                "column to watch with --column."
            )
        schema = dict.fromkeys(typed) if schema is None else schema
        kinds: dict[str, Kind] = {
            name: kind_of(dtype) if dtype else "untyped" for name, dtype in schema.items()
        }
        window = asked.window and _as_in_header(asked.window, kinds)
        zone = getattr(schema.get(window or ""), "time_zone", None)
        asked = replace(
            asked,
            kinds=kinds,
            window=window,
            zone=zone if zone and zone != "UTC" and zone in available_timezones() else None,
            unit=asked.unit and _as_in_header(asked.unit, kinds),
            columns=[_as_in_header(name, kinds) for name in self.columns],
            model={**self.model, **{key: _as_in_header(name, kinds) for key, name in of_model.items()}},
        )
        asked._require_unit()
        return asked

    def _columns_of_model(self) -> dict[str, str]:
        """By key. Raises InputError, before any charge, if the model's options do not go together."""
        try:
            if self.model:
                Model.model_validate(self.model)
        except ValidationError as error:
            raise InputError(f"The model's options have problems:\n{describe_problems(error)}") from None
        return {
            key: self.model[key] for key in ("score", "label", "prediction", "actual") if key in self.model
        }

    def _with_defaults(self) -> Self:
        """What the folder's defaults say of privacy holds for init too."""
        if not (file := defaults_beside(self.output)):
            return self
        asked = replace(self, defaults=read_defaults(file))
        hidden = str(asked.default("data", "hide_membership")).lower() in ("true", "yes", "on", "y", "t", "1")
        return replace(
            asked,
            window=self.window or asked.default("data", "window", "column"),
            every=self.every or asked.default("data", "window", "every"),
            start=self.start or asked.default("data", "window", "start"),
            labels=self.labels or asked.default("data", "window", "labels") or (),
            unit=self.unit or asked.default("data", "unit", "column"),
            hide_membership=self.hide_membership or hidden,
            dataset=self.dataset or asked.default("budget", "dataset"),
        )

    def default(self, *key: str) -> Any:
        value: Any = self.defaults
        for step in key:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    @property
    def data(self) -> dict[str, Any]:
        """The keys of `data` that say where the table is, and how it is written."""
        own = {**self.origin.keys(self.output.parent), **self.dialect}
        return dict(with_defaults({"data": own}, self.defaults)["data"])

    @property
    def table_alone(self) -> Data:
        """With no windows or people."""
        keys = {key: value for key, value in self.data.items() if key not in ("window", "unit", "max_age")}
        try:
            keys["hide_membership"] = self.hide_membership
            return Data.model_validate(keys, context={"folder": self.output.absolute().parent})
        except ValidationError as error:
            raise InputError(f"These settings have problems:\n{describe_problems(error)}") from None

    @property
    def candidates(self) -> list[str]:
        """The columns that might be watched."""
        others = self.window, self.unit, *(() if self.columns else map(self.model.get, ("label", "actual")))
        return [name for name in dict.fromkeys(self.columns or self.kinds) if name not in others]

    def _require_unit(self) -> None:
        person = names.person_among(self.kinds)
        if person and not (self.unit or self.one_row_each or self.public):
            raise InputError(
                f"The column {person} is named like a person's id. If one person can have several rows, add "
                f"--unit {person}: otherwise they pay for each row, and their rows cause false alarms. If "
                f"every row is another person, add --unit {NO_UNIT}."
            )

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
            place={**self.origin.keys_to_write(self.output.parent), **self.dialect},
            entries=entries,
            segment=sites[0] if sites and 1 < len(watched) <= _MOST_COLUMNS_IN_SEGMENTS else None,
            person=names.person_among(self.kinds)
            or next(filter(names.is_identifier, self.kinds), "person_id"),
            untyped=any(entry.declaration == "TODO" for entry in watched),
            **{"found": None, "volume": _VOLUME_TOLERANCE} | facts,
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
