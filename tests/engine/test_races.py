"""Sixteen processes at once, on a store that does not exist yet."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import pytest

from dpw_tasks.engine import check
from dpw_tasks.store import Store
from testkit.sites import DRIFT, table, write_monitor
from testkit.workers import draws_in, processes, race

RACERS = 16

pytestmark = pytest.mark.xdist_group("ledger-races")


@pytest.fixture(scope="module")
def start():
    with ProcessPoolExecutor(RACERS, processes) as pool, processes.Manager() as manager:

        def run(configs, store_url, barriers):
            table([0, DRIFT]).write_parquet(configs[0].parent / "table.parquet")
            check(configs[0])  # remembered, so that the racers do not each import Great Expectations
            gates = [manager.Barrier(RACERS) for _ in range(barriers)]
            return [each.result() for each in [pool.submit(race, c, store_url, *gates) for c in configs]]

        yield run


def test_exactly_five_of_sixteen_fit_a_budget_for_five(start, tmp_path, store_url):
    configs = [write_monitor(tmp_path, f"m{racer}", epsilon=0.7, cap=3.5) for racer in range(RACERS)]
    results = start(configs, store_url, barriers=2)
    assert Counter(result.status for result in results) == {"drift": 5, "refused": 11}
    with Store.open(store_url) as store:
        assert Counter(entry.kind for entry in store.entries()) == {"open": 1, "audit": 5}
        assert (store.budgets()[0].left, len(store.history()), draws_in(tmp_path)) == (0, RACERS, 5)


def test_racers_hold_the_cap_in_rho(start, tmp_path, sqlite_url):
    budget = {"dataset": "d", "epsilon": 8, "delta": 1e-6, "accounting": "zcdp"}
    configs = [write_monitor(tmp_path, f"m{racer}", epsilon=4, budget=budget) for racer in range(RACERS)]
    results = start(configs, sqlite_url, barriers=2)
    assert Counter(result.status for result in results) == {"drift": 3, "refused": 13}
    with Store.open(sqlite_url) as store:
        assert store.budgets()[0].spent <= 8 and draws_in(tmp_path) == 3


def test_one_window_has_one_charge_one_draw_and_one_alert(start, tmp_path, store_url, receiver):
    config = write_monitor(tmp_path, cap=1, alerts=[{"url": receiver.url}])
    results = start([config] * RACERS, store_url, barriers=1)
    assert sorted(result.replayed for result in results) == [False] + [True] * 15
    assert len({(result.status, result.margin, result.audited_at) for result in results}) == 1
    with Store.open(store_url) as store:
        assert [entry.kind for entry in store.entries()] == ["open", "audit"]
    assert (draws_in(tmp_path), receiver.titles) == (1, ["dpw m: drift in w1"])
