"""Run one scheduler's example on three made-up days, and check that only the sound one is published.

    python examples/try_scheduler.py airflow    # or dagster, or dbt

It works in a temporary folder, with a store of its own. The scheduler must be installed beside dpw.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from dpw_tasks import history

REFERENCE_DAY = date(2024, 1, 1)
YESTERDAY = datetime.now(UTC).date() - timedelta(days=1)
# Each day's number of visits, their mean age, and the status that dpw should give.
DAYS = {
    YESTERDAY - timedelta(days=2): (10, 50, "insufficient"),
    YESTERDAY - timedelta(days=1): (5000, 70, "drift"),
    YESTERDAY: (5000, 50, "ok"),
}


def airflow(day: date) -> str:
    return f"airflow dags test visits {day + timedelta(days=1)}T06:00:00+00:00"  # the next morning's run


def dagster(day: date) -> str:
    return f"dagster asset materialize --python-file dagster/visits_assets.py --select * --partition {day}"


def dbt(day: date) -> str:
    return f"sh dbt/build.sh {day}"


COMMANDS = {"airflow": airflow, "dagster": dagster, "dbt": dbt}


def visits(day: date, rows: int, mean_age: float) -> pl.DataFrame:
    ages = np.random.default_rng(day.toordinal()).normal(mean_age, 10, rows).clip(0, 120)
    return pl.DataFrame({"seen_at": datetime.combine(day, time(12)), "age": ages})


def main(scheduler: str, folder: Path) -> None:
    shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True)
    (folder / "published").mkdir()
    days = [visits(day, rows, mean_age) for day, (rows, mean_age, _) in DAYS.items()]
    pl.concat([visits(REFERENCE_DAY, 5000, 50), *days]).write_parquet(folder / "visits.parquet")
    os.environ.update(
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        DPW_STORE=f"sqlite:///{folder / 'store.db'}",
        DO_NOT_TRACK="1",
        AIRFLOW_HOME=str(folder / "airflow-home"),
        AIRFLOW__CORE__DAGS_FOLDER=str(folder / "airflow"),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        DAGSTER_HOME=str(folder / "dagster"),
    )
    if scheduler == "airflow":
        subprocess.run(["airflow", "db", "migrate"], check=True)
    codes = [subprocess.run(COMMANDS[scheduler](day).split(), cwd=folder).returncode for day in DAYS]

    statuses = dict(history().select("window", "status").iter_rows())
    wrong = 0
    for (day, (*_, expected)), code in zip(DAYS.items(), codes, strict=True):
        status, published = statuses.get(str(day)), (folder / "published" / f"{day}.parquet").exists()
        print(f"{day}: {status}, {'published' if published else 'held back'}, exit code {code}")
        wrong += (status, published, code == 0) != (expected, expected == "ok", expected == "ok")
    sys.exit(f"Days that did not go as expected: {wrong}." if wrong else 0)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
