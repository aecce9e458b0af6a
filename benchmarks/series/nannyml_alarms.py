"""Prints the columns that NannyML flags in each window: python nannyml_alarms.py PARQUET REFERENCE_WINDOWS

It runs in a venv of its own, and imports nothing of dpw. Every setting is NannyML's default.
"""

import json
import os
import sys

os.environ.update(NML_DISABLE_USAGE_LOGGING="1", NML_DISABLE_USER_ANALYTICS="1")

import nannyml
import pandas as pd


class ByWindow(nannyml.chunk.Chunker):
    def _split(self, data):
        return [nannyml.chunk.Chunk(key=window, data=rows) for window, rows in data.groupby("window")]


def alerts(rows, reference_windows):
    windows, columns = sorted(rows["window"].unique()), list(rows.columns.drop("window"))
    in_reference = rows["window"].isin(windows[:reference_windows])
    calculator = nannyml.UnivariateDriftCalculator(
        column_names=columns, timestamp_column_name="window", chunker=ByWindow("window")
    )
    results = calculator.fit(rows[in_reference]).calculate(rows[~in_reference]).to_df()
    return {
        result["chunk", "chunk", "key"]: [name for name in columns if result[name, "jensen_shannon", "alert"]]
        for _, result in results.iterrows()
    }


if __name__ == "__main__":
    table = pd.read_parquet(sys.argv[1])
    texts = table.select_dtypes(exclude="number").columns
    print(json.dumps(alerts(table.astype(dict.fromkeys(texts, object)), int(sys.argv[2]))))
