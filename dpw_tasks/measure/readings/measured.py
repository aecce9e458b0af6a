"""What measuring one column releases."""

from dataclasses import dataclass

from dpw_tasks.config import Column
from dpw_tasks.measure.estimates import Shares, sure_direction
from dpw_tasks.results import Estimate, Reading
from dpw_tasks.statistics.pilot import Pilot

_COARSE = 4  # tolerances
_COARSE_RATIO = 4  # of its ends: a wide interval that is far from zero still tells a size


@dataclass(frozen=True)
class Measured:
    reading: Reading
    # Groups of cells, of which the last two are missing and invalid. For categories, `labels` names those
    # before.
    current: Shares
    reference: Shares
    labels: tuple[str, ...] = ()
    before: Estimate | None = None  # the mean, or the share of `reading.category`
    after: Estimate | None = None
    pilot: Pilot | None = None
    uninformative: bool = False  # the distance's interval is about as wide as the range


def reading(
    name: str,
    column: Column,
    distance: Estimate,
    change: Estimate | None,
    current: Shares,
    spread: float,
    category: str | None = None,
    clipped_to: tuple[float, float] | None = None,
) -> Reading:
    """`spread` is what an interval must be narrower than to be worth drawing, if no tolerance says more."""
    wide = distance.high - distance.low > max(_COARSE * (column.tolerance or 0), spread)
    return Reading(
        column=name,
        tolerance=column.tolerance,
        measure="share" if column.categories else "distance",
        distance=distance,
        change=change,
        category=category,
        direction=change and sure_direction(change),
        missing=current.estimate(slice(-2, -1)),
        invalid=current.estimate(slice(-1, None)),
        clipped_to=clipped_to,
        within_tolerance=bool(column.tolerance and distance.high <= column.tolerance),
        coarse=wide and distance.high > _COARSE_RATIO * distance.low,
        measured_in=column.measured_in,
    )
