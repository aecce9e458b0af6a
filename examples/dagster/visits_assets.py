"""Dagster assets with a blocking check: a day's visits are published only once dpw has passed them."""

from pathlib import Path

import dagster as dg
import polars as pl

from dpw_tasks import audit

FOLDER = Path(__file__).parents[1]
DAYS = dg.DailyPartitionsDefinition(start_date="2024-01-02")


@dg.asset(partitions_def=DAYS)
def visits() -> None:
    """Your own load of the day's rows goes here. In this example they are in visits.parquet already."""


@dg.asset_check(asset=visits, blocking=True, partitions_def=DAYS)
def has_not_drifted(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    result = audit(FOLDER / "visits.yaml", window=context.partition_key)
    return dg.AssetCheckResult(
        passed=result.status == "ok",  # a window that could not be tested does not pass either
        metadata={"status": str(result.status), "drifted_columns": result.drifted_columns},
    )


@dg.asset(partitions_def=DAYS, deps=[visits])
def published_visits(context: dg.AssetExecutionContext) -> None:
    day = context.partition_key
    rows = pl.scan_parquet(FOLDER / "visits.parquet").filter(pl.col("seen_at").dt.strftime("%F") == day)
    rows.sink_parquet(FOLDER / "published" / f"{day}.parquet")


defs = dg.Definitions(assets=[visits, published_visits], asset_checks=[has_not_drifted])
