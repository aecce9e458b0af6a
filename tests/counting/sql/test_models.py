import pytest

from dpw_tasks.config.model import MODEL, Model
from testkit.engines import ENGINES, awkward_rows, keep, url_of
from tests.counting.sql.test_agreement import both_ways, counted

MODELS = [
    {"score": "single", "label": "flag", "threshold": 0.7},
    {"prediction": "float", "actual": "written"},
]


@pytest.mark.parametrize("engine", ENGINES)
def test_each_engine_counts_a_model_as_the_local_counter_does(engine, request):
    data = keep(awkward_rows(3), engine, url_of(engine, request))
    for model in MODELS:
        inside, outside = both_ways(data, {MODEL: Model.model_validate(model).column})
        assert counted(inside, [0]) == counted(outside, [0])
