"""How often `dpw compare` names the odd one of five sites, and how often it names any of five alike.

Each site has its own store, bounds and kind of reference. Run: python -m benchmarks.sites [TRIALS]
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from dpw_tasks.analysis.sites.comparison import compare_sites
from dpw_tasks.export import Export, read_export
from testkit.exports import COLUMNS, ODDITIES, exported, visits

_REFERENCES = [{"history": "auto"}, {"window": "w1", "release": {"epsilon": 1}}, {"window": "w1"}]


def _site(folder: Path, rng: np.random.Generator, rows: int, epsilon: float, **oddity: float) -> Export:
    columns = {
        name: column | {"bounds": [0, round(column["bounds"][1] * rng.uniform(0.85, 1.5))]}
        if "bounds" in column
        else column
        for name, column in COLUMNS.items()
    }
    name, reference = f"site{rng.integers(10**12)}", _REFERENCES[rng.integers(len(_REFERENCES))]
    table = visits(rng, rows, 4 if rows * epsilon > 2000 else 2, **oddity)
    return read_export(exported(folder, name, table, epsilon=epsilon, columns=columns, reference=reference))


def _named(sites: list[Export]) -> set[tuple[str, str]]:
    return {(each.site, each.column) for each in compare_sites(sites, 0.01).readings if each.differs}


def main(trials: int) -> None:
    rng, found = np.random.default_rng(0), Counter[str]()
    for _ in range(trials):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_STATE_HOME"], folder = scratch, Path(scratch)
            alike = [_site(folder, rng, 20_000, 1) for _ in range(5)]
            small = [_site(folder, rng, *size) for size in ((2000, 1), (20_000, 0.1), (2000, 0.1))]
            found["five alike: any named"] += bool(_named(alike))
            found["sizes and epsilons tenfold apart: any named"] += bool(_named(alike[:2] + small))
            for column, oddity in ODDITIES.items():
                odd = _site(folder, rng, 20_000, 1, **oddity)
                found[f"{column} is off: named alone"] += _named([odd, *alike[:4]]) == {(odd.site, column)}
    for case, count in found.items():
        print(f"{case}: {count} of {trials}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
