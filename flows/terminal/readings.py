"""Readings on the terminal: the newest window's figures, and each column's trend if there are more."""

from collections.abc import Callable, Sequence
from statistics import fmean

from rich.table import Table
from rich.text import Text

from dpw_tasks import wording
from dpw_tasks.results import Reading, Result
from flows.terminal.console import new_table, plain

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_BLOCKS, _WHOLE_NAMES = 16, 30
_STYLES = {"within": "green", "usual": "green", "past": "red", "high": "red", "low": "red"}
_UNUSUAL = '"high", "low": outside the usual range for that window. An alarm needs stronger evidence.'
_MEANINGS: dict[str | None, str] = {
    "within": '"within": the whole interval is inside the tolerance, which is evidence of no drift.',
    "past": '"past": the whole interval is past the tolerance. An alarm needs stronger evidence than that.',
    "high": _UNUSUAL,
    "low": _UNUSUAL,
}
_NOISY = "Where a reading is too noisy, more rows, a higher epsilon or fewer columns would sharpen it."

Series = Sequence[Reading | None]  # one column's, by window


def _blocks(series: Series, value_of: Callable[[Reading], float | None]) -> list[float | None]:
    """A block stands for one window, or for the mean of several."""
    step = -(-len(series) // _MOST_BLOCKS)
    values = [each and value_of(each) for each in series]
    groups = (values[start : start + step] for start in range(0, len(values), step))
    known = ([value for value in group if isinstance(value, float)] for group in groups)
    return [fmean(group) if group else None for group in known]


def _sparkline(blocks: list[float | None], bottom: float, top: float, red_above: float | None = None) -> Text:
    line = Text()
    for block in blocks:
        if block is None:
            line.append("·", "dim")
        else:
            height = int(len(_BLOCKS) * (block - bottom) / (top - bottom or 1))
            line.append(
                _BLOCKS[min(height, len(_BLOCKS) - 1)], "red" if red_above and block > red_above else ""
            )
    return line


def _distance_trend(series: Series, last: Reading) -> Text:
    blocks = _blocks(series, lambda reading: None if reading.coarse else reading.distance.value)
    limit = None if last.against_history else last.tolerance
    return _sparkline(blocks, 0, max(last.tolerance or 0, *(each or 0 for each in blocks)), limit)


def _level_trend(series: Series, last: Reading) -> Text:
    """Its height takes in the usual range, so that noise looks flat."""
    blocks = _blocks(
        series,
        lambda reading: reading.level.value if reading.level and not wording.is_too_noisy(reading) else None,
    )
    ends = [each for each in blocks if each is not None]
    for reading in series:
        if reading and wording.usual_words(reading):
            last = reading
    ends += [last.usual.low, last.usual.high] if last.usual else []
    return _sparkline(blocks, min(ends, default=0), max(ends, default=0))


def _cells(series: Series, last: Reading, names: tuple[str, str]) -> dict[str, Text]:
    """By heading. `names` are those of the first window and the last."""
    several, stands = len(series) > 1, wording.standing(last) or ""
    by_level = last.against_history and any(each and each.level for each in series)
    cells = {"column": plain(last.column)}
    if several:
        cells["trend"] = (_level_trend if by_level else _distance_trend)(series, last)
    if last.against_history:
        unnamed = last.measure == "share" and not (last.level or last.coarse) and wording.distance_words(last)
        figure = f"{unnamed} moved" if unnamed else wording.level_words(last)
        cells[names[1] if several else "mean or share"] = plain(figure)
        cells["usual range"] = plain(wording.usual_words(last))
    else:
        if several:
            cells[f"{names[0]} "] = plain(wording.distance_words(series[0]) if series[0] else "")
        cells[names[1] if several else "distance"] = plain(wording.distance_words(last), "dim" * last.coarse)
        cells["tolerance"] = plain(wording.tolerance_words(last))
    cells[""] = plain(stands, _STYLES.get(stands, ""))
    if not several:
        if not last.against_history:
            cells["direction"] = plain(wording.direction_words(last))
            cells["mean or share"] = plain(wording.level_words(last))
        shares = wording.plain_shares(last)
        for name in ("missing", "invalid", "outside"):
            cells[name] = plain(f"{shares[name].value:.1%}" if name in shares else "")
    return cells


def readings_table(results: Sequence[Result]) -> Table:
    """Of a monitor's results that have readings, in window order. Empty columns are left out."""
    by_window = [{reading.column: reading for reading in result.readings} for result in results]
    names = wording.window_name(results[0]), wording.window_name(results[-1])
    rows = [
        _cells([each.get(last.column) for each in by_window], last, names) for last in results[-1].readings
    ]
    headers = [header for header in rows[0] if any(row.get(header) for row in rows)]
    table = new_table(*headers, right=["tolerance", "missing", "invalid", "outside"])
    table.columns[0].min_width = min(max(len(row["column"]) for row in rows), _WHOLE_NAMES)
    for row in rows:
        table.add_row(*(row.get(header) for header in headers))
    return table


def column_notes(result: Result) -> list[str]:
    """What the table's cells have no room for."""
    notes, clipped = [], []
    for reading in result.readings:
        no_level = reading.against_history and reading.level is None
        if no_level and "outside" in wording.plain_shares(reading):
            notes.append(f"{reading.column}: no mean is known, since rows lie outside its bounds.")
        left_out = "" if no_level else wording.left_out(reading)
        clipped += [reading.column] * bool(left_out and not reading.within_tolerance)
        said = [wording.slow_drift(reading), left_out * reading.within_tolerance]
        notes += [f"{reading.column}: {'; '.join(filter(None, said))}."] * any(said)
    if clipped:
        notes.append(
            f"Measured without the far ends of their bounds: {', '.join(clipped)}. The report has the ranges."
        )
    return notes


def reading_notes(results: Sequence[Result]) -> list[str]:
    """How to read the tables of these results' monitors."""
    read = [result for result in results if result.readings]
    readings = [
        each for result in {result.monitor: result for result in read}.values() for each in result.readings
    ]
    fixed = [reading for reading in readings if not reading.against_history]
    notes = [_MEANINGS.get(wording.standing(reading)) for reading in readings]
    if len(read) > 1 and fixed:
        notes.append("A trend's full height is the tolerance, or its largest distance if that is more.")
    if len(fixed) < len(readings):
        notes.append("A column's figure is its mean, or the share of rows in its commonest listed category.")
    if any(reading.against_history and wording.is_too_noisy(reading) for reading in readings):
        notes.append("The columns that an alarm names get most of the epsilon, so others may be noisy.")
    if any(reading.coarse for reading in fixed):
        notes.append(_NOISY)
    return list(dict.fromkeys(filter(None, notes)))
