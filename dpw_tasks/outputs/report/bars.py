"""What an alarm was about: each changed column's shares of rows, beside those of its reference."""

from dataclasses import dataclass

from dpw_tasks import wording
from dpw_tasks.outputs.report import drawing, text
from dpw_tasks.outputs.report.records import Record, Window
from dpw_tasks.outputs.report.settings import Column
from dpw_tasks.results import Bar, Change

DETAILED_ALARMS = 12


@dataclass(frozen=True)
class Distribution:
    change: Change
    column: Column
    bars: list[Bar]
    learns: bool  # it was judged against history

    @property
    def facts(self) -> list[str]:
        """What the change's own sentence may leave out."""
        change, column, facts = self.change, self.column, []
        if change.kind in ("shift", "spread", "tail", "category", "unclear") and column.declared:
            facts += [] if self.learns else [f"Tolerance: {column.tolerance}."]
        if change.severity:
            facts.append(f"Severity: {wording.severity(change.severity)} times its limit.")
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
    """The first alarm, and as many of the next as fit in `room` charts."""
    chosen: list[Window] = []
    for alarm in list(dict.fromkeys(alarms))[:DETAILED_ALARMS]:
        room -= len(alarm.record.changes)
        if chosen and room < 0:
            break
        chosen.append(alarm)
    return chosen


def distributions(record: Record) -> list[Distribution]:
    shown = []
    for change in record.whole.explanation.changes if record.whole.explanation else []:
        column = (
            record.settings.column(change.columns[0]) if record.settings and change.columns else Column({})
        )
        shown.append(
            Distribution(change, column, change.bars, bool(record.settings and record.settings.learns))
        )
    return shown
