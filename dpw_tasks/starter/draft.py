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
from dpw_tasks.starter import lengths, names
from dpw_tasks.starter.entries import from_type, scalar
from dpw_tasks.starter.public import from_public_cells

_MOST_COLUMNS_IN_SEGMENTS = 30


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
    length = lengths.from_type(kinds.get(window or ""))
    if public:
        looked_at = [entry.name for entry in entries if not entry.left_out] + ([window] if window else [])
        if looked_at:
            settings = Data.model_validate({"path": data, **dialect})
            filled, found = from_public_cells(
                settings, {n: kinds[n] for n in looked_at}, window, bool(chosen)
            )
            entries, length = [filled.get(entry.name, entry) for entry in entries], found or length
    elif not chosen:
        entries = [
            replace(entry, left_out="an identifier, by its name")
            if names.is_identifier(entry.name)
            else entry
            for entry in entries
        ]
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
        name=output.stem,
        path=data if "://" in data or Path(data).is_absolute() else os.path.relpath(data, output.parent),
        dialect=dialect,
        window=window,
        length=length,
        segment=sites[0] if sites and 1 < len(watched) <= _MOST_COLUMNS_IN_SEGMENTS else None,
        person=next(filter(names.is_personal, kinds), None)
        or next(filter(names.is_identifier, kinds), "person_id"),
        entries=entries,
        public=public,
        untyped=any(entry.declaration == "TODO" for entry in watched),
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
