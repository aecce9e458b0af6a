"""Is a window's number of rows usual? Row counts are public or already released, so the answer costs nothing.

Rows are taken to arrive as a Poisson process. Given the total of a window's and its reference's rows, the
window's are then binomial, with a chance that only their lengths and the ratio of their rates decide. That
gives an exact test of whether the ratio is past the tolerance, which allows for chance on both sides.

With `hide_membership` the counts are noised ones. Half of alpha then bounds their errors, and the test takes
the counts within those bounds that depart least.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from dpw_tasks.config import Monitor
from dpw_tasks.engine.series import Series
from dpw_tasks.errors import InputError
from dpw_tasks.noised_rows import error_bound, seems_empty
from dpw_tasks.results import CONFIDENCE, Change, Estimate
from dpw_tasks.windows import Window

_Z = 1.96
_RECENT = 3  # windows, of which the middle one is the usual: one bad day does not set the standard


def require_support(monitor: Monitor) -> None:
    if monitor.volume and monitor.data.window is None:
        raise InputError("volume needs data.window: it compares the number of rows in windows.")
    if monitor.volume and (monitor.reference.distribution or monitor.reference.path):
        raise InputError(
            "volume needs a reference of the table's own windows (window, from and to, lag or history). "
            "A distribution or another file does not say how many rows a window usually has."
        )


def _rows(window: Window) -> int:
    return window.rows + window.left_out


# What is counted in a window. With `unit` its people are counted too, since either can go wrong alone.
SIZES: dict[str, Callable[[Window], int | None]] = {
    "rows": lambda window: _rows(window) if window.loaded_rows is None else window.loaded_rows,
    "people": lambda window: None if window.loaded_rows is None else _rows(window),
}


def volume_change(
    window: Window, noun: str, ratio: float, ends: tuple[float, float], severity: float
) -> Change:
    """Figures are rounded, so that an alert gives no exact count."""
    value, low, high = (float(f"{each:.2g}") for each in (ratio, *ends))
    if seems_empty(window) and not window.left_out:
        words = f"The window is missing: it has {'few rows or none' if window.noise else 'no rows'}."
    elif value < 0.01:
        words = f"The window has under 1% of the usual number of {noun}."
    elif value < 1:
        words = f"The window has about {value:.0%} of the usual number of {noun}."
    else:
        words = f"The window has about {value:,.15g} times the usual number of {noun}."
    return Change(
        columns=[], kind="volume", direction="up" if ratio > 1 else "down", measure="ratio", summary=words,
        size=Estimate(value=value, low=low, high=high), severity=float(f"{max(severity, 1):.2g}"),
    )  # fmt: skip


@dataclass(frozen=True)
class _Comparison:
    window: Window
    usual: Sequence[Window]
    noun: str

    def _size(self, window: Window) -> int:
        size = SIZES[self.noun](window)
        return _rows(window) if size is None else size

    @property
    def exposure(self) -> float:
        """The window's length, over that of the reference's windows together."""
        return self.window.seconds / sum(each.seconds for each in self.usual)

    def _counts(self, chance: float, towards: int) -> tuple[float, float]:
        """The window's rows and the reference's, each moved by its error to send the ratio up or down."""
        rows = self._size(self.window) + towards * error_bound([self.window], chance)
        theirs = sum(map(self._size, self.usual)) - towards * error_bound(self.usual, chance)
        return max(rows, 0), max(theirs, 0)

    def departs(self, tolerance: float, alpha: float) -> bool:
        from scipy.special import betainc

        def share(ratio: float) -> float:
            return ratio * self.exposure / (1 + ratio * self.exposure)

        each_way, each_error = alpha / (4 if self.window.noise else 2), alpha / 8
        rows, theirs = self._counts(each_error, +1)
        # However wide the tolerance, a window may not be missing.
        fewest = max(1 - tolerance, 0.5) if self._missing else 1 - tolerance
        if fewest > 0 and theirs > 0 and betainc(theirs, rows + 1, 1 - share(fewest)) <= each_way:
            return True
        rows, theirs = self._counts(each_error, -1)
        return bool(rows > 0 and betainc(rows, theirs + 1, share(1 + tolerance)) <= each_way)

    @property
    def _missing(self) -> bool:
        return seems_empty(self.window) and not self.window.left_out

    def change(self, tolerance: float) -> Change:
        tail = (1 - CONFIDENCE) / 4
        (rows, theirs), most, least = (self._counts(tail, towards) for towards in (0, +1, -1))
        if not most[1]:
            words = "The window has many rows, at a time when there are usually none."
            return Change(columns=[], kind="volume", direction="up", severity=1, summary=words)
        ratio, spread = rows / theirs / self.exposure, _Z * math.sqrt(1 / max(rows, 1) + 1 / theirs)
        high = most[0] * math.exp(spread if rows else 0) or -math.log(1 - CONFIDENCE)
        ends = least[0] / least[1] * math.exp(-spread) / self.exposure, high / most[1] / self.exposure
        allowed = min(tolerance, 0.5) if self._missing else tolerance
        return volume_change(self.window, self.noun, ratio, ends, abs(ratio - 1) / allowed)


class VolumeCheck:
    """`reference` holds the windows of a fixed reference, and nothing for a rolling one."""

    def __init__(
        self, monitor: Monitor, alpha: float, series: Series, reference: Sequence[Window], accepted: bool
    ) -> None:
        assert monitor.volume and monitor.data.window
        self._tolerance, self._series = monitor.volume.tolerance, series
        self._alpha = alpha / (len(SIZES) if monitor.data.unit else 1)
        self._accepted, self._reference = accepted, list(reference)
        if reference and series.periodic:  # with its empty periods, such as weekends
            held = {series.key_of(window): window for window in reference}
            keys = range(min(held), max(held) + 1)
            self._reference = [held.get(key) or series.period(key) for key in keys]
        self._seasons: dict[object, list[Window]] = {}
        for window in self._reference:
            for season in self._seasons_of(window):
                self._seasons.setdefault(season, []).append(window)
        by, lag = monitor.data.window, monitor.reference.lag or 1
        a_week = timedelta(weeks=1) / by.period if by.timed and isinstance(by.period, timedelta) else 1
        self._cycle = lag if lag > 1 or a_week % 1 else int(a_week)

    def _seasons_of(self, window: Window) -> list[object]:
        """From the most alike: its time of the week, its time of the day, and any time."""
        start = self._series.local_start(window)
        return [(start.weekday(), start.time()), start.time(), None] if start else [None]

    def change(self, window: Window, index: int) -> Change | None:
        """`index` is the window's own, or if it has no rows, the next one's."""
        seasons = self._seasons_of(window)
        standards = [self._seasons[season] for season in seasons if season in self._seasons][:1]
        if not self._reference:
            standards = [self._lately(index), self._cycles_before(window)]
        elif self._accepted and seasons[0] not in self._seasons:  # one accepted day shows no other weekday
            standards.append(self._cycles_before(window))
        standards = [
            usual
            for usual in standards
            if window.seconds
            and any(each.seconds for each in usual)
            and all(each.counted for each in (window, *usual))
        ]
        for noun in self._nouns(window, standards):
            comparisons = [_Comparison(window, usual, noun) for usual in standards]
            if comparisons and all(each.departs(self._tolerance, self._alpha) for each in comparisons):
                return comparisons[0].change(self._tolerance)
        return None

    @staticmethod
    def _nouns(window: Window, standards: list[list[Window]]) -> list[str]:
        """A released reference whose rows are gone is known only by its people."""
        if window.loaded_rows is None:
            return ["rows"]
        gone = any(each.rows and each.loaded_rows is None for usual in standards for each in usual)
        return ["people"] if gone else list(SIZES)

    def _lately(self, index: int) -> list[Window]:
        recent: list[Window] = []
        while len(recent) < _RECENT and (previous := self._series.previous(index)) is not None:
            recent.append(self._series.windows[index := previous])
        return _middle(recent)

    def _cycles_before(self, window: Window) -> list[Window]:
        series = self._series
        if not series.periodic or self._cycle == 1:
            return []
        key, first = series.key_of(window), series.key_of(series.windows[series.regular[0]])
        return _middle(
            [series.period(each) for each in range(key - self._cycle, first - 1, -self._cycle)[:_RECENT]]
        )


def _middle(windows: list[Window]) -> list[Window]:
    timed = [window for window in windows if window.seconds and window.counted]
    return sorted(timed, key=lambda window: _rows(window) / window.seconds)[len(timed) // 2 :][:1]
