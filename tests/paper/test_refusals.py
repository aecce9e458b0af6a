"""What a method cannot do is refused from the config alone, with the reason."""

import pytest
from scipy import stats

from dpw_tasks.errors import InputError
from dpw_tasks.spaces import Cube, FiniteSpace, Sphere
from testkit.paper import TAIL, UNIT, Case

FOURIER = {"method": "fourier"}
SPHERE = {"sphere": {"latitude": "x", "longitude": "y"}}
FLAT = {"x": stats.uniform()}
LISTED = {"categories": ["a", "b"]}
SEVEN = [f"x{i}" for i in range(7)]


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (Case({"x": UNIT}, None, FOURIER), "cannot compare two samples"),
        (Case({"x": LISTED}, {"x": {"a": 1}}, FOURIER), "categories: x"),
        (Case({"x": UNIT}, FLAT, FOURIER, Cube({"x": (0, 1)})), "works on a cube"),
        (Case({"x": UNIT | {"tolerance": 0.1}}, FLAT, FOURIER), "tolerance of x"),
        (Case(dict.fromkeys(SEVEN, UNIT), dict.fromkeys(SEVEN, FLAT["x"]), FOURIER, None, True), "at most 6"),
        (Case({"x": UNIT | {"missing_tolerance": 0.1}}), "tolerance of x"),
        (Case({"x": UNIT}, None, SPHERE), "test.sphere names y"),
        (Case({"x": UNIT, "y": TAIL}, None, SPHERE), "need bounds in degrees"),
        (Case({"x": {"bounds": (-180, 180)}, "y": UNIT}, None, SPHERE), "bounds of x must be degrees"),
        (Case({"x": UNIT, "y": UNIT}, None, SPHERE, Sphere("x", "y")), "not both"),
        (Case({"x": LISTED, "y": UNIT}, space=Sphere("x", "y")), "numeric columns"),
        (Case({"x": LISTED}, space=FiniteSpace("x", [[0]])), "must list 1 categories"),
        (Case({"x": UNIT}, space="sphere"), "dpw_tasks.spaces"),
        (Case({"x": {"tail": {"center": 1e30, "scale": 1}}}), "scale is too small"),
    ],
)
def test_refusal(case, reason):
    with pytest.raises(InputError, match=reason):
        case.build(100, None if case.null else 100)
