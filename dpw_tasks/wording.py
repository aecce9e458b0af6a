"""A result in words, the same wherever it is shown. Every string here is plain text."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from dpw_tasks.results import CONFIDENCE, METRICS, Estimate, Interval, Reading, Result, Status

OK_CAVEAT = "ok means no evidence of drift, which is not proof that nothing changed."
LEARNING_CAVEAT = "learning means too few earlier windows to say what is usual: only a gross fault alarms."
SEVERITY_CAVEAT = "Severity is how many times its limit the worst change is."
METRIC_NAMES = {metric: metric.replace("_", " ") for metric in METRICS} | {"auc": "AUC"}

_LARGEST_LOG = 700  # of a float
_MOST_NOISE = 0.15  # of a share of the rows
_WORTH_SAYING = 0.001  # a share of the rows


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def window_name(result: Result) -> str:
    return result.window or "all rows"


def findings(result: Result) -> list[str]:
    """What changed, or which checks failed: one sentence each."""
    if result.status is Status.DRIFT:
        changes = result.explanation.changes if result.explanation else []
        return [change.summary for change in changes] or ["dpw cannot tell which column changed."]
    if result.status is Status.INVALID:
        return result.failed_checks or ["The quality gate failed, but dpw cannot tell in which column."]
    return []


def caveats(results: Sequence[Result]) -> list[str]:
    """How far the results can be trusted."""
    explanations = [
        result.explanation for result in results if result.explanation and result.explanation.changes
    ]
    lines = []
    if explanations or any(result.readings or result.model for result in results):
        lines.append(f"Figures are noised estimates, with {CONFIDENCE:.0%} intervals.")
    if explanations:
        rate = max(explanation.wrong_name_rate for explanation in explanations)
        lines[0] += f" Noise can name the wrong column, in at most {math.ceil(100 * rate - 1e-9)}% of runs."
    if any(result.status is Status.OK for result in results):
        lines.append(OK_CAVEAT)
    if any(result.status is Status.LEARNING for result in results):
        lines.append(LEARNING_CAVEAT)
    return lines


def severity(multiple: float | None) -> str:
    return "" if multiple is None else f"{multiple:,.{1 if multiple < 10 else 0}f}"


def false_alarms(alpha: float, history: bool) -> str:
    """What `test.alpha` promises."""
    rate = f"{100 * alpha:.10f}".rstrip("0").rstrip(".")
    if history:
        return (
            f"Chance alone raises an alarm in at most {rate}% of windows, if they are independent samples "
            "of one unchanging table. Real events, such as a storm or a holiday, also alarm."
        )
    return f"With no drift, at most {rate}% of windows raise a false alarm."


def figure(
    value: float, beside: Estimate, scale: float = 1.0, rounded: Callable[[float], int] = round
) -> str:
    """A number, to no more places than the interval beside it supports."""
    width = max((beside.high - beside.low) * scale, abs(beside.value) * scale / 1000, 1e-100)
    places = 1 - math.floor(math.log10(width))
    value = rounded(value * scale * 10.0**places) / 10.0**places
    return f"{value:,.{max(places, 0)}f}" if abs(places) < 10 else f"{value:.3g}"


def amount(size: Estimate, scale: float = 1.0, unit: str = "") -> str:
    low, high = figure(size.low, size, scale, math.floor), figure(size.high, size, scale, math.ceil)
    if size.value < size.high / 4 and size.low == 0:
        return f"at most {high}{unit}"
    return f"about {figure(size.value, size, scale)}{unit} ({low} to {high})"


def metric_figures(estimate: Estimate) -> tuple[str, str, str]:
    """A value and the ends of its interval. A third decimal place is told only if the interval needs it."""
    beside = Estimate(value=0, low=0, high=0.1) if 0.02 < estimate.high - estimate.low < 0.1 else estimate
    low, high = figure(estimate.low, beside, 1, math.floor), figure(estimate.high, beside, 1, math.ceil)
    return figure(estimate.value, beside), low, high


def with_interval(estimate: Estimate) -> str:
    return "{} ({} to {})".format(*metric_figures(estimate))


def rough(number: float) -> str:
    """To three significant digits."""
    number = float(f"{number:.3g}")
    return f"{number:,.12g}"


def unit_of(reading: Reading) -> str:
    return "%" if reading.measure == "share" else f" {reading.measured_in}" if reading.measured_in else ""


def _distance_unit(reading: Reading) -> tuple[float, str]:
    if reading.measure == "share":
        return 100.0, "%"
    return 1.0, " on the log1p scale" if reading.transform else unit_of(reading)


def distance_words(reading: Reading) -> str:
    """A reading's distance, with its interval and its unit."""
    scale, unit = _distance_unit(reading)
    if reading.distance.high == 0:  # a column whose values are not compared
        return ""
    if reading.is_cut_at_bounds or (reading.coarse and reading.distance.low > (reading.tolerance or 0)):
        return f"at least {figure(reading.distance.low, reading.distance, scale, math.floor)}{unit}"
    if reading.coarse:
        return "too noisy to show"
    return amount(reading.distance, scale, unit).removeprefix("about ")


def tolerance_words(reading: Reading) -> str:
    if not reading.tolerance:
        return "none"
    return f"{100 * reading.tolerance:g}%" if reading.measure == "share" else f"{reading.tolerance:,.10g}"


