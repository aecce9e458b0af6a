"""Read a whole table into plain lists, for tests to compare."""

import math
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from dpw_tasks.config import Data
from dpw_tasks.config.columns import Columns
from dpw_tasks.counting.windows.windowed import WindowedTable, split_into_windows
from dpw_tasks.sources.rows import Numbers, Rows
from dpw_tasks.sources.table import open_table

NUMBER = {"bounds": [0, 100]}
LETTER = {"categories": ["a", "b", "c"]}
COLUMNS = {"x": NUMBER, "kind": LETTER}
MISSING, INVALID, UNLISTED = "<missing>", "<invalid>", "<unlisted>"


def declared(columns: Mapping[str, Any]) -> dict:
    return TypeAdapter(Columns).validate_python(dict(columns))


def cells_of(rows: Rows, columns: dict) -> list[tuple]:
    """Each row as a tuple of numbers, listed categories and the three marks."""
    lists = []
    for name, cells in rows.columns.items():
        if isinstance(cells, Numbers):
            invalid = np.zeros(rows.size, bool) if cells.invalid is None else cells.invalid
            pairs = zip(cells.values.tolist(), invalid, strict=True)
            lists.append(
                [INVALID if bad else MISSING if math.isnan(value) else value for value, bad in pairs]
            )
        else:
            names = [*columns[name].categories, UNLISTED, MISSING, INVALID]
            lists.append([names[code] for code in cells])
    return list(zip(*lists, strict=True))


def windowed_of(
    where: Path | str | None, columns: Mapping[str, Any] = COLUMNS, now: datetime | None = None, **data: Any
) -> WindowedTable:
    frame = data.pop("frame", None)
    settings = Data.model_validate(data if where is None else {"path": str(where), **data})
    return split_into_windows(
        open_table(settings if frame is None else settings.with_frame(frame), declared(columns)), now
    )


def by_window(windowed: WindowedTable, wanted: set[int] | None = None) -> dict[str | None, list[tuple]]:
    wanted = set(range(len(windowed.windows))) if wanted is None else wanted
    found: dict[str | None, list[tuple]] = {windowed.windows[index].label: [] for index in sorted(wanted)}
    for shard in windowed.shards:
        for rows, windows in shard.batches(wanted):
            indexes = np.broadcast_to(windows, rows.size)
            for row, index in zip(cells_of(rows, windowed.table.columns), indexes, strict=True):
                found[windowed.windows[index].label].append(row)
    assert [len(rows) for rows in found.values()] == [windowed.windows[i].rows for i in sorted(wanted)]
    return found


def saved(folder: Path, content: str | bytes, name: str = "table.csv") -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(where: Path | str | None, columns: Mapping[str, Any] = COLUMNS, **data: Any) -> list[tuple]:
    return [row for rows in by_window(windowed_of(where, columns, **data)).values() for row in rows]


def monitor_file(folder: Path, **sections: str) -> Path:
    """A valid config, but for the sections given as YAML."""
    usual = {
        "name": "m",
        "data": "{path: table.csv}",
        "columns": "{x: {bounds: [0, 100]}, kind: {categories: [a, b, c]}}",
        "reference": "{path: table.csv, public: true}",
        "test": "{epsilon: 1}",
        "budget": "{epsilon: 10}",
    }
    return saved(folder, "".join(f"{key}: {value}\n" for key, value in (usual | sections).items()), "m.yaml")
