"""Both sides' shares of a few groups of cells, under noise, with intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dpw_tasks.exact.count.grid import INVALID_CELL, MISSING_CELL
from dpw_tasks.exact.scores.allowance import laplace_in_normal_terms
from dpw_tasks.exact.scores.comparison import Comparison, Side
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive
from dpw_tasks.results import Bar, Change, Estimate

CONFIDENCE = 0.95
_CLEAR = 2  # half-widths that a figure which is usually zero must pass to be reported


def half_width(sampling_variance: float, noise_variance: float, figures: int = 1) -> float:
    """Of an interval for normal error plus Laplace noise, which holds for so many figures at once."""
    tail = (1 - CONFIDENCE) / (2 * figures)
    return -ndtri(tail) * math.sqrt(sampling_variance + noise_variance * laplace_in_normal_terms(tail) / 2)


def estimate(value: float, below: float, above: float, most: float) -> Estimate:
    """Kept within 0 and `most`."""
    low, middle, high = np.clip([value - below, value, value + above], 0, most).tolist()
    return Estimate(value=middle, low=low, high=high)


def is_clearly_filled(bar: Bar) -> bool:
    return any(share.value > _CLEAR * (share.value - share.low) for share in (bar.current, bar.reference))


def direction(signed: float) -> Literal["up", "down"]:
    return "up" if signed > 0 else "down"


@dataclass(frozen=True)
class Noised:
    """One side's released shares. The last two are of missing and invalid cells."""

    shares: NDArray
    noise: NDArray  # each share's variance from noise
    rows: float

    def total(self, groups: NDArray | slice | list[int]) -> tuple[float, float, float]:
        """A sum of shares, and its variances from sampling and from noise."""
        share, noise = float(self.shares[groups].sum()), float(self.noise[groups].sum())
        # The true share may lie nearer to a half than the noised one, and a count of 0 is not certain.
        within = min(max(min(share, 1 - share), 0) + math.sqrt(noise) + 2 / self.rows, 0.5)
        return share, within * (1 - within) / self.rows, noise

    def estimate(self, groups: list[int]) -> Estimate:
        share, sampling, noise = self.total(groups)
        return estimate(share, half_width(sampling, noise), half_width(sampling, noise), 1)


class Histogram:
    def __init__(self, sides: Comparison, group_of_cell: NDArray[np.intp], groups: int, grant: Grant) -> None:
        """Sensitivity 2: a row is on one side, where it leaves one count and joins another.

        A known null and a released profile are public already, and take no noise.
        """

        exact = [side for side in (sides.current, sides.reference) if side.private]
        parts = [Sensitive(np.bincount(group_of_cell, s.shares, groups) * s.rows, 2 * SLACK) for s in exact]
        drawn = iter(grant.laplace_disjoint(parts))

        def noised(side: Side) -> Noised:
            shares = np.bincount(group_of_cell, side.shares, groups)
            if not side.private:
                return Noised(shares, side.noise * np.bincount(group_of_cell, minlength=groups), side.rows)
            counts = next(drawn)
            return Noised(
                counts.values / side.rows, np.full(groups, counts.variance / side.rows**2), side.rows
            )

        self.current, self.reference = noised(sides.current), noised(sides.reference)
        self._allowed_absent = sides.column.allowed_missing_change

    def change(self, groups: NDArray | slice | list[int], figures: int = 1) -> tuple[float, float]:
        """The change in a sum of shares, and its interval's half-width."""
        ours, theirs = self.current.total(groups), self.reference.total(groups)
        return ours[0] - theirs[0], half_width(ours[1] + theirs[1], ours[2] + theirs[2], figures)

    def bar(self, label: str, groups: list[int]) -> Bar:
        return Bar(
            label=label, current=self.current.estimate(groups), reference=self.reference.estimate(groups)
        )

    def absent_bars(self) -> list[Bar]:
        bars = [self.bar("missing", [MISSING_CELL]), self.bar("invalid", [INVALID_CELL])]
        return [bar for bar in bars if is_clearly_filled(bar)]

    def absent_changes(self, name: str) -> list[Change]:
        """The missing and invalid shares, where they have clearly moved by more than is allowed."""
        kinds: dict[Literal["missing", "invalid"], int] = {"missing": MISSING_CELL, "invalid": INVALID_CELL}
        changes = []
        for kind, cell in kinds.items():
            moved, half = self.change([cell])
            if abs(moved) > max(_CLEAR * half, self._allowed_absent + half / 2):
                size = estimate(abs(moved), half, half, 1)
                summary = f"{name}: the share of {kind} cells {share_phrase(moved, size)}."
                changes.append(
                    Change(
                        columns=[name], kind=kind, direction=direction(moved), size=size, measure="share",
                        summary=summary,
                    )
                )  # fmt: skip
        return changes


def amount(size: Estimate, scale: float = 1.0, unit: str = "") -> str:
    """A size in words, to no more places than its interval supports."""
    width = max((size.high - size.low) * scale, size.value * scale / 1000, 1e-12)
    places = 1 - math.floor(math.log10(width))

    def written(value: float, rounded: Callable[[float], int]) -> str:
        return f"{rounded(value * scale * 10.0**places) / 10.0**places:,.{max(places, 0)}f}"

    if size.value < size.high / 4 and size.low == 0:
        return f"at most {written(size.high, math.ceil)}{unit}"
    interval = f"{written(size.low, math.floor)} to {written(size.high, math.ceil)}"
    return f"about {written(size.value, round)}{unit} ({interval})"


def share_phrase(moved: float, size: Estimate) -> str:
    return f"{'rose' if moved > 0 else 'fell'} by {amount(size, 100, ' percentage points')}"
