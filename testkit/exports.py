"""Made-up hospitals, each with a store of its own, and their exports."""

import json

import numpy as np
import polars as pl
import yaml

from dpw_tasks.analysis.counts import node_weights
from dpw_tasks.export import Export
from testkit.commands import dpw

COLUMNS = {
    "age": {"bounds": [0, 120], "tolerance": 2, "measured_in": "years"},
    "cost": {"bounds": [0, 20_000], "tolerance": 50},
    "pulse": {"bounds": [20, 220], "tolerance": 1.5},
    "ward": {"categories": ["general", "icu", "day", "maternity"], "tolerance": 0.02},
}
# Each is off by three tolerances. A normal's W1 is 0.8 of the change in its standard deviation.
ODDITIES = {
    "age": {"older": 6},
    "cost": {"dearer": 150},
    "pulse": {"wider": 4.5 / 0.798},
    "ward": {"icu": 0.06},
}


def visits(rng, rows, windows=4, older=0, dearer=0, wider=0, icu=0):
    return pl.DataFrame(
        {
            "week": [f"w{1 + row % windows}" for row in range(rows)],
            "age": rng.normal(50 + older, 15, rows).clip(0, 100).round(),
            "cost": rng.lognormal(6, 0.8, rows) * (1 + dearer / np.exp(6.32)),
            "pulse": rng.normal(100, 13 + wider, rows),
            "ward": rng.choice(COLUMNS["ward"]["categories"], rows, p=[0.5 - icu, 0.2 + icu, 0.2, 0.1]),
        }
    )


def write_site(folder, name, rows, epsilon=1, data=None, **settings):
    """Returns the arguments that name its config and its store."""
    rows.write_parquet(folder / f"{name}.parquet")
    monitor = {
        "name": name,
        "data": {"path": f"{name}.parquet", "window": {"column": "week"}} | (data or {}),
        "columns": COLUMNS,
        "reference": {"history": "auto"},
        "test": {"epsilon": epsilon},
        "budget": {"epsilon": 100},
    }
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(monitor | settings))
    return folder / f"{name}.yaml", "--store", f"sqlite:///{folder / name}.db"


def audited(site):
    """The results of a backfill, whatever their statuses."""
    from typer.testing import CliRunner

    from flows.cli import app

    outcome = CliRunner().invoke(app, ["backfill", *map(str, site), "--json"])
    assert outcome.stdout, outcome.output
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def exported(folder, name, rows, **settings):
    site = write_site(folder, name, rows, **settings)
    audited(site)
    dpw("export", *site, "-o", folder / f"{name}.json")
    return folder / f"{name}.json"


def drawn(rng, site, values, cells, epsilon=0.2, protects="row", windows=1, **column):
    """An export of one column `x`, noised as a summary is. `cells` are nodes, or names of categories."""
    missing = values != values
    held, rows = values[~missing], len(values)
    if isinstance(cells[0], str):
        counts = [(held == name).sum() for name in cells]
        counts, kind, more = (
            [*counts, len(held) - sum(counts)],
            {"kind": "categories", "categories": cells},
            {},
        )
    else:
        below, above = held < cells[0], held > cells[-1]
        counts = [below.sum(), *node_weights(held[~below & ~above], np.array(cells)).sum(axis=0), above.sum()]
        kind, more = {"kind": "numbers", "bounds": [cells[0], cells[-1]]}, {"nodes": cells}
        more["bulk"] = kind["bounds"]

    def window(number):
        noised = np.array([*counts, missing.sum(), 0]) + rng.laplace(0, 2 / epsilon, len(counts) + 2)
        shares = (noised - (noised.sum() - rows) / len(noised)) / rows
        counted = {"shares": shares.tolist(), "noise": "laplace", "noise_sd": 8**0.5 / epsilon / rows}
        return {"label": f"w{number}", "rows_at_least": rows, "columns": {"x": counted | more}}

    promise = {
        "protects": protects,
        "hides_membership": False,
        "epsilon": 1,
        "delta": 0,
        "accounting": "pure",
    }
    export = {
        "format": "dpw export", "version": 1, "site": site, "promise": promise,
        "columns": {"x": kind | {"missing_tolerance": 0.05} | column},
        "windows": [window(number) for number in range(windows)],
    }  # fmt: skip
    return Export.model_validate_json(json.dumps(export))
