"""Prints CBPE's estimates for each window: python nannyml_estimates.py PARQUET ROWS THRESHOLD

The first ROWS rows are the reference. It runs in a venv of its own, with NannyML's default settings.
"""

import json
import os
import sys

os.environ.update(NML_DISABLE_USAGE_LOGGING="1", NML_DISABLE_USER_ANALYTICS="1")

import nannyml
import pandas as pd

METRICS = ["roc_auc", "accuracy", "precision", "recall"]

if __name__ == "__main__":
    table, rows = pd.read_parquet(sys.argv[1]).astype({"ill": int}), int(sys.argv[2])
    table["flagged"] = (table["risk"] >= float(sys.argv[3])).astype(int)
    estimator = nannyml.CBPE(
        metrics=METRICS,
        y_pred_proba="risk",
        y_pred="flagged",
        y_true="ill",
        problem_type="classification_binary",
        chunk_size=rows,
    )
    found = estimator.fit(table[:rows]).estimate(table[rows:].drop(columns="ill").reset_index(drop=True))
    frame = found.filter(period="analysis").to_df()
    print(json.dumps(frame[[(name, "value") for name in METRICS]].to_numpy().tolist()))
