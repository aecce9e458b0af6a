"""The map of a monitor: its windows from left to right, and a strip for the verdict and for each column."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from statistics import median

from dpw_tasks.outputs.report import drawing, text
from dpw_tasks.outputs.report.monitor import MonitorView, Version
from dpw_tasks.outputs.report.records import Point, Window
from dpw_tasks.outputs.report.states import LOOKS
from dpw_tasks.results import Status

CHARTED_WINDOWS = 400
SEGMENT_STRIPS = 20
_FIRST_WINDOWS = 28
SHARES = {"missing": "missing cells", "invalid": "invalid cells", "outside": "values outside the bounds"}

# Distance as a share of tolerance: where each shade ends.
_SHADE_ENDS = (0.25, 0.5, 1, 2)
# The class of each kind of cell in the style sheet, and its words in the key.
SHADES = {
    "shade0": "under ¼",
    "shade1": "to ½",
    "shade2": "to 1",
    "shade3": "to 2",
    "shade4": "over 2",
}
USUAL_SHADES = {"inside": "inside", "outside": "outside", "far-outside": "far outside"}
VERDICTS = {
    "alarm": "drift",
    "accepted": "drift, since accepted",
    "calm": "no evidence of drift",
    "waiting": "still learning",
    "broken": "invalid data",
    "untested": "not tested",
}
OTHER_CELLS = {
    "near-zero": "no tolerance set; no clear change",
    "off-zero": "no tolerance set; it has moved",
    "coarse": "too noisy to read",
    "no-range": "nothing to show",
    "pooled": "windows tested together",
}


@dataclass(frozen=True)
class Strip:
    label: str
    cells: dict[str, list[int]]  # the places of each kind of cell
    marks: list[int]
    columns: Sequence[str] = ()  # of a change within a segment
    chart: str | None = None  # the id of its newest alarm's chart


def _shade(reading: Point) -> str:
    """A coarse reading is shaded only if even the low end of its interval is past the tolerance."""
    if reading.against_history:
        unusual = reading.unusual
        return "no-range" if unusual is None else list(USUAL_SHADES)[bisect_left((1, 2), unusual)]
    distance, tolerance = reading.distance, reading.tolerance
    if reading.coarse and not (tolerance and distance.low > tolerance):
        return "coarse"
    if not tolerance:
        return "off-zero" if distance.low > 0 else "near-zero"
    return (
        f"shade{bisect_left(_SHADE_ENDS, (distance.low if reading.coarse else distance.value) / tolerance)}"
    )


def _by_kind(kinds: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    cells = defaultdict(list)
    for place, kind in kinds:
        cells[kind].append(place)
    return dict(cells)


class Timeline:
    def __init__(self, monitor: MonitorView) -> None:
        self.monitor = monitor
        self.windows = monitor.windows[-CHARTED_WINDOWS:]
        self.readings: dict[str, dict[int, Point]] = defaultdict(dict)
        self.named: dict[str, dict[int, None]] = defaultdict(dict)
        # By column, and by what the alarm was about: one of `SHARES`, or the values.
        self.named_for: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self._in_segments: dict[str, Strip] = {}
        self._volume: list[int] = []
        for place, window in enumerate(self.windows):
            self._add(place, window)

    def _add(self, place: int, window: Window) -> None:
        for reading in window.result.readings:
            self.readings[reading.column][place] = reading
        for number, change in enumerate(window.record.changes):
            if segment := change.segment:
                label = f"{', '.join(change.columns) or 'rows'} in {segment.column} {segment.value}"
                marks = {*self._in_segments.get(label, Strip(label, {}, [])).marks, place}
                self._in_segments[label] = Strip(
                    label, {}, sorted(marks), change.columns, window.record.chart_id(number)
                )
            elif change.kind == "volume":
                self._volume.append(place)
            else:
                for column in change.columns:
                    self.named[column][place] = None
                    about = change.kind if change.kind in SHARES else "values"
                    self.named_for[column].setdefault(about, []).append(place)

    def became_usual(self, column: str) -> list[int]:
        """The places from which a change in it was usual."""
        hidden = len(self.monitor.windows) - len(self.windows)
        return [span.stop - hidden for span in self.monitor.made_usual.get(column, ()) if span.stop > hidden]

    def starting_levels(self, column: str) -> list[float | None]:
        """By place: its level in the first windows, or in the first since a change became usual."""
        windows, levels = self.monitor.windows, list[float | None]()
        starts = sorted({0, *(span.start for span in self.monitor.made_usual.get(column, ()))})
        for start, stop in pairwise([*starts, len(windows)]):
            readings = (it for window in windows[start:stop] for it in window.result.readings)
            first = list(
                islice(
                    (it.level.value for it in readings if it.column == column and it.level), _FIRST_WINDOWS
                )
            )
            levels += [median(first) if first else None] * (stop - start)
        return levels[-len(self.windows) :]

    @cached_property
    def columns(self) -> list[str]:
        """Those that alarms named last come first, then those nearest their limit."""

        def urgency(column: str) -> tuple[int, float]:
            latest, share = next(reversed(self.readings[column].values()), None), 0.0
            if latest and latest.limit:
                share = (latest.distance.low if latest.coarse else latest.distance.value) / latest.limit
            elif latest:
                share = latest.unusual or 0
            return -max(self.named[column], default=-1), -share

        return sorted(dict.fromkeys([*self.readings, *self.named]), key=urgency)

    def _tone(self, window: Window) -> str:
        return "accepted" if self.monitor.acceptance_of(window.record) else LOOKS[window.result.status].tone

    @cached_property
    def verdicts(self) -> Strip:
        """Its marks are the windows that were drawn more than once."""
        again = [place for place, window in enumerate(self.windows) if window.was_redrawn]
        return Strip("Verdict", _by_kind(enumerate(map(self._tone, self.windows))), again)

    @cached_property
    def column_strips(self) -> list[Strip]:
        return [
            Strip(
                column,
                _by_kind((place, _shade(reading)) for place, reading in self.readings[column].items()),
                list(self.named[column]),
            )
            for column in self.columns
        ]

    @cached_property
    def table_strips(self) -> list[Strip]:
        """What concerns the whole table: its size, and evidence that took several windows."""
        strips = []
        if self._volume or self.monitor.settings.body.get("volume"):
            strips.append(Strip("Number of rows", {}, self._volume))
        places = {window.result.window: place for place, window in enumerate(self.windows)}
        spans = {
            last: places.get(window.result.since, 0)
            for last, window in enumerate(self.windows)
            if window.result.since and window.result.status is Status.DRIFT
        }
        if spans:
            pooled = sorted({place for last, first in spans.items() for place in range(first, last + 1)})
            strips.append(Strip("Tested together", {"pooled": pooled}, list(spans)))
        return strips

    @cached_property
    def segment_strips(self) -> list[Strip]:
        """Each column that drifted within a segment, the most recent first."""
        return sorted(self._in_segments.values(), key=lambda strip: (-strip.marks[-1], -len(strip.marks)))

    @property
    def longest_label(self) -> int:
        strips = [self.verdicts, *self.table_strips, *self.column_strips, *self.segment_strips]
        return max(len(strip.label) for strip in strips)

    @cached_property
    def cell_kinds(self) -> set[str]:
        strips = [self.verdicts, *self.table_strips, *self.column_strips]
        return {kind for strip in strips for kind in strip.cells}

    @cached_property
    def versions(self) -> list[Version | None]:
        """For each window, the settings that it was drawn under."""
        return [self.monitor.version_of(window.record.settings) for window in self.windows]

    @cached_property
    def boundaries(self) -> dict[int, Version]:
        """Where other settings take over. Those in force that no window has met yet lie past the end."""
        starts: dict[int, Version] = {}
        for place, version in enumerate([*self.versions, self.monitor.version_of(self.monitor.settings)]):
            if version and version is not next(reversed(starts.values()), None):
                starts[place if starts else 0] = version
        return starts if len(self.monitor.versions) > 1 else {}

    @cached_property
    def rules(self) -> str:
        return drawing.rules(place for place in self.boundaries if place)

    @cached_property
    def axis(self) -> list[drawing.Label]:
        return drawing.axis([window.name for window in self.windows])

    @property
    def captions(self) -> list[tuple[str, str]]:
        """For each window, what a pointer shows above and below its reading."""
        return [
            (
                text.printable(f"{window.name}: {LOOKS[window.result.status].title}"),
                text.printable(f"against {window.result.reference}") if window.result.reference else "",
            )
            for window in self.windows
        ]
