"""Windows of 5,000 rows with 12% positives, at epsilon 1 and alpha 0.01, against 20,000 released rows."""

from collections import Counter

import numpy as np
from sklearn import calibration, metrics

from dpw_tasks.config.model import MODEL
from dpw_tasks.plan.model import ModelTrial
from testkit.models import CLASSIFIER, audited, model_design, scored

_NUMBER = {"bounds": [-5, 5], "tolerance": 0.2}


def _by_scikit_learn(table):
    scores, ill = table["risk"], table["ill"]
    flagged = scores >= CLASSIFIER["threshold"]
    rates, means = calibration.calibration_curve(ill, scores, n_bins=10)
    rows = np.histogram(scores, np.linspace(0, 1, 11))[0]
    return {
        "auc": metrics.roc_auc_score(ill, scores),
        "accuracy": metrics.accuracy_score(ill, flagged),
        "precision": metrics.precision_score(ill, flagged),
        "recall": metrics.recall_score(ill, flagged),
        "calibration_error": np.average(np.abs(rates - means), weights=rows[rows > 0]),
    }


def _case(auc, others, runs, rng):
    columns = {f"x{place}": _NUMBER for place in range(others)}
    design, counts = model_design(CLASSIFIER | {"tolerance": {"auc": 0.02}}, columns), Counter()

    def table(rows, auc):
        return scored(rng, rows, auc, believed=0.8) | {name: rng.normal(size=rows) for name in columns}

    for _ in range(runs):
        window = table(5_000, auc)
        found = audited(design, window, table(20_000, 0.8), rng)
        counts["alarms"] += any(cause.column == MODEL for cause in found.causes)
        counts["width"] += found.model.auc.high - found.model.auc.low
        for name, exact in _by_scikit_learn(window).items():
            shown = found.model.metrics.get(name)
            counts[name] += bool(shown) and shown.low <= exact <= shown.high
    return {name: count / runs for name, count in counts.items()}


def measure(runs):
    rng = np.random.default_rng(0)
    print("The reference's AUC is 0.80. After the width of AUC's interval, how often each interval covers.")
    for others, auc in ((0, 0.7), (0, 0.78), (6, 0.7), (6, 0.78)):
        shares = _case(auc, others, runs // 4 if others else runs, rng)
        print(
            f"{others} columns, AUC {auc:.2f}:",
            ", ".join(f"{name} {share:.3f}" for name, share in shares.items()),
        )
    # Counts are far quicker to draw than rows. The verdict has the epsilon that the quality gate leaves.
    trial = ModelTrial(model_design(epsilon=0.92), 5_000, 20_000, 1, positives=0.12)
    alarms = sum(trial.chance(0.02, rng) for _ in range(10 * runs))
    print(f"At the tolerance, from counts: {alarms:.0f} alarms in {10 * runs:,} runs")
