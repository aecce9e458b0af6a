"""What an alarm was about: each changed column's shares of rows, beside those of its reference."""

import math
import re
from dataclasses import dataclass

from dpw_tasks.outputs.report import drawing, text
from dpw_tasks.outputs.report.records import Record, Window
from dpw_tasks.outputs.report.settings import Column
from dpw_tasks.results import Bar, Change, Estimate

DETAILED_ALARMS = 12
_NUMBER = re.compile(r"-?[\d,]*\.?\d+(?:e[-+]?\d+)?")


@dataclass(frozen=True)
class Distribution:
    change: Change
    column: Column
    bars: list[Bar]

    @property
    def facts(self) -> list[str]:
        """What the change's own sentence may leave out."""
        change, column, facts = self.change, self.column, []
        if change.kind in ("shift", "spread", "tail", "category", "unclear") and column.declared:
            facts.append(f"Tolerance: {column.tolerance}.")
        if column.is_logarithmic and change.size and change.measure == "distance":
            facts.append(f"On that scale, this distance is {text.factor(change.size.value)}.")
            if change.before and change.after:
                before, after = (text.without_log(mean.value) for mean in (change.before, change.after))
                facts.append(
                    f"A typical value went from about {before} to {after} {column.measured_in or ''}".rstrip()
                    + "."
                )
        return facts

    @property
    def plot(self) -> drawing.Plot:
        return drawing.Plot(min(max(max(bar.current.high, bar.reference.high) for bar in self.bars), 1))


def detailed_alarms(alarms: list[Window], room: int) -> list[Window]:
    """The newest alarm, and as many earlier ones as fit in `room` charts."""
    chosen: list[Window] = []
    for alarm in alarms[::-1][:DETAILED_ALARMS]:
        room -= len(alarm.record.changes)
        if chosen and room < 0:
            break
        chosen.append(alarm)
    return chosen


def distributions(record: Record) -> list[Distribution]:
    # Results were first given readings when their bars became whole, and took the column's own units.
    old = "readings" not in record.result.model_fields_set
    shown = []
    for change in record.whole.explanation.changes if record.whole.explanation else []:
        column = (
            record.settings.column(change.columns[0]) if record.settings and change.columns else Column({})
        )
        bars = _mended(change.bars, column) if old and change.bars else change.bars
        shown.append(Distribution(change, column, bars))
    return shown


def _mended(bars: list[Bar], column: Column) -> list[Bar]:
    if column.is_logarithmic:
        return [bar.model_copy(update={"label": _NUMBER.sub(_without_log, bar.label)}) for bar in bars]
    if left_out := len(set(column.categories) - {bar.label for bar in bars}):
        rest = Bar(
            label=f"all other rows ({left_out} more of the categories)",
            current=_rest([bar.current for bar in bars]),
            reference=_rest([bar.reference for bar in bars]),
        )
        return [*bars, rest]
    return bars


def _without_log(number: re.Match[str]) -> str:
    return text.without_log(float(number[0].replace(",", "")))


def _rest(shares: list[Estimate]) -> Estimate:
    """Shares add up to 1. Their noise is independent and their sampling errors offset, so variances add."""
    value = 1 - sum(share.value for share in shares)
    half = math.hypot(*(max(share.high - share.value, share.value - share.low) for share in shares))
    low, middle, high = (min(max(end, 0), 1) for end in (value - half, value, value + half))
    return Estimate(value=middle, low=low, high=high)
