"""Made-up models whose metrics are known, and audits of them with seeded noise."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import yaml
from scipy import special, stats

from dpw_tasks.config import Column, TestSettings
from dpw_tasks.config.model import Model
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.measure.assess import assess
from dpw_tasks.measure.summary import release_reference
from dpw_tasks.plan.simulated import SimulatedGrant
from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.statistics.design import Design
from dpw_tasks.summary import Summary

CLASSIFIER = {"score": "risk", "label": "ill", "threshold": 0.3}
REGRESSOR = {"prediction": "guess", "actual": "cost"}
FIRST_DAY = date(2024, 1, 1)


def scored(rng, rows, auc=0.8, positives=0.12, believed=None):
    """Log odds that are normal in each class. They are calibrated if the AUC is as `believed`."""
    apart, assumed = np.sqrt(2) * stats.norm.ppf([auc, believed or auc])
    ill = rng.random(rows) < positives
    evidence = rng.normal(apart * (ill - 0.5))
    return {"risk": special.expit(special.logit(positives) + assumed * evidence), "ill": ill.astype(float)}


def guessed(rng, rows, error=1.0, bias=0.0):
    """Laplace errors, whose mean size is `error` when there is no bias."""
    cost = rng.gamma(2, 50 * error, rows)
    return {"guess": cost + rng.laplace(bias, error, rows), "cost": cost}


def unlabelled(table):
    return table | {"ill": np.full(len(table["ill"]), np.nan)}


def exact_metrics(table, threshold=0.3):
    scores, ill = table["risk"], table["ill"] == 1
    flagged, ordered = scores >= threshold, stats.mannwhitneyu(scores[ill], scores[~ill]).statistic
    tenth = np.minimum(scores * 10, 9).astype(int)
    return {
        "auc": ordered / ill.sum() / (~ill).sum(),
        "accuracy": (flagged == ill).mean(),
        "precision": (flagged & ill).sum() / max(flagged.sum(), 1),
        "recall": flagged[ill].mean(),
        "calibration_error": np.abs(np.bincount(tenth, ill - scores)).sum() / len(ill),
    }


def model_design(model=CLASSIFIER, columns=None, alpha=0.01, epsilon=1, **fields):
    declared = {name: Column.model_validate(each) for name, each in (columns or {}).items()}
    design = Design(declared, TestSettings(epsilon=epsilon, alpha=alpha), model=Model.model_validate(model))
    return replace(design, **{"reference": "released"} | fields)


def counted(design, table, rng):
    rows = rows_from_table(table, design.counted)
    return count_rows(design.binning(rows.size), rows, rng)


def audited(design, window, reference, rng, **options):
    """A reference that is released is so at epsilon 1."""
    theirs = counted(design, reference, rng)
    if design.released:
        theirs = release_reference(design, Summary(), theirs, SimulatedGrant(1, rng))
    return assess(
        design, counted(design, window, rng), theirs, SimulatedGrant(design.epsilon, rng), **options
    )


def weeks_of(*tables):
    """One frame, with a week for each table from 2024-01-01."""
    dated = (
        pl.DataFrame(each, nan_to_null=True).with_columns(day=FIRST_DAY + timedelta(weeks=week))
        for week, each in enumerate(tables)
    )
    return pl.concat(dated)


def write_model_monitor(folder, frame, model=CLASSIFIER, data=None, **sections):
    """At this alpha an unchanged model all but never alarms. The file is rewritten whole, as a dump is."""
    frame.write_parquet(folder / "scores.parquet")
    settings = {
        "name": "risk",
        "data": {"path": "scores.parquet", "window": {"column": "day", "every": "1w"}} | (data or {}),
        "model": model,
        "reference": {"window": str(FIRST_DAY), "release": {"epsilon": 4}},
        "test": {"epsilon": 4, "alpha": 1e-6},
        "budget": {"epsilon": 20},
    }
    settings["data"] = {key: value for key, value in settings["data"].items() if value}
    (folder / "risk.yaml").write_text(yaml.safe_dump(settings | sections))
    return folder / "risk.yaml"
