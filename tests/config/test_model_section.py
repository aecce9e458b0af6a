import pytest
from pydantic import ValidationError

from dpw_tasks.config import Monitor
from testkit.models import CLASSIFIER, REGRESSOR

BASE = {
    "name": "risk",
    "data": {"path": "scores.csv", "window": {"column": "batch"}},
    "model": CLASSIFIER,
    "reference": {"window": "b1"},
    "test": {"epsilon": 1},
    "budget": {"epsilon": 3},
}


@pytest.mark.parametrize("columns", [{}, {"columns": None}, {"columns": {}}])
def test_a_model_needs_no_columns(columns):
    assert list(Monitor.model_validate(BASE | columns).counted) == ["the model"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": None}, "list at least one, or give a model"),
        ({"model": {"score": "risk", "actual": "cost"}}, "give score and label"),
        ({"model": CLASSIFIER | {"label": "RISK"}}, "different columns"),
        ({"model": CLASSIFIER | {"tolerance": {"bias": 0.1}}}, "has no bias"),
        ({"model": CLASSIFIER | {"tolerance": {"auc": 2}}}, "write 0.02"),
        ({"model": REGRESSOR | {"threshold": 0.5}}, "threshold applies to a score"),
        ({"model": CLASSIFIER | {"label_delay": "30d"}}, "needs windows of time"),
        ({"test": {"epsilon": 1, "method": "minimax"}}, "needs test.method: omnibus"),
        ({"test": {"epsilon": 1, "cumulative": True}}, "there are none"),
        ({"columns": {"the model": {"bounds": [0, 1]}}}, "is kept for the model"),
    ],
)
def test_keys_that_cannot_work_together_are_refused_by_name(sections, message):
    with pytest.raises(ValidationError, match=message):
        Monitor.model_validate(BASE | sections)
