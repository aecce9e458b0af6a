import polars as pl
import pytest

from dpw_tasks.engine import Hooks, backfill
from dpw_tasks.errors import Fault
from dpw_tasks.statistics import margins
from flows.terminal.results import print_results
from testkit.sites import DRIFT, table


def out_of_memory(*_):
    raise MemoryError


def test_windows_scored_by_other_processes_get_their_own_verdicts(sqlite_site, monkeypatch):
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 2)
    monkeypatch.setattr(margins, "_WORTH_PROCESSES", 1)
    monkeypatch.setattr(margins, "score", out_of_memory)  # in this process alone
    drifted = [window % 7 == 3 for window in range(1, 23)]
    sqlite_site.write(0, *(DRIFT * each for each in drifted))
    assert [status == "drift" for status in sqlite_site.statuses(sqlite_site.monitor())] == drifted


def test_a_score_that_fails_costs_nothing(sqlite_site, monkeypatch):
    monkeypatch.setattr(margins, "score", out_of_memory)
    sqlite_site.write(0, 0)
    with pytest.raises(Fault, match="MemoryError"):
        sqlite_site.run(sqlite_site.monitor())
    assert not sqlite_site.charges()


def test_untested_windows_are_stored_together_in_order_and_shown_as_one_row(sqlite_site, capsys):
    small = pl.DataFrame({"x": 0.0, "label": [f"w{window}" for window in range(2, 452)]})
    pl.concat([table([0, DRIFT]), small], how="diagonal").write_parquet(sqlite_site.folder / "table.parquet")
    config, steps = sqlite_site.monitor(), []
    hooks = Hooks(step=lambda name, window, work: steps.append(name) or work())
    results = list(backfill(config, sqlite_site.store, hooks=hooks))
    assert [result.window for result in results] == [f"w{window}" for window in range(1, 452)]
    assert sqlite_site.store.history() == results
    assert steps.count("record") < 10
    assert sqlite_site.store.standing_drift("m").first_window == "w1"
    assert sqlite_site.backfill(config, replay=False) == []

    print_results(results)
    shown = capsys.readouterr().out
    assert "w2 to w451" in shown
    assert "450 insufficient" in shown
    assert len(shown.splitlines()) < 40
