"""Find the configured columns in a header."""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from dpw_tasks.config.base import fold
from dpw_tasks.errors import InputError

# File after file has the same header, so the last few answers are kept.
_remembered = lru_cache(maxsize=8)


def absent_from(header: Iterable[str], names: Iterable[str]) -> list[str]:
    return list(_absent_from(tuple(header), tuple(names)))


@_remembered
def _absent_from(header: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    present = {fold(name) for name in header}
    return tuple(name for name in names if fold(name) not in present)


@_remembered
def _matches(header: tuple[str, ...], names: tuple[str, ...]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(header):
        places.setdefault(fold(name), []).append(place)
    alike = {name: places.get(fold(name), []) for name in names}
    return {name: [place for place in own if header[place] == name] or own for name, own in alike.items()}


def no_such_column(name: str, header: Sequence[str], where: str) -> str:
    """The message quotes the header, so pass only a line that is known to be one."""
    written = {fold(other): other for other in reversed(header)}
    close = difflib.get_close_matches(fold(name), written, 1)
    return f"There is no column {name} in {where}." + (f" Did you mean {written[close[0]]}?" if close else "")


def find_columns(header: Sequence[str], names: Iterable[str], where: str) -> dict[str, int]:
    """Each name's place: where it stands exactly, or else in another letter case or with stray spaces.

    The message for a missing name quotes the header, so pass only a line that is known to be one.
    """
    found, problems = {}, []
    for name, matches in _matches(tuple(header), tuple(names)).items():
        if len(matches) == 1:
            found[name] = matches[0]
        elif matches:
            problems.append(f"The column {name} appears {len(matches)} times in {where}: rename all but one.")
        else:
            problems.append(no_such_column(name, header, where))
    if problems:
        raise InputError("\n".join(problems))
    return found


def form_of(text: str) -> str:
    """How a label is written: 9999-aaa for 2024-Mar."""
    return re.sub(r"[0-9]", "9", re.sub(r"[^\W\d_]", "a", text))
