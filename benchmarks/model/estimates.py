"""Real models of late arrivals, under shifts in their inputs. Windows and the reference have 20,000 rows."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from testkit.models import CLASSIFIER, audited, exact_metrics, model_design, unlabelled
from testkit.real_tables import table

_ROWS, _TRAINED_ON, _RELEASES = 20_000, 60_000, 4
_METRICS = ("auc", "accuracy", "precision", "recall")
_SCHEDULED = ["month", "day", "hour", "distance"]
_MODELS = {
    "boosting, before departure": (lambda: HistGradientBoostingClassifier(random_state=0), _SCHEDULED),
    "boosting, after departure": (
        lambda: HistGradientBoostingClassifier(random_state=0),
        [*_SCHEDULED, "dep_delay"],
    ),
    "logistic, after departure": (
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
        [*_SCHEDULED, "dep_delay"],
    ),
}


def _shifted(flights, inputs, rng):
    """Rows drawn towards the low end, the middle and the high end of each input."""
    for name in inputs:
        rank = flights[name].rank().to_numpy() / len(flights)
        for centre in (0, 0.5, 1):
            weights = np.exp(-3 * np.abs(rank - centre))
            yield rng.choice(len(flights), _ROWS, replace=False, p=weights / weights.sum())


def _by_nannyml(python, reference, windows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        pl.concat(map(pl.DataFrame, [reference, *windows])).write_parquet(path)
        command = [
            python,
            Path(__file__).with_name("nannyml_estimates.py"),
            path,
            _ROWS,
            CLASSIFIER["threshold"],
        ]
        return np.array(json.loads(subprocess.check_output(list(map(str, command)))))


def compare(python):
    rng, design = np.random.default_rng(0), model_design()
    flights = table("flights").drop_nulls(["dep_delay", "arr_delay"]).sample(fraction=1, shuffle=True, seed=0)
    training, flights = flights[:_TRAINED_ON], flights[_TRAINED_ON:]
    print("The mean absolute error of dpw's estimate, of NannyML's, and of assuming no change.")
    print("Then the first over the second, and how often dpw's interval covers.")
    for title, (build, inputs) in _MODELS.items():
        model = build().fit(training[inputs].to_numpy(), training["arr_delay"] > 15)
        risk, late = (
            model.predict_proba(flights[inputs].to_numpy())[:, 1],
            flights["arr_delay"].to_numpy() > 15,
        )
        reference, *windows = (
            {"risk": risk[rows], "ill": late[rows].astype(float)}
            for rows in (np.arange(_ROWS), *(_ROWS + each for each in _shifted(flights[_ROWS:], inputs, rng)))
        )
        true = np.array([[exact_metrics(each)[name] for name in _METRICS] for each in (reference, *windows)])
        found = [
            [audited(design, unlabelled(each), reference, rng).model for each in windows]
            for _ in range(_RELEASES)
        ]
        ours, low, high = (
            np.array(
                [[[getattr(each.metrics[name], end) for name in _METRICS] for each in run] for run in found]
            )
            for end in ("value", "low", "high")
        )
        errors = [
            np.abs(each - true[1:]).reshape(-1, len(_METRICS)).mean(axis=0)
            for each in (ours, _by_nannyml(python, reference, windows), true[0])
        ]
        covered = ((low <= true[1:]) & (true[1:] <= high)).mean(axis=(0, 1))
        print(
            f"{title}: AUC {true[0, 0]:.2f}, and {true[1:, 0].min():.2f} to {true[1:, 0].max():.2f} shifted"
        )
        for name, dpw, nannyml, unchanged, share in zip(_METRICS, *errors, covered, strict=True):
            print(f"  {name:10} {dpw:.4f} {nannyml:.4f} {unchanged:.4f} {dpw / nannyml:6.2f} {share:6.2f}")
