"""An Airflow 3 DAG that publishes yesterday's visits, but only once dpw has passed them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

FOLDER = Path(__file__).parents[1]


@dag(schedule="0 6 * * *", start_date=datetime(2024, 1, 2, tzinfo=UTC), catchup=False)
def visits():
    @task(retries=2)  # a retry replays the window's result, at no cost
    def audit_yesterday(logical_date=None, dag_run=None) -> str:
        from dpw_tasks import audit  # imported here, so that parsing the DAG stays quick

        # In Airflow 3 a run's date is the day that it starts on, which is not complete yet.
        day = f"{(logical_date or dag_run.run_after) - timedelta(days=1):%Y-%m-%d}"
        result = audit(FOLDER / "visits.yaml", window=day)
        if result.status != "ok":  # a window that could not be tested does not pass either
            raise AirflowFailException(f"The visits of {day} are held back: {result.status}.")
        return day

    @task
    def publish(day: str) -> None:
        import polars as pl

        rows = pl.scan_parquet(FOLDER / "visits.parquet").filter(pl.col("seen_at").dt.strftime("%F") == day)
        rows.sink_parquet(FOLDER / "published" / f"{day}.parquet")

    publish(audit_yesterday())


visits()
