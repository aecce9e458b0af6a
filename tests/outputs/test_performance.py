"""A model's metrics, wherever results are shown. The fall is so large that chance fails no test."""

import csv
import io
import re

import numpy as np
import pytest

from dpw_tasks.outputs.notebook import as_html
from dpw_tasks.store import Store
from testkit.chance import THREE_TRIES
from testkit.commands import dpw
from testkit.models import CLASSIFIER, scored, unlabelled, weeks_of, write_model_monitor

pytestmark = THREE_TRIES


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A window that was estimated and then measured, and two that await their labels."""
    folder, rng = tmp_path_factory.mktemp("model"), np.random.default_rng(0)
    store = f"sqlite:///{folder}/store.db"
    first, broken, later = (scored(rng, 6000, auc, 0.3, 0.8) for auc in (0.8, 0.51, 0.8))
    for weeks, code in (([unlabelled(broken)], 0), ([broken, *[unlabelled(later)] * 2], 3)):
        config = write_model_monitor(folder, weeks_of(first, *weeks), CLASSIFIER | {"label_delay": "10d"})
        shown = dpw("backfill", config, "--store", store, code=code).stdout
    return store, shown


def test_the_terminal_and_a_notebook_show_the_last_measurement_and_the_last_estimate(audited):
    store, shown = audited
    assert re.search(r"reference +0\.[78].*\n2024-01-08 +0\.[45].*\n2024-01-22, estimated +0\.[78]", shown)
    with Store.open(store) as opened:
        assert "2024-01-22, estimated" in as_html(opened.timeline("risk"))


def test_the_history_has_both_results_of_a_window(audited):
    rows = list(csv.DictReader(io.StringIO(dpw("history", "--csv", "--store", audited[0]).stdout)))
    own = [
        (row["model.estimated"], float(row["model.auc_high"]) > 0.65)
        for row in rows
        if row["window"] == "2024-01-08"
    ]
    assert own == [("true", True), ("false", False)]
    assert re.search(r"measured: AUC 0\.[45]", dpw("history", "--store", audited[0]).stdout)


def test_the_metrics_tell_estimates_from_measurements(audited):
    text = dpw("metrics", "--store", audited[0]).stdout
    found = dict(re.findall(r'dpw_model_metric\{estimated="(\w+)",metric="auc",monitor="risk"\} (\S+)', text))
    assert float(found["false"]) < 0.65 < float(found["true"])


def test_the_report_charts_both_and_the_calibration(audited, tmp_path):
    dpw("report", "-o", tmp_path / "report.html", "--store", audited[0])
    page = (tmp_path / "report.html").read_text()
    chart = page[page.index("<h4>AUC</h4>") : page.index("<h4>Accuracy</h4>")]
    assert [drawn.count("M") for drawn in re.findall(r'class="points[^"]*" d="([^"]*)"', chart)] == [3, 1]
    assert "The share of positives by score: at 0." in page
