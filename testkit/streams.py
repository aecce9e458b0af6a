"""Daily windows of chosen sizes and shifts."""

from datetime import timedelta

import numpy as np
import polars as pl

from testkit.sites import FIRST_DAY


def days(sizes, shifts=None, rng=None, first_day=FIRST_DAY):
    """A day for each size, with x normal around that day's shift. A size of 0 leaves the day out."""
    rng, place = rng or np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    dates = pl.Series([first_day + timedelta(days=day) for day in range(len(sizes))])
    centres = np.zeros(len(sizes)) if shifts is None else np.array(shifts, float)
    return pl.DataFrame({"day": dates.gather(place), "x": rng.normal(centres[place], 1)})


def day(number):
    return str(FIRST_DAY + timedelta(days=number))
