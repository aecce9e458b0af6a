"""When a drift is news, has ended, or becomes usual. Margins are seeded, so nothing depends on chance."""

from dataclasses import replace

import numpy as np
import pytest

from dpw_tasks.analysis import recovery
from dpw_tasks.drift_state import Cause
from dpw_tasks.results import Estimate
from testkit.alarms import evidence, follow

VOLUME = Cause(aspect="volume", direction="up")


def moved(name="x", size=0.0, severity=1.0, least=None):
    facts = {"severity": severity, "least_severity": least or severity}
    return Cause(column=name, aspect="values", size=size, limit=1, **facts)


def drift(*causes, margin=1):
    return evidence(margin, 200, list(causes) or [moved()])


def quiet(value=None, reach=0, margin=-1):
    size = None if value is None else Estimate(value=value, low=value - reach, high=value + reach)
    return evidence(margin, 200, [], lambda cause: size)


def pooled(window):
    return replace(window, result=window.result.model_copy(update={"since": "w1"}))


@pytest.mark.parametrize(("rows", "spread", "calm"), [(200, 3, -8), (1_000, 8, -13), (10_000, 8, -30)])
def test_a_drift_that_is_caught_half_of_the_time_stands_until_it_ends(rows, spread, calm):
    rng, steady, prompt = np.random.default_rng(0), 0, 0
    for _ in range(40):
        margins = [*rng.normal(0, spread, 100), *np.minimum(rng.normal(calm, -calm / 4, 14), 0)]
        alarms, recoveries = follow([evidence(margin, rows) for margin in margins])
        steady += len(alarms) == 1 and min(recoveries, default=100) >= 100
        prompt += bool(recoveries)
    assert steady >= 38 and prompt == 40


@pytest.mark.parametrize(
    ("stream", "recovery_at"),
    [
        ([drift(moved(size=3)), quiet(0.2, 0.5)], [1]),
        ([drift(moved(size=3)), *[quiet(0.2, 2.5)] * 5], [4]),
        ([drift(moved(size=0.5)), *[quiet(0.2, 0.5)] * 5], []),  # the summary never showed it
        ([drift(margin=40), quiet(), quiet()], [2]),
        ([drift(margin=40), *[quiet(2, 0.9, margin=-8)] * 25], []),
        ([pooled(drift()), *[quiet(margin=-8)] * 25], []),
        ([pooled(drift()), replace(quiet(), quiet_pool=True)], [1]),
        ([drift(VOLUME, margin=-1), quiet()], [1]),
        ([drift(VOLUME, moved()), quiet()], []),
    ],
)
def test_what_is_evidence_of_an_end(stream, recovery_at):
    assert follow(stream)[1] == recovery_at


def test_a_further_name_is_news_if_its_size_is_plain_or_the_verdict_beyond_doubt():
    vague, plain = moved("y"), moved("z", severity=2)
    stream = [drift(), drift(vague), drift(plain), drift(plain), drift(vague, margin=30), drift(VOLUME)]
    assert follow(stream)[0] == [0, 2, 4, 5]


def test_a_drift_is_news_again_when_it_is_surely_three_times_worse():
    severities = [(3, 2), (8, 7), (10, 5), (60, 55), (70, 65)]
    assert follow([drift(moved(severity=value, least=least)) for value, least in severities])[0] == [0, 3]


def test_a_change_that_lasts_becomes_usual_and_one_that_passes_does_not():
    def accepted(stream):
        standing, found = None, []
        for place, window in enumerate(stream):
            step = recovery.follow(standing, window, lasting=4)
            standing, found = step.standing, found + [(place, *step.accepted)] * bool(step.accepted)
        return found, standing

    assert accepted([drift()] * 4) == ([(3, "x")], None)
    assert accepted([drift(), quiet(), drift(), quiet()]) == ([(3, "x")], None)
    assert accepted([drift(), *[quiet()] * 3]) == ([], None)
