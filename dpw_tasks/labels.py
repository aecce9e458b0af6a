"""The order of windows that are known by their labels, which are public."""

import contextlib
import re
from collections.abc import Collection
from datetime import date
from typing import Any

from dpw_tasks.errors import InputError

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in range(3, 10)
}
_SEASONS = {"winter": 1, "spring": 2, "summer": 3, "autumn": 4, "fall": 4}
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d{2})"
_GAP, _NAME = r"[-/_.,' ]*", r"(?P<name>[a-z]{3,9})"
# Labels that name a period with its year last, or its month in words. The first form that fits holds.
_PERIODS = [
    re.compile(form)
    for form in (
        rf"{_NAME}(?:{_GAP}{_YEAR})?",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}(?:{_GAP}{_DAY})?",
        rf"(?:[a-z]{{3,9}},? )?{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"(?:[a-z]{{3,9}},? )?{_NAME}{_GAP}{_DAY}[-/_., ]+{_YEAR}",
        rf"(?:[qhst]|w|wk|week|quarter){_GAP}(?P<part>\d{{1,2}})[-/_.,' ]+(?:fy ?)?(?P<year>\d{{4}})",
        rf"[qh](?P<part>[1-4]){_GAP}(?:fy ?)?{_YEAR}",
        r"(?P<part>\d{1,2})(?:[-/._ ]|[qh] ?)(?P<year>(?:19|20)\d\d)",
    )
]
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})(?!\d)(.*)|(\d{1,2})/(\d{1,2})/(\d\d)()")


def _natural(label: str) -> list[Any]:
    """w2 comes before w10."""
    parts = re.split(r"([0-9]+)", label.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _full_year(digits: str) -> int:
    """Two digits stand for 1969 to 2068, as in strptime."""
    return int(digits) + (0 if len(digits) != 2 else 1900 if int(digits) >= 69 else 2000)


def _year_first(label: str) -> str:
    """`Jan 2024` as 2024-1-0, and `Q3 2023` as 2023-3-0. Any other label stays as it is."""
    for form in _PERIODS:
        if match := form.fullmatch(label.casefold()):
            found = match.groupdict()
            if part := found.get("part") or _MONTH_NUMBERS.get(found["name"]):
                return f"{_full_year(found['year'] or '0')}-{part}-{found.get('day') or 0}"
            if found["name"] in _SEASONS and found["year"]:
                return f"{_full_year(found['year'])}-{_SEASONS[found['name']]}-0"
    return label


def label_order(label: str) -> Any:
    return _natural(_year_first(label)), label


def is_between(window: str | None, first: str | None, last: str | None) -> bool:
    if window is None:
        return False
    place = label_order(window)[0]
    if first is not None and place < label_order(first)[0]:
        return False
    return last is None or place <= label_order(last)[0] or window.startswith((f"{last}-", f"{last}T"))


def labels_in_order(labels: Collection[str], column: str, start: str | None) -> tuple[str, ...]:
    """Labels such as 03/01/2024 are ordered as dates, where it cannot matter which number is the day."""
    dates = {
        label: [part for part in match.groups() if part is not None]
        for label in labels
        if (match := _DAY_AND_MONTH.fullmatch(label))
    }
    orders = set()
    for day, month in (0, 1), (1, 0):
        with contextlib.suppress(ValueError):
            written = {
                label: f"{date(_full_year(parts[2]), int(parts[month]), int(parts[day]))}{parts[3]}"
                for label, parts in dates.items()
            }
            orders.add(
                tuple(sorted(labels, key=lambda label: (label_order(written.get(label) or label), label)))
            )
    if len(orders) != 1 or _DAY_AND_MONTH.fullmatch(start or ""):
        raise InputError(
            f"The labels in {column} are dates, and their order depends on which number is the day. "
            "Set data.window.every, such as 1d or 1mo, and data.window.format, such as '%d/%m/%Y'."
        )
    return orders.pop()
