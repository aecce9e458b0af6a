"""A private reference, released once as noised counts."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.errors import sealed
from dpw_tasks.exact.count.grid import grid_of
from dpw_tasks.exact.count.tally import Tally
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.exact.scores.profile_cells import onto_nodes, profile_nodes
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Sensitive, laplace_scale
from dpw_tasks.results import ColumnProfile, Profile

_FEWEST_NODES, _MOST_NODES = 17, 129


@sealed
def release_profile(design: Design, tally: Tally, grant: Grant) -> Profile:
    """Sensitivity: a row takes 1 from some counts of each column and adds 1 to others, so 2 a column."""
    epsilon, sensitivity = grant.left, 2 * len(design.columns) * SLACK
    variance = 2 * laplace_scale(sensitivity, float(epsilon)) ** 2
    # As many nodes as leave the noise in a CDF near its sampling error; odd, so that one is in the middle.
    count = int(np.clip(tally.rows / (2 * variance), _FEWEST_NODES, _MOST_NODES)) | 1
    exact: list[NDArray] = []
    for name, totals in tally.totals().items():
        column = design.columns[name]
        if column.categories:
            exact.append(totals)
        else:
            exact.append(onto_nodes(totals, grid_of(column).nodes, profile_nodes(column, tally.rows, count)))
    noised = grant.laplace(Sensitive(np.concatenate(exact), sensitivity)).values
    by_column = np.split(noised, np.cumsum([len(counts) for counts in exact])[:-1])
    columns = {
        name: ColumnProfile(counts=counts.tolist(), noise_variance=variance)
        for name, counts in zip(design.columns, by_column, strict=True)
    }
    return Profile(rows=tally.rows, epsilon=float(epsilon), columns=columns)


def profile_key(design: Design) -> str:
    """A profile can be reused while this is unchanged. Tolerances, alpha and epsilon are not part of it."""
    cells = {
        name: [
            c.bounds,
            c.tail and (c.tail.center, c.tail.scale, c.tail.c1),
            c.categories,
            c.transform,
            *c.missing,
        ]
        for name, c in design.columns.items()
    }
    return hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()
