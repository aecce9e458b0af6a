"""`dpw budget`, `dpw accept` and `dpw alerts`."""

import json

import pytest
from typer.testing import CliRunner

from flows.cli import app
from testkit.sites import DRIFT


@pytest.fixture
def dpw(sqlite_site):
    def invoke(*words, code=0):
        outcome = CliRunner().invoke(app, list(map(str, words)), env={"DPW_STORE": sqlite_site.store.url})
        assert outcome.exit_code == code, outcome.output
        return (
            [json.loads(line) for line in outcome.stdout.splitlines()]
            if "--json" in words
            else outcome.output
        )

    sqlite_site.write(0, DRIFT)
    return invoke


def test_budget_log_and_raise(dpw, sqlite_site):
    assert "no budgets yet" in dpw("budget")
    sqlite_site.run(sqlite_site.monitor(epsilon=0.7))
    assert dpw("budget", "--json") == [
        {"dataset": "d", "cap": 10, "spent": 0.7, "left": 9.3, "protects": "row", "monitors": ["m"]}
        | {"hides_membership": False, "delta_cap": 0, "delta_spent": 0, "accounting": "pure", "rho": None}
        | {"per": None, "periods": {}, "total": 0.7, "immutable": False, "behind": False}
    ]
    assert "11.3" in dpw("budget", "raise", "d", "--epsilon", "12", "--reason", "[red]yes\x1b[2J")
    opened, charge, raised = dpw("budget", "--json", "log", "d")
    assert (opened["kind"], charge["window"], charge["settings"]["test"]["epsilon"]) == ("open", "w1", "0.7")
    assert raised["cap"] == 12 and "@" in raised["who"]
    assert r"[red]yes\x1b[2J" in dpw("budget", "log")


@pytest.mark.parametrize(
    ("dataset", "cap", "reason", "words"),
    [
        ("e", 12, "why", "no dataset named e"),
        ("d", "nan", "why", "--epsilon"),
        ("d", 12, "", "--reason"),
        ("d", 12, "WHY", "placeholder"),
    ],
)
def test_a_bad_raise_changes_nothing(dpw, sqlite_site, dataset, cap, reason, words):
    sqlite_site.run(sqlite_site.monitor())
    assert words in dpw("budget", "raise", dataset, "--epsilon", cap, "--reason", reason, code=2)
    assert dpw("budget", "--json")[0]["cap"] == 10


def test_accept_says_what_the_new_reference_will_cost(dpw, sqlite_site):
    accept = ("accept", sqlite_site.monitor(), "--window", "w1", "--reason", "why")
    assert "every audit charges its rows 1" in dpw(*accept)
    assert dpw(*accept, "--release", "2", "--json")[0]["release_epsilon"] == 2
    assert "--release" in dpw(*accept, "--release", "0", code=2)
    assert "not both" in dpw(*accept, "--release", "1", "--public", code=2)


def test_alerts_test_list_and_send(dpw, sqlite_site, receiver):
    assert "has no alerts" in dpw("alerts", "test", sqlite_site.monitor(), code=2)
    config = sqlite_site.monitor(alerts=[{"url": receiver.url}])
    assert "alerts.0: delivered" in dpw("alerts", "test", config)
    receiver.answer = 500
    assert "not delivered" in dpw("alerts", "test", config, code=2)
    sqlite_site.run(config)
    assert "waits" in dpw("alerts", "list")
    receiver.answer = 200
    assert dpw("alerts", "send", config, "--json")[0]["delivered"]
    assert dpw("alerts", "list", "--json")[0]["delivered_at"]
    assert receiver.titles == ["dpw m: test", "dpw m: drift in w1"]