def in_own_units(value: float, reading: Reading) -> float:
    """A level as people read it: a share in percent, and a logarithm undone."""
    if reading.measure == "share":
        return 100 * value
    return math.expm1(min(value, _LARGEST_LOG)) if reading.transform else value


def level_figures(level: Estimate, usual: Interval | None, reading: Reading) -> tuple[str, str, str]:
    """A level, and the ends of its usual range or else of its own interval."""
    ends = usual or level
    value, low, high = (in_own_units(each, reading) for each in (level.value, ends.low, ends.high))
    beside = Estimate(value=value, low=low, high=high)
    return figure(value, beside), figure(low, beside, 1, math.floor), figure(high, beside, 1, math.ceil)


class HasMissing(Protocol):
    @property
    def missing(self) -> Estimate: ...


def noise_in(share: Estimate) -> float:
    """The half-width of a share's interval. That of the missing cells gauges a whole summary's noise."""
    return max(share.high - share.value, share.value - share.low)


def is_too_noisy(reading: HasMissing) -> bool:
    """Whether its level says nothing. After an alarm, the columns that it names get most of the epsilon."""
    return noise_in(reading.missing) > _MOST_NOISE


def level_name(reading: Reading) -> str:
    if reading.measure == "share":
        return f"share of “{reading.leading}”"
    return "geometric mean" if reading.transform else "mean"


def level_words(reading: Reading) -> str:
    """The mean, or the commonest category's share. A usual range allows for its noise, so it stands alone."""
    if is_too_noisy(reading):
        return "too noisy" if reading.against_history else ""
    if reading.level is None:
        return ""
    value, low, high = level_figures(reading.level, reading.usual, reading)
    name = f"{reading.leading} " if reading.measure == "share" else ""
    words = f"{name}{value}{unit_of(reading)}" + ("" if reading.usual else f" ({low} to {high})")
    return f"{words}, geometric" if reading.transform else words


def usual_words(reading: Reading) -> str:
    if (usual := reading.usual) is None or is_too_noisy(reading):
        return ""
    _, low, high = level_figures(Estimate(value=usual.low, low=usual.low, high=usual.high), usual, reading)
    return f"{low} to {high}{'%' * (reading.measure == 'share')}"


Standing = Literal["within", "past", "usual", "high", "low"]


def standing(reading: Reading) -> Standing | None:
    """Where it lies against its usual range, or else its tolerance, if that can be told."""
    level, usual = reading.level, reading.usual
    if level and usual and not is_too_noisy(reading):
        return "high" if level.value > usual.high else "low" if level.value < usual.low else "usual"
    if reading.against_history:
        return None
    if reading.within_tolerance:
        return "within"
    return "past" if reading.tolerance and reading.distance.low > reading.tolerance else None


def left_out(reading: Reading) -> str:
    """What a reading that was measured on a narrower range than the column's says nothing of."""
    if reading.clipped_to is None or (reading.against_history and is_too_noisy(reading)):
        return ""
    first, last = (rough(in_own_units(end, reading)) for end in reading.clipped_to)
    rows = (
        f"at most {math.ceil(1000 * reading.beyond.high) / 10:g}% of rows" if reading.beyond else "all others"
    )
    return f"measured on values from {first} to {last}{unit_of(reading)}, which leaves out {rows}"


def beyond_chance(estimate: Estimate, half_widths: float = 2) -> bool:
    """Whether it differs from 0 by more than noise makes among the thousands of figures that people see.

    One 95% interval in twenty misses. One of twice the width misses once in 10,000 if errors are normal.
    """
    nearer = estimate.low if estimate.value > 0 else estimate.high
    return nearer * estimate.value > 0 and abs(estimate.value) > half_widths * abs(estimate.value - nearer)


def plain_shares(reading: Reading) -> dict[str, Estimate]:
    """The shares of missing, invalid and outside cells that are more than noise."""
    shares = {"missing": reading.missing, "invalid": reading.invalid, "outside": reading.outside}
    # An empty cell's error is Laplace noise alone, whose tails need a third half-width for the same chance.
    return {
        name: share
        for name, share in shares.items()
        if share and share.low > _WORTH_SAYING and beyond_chance(share, 3)
    }


def direction_words(reading: Reading) -> str:
    if not (reading.direction and reading.change and beyond_chance(reading.change)):
        return ""
    return (
        f"{reading.category or 'not listed'} {reading.direction}"
        if reading.measure == "share"
        else reading.direction
    )


def size_of(change: Estimate) -> Estimate:
    """Of a change whose interval leaves out zero."""
    low, high = sorted((abs(change.low), abs(change.high)))
    return Estimate(value=abs(change.value), low=low, high=high)


def slow_drift(reading: Reading) -> str:
    """Under `history`: how far the level has moved since the first windows, if noise cannot explain it."""
    moved = reading.since_start
    if moved is None or reading.level is None or not beyond_chance(moved):
        return ""
    scale, unit = (100.0, " percentage points") if reading.measure == "share" else _distance_unit(reading)
    size = amount(size_of(moved), scale, unit)
    what = level_name(reading) if reading.measure == "share" else "mean"
    return f"its {what} has {'risen' if moved.value > 0 else 'fallen'} by {size} since the start"
