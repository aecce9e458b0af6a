"""Find the configured columns in a header."""

import difflib
from collections.abc import Iterable, Sequence

from dpw_tasks.config.base import fold
from dpw_tasks.errors import InputError


def absent_from(header: Iterable[str], names: Iterable[str]) -> list[str]:
    present = {fold(name) for name in header}
    return [name for name in names if fold(name) not in present]


def find_columns(header: Sequence[str], names: Iterable[str], where: str) -> dict[str, int]:
    """Each name's place: where it stands exactly, or else in another letter case or with stray spaces.

    The message for a missing name quotes the header, so pass only a line that is known to be one.
    """
    places: dict[str, list[int]] = {}
    for place, name in enumerate(header):
        places.setdefault(fold(name), []).append(place)
    found, problems = {}, []
    for name in names:
        alike = places.get(fold(name), [])
        matches = [place for place in alike if header[place] == name] or alike
        if len(matches) == 1:
            found[name] = matches[0]
        elif matches:
            problems.append(f"The column {name} appears {len(matches)} times in {where}: rename all but one.")
        else:
            close = difflib.get_close_matches(fold(name), places, 1)
            hint = f" Did you mean {header[places[close[0]][0]]}?" if close else ""
            problems.append(f"There is no column {name} in {where}.{hint}")
    if problems:
        raise InputError("\n".join(problems))
    return found
