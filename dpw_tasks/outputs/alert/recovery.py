"""When a drift has ended. `ok` is only a lack of evidence, so one quiet window need not end it.

All that is used here is released or public, so it costs nothing. docs/over-time.md gives the rules' figures.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean, stdev

from dpw_tasks.results import Change, Reading, Result
from dpw_tasks.store.drifts import QuietWindow, StandingDrift
from dpw_tasks.wording import counted

_READABLE = ("shift", "spread", "tail", "category", "unclear")
# Page's cumulative sum. Under a drift that is caught half of the time, scores are centred on 0 and spread by
# at most 1; with no drift they lie near -2, and the allowance is half of that.
_ALLOWANCE, _ENOUGH = 1.0, 4.5
_BEYOND_DOUBT = 3.5  # a score that such a drift does not reach
# Margins may spread far less than they could. Ten running are then judged by their own spread: those that
# missed a drift by chance lie 1.3 of it below zero, and those of unchanged data at least 2.3.
_RUN, _RUN_SPREADS, _LONGEST_RUN = 10, 1.8, 20


def score_of(result: Result, rows: int, epsilon: float) -> float:
    """The margin, over the most that chance usually moves it.

    A margin is in scales of its noise, each about 2 / epsilon rows. Sampling spreads it by at most half the
    root of the rows, and the noise by 1.4 scales.
    """
    return (result.margin or 0) / math.hypot(0.27 * epsilon * math.sqrt(rows), 1.5)


def with_drift(standing: StandingDrift | None, result: Result, score: float) -> tuple[StandingDrift, bool]:
    """The drift that stands after this one, and whether this one adds news to it."""
    changes = result.explanation.changes if result.explanation else []
    of_values = [change for change in changes if change.kind != "volume"]
    volume = len(of_values) < len(changes)
    values = not volume or score > 0
    before = standing or StandingDrift(
        first_window=result.since or result.window, raised_at=result.audited_at, values=False, readable=True
    )
    readings = {reading.column: reading for reading in result.readings}
    # Over a long alarm some name will be wrong. So a further one counts only if its size is plain, and is
    # news only if the verdict is beyond doubt.
    counted_changes = [
        change
        for change in of_values
        if not before.columns or any(_is_plain(change, readings.get(name)) for name in change.columns)
    ]
    named = [name for change in counted_changes for name in change.columns]
    told = named if not before.values or score >= _BEYOND_DOUBT else []
    after = before.model_copy(
        update={
            "columns": tuple(dict.fromkeys([*before.columns, *named])),
            "announced": tuple(dict.fromkeys([*before.announced, *told])),
            "volume": before.volume or volume,
            "values": before.values or values,
            "readable": before.readable
            and all(change.kind in _READABLE and not change.segment for change in counted_changes),
            "pooled": before.pooled or result.since is not None,
            "distances": before.distances | {n: readings[n].distance.low for n in named if n in readings},
            "quiet": (),
        }
    )
    widened = bool(before.announced) and after.announced != before.announced
    return after, widened or (after.volume, after.values) != (before.volume, before.values)


def _is_plain(change: Change, reading: Reading | None) -> bool:
    tolerance = reading and reading.tolerance if change.kind in _READABLE else 0
    sizes = [size for size in (change.size, reading and tolerance and reading.distance) if size]
    return any(max(size.low, -size.high) > (tolerance or 0) for size in sizes)


def with_quiet(standing: StandingDrift, result: Result, score: float) -> StandingDrift:
    readings = [each for each in result.readings if each.column in standing.columns or not standing.columns]
    quiet = QuietWindow(window=result.window, score=score, readings=readings)
    earlier = [each for each in standing.quiet if each.window is None or each.window != result.window]
    return standing.model_copy(update={"quiet": (*earlier, quiet)[-_LONGEST_RUN:]})


def evidence_of_end(standing: StandingDrift, quiet_pool: bool = False) -> str | None:
    """Why the drift is taken to have ended with its last quiet window, if it is."""
    if not standing.values:
        return "The number of rows is as usual again."
    series: dict[str, list[Reading]] = {}
    for window in standing.quiet if standing.readable else ():
        for reading in window.readings:
            series.setdefault(reading.column, []).append(reading)
    if series and all(_is_back(each, standing.distances.get(name, 0)) for name, each in series.items()):
        return (
            f"The readings of {', '.join(series) if standing.columns else 'every column'} are back to normal."
        )
    if any(map(_is_still_out, series.values())):
        return None
    if quiet_pool:
        return "A look at the latest windows together found none of it."
    scores = [window.score for window in standing.quiet]
    if not standing.pooled and _are_far_from_drift(scores):
        return f"{counted(len(scores), 'window')} running fell well short of it."
    return None


def note(standing: StandingDrift, evidence: str | None) -> str:
    drift = f"The drift since {standing.first_window or f'{standing.raised_at:%Y-%m-%d}'}"
    return (
        f"{drift} has ended. {evidence}"
        if evidence
        else f"{drift} stands: it is too early to say that it has ended."
    )


def _mean_and_reach(readings: Sequence[Reading]) -> tuple[float, float]:
    """The mean distance, and how far above it the truth may lie."""
    reach = math.hypot(*(each.distance.high - each.distance.value for each in readings)) / len(readings)
    return fmean(each.distance.value for each in readings), reach


def _is_back(readings: Sequence[Reading], drifted_by: float) -> bool:
    """Within the tolerance. With none, under half of the least that the column had moved."""
    limit = readings[-1].tolerance or drifted_by / 2
    return readings[-1].within_tolerance or any(
        sum(_mean_and_reach(latest)) < limit for latest in (readings[-1:], readings)
    )


def _is_still_out(readings: Sequence[Reading]) -> bool:
    """Noise adds to a distance, but not to a signed change, so it is those that are averaged."""
    last = readings[-1]
    changes = [each.change for each in readings if each.change and each.category == last.category]
    if not (changes and last.tolerance):
        return False
    reach = math.hypot(*((change.high - change.low) / 2 for change in changes)) / len(changes)
    return abs(fmean(change.value for change in changes)) - reach > last.tolerance


def _are_far_from_drift(scores: Sequence[float]) -> bool:
    if max(accumulate(-score - _ALLOWANCE for score in reversed(scores)), default=0) >= _ENOUGH:
        return True
    run = scores[-_RUN:]
    return len(scores) >= _LONGEST_RUN or (len(run) == _RUN and -fmean(run) >= _RUN_SPREADS * stdev(run))
