"""When a drift is taken to have ended. Margins here are seeded, so no test depends on chance."""

import numpy as np
import pytest

from dpw_tasks.outputs.alert import recovery
from dpw_tasks.results import Change, Estimate, Reading
from testkit.alarms import follow
from testkit.stored import result

NONE = Estimate(value=0, low=0, high=0)
VOLUME = Change(columns=[], kind="volume", summary="")


def about(value, reach):
    return Estimate(value=value, low=value - reach, high=value + reach)


def reading(value, reach, tolerance=1):
    size = about(value, reach)
    fixed = {"column": "x", "measure": "distance", "missing": NONE, "invalid": NONE}
    return Reading(tolerance=tolerance, distance=size, change=size, **fixed)


def moved(name="x", kind="shift", size=None):
    return Change(columns=[name], kind=kind, size=size, summary="")


def drift(*changes, margin=1, **more):
    return result("m", None, "drift", changes or [moved()], margin=margin, **more)


def quiet(*readings, margin=-1):
    return result("m", None, margin=margin, readings=readings)


@pytest.mark.parametrize(("rows", "spread", "calm"), [(200, 3, -8), (1_000, 8, -13), (10_000, 8, -30)])
def test_a_drift_that_is_caught_half_of_the_time_stands_until_it_ends(rows, spread, calm):
    rng, steady, prompt = np.random.default_rng(0), 0, 0
    alarm, no_alarm = drift(), quiet()
    for _ in range(100):
        margins = [*rng.normal(0, spread, 100), *np.minimum(rng.normal(calm, -calm / 4, 10), 0)]
        stream = [
            alarm if margin > 0 else no_alarm.model_copy(update={"margin": margin}) for margin in margins
        ]
        alarms, recoveries = follow(stream, rows)
        steady += len(alarms) == 1 and min(recoveries, default=100) >= 100
        prompt += bool(recoveries)
    assert steady >= 95 and prompt >= 95


@pytest.mark.parametrize(
    ("stream", "recovery_at"),
    [
        ([drift(), quiet(reading(0.2, 0.5))], [1]),
        ([drift(), *[quiet(reading(0.2, 1.5))] * 5], [4]),
        ([drift(moved(kind="missing")), quiet(reading(0.2, 0.5))], []),
        ([drift(readings=[reading(3, 1, None)]), quiet(reading(0.2, 0.5, None))], [1]),
        ([drift(), *[quiet(reading(2, 1), margin=-8)] * 25], []),
        ([drift(since="w1"), *[quiet(margin=-8)] * 25], []),
        ([drift(VOLUME, margin=None), quiet()], [1]),
        ([drift(VOLUME, moved()), quiet()], []),
    ],
)
def test_what_is_evidence_of_an_end(stream, recovery_at):
    assert follow(stream, 200)[1] == recovery_at


def test_a_quiet_pooled_look_ends_what_a_pooled_look_found():
    standing, _ = recovery.with_drift(None, drift(since="w1"), 1)
    assert standing.first_window == "w1" and recovery.evidence_of_end(standing, quiet_pool=True)


def test_a_further_name_is_news_if_its_size_is_plain_and_the_verdict_beyond_doubt():
    vague, plain = moved("y"), moved("z", size=about(3, 1))
    stream = [drift(), drift(vague, margin=30), drift(plain), *[drift(plain, margin=30)] * 2, drift(VOLUME)]
    assert follow(stream, 200)[0] == [0, 3, 5]
