"""Column names for `dpw init`, which has no config to say what they are. A line in doubt is never shown."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dpw_tasks.errors import InputError
from dpw_tasks.sources.parse.cells import BROKEN

_LIKE_A_VALUE = re.compile(r"^[\W\dTZ]*\d[\W\dTZ]*$|^[+-]?[\d.]+e[+-]?\d+$|\w@\w")
_YEAR = re.compile(r"(19|20)\d\d")
_ROWS_TO_SHOW_A_KEY = 10

Line = list[str]


def _most(outcomes: Sequence[Any]) -> bool:
    return 2 * sum(map(bool, outcomes)) > len(outcomes)


def _width(line: Line) -> int:
    return sum(map(bool, line))


def _is_header(titles: list[Line], line: Line, rows: list[Line]) -> bool:
    names = [name for name in line if name]
    below = {
        name: [row[place] for row in rows if place < len(row) and row[place]]
        for place, name in enumerate(line)
        if name
    }
    # A year may name a column, beside a name that is a word, unless the cells below it are years too.
    values = [name for name in names if _LIKE_A_VALUE.search(name)]
    if len(below) < len(names) or len(values) == len(names):
        return False
    if any(not _YEAR.fullmatch(name) or _most([*map(_YEAR.fullmatch, below[name])]) for name in values):
        return False
    if (values or titles) and any(name in below[name] for name in names if name not in values):
        return False
    if not titles:
        return True
    if len(names) > max(map(_width, titles)):
        return not _most([len(row) < len(names) for row in rows])  # or it is one cell that holds a comma
    # A skipped line is wide enough to be the header itself. Only words above several columns of numbers
    # show that this line is no row.
    return sum(_most([*map(_LIKE_A_VALUE.search, cells)]) for cells in below.values()) > 1


def header_of(lines: Iterable[Line], where: str, title_lines: int) -> list[str]:
    """The first line past the title that is not blank. To search further would be to pick a private row."""
    filled = [cells for line in lines if any(cells := [cell.strip() for cell in line])]
    line = filled[title_lines] if title_lines < len(filled) else []
    if any(BROKEN in name or "\0" in name for name in line):
        raise InputError(
            f"{where} is in another encoding: name it with --encoding, such as cp1252 or utf-16."
        )
    if not _is_header(filled[:title_lines], line, filled[title_lines + 1 :]):
        if title_lines:
            raise InputError(
                f"The line of {where} after the title may be a row and not a header, so it is not shown. "
                "Check --title-lines, or write the monitor by hand."
            )
        raise InputError(
            f"{where} does not seem to begin with a header, so its first line is not shown. Add a line "
            "of distinct column names, skip a title with --title-lines, or write the monitor by hand."
        )
    return [name for name in line if name]


def common_keys(objects: Sequence[Mapping[str, Any] | None]) -> list[str]:
    """The keys that many rows hold, sorted: a rare key, or the order of first sight, tells of one row."""
    holders = Counter(key for record in objects for key in record or ())
    needed = min(_ROWS_TO_SHOW_A_KEY, len(objects) // 2 + 1)
    return sorted(key for key, count in holders.items() if count >= needed)
