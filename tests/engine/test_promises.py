"""What a dataset promises is fixed when it is opened."""

import pytest

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import accept_window, budgets, cost, link_source
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.report.overview import Overview
from dpw_tasks.outputs.report.page import render
from testkit.commands import dpw

HIDDEN = {"hide_membership": True, "window": {"column": "label", "labels": ["w0", "w1"]}}


def opened_by(site, config):
    with site.store.writing() as db:
        return budgets.open_budgets(db, load_monitor(config))


def test_a_dataset_that_hides_membership_refuses_a_monitor_without_the_key(sqlite_site):
    site = sqlite_site
    site.write(0, 0)
    site.write(0, file="other.parquet")
    assert "hides who is in the table" in opened_by(site, site.monitor("first", HIDDEN))[0]
    plain, theirs = site.monitor(), {"path": "other.parquet", "dataset": "d"}
    for attempt in (
        lambda: site.run(plain),
        lambda: site.backfill(plain),
        lambda: cost(plain, site.store),
        lambda: accept_window(plain, site.store, "w1", "why"),
        lambda: link_source(plain, site.store, "why"),
        lambda: opened_by(site, plain),
        lambda: site.run(site.monitor("private", dataset="e", reference=theirs)),
        lambda: site.run(site.monitor("public", dataset="e", reference=theirs | {"public": True})),
    ):
        with pytest.raises(InputError, match="d hides who is in the table"):
            attempt()
    assert [(entry.dataset, entry.kind) for entry in site.store.entries()] == [("d", "open")]


def test_a_dataset_that_showed_membership_keeps_the_weaker_promise(sqlite_site):
    site = sqlite_site
    site.write(0, 0)
    site.run(site.monitor())
    site.run(site.monitor("later", HIDDEN))
    assert site.heard("keeps the weaker promise")
    assert not site.store.budgets()[0].hides_membership


def test_the_budget_and_the_report_say_which_promise_holds(sqlite_site):
    site = sqlite_site

    def said():
        return dpw("budget", "--store", site.store.url).stdout, render(Overview.of(site.store))

    opened_by(site, site.monitor("first", HIDDEN))
    for words in said():
        assert "and hides membership" in words and "It is pure: no delta" in words
        assert "That someone is in the table" not in words
    opened_by(site, site.monitor(dataset="e"))
    dpw("budget", "raise", "e", "--delta", "1e-6", "--reason", "why", "--store", site.store.url)
    for words in said():
        assert "but does not hide membership" in words and "a cap of 1e-6 on delta" in words
    assert "That someone is in the table</b> of e," in words
    assert "Cap raised on delta from 0 to 1e-6" in words
