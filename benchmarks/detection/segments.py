"""Drift in one segment, in their mix, and everywhere, with and without `segments`."""

import numpy as np
import polars as pl

from dpw_tasks.results import Status
from testkit.real_tables import declared, table
from testkit.running import finding, monitor_design
from testkit.segmented import COLUMNS, SITES, sites_table

_CARRIERS = ["UA", "AA", "WN", "FL", "AS"]  # 17% of flights, 10%, 4%, 1% and 0.2%


def _names(found):
    changes = found.explanation.changes if found.status is Status.DRIFT else []
    return {(change.columns[0], change.segment and change.segment.value) for change in changes}


def equal_segments(drift, reference, runs, segmented=True):
    """20 segments of 1,000 rows a side.

    The share of runs that alarm, that name it rightly, and that name another segment.
    """
    design = monitor_design(COLUMNS, reference=reference, segments=("site",) * segmented, alpha=0.01)
    rng, seen = np.random.default_rng(), []
    change, right = {
        "one segment + 0.6 sd": ({"shifts": {SITES[3]: 0.6}}, ("x0", SITES[3])),
        "the mix alone": ({"tilt": 0.12}, ("site", None)),
        "everywhere + 0.14 sd": ({"shifts": dict.fromkeys(SITES, 0.14)}, ("x0", None)),
        "everywhere + 0.6 sd": ({"shifts": dict.fromkeys(SITES, 0.6)}, ("x0", None)),
    }[drift]
    for _ in range(runs):
        found = finding(design, sites_table(rng, **change), sites_table(rng))
        names = _names(found)
        seen.append([found.status is Status.DRIFT, right in names, any(site for _, site in names - {right})])
    return np.mean(seen, axis=0).tolist()


def unequal_segments(carrier, runs):
    """20,000 flights against a public 20,000, by carrier.

    One carrier's air_time rises by 0.6 of the column's sd.
    """
    flights, rng, seen = table("flights"), np.random.default_rng(), []
    columns = {name: column for name, column in declared("flights", 6).items() if name != "dest"}
    columns["carrier"] = {"categories": flights["carrier"].unique().sort().to_list(), "tolerance": 0.05}
    design, flights = (
        monitor_design(columns, reference="public", segments=("carrier",), alpha=0.01),
        flights.select(list(columns)),
    )
    risen = pl.col("air_time") + 6 * columns["air_time"]["tolerance"] * (pl.col("carrier") == carrier)
    for _ in range(runs):
        current, reference = (flights[rng.integers(len(flights), size=20_000)] for _ in range(2))
        found = finding(design, current.with_columns(risen), reference)
        names = _names(found)
        seen.append(
            [
                found.status is Status.DRIFT,
                ("air_time", carrier) in names,
                any(site for _, site in names - {("air_time", carrier)}),
            ]
        )
    return np.mean(seen, axis=0).tolist()


def cases(runs):
    """Each row's label, function and arguments."""
    one = "one segment + 0.6 sd"
    rows = [
        (f"{one}, {kind} reference", equal_segments, one, kind, runs)
        for kind in ("public", "private", "released")
    ]
    rows += [
        (drift, equal_segments, drift, "public", runs)
        for drift in ("the mix alone", "everywhere + 0.6 sd", "everywhere + 0.14 sd")
    ]
    rows.append(
        ("the same, without `segments`", equal_segments, "everywhere + 0.14 sd", "public", runs, False)
    )
    shares = dict(table("flights")["carrier"].value_counts(normalize=True).iter_rows())
    return rows + [
        (f"flights of one carrier, {shares[name]:.1%} of rows", unequal_segments, name, runs // 2)
        for name in _CARRIERS
    ]


def outcomes(place, runs):
    _, function, *arguments = cases(runs)[place]
    return function(*arguments)
