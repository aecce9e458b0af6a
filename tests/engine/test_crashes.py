"""A process killed at each step leaves no result without its charge, no overspend and no lost alert."""

import signal
from fractions import Fraction

import pytest

from dpw_tasks.engine import check
from dpw_tasks.store import datasets
from testkit.sites import DRIFT
from testkit.workers import draws_in, noting_draws, run_and_die

pytestmark = pytest.mark.xdist_group("ledger-crashes")

# What stands after a kill at each moment: charges, draws, results, and messages received.
MOMENTS = {
    "after read": (0, 0, 0, 0),
    "after validate": (0, 0, 0, 0),
    "after count": (0, 0, 0, 0),
    "INSERT INTO dpw_draws": (0, 0, 0, 0),
    "after charge": (1, 0, 0, 0),
    "after draw": (1, 1, 0, 0),
    "INSERT INTO dpw_results": (1, 1, 0, 0),
    "INSERT INTO dpw_outbox": (1, 1, 0, 0),
    "after record": (1, 1, 1, 0),
    "before alert": (1, 1, 1, 0),
    "UPDATE dpw_outbox": (1, 1, 1, 1),
}


def prepare(site, receiver, **settings):
    site.write(0, DRIFT)
    config = site.monitor(alerts=[{"url": receiver.url}], **settings)
    check(config)  # remembered, so that the victim does not import Great Expectations
    return config


def standing(site, receiver):
    drawn = [result for result in site.store.history() if result.epsilon_spent]
    return len(site.charges()), draws_in(site.folder), len(drawn), len(receiver.messages)


def test_kills_hold_the_cap_in_rho(sqlite_site, receiver):
    budget = {"dataset": "d", "epsilon": 4, "delta": 1e-6, "accounting": "zcdp"}
    config = prepare(sqlite_site, receiver, epsilon=4, budget=budget)
    for moment in ("INSERT INTO dpw_ledger", "after draw"):
        assert run_and_die(config, sqlite_site.store.url, moment) == -signal.SIGKILL
    assert sqlite_site.run(config, rerun=True).status == "refused"
    assert (sqlite_site.spent(), draws_in(sqlite_site.folder)) == (4, 1)


@pytest.mark.parametrize("moment", MOMENTS)
def test_killed(site, receiver, moment):
    config = prepare(site, receiver, cap=2)
    assert run_and_die(config, site.store.url, moment) == -signal.SIGKILL
    charges, draws, results, _ = standing(site, receiver)
    assert standing(site, receiver) == MOMENTS[moment]

    with noting_draws(site.folder):
        (result,) = site.backfill(config)
        assert (site.spent(), len(site.charges())) == (1, 1)
        if charges and not results:  # the charge stays spent, pays for no other draw, and someone is told
            assert (result.status, draws_in(site.folder)) == ("refused", draws)
            assert "--rerun" in receiver.messages[-1]["message"]
            assert [entry.unfinished for entry in site.charges()] == [True]
            result = site.run(config, rerun=True)
            assert site.spent() == 2
    assert result.status == "drift"
    assert receiver.titles[-1] == "dpw m: drift in w1"
    assert draws_in(site.folder) <= len(site.charges())


def test_a_release_that_was_killed_is_not_paid_for_again_unasked(sqlite_site, receiver):
    config = prepare(sqlite_site, receiver, reference={"window": "w0", "release": {"epsilon": 2}})
    assert run_and_die(config, sqlite_site.store.url, "after draw") == -signal.SIGKILL
    assert (sqlite_site.statuses(config), sqlite_site.spent()) == (["refused"], 2)
    assert (sqlite_site.run(config, rerun=True).status, sqlite_site.spent()) == ("drift", 4)


def test_sigterm_after_the_charge_waits_for_the_result(sqlite_site, receiver):
    config = prepare(sqlite_site, receiver)
    assert run_and_die(config, sqlite_site.store.url, "after charge", signal.SIGTERM) == -signal.SIGTERM
    assert standing(sqlite_site, receiver) == (1, 1, 1, 0)


def test_a_lost_draw_is_told_though_the_window_was_refused_before(sqlite_site, receiver):
    config = prepare(sqlite_site, receiver, cap=0.5)
    assert sqlite_site.statuses(config) == ["refused"]
    with sqlite_site.store.writing() as db:
        datasets.raise_cap(db, "d", Fraction(1), "approved")
    run_and_die(config, sqlite_site.store.url, "after draw")
    for _ in range(2):
        sqlite_site.backfill(config, replay=False)
    assert ["--rerun" in message["message"] for message in receiver.messages] == [False, True]
