"""Readings on the terminal: one window's in full, or each column's trend over many."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from dpw_tasks.results import Estimate, Reading, Result
from dpw_tasks.wording import distance_words, window_name
from flows.terminal.console import new_table, plain

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_BLOCKS = 24
_COARSE = "Where a reading is too coarse, more rows, a higher epsilon or fewer columns would sharpen it."


def _tolerance(reading: Reading) -> str:
    if reading.tolerance is None:
        return "none"
    return (
        f"{100 * reading.tolerance:g}%"
        if reading.measure == "share"
        else f"{reading.tolerance:,.4g}"
        if reading.tolerance < 1000
        else f"{reading.tolerance:,.0f}"
    )


def _direction(reading: Reading) -> str:
    if reading.measure == "share" and reading.direction:
        return f"{reading.category or 'not listed'} {reading.direction}"
    return reading.direction or ""


def _share(share: Estimate) -> str:
    if share.high - share.low > 0.25:
        return "unclear"
    return f"{share.value:.1%}" if share.low > 0 else f"at most {max(share.high, 0.001):.1%}"


def _standing(reading: Reading) -> Text:
    if reading.within_tolerance:
        return plain("within", "green")
    past = reading.tolerance is not None and reading.distance.low > reading.tolerance
    return plain("past", "red") if past else plain("")


def readings_table(readings: Sequence[Reading]) -> Table:
    unreadable = any(reading.invalid.low > 0 for reading in readings)
    headers = ["column", "distance", "tolerance", "", "direction", "missing", *["invalid"] * unreadable]
    table = new_table(*headers, right=["tolerance", "missing", "invalid"])
    for reading in readings:
        shares = [reading.missing, *[reading.invalid] * unreadable]
        table.add_row(
            plain(reading.column), plain(distance_words(reading), "dim" if reading.coarse else ""),
            plain(_tolerance(reading)), _standing(reading), plain(_direction(reading)),
            *(plain(_share(share)) for share in shares),
        )  # fmt: skip
    return table


def _sparkline(series: Sequence[Reading | None], tolerance: float | None) -> Text:
    """A block stands for one window, or for the mean of several.

    A full one is the tolerance, or the largest.
    """
    step = -(-len(series) // _MOST_BLOCKS)
    groups = [series[start : start + step] for start in range(0, len(series), step)]
    values = [[each.distance.value for each in group if each and not each.coarse] for group in groups]
    means = [sum(own) / len(own) if own else None for own in values]
    top = max([tolerance or 0, *(mean for mean in means if mean is not None)]) or 1
    line = Text()
    for mean in means:
        if mean is None:
            line.append("·", "dim")
        else:
            line.append(
                _BLOCKS[min(int(len(_BLOCKS) * mean / top), len(_BLOCKS) - 1)],
                "red" if tolerance and mean > tolerance else "",
            )
    return line


def trends_table(results: Sequence[Result]) -> Table:
    """`results` are a monitor's, in the order of their windows. Some of them have readings."""
    read = [result for result in results if result.readings]
    by_window = [{reading.column: reading for reading in result.readings} for result in read]
    table = new_table(
        "column", "trend", window_name(read[0]), window_name(read[-1]), "tolerance", "", right=["tolerance"]
    )
    for last in read[-1].readings:
        series = [readings.get(last.column) for readings in by_window]
        first = plain(distance_words(series[0]) if series[0] else "")
        table.add_row(
            plain(last.column), _sparkline(series, last.tolerance), first, plain(distance_words(last)),
            plain(_tolerance(last)), _standing(last),
        )  # fmt: skip
    return table


def reading_notes(results: Sequence[Result]) -> list[str]:
    readings = [reading for result in results for reading in result.readings]
    standings = {_standing(reading).plain for reading in readings}
    notes = {
        '"within": the whole interval is inside the tolerance, which is evidence of no drift.': "within"
        in standings,
        '"past": the whole interval is outside it. An alarm needs stronger evidence than that.': "past"
        in standings,
        "A trend's full height is the tolerance, or its largest distance if that is more.": sum(
            bool(result.readings) for result in results
        )
        > 1,
        _COARSE: any(reading.coarse for reading in readings),
    }
    return [note for note, applies in notes.items() if applies]
