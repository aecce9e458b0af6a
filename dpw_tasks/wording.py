"""A result in words, the same wherever it is shown. Every string here is plain text."""

import math
from collections.abc import Callable, Sequence

from dpw_tasks.results import CONFIDENCE, METRICS, Estimate, Reading, Result, Status

OK_CAVEAT = "ok means no evidence of drift, which is not proof that nothing changed."
METRIC_NAMES = {metric: metric.replace("_", " ") for metric in METRICS} | {"auc": "AUC"}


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
    return lines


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


def distance_words(reading: Reading) -> str:
    """A reading's distance, with its interval and its unit."""
    scale, unit = (
        (100.0, "%")
        if reading.measure == "share"
        else (1.0, f" {reading.measured_in}" if reading.measured_in else "")
    )
    if reading.distance.high == 0:  # a column whose values are not compared
        return ""
    if reading.coarse and reading.distance.low > (reading.tolerance or 0):
        return f"at least {figure(reading.distance.low, reading.distance, scale, math.floor)}{unit}"
    if reading.coarse:
        return "too coarse to show"
    return amount(reading.distance, scale, unit).removeprefix("about ")
