"""A folder with a table, monitors of it, and a store."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import yaml

from dpw_tasks.engine import Hooks, audit_window, backfill

ROWS = 1_500
DRIFT = 3  # standard deviations: the verdict and the named column are then all but certain
FIRST_DAY = date(2024, 1, 1)


def table(shifts, rows=ROWS, first_day=FIRST_DAY):
    """A window for each shift, known as w0, w1... by `label` and as a day by `day`."""
    rng = np.random.default_rng(0)
    return pl.concat(
        pl.DataFrame({"x": rng.normal(shift, 1, rows), "person": np.arange(rows)}).with_columns(
            label=pl.lit(f"w{index}"), day=pl.lit(first_day + timedelta(days=index))
        )
        for index, shift in enumerate(shifts)
    )


def write_monitor(folder, name="m", data=(), epsilon=1, cap=10, dataset="d", **sections):
    """At this alpha, the few hundred `ok` verdicts that these tests expect all hold but once in a million."""
    settings = {
        "name": name,
        "data": {"path": "table.parquet", "window": {"column": "label"}, **dict(data)},
        "columns": {"x": {"bounds": [-6, 6], "tolerance": 0.5}},
        "reference": {"window": "w0", "public": True},
        "test": {"epsilon": epsilon, "alpha": 1e-6},
        "budget": {"dataset": dataset, "epsilon": cap},
        **sections,
    }
    settings["data"] = {key: value for key, value in settings["data"].items() if value is not None}
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(settings))
    return path


NORMAL = {"distribution": {"x": {"name": "norm"}}}
DAILY = {"window": {"column": "day", "every": "1d"}}
UNWINDOWED = {"window": None}


class Site:
    def __init__(self, folder, store):
        self.folder, self.store, self.announced = folder, store, []
        self.hooks = Hooks(announce=self.announced.append)

    def write(self, *shifts, file="table.parquet", **options):
        table(shifts, **options).write_parquet(self.folder / file)

    def monitor(self, *args, **settings):
        return write_monitor(self.folder, *args, **settings)

    def run(self, config, window=None, **options):
        return audit_window(config, self.store, window=window, hooks=self.hooks, **options)

    def backfill(self, config, **options):
        return list(backfill(config, self.store, hooks=self.hooks, **options))

    def statuses(self, config, **options):
        return [result.status for result in self.backfill(config, **options)]

    def spent(self, dataset="d"):
        return {budget.dataset: budget.spent for budget in self.store.budgets()}.get(dataset, 0)

    def charges(self):
        return [entry for entry in self.store.entries() if entry.epsilon]

    def heard(self, words):
        return any(words in line for line in self.announced)
