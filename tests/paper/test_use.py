"""The paper's methods as users reach them. At alpha 1e-6, these fail by chance less than once in 100,000."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from testkit.commands import dpw
from testkit.monitors import statuses

MANUAL = Path(__file__).parents[2] / "docs/methods/paper.md"
ROWS = 6000
EVEN = {"lat": {"name": "uniform", "loc": 50, "scale": 8}, "lon": {"name": "uniform", "loc": -6, "scale": 7}}


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("code", examples("python"), ids=lambda code: re.search(r"dpw_tasks\.\S+", code)[0])
def test_the_manuals_examples_print_what_they_say(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out.strip() == code.rsplit("# ", 1)[1].strip()


@pytest.mark.parametrize(
    "changes",
    [
        {"reference": {"window": 1, "public": True}},
        {
            "reference": {"distribution": EVEN, "independent": True},
            "test": {"epsilon": 1, "method": "fourier"},
        },
    ],
    ids=["minimax on the sphere", "fourier"],
)
def test_a_monitor_finds_rows_that_moved_north(changes, tmp_path, sqlite_url):
    rng = np.random.default_rng(0)
    week = np.repeat([1, 2, 3], ROWS)
    latitude = rng.uniform(np.where(week == 3, 54, 50), 58)
    table = pl.DataFrame({"week": week, "lat": latitude, "lon": rng.uniform(-6, 1, 3 * ROWS)})
    table.write_parquet(tmp_path / "visits.parquet")
    [manual] = examples("yaml")
    data = {"path": "visits.parquet", "window": {"column": "week"}}
    monitor = {"name": "visits", "data": data, "budget": {"epsilon": 5}} | yaml.safe_load(manual) | changes
    monitor["test"] = monitor["test"] | {"alpha": 1e-6}
    (tmp_path / "visits.yaml").write_text(yaml.safe_dump(monitor))

    finished = dpw("backfill", tmp_path / "visits.yaml", "--json", "--store", sqlite_url, code=3)
    assert dict(statuses(finished.stdout)).items() >= {"2": "ok", "3": "drift"}.items()
