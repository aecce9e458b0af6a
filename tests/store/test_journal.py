"""A store that is restored, copied or deleted."""

import shutil
import sqlite3
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import pytest
from sqlalchemy import delete

from dpw_tasks.engine import audit_window
from dpw_tasks.privacy.definitions import Neighbours
from dpw_tasks.store import Store, datasets, tables
from dpw_tasks.store.terms import Terms
from testkit.commands import dpw
from testkit.sites import NORMAL, table, write_monitor


@pytest.fixture
def run(tmp_path):
    table([0], 200).write_parquet(tmp_path / "table.parquet")
    config = write_monitor(tmp_path, reference=NORMAL, cap=5)
    return lambda url, code=0: dpw("run", config, "--rerun", "--store", url, code=code).output


def spent(url):
    with Store.open(url) as store:
        return [(budget.spent, budget.behind) for budget in store.budgets()]


def reconcile(url):
    return dpw("budget", "reconcile", "--reason", "a restore", "--store", url).output


@pytest.mark.parametrize("restored_as", ["store.db", "elsewhere.db"])
def test_an_older_copy_spends_nothing_until_the_lost_charges_are_entered(
    run, tmp_path, sqlite_url, restored_as
):
    run(sqlite_url)
    shutil.copy(tmp_path / "store.db", tmp_path / "backup")
    run(sqlite_url), run(sqlite_url)
    url = f"sqlite:///{shutil.copy(tmp_path / 'backup', tmp_path / restored_as)}"
    assert "dpw budget reconcile" in run(url, code=2)
    assert "No promise" in dpw("budget", "--store", url).output
    assert spent(url) == [(1, True)]
    assert "Entered 2 lost charges to d" in reconcile(url)
    assert "Nothing was changed" in reconcile(url)
    run(url), run(url), run(url, code=4)
    assert spent(url) == [(5, False)]


def test_a_lost_charge_is_noticed_in_either_database(run, store_url):
    run(store_url), run(store_url)
    with Store.open(store_url) as store, store.writing() as db:
        db.execute(delete(tables.entries).filter_by(kind="rerun"))
    run(store_url, code=2)
    reconcile(store_url)
    assert spent(store_url) == [(2, False)]


def test_a_store_that_stays_open_across_a_restore_misses_no_charge(run, tmp_path, sqlite_url):
    """The restored store numbers its entries anew, and more tightly, since a lost raise stays lost."""
    run(sqlite_url)
    shutil.copy(tmp_path / "store.db", tmp_path / "backup")
    for cap in (6, 7, 8):
        dpw("budget", "raise", "d", "--epsilon", cap, "--reason", "approved", "--store", sqlite_url)
    run(sqlite_url)
    with Store.open(sqlite_url) as held:
        assert held.budgets()[0].spent == 2
        with (
            closing(sqlite3.connect(tmp_path / "backup")) as backup,
            closing(sqlite3.connect(tmp_path / "store.db")) as restored,
        ):
            backup.backup(restored)
        reconcile(sqlite_url)
        run(sqlite_url), run(sqlite_url), run(sqlite_url)
        assert audit_window(tmp_path / "m.yaml", held, rerun=True).status == "refused"
    assert spent(sqlite_url) == [(5, False)]


def test_a_copy_from_before_an_upgrade_is_known_by_its_first_charge(run, tmp_path, sqlite_url):
    run(sqlite_url)
    with sqlite3.connect(shutil.copy(tmp_path / "store.db", tmp_path / "backup")) as backup:
        backup.execute("UPDATE dpw_identity SET id = 'given by the migration'")
    run(sqlite_url)
    shutil.copy(tmp_path / "backup", tmp_path / "store.db")
    run(sqlite_url, code=2)
    reconcile(sqlite_url)
    run(sqlite_url)
    assert spent(sqlite_url) == [(3, False)]


def test_a_store_that_is_made_afresh_runs_and_can_take_over_the_old_charges(run, tmp_path, sqlite_url):
    run(sqlite_url)
    Path(tmp_path / "store.db").unlink()
    assert "has seen d charged in an earlier store" in " ".join(run(sqlite_url).split())
    reconcile(sqlite_url)
    run(sqlite_url)
    assert spent(sqlite_url) == [(3, False)]


@pytest.mark.parametrize("stronger", [Neighbours("person"), Neighbours("row", hides_membership=True)])
def test_old_charges_do_not_join_a_dataset_that_promises_more(run, tmp_path, sqlite_url, stronger):
    """They would be read as a person's, or as having shown no row count."""
    run(sqlite_url)
    Path(tmp_path / "store.db").unlink()
    with Store.open(sqlite_url) as store, store.writing() as db:
        datasets.open_dataset(db, "d", Terms(Fraction(5), stronger), "m")
    refusal = dpw("budget", "reconcile", "--reason", "a restore", "--store", sqlite_url, code=2).output
    assert "cannot be added" in " ".join(refusal.split())
