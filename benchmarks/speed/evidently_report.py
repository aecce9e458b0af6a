"""Evidently's drift report on two Parquet files, with its defaults. It runs in an environment of its own."""

import json
import sys

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

if __name__ == "__main__":
    files, columns, _ = json.loads(sys.argv[1])
    reference, current = (pd.read_parquet(file, columns=columns) for file in files)
    snapshot = Report([DataDriftPreset()]).run(current_data=current, reference_data=reference)
    if len(snapshot.dict()["metrics"]) <= len(columns):
        sys.exit("the report lacks a column")
