"""Column names for `dpw init`, which has no config to say what they are. A line in doubt is never shown."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from dpw_tasks.config.base import fold
from dpw_tasks.errors import InputError
from dpw_tasks.sources.parse.cells import BROKEN

_ROWS_TO_SHOW_A_KEY = 2, 10  # in the smallest table, and in any other


def header_of(
    lines: Iterable[list[str]], where: str, title_lines: int, known: Collection[str] | None
) -> list[str]:
    """The first line past the title that is not blank, if it holds one of the `known` names.

    A row of text looks just like a header, so only the user can tell them apart. With None, they have.
    """
    filled = [cells for line in lines if any(cells := [cell.strip() for cell in line])]
    line = filled[title_lines] if title_lines < len(filled) else []
    if any(BROKEN in name or "\0" in name for name in line):
        raise InputError(
            f"{where} is in another encoding: name it with --encoding, such as cp1252 or utf-16."
        )
    if not line:
        raise InputError(f"{where} has no line of column names.")
    if known is not None and set(map(fold, known)).isdisjoint(map(fold, line)):
        doubt = f"names no column {' or '.join(known)}" if known else "may be a row"
        raise InputError(
            f"The first line of {where}{' after its title' * bool(title_lines)} {doubt}, so it is not shown. "
            "If it holds the columns' names, add --header, or name one of them with --window. If it is a "
            "title, skip it with --title-lines."
        )
    return [name for name in line if name]


def common_keys(objects: Sequence[Mapping[str, Any] | None]) -> list[str]:
    """The keys that many rows hold, sorted: a rare key, or the order of first sight, tells of one row."""
    holders = Counter(key for record in objects for key in record or ())
    least, most = _ROWS_TO_SHOW_A_KEY
    needed = min(max(len(objects) // 2 + 1, least), most)
    return sorted(key for key, count in holders.items() if count >= needed)
