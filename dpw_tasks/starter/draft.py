"""Choose a starter monitor's columns, and write its file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from dpw_tasks.config import Data
from dpw_tasks.config.base import fold
from dpw_tasks.errors import InputError
from dpw_tasks.exact.parse.cells import Kind
from dpw_tasks.exact.sources.describe import describe_file
from dpw_tasks.starter.entries import Entry, from_type, is_identifier, scalar
from dpw_tasks.starter.public import from_public_cells


def write_starter(
    data: str,
    output: Path,
    *,
    window: str | None = None,
    columns: Sequence[str] = (),
    public: bool = False,
    dialect: Mapping[str, str] | None = None,
    title_lines: int = 0,
) -> int:
    """Write a monitor for the table at `data`, with TODO for what its user must declare.

    `dialect` holds keys of the config's `data` section, such as encoding. An existing file is left alone.
    Returns how many columns the table has.
    """
    dialect = dialect or {}
    kinds = describe_file(data, title_lines, **dialect)
    window = window and _as_in_header(window, kinds)
    chosen = [_as_in_header(name, kinds) for name in columns]
    entries = [from_type(name, kinds[name]) for name in dict.fromkeys(chosen or kinds) if name != window]
    if not chosen:
        entries = [
            replace(entry, left_out="an identifier, by its name") if is_identifier(entry.name) else entry
            for entry in entries
        ]
    if public:
        entries = _filled_in(entries, Data.model_validate({"path": data, **dialect}), kinds)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dpw_tasks.starter", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["scalar"] = scalar
    text = templates.get_template("monitor.yaml.jinja").render(
        name=output.stem,
        path=data if "://" in data or Path(data).is_absolute() else os.path.relpath(data, output.parent),
        dialect=dialect,
        window=window,
        window_is_time=window and kinds[window] == "time",
        person=next(filter(is_identifier, kinds), "person_id"),
        entries=entries,
        public=public,
        untyped=any(entry.declaration == "TODO" and not entry.left_out for entry in entries),
    )
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(
            f"{output} exists already, and was left alone. Name another with --output."
        ) from None
    except OSError as error:
        raise InputError(f"The monitor cannot be written to {output}: {error.strerror}.") from None
    return len(kinds)


def _as_in_header(name: str, kinds: Mapping[str, Kind]) -> str:
    matches = [name] if name in kinds else [known for known in kinds if fold(known) == fold(name)]
    if not matches:
        raise InputError(f"There is no column {name}. The columns are: {', '.join(kinds)}.")
    return matches[0]


def _filled_in(entries: list[Entry], data: Data, kinds: Mapping[str, Kind]) -> list[Entry]:
    watched = {entry.name: kinds[entry.name] for entry in entries if not entry.left_out}
    filled = {entry.name: entry for entry in from_public_cells(data, watched)} if watched else {}
    return [filled.get(entry.name, entry) for entry in entries]
