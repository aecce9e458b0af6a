"""Each drift is tens of standard errors, and alpha is 1e-6. Wrong names are allowed at their stated rate."""

import numpy as np
import pytest
from pydantic import ValidationError

from dpw_tasks.config import Monitor
from testkit.chance import THREE_TRIES
from testkit.running import finding, monitor_design
from testkit.segmented import COLUMNS, SITES, sites_table

pytestmark = THREE_TRIES


def changes(reference="public", columns=COLUMNS, **drift):
    rng, design = (
        np.random.default_rng(),
        monitor_design(columns, reference=reference, segments=("site",), alpha=1e-6, epsilon=5),
    )
    found = finding(design, sites_table(rng, rows=60_000, **drift), sites_table(rng, rows=60_000))
    return found.explanation.changes if found.explanation else []


def places(found):
    return {(change.columns[0], change.segment and change.segment.value) for change in found}


@pytest.mark.parametrize("reference", ["private", "public", "released"])
@pytest.mark.parametrize("tolerance", [0.1, None])
def test_a_drift_at_one_site_is_named_with_its_site(reference, tolerance):
    found = changes(
        reference, COLUMNS | {"x0": {"bounds": [-10, 10], "tolerance": tolerance}}, shifts={"s3": 1.5}
    )
    (change,) = [change for change in found if change.segment]
    assert change.summary.startswith("In site s3, x0 moved up by a")
    assert (change.segment.column, change.direction) == ("site", "up")


def test_a_change_of_mix_names_no_segment_and_says_so():
    found = changes(tilt=0.15)
    assert places(found) == {("site", None), ("x1", None)}
    (moved,) = [change for change in found if change.columns == ["x1"]]
    assert moved.within_segments is False
    assert "mix of site" in moved.summary


def test_a_change_that_is_everywhere_is_told_once():
    (change,) = changes(shifts=dict.fromkeys(SITES, 1.0))
    assert (change.columns, change.segment, change.within_segments) == (["x0"], None, True)


@pytest.mark.parametrize("reference", ["private", "public", "released"])
def test_a_segment_that_is_tiny_or_absent_on_one_side_raises_nothing(reference):
    columns = {
        "x": {"bounds": [0, 10], "tolerance": 0.5},
        "site": {"categories": list("abcd"), "tolerance": 0.2},
    }
    current = {"x": [1.0] * 5000 + [9.0] * 3 + [1.0] * 300, "site": ["a"] * 5000 + ["b"] * 3 + ["c"] * 300}
    before = {"x": [1.0] * 5303, "site": ["a"] * 5000 + ["b"] * 3 + ["d"] * 300}
    design = monitor_design(columns, reference=reference, segments=("site",), alpha=1e-6)
    assert finding(design, current, before).status == "ok"


def test_a_fall_in_accuracy_is_told_before_and_after():
    rng = np.random.default_rng()
    columns = {
        "right": {
            "derive": {"agrees": ["score", "label"], "threshold": 0.5},
            "categories": [True, False],
            "tolerance": 0.02,
        }
    }

    def predictions(accuracy):
        score = rng.random(30_000)
        return {"score": score, "label": (score >= 0.5) == (rng.random(30_000) < accuracy)}

    found = finding(monitor_design(columns, reference="public"), predictions(0.65), predictions(0.75))
    (change,) = found.explanation.changes
    assert change.summary.startswith('right: the share of "true" fell by about')
    assert [change.before.value, change.after.value] == pytest.approx([0.75, 0.65], abs=0.02)
    assert ", from 7" in change.summary


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"segments": ["x0"]}, "x0 must be one of the columns, with a list of categories"),
        ({"segments": ["clinic"]}, "clinic must be one of the columns"),
        ({"segments": ["site", "site"]}, "each column once"),
        ({"columns": COLUMNS | {"site": {"categories": list(range(1001))}}}, "past the limit of 5,000"),
        ({"test": {"epsilon": 1, "method": "minimax"}}, "need test.method: omnibus"),
    ],
)
def test_segments_that_cannot_work_are_refused_by_name(change, cause):
    settings = {
        "name": "m", "data": {"path": "rows.csv"}, "columns": COLUMNS, "segments": ["site"],
        "reference": {"path": "old.csv", "public": True}, "test": {"epsilon": 1}, "budget": {"epsilon": 1},
    }  # fmt: skip
    with pytest.raises(ValidationError, match=cause):
        Monitor.model_validate(settings | change)
