"""Section 5's clip, which draws a far row in towards the centre."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dpw_tasks.config.columns import Tail
from dpw_tasks.sources.rows import Numbers, Rows

_FAR = 1e100  # stands in for infinity, so that an infinite row still has a direction


@dataclass(frozen=True)
class RadialClip:
    """x -> L x / |x|_1 outside the l1 ball, where x is a row's `tail` columns, in scales from their centres.

    It reads one row at a time, so neighbours stay neighbours. A missing value adds nothing to the norm.
    """

    tails: Mapping[str, Tail]
    radius: float

    def __call__(self, rows: Rows) -> Rows:
        if len(self.tails) < 2:  # on one axis, the grid's outer cells do the same
            return rows
        offsets = {}
        norm = np.zeros(rows.size)
        with np.errstate(all="ignore"):  # a warning would tell of a row's value
            for name, tail in self.tails.items():
                numbers = rows.columns[name]
                assert isinstance(numbers, Numbers)
                offset = np.clip((numbers.values - tail.center) / tail.scale, -_FAR, _FAR)
                norm += np.fmax(np.abs(offset), 0)
                offsets[name] = replace(numbers, values=offset)
            shrink = self.radius / np.maximum(norm, self.radius)
            clipped = {
                name: replace(
                    offsets[name], values=tail.center + tail.scale * (offsets[name].values * shrink)
                )
                for name, tail in self.tails.items()
            }
        return replace(rows, columns=rows.columns | clipped)
