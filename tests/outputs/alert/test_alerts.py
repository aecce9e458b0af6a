"""Who is told what, and when."""

import logging
import socket
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from sqlalchemy import update

from dpw_tasks.config import load_monitor
from dpw_tasks.engine import Hooks, accept_window, audit_window, retry_alerts
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.outputs.alert import Notice, delivery
from dpw_tasks.outputs.alert.message import compose
from dpw_tasks.store import StoreError, tables
from testkit.sites import DAILY, DRIFT, NORMAL, ROWS, table
from testkit.webhook import TOKEN, Receiver
from testkit.workers import draws_in, noting_draws


def arrive(site, config, *shifts):
    """Windows arrive one at a time, each followed by a scheduled run."""
    for count in range(1, len(shifts) + 1):
        site.write(0, *shifts[:count])
        site.backfill(config, replay=False)


def let_pass(site, hours):
    with site.store.writing() as db:
        db.execute(update(tables.alarms).values(notified_at=datetime.now(UTC) - timedelta(hours=hours)))


def test_an_alert_says_what_happened_and_holds_no_row_count(sqlite_site, receiver):
    sqlite_site.write(0, DRIFT)
    result = sqlite_site.run(
        sqlite_site.monitor(alerts=[{"url": receiver.url, "runbook": "https://wiki.example/drift"}])
    )
    (message,) = receiver.messages
    assert (message["title"], message["type"]) == ("dpw m: drift in w1", "failure")
    for words in (result.explanation.changes[0].summary, "Budget left: 9 of 10 in d", "wiki.example/drift"):
        assert words in message["message"]
    assert not any(count in message["message"] for count in (str(ROWS), f"{ROWS:,}"))


def test_a_standing_alarm_is_told_once_and_so_is_its_end(site, receiver):
    config = site.monitor(alerts=[{"url": receiver.url}])
    arrive(site, config, 0, DRIFT, DRIFT)
    let_pass(site, 10_000)
    site.run(config)
    assert receiver.titles == ["dpw m: drift in w2"]
    site.write(0, 0, DRIFT, DRIFT, 0, 0, DRIFT)
    for window in ("w4", "w5", "w6"):
        site.run(config, window)
    assert receiver.titles[1:] == ["dpw m: recovered", "dpw m: drift in w6"]
    assert "Recovered from: drift" in receiver.messages[1]["message"]


def test_a_standing_alarm_repeats_when_due_even_with_no_new_window(site, receiver):
    config = site.monitor(alerts=[{"url": receiver.url, "repeat": "1d"}])
    arrive(site, config, DRIFT, DRIFT)
    for hours, told in ((12, 1), (24, 2), (0, 2)):
        let_pass(site, hours)
        site.backfill(config, replay=False)
        assert len(receiver.messages) == told
    assert receiver.titles[1] == "dpw m: still drift in w2"


def test_a_newly_drifted_column_is_news(sqlite_site, receiver):
    frame = table([0, DRIFT, DRIFT], rows=5_000).with_columns(y=table([0, 0, DRIFT], rows=5_000)["x"])
    frame.write_parquet(sqlite_site.folder / "table.parquet")
    columns = {name: {"bounds": [-6, 6], "tolerance": 1} for name in "xy"}
    config = sqlite_site.monitor(columns=columns, epsilon=5, alerts=[{"url": receiver.url}])
    assert [sorted(sqlite_site.run(config, w).drifted_columns) for w in ("w1", "w2")] == [["x"], ["x", "y"]]
    assert len(receiver.messages) == 2


def test_an_old_window_does_not_end_an_alarm(sqlite_site, receiver):
    sqlite_site.write(0, 0, DRIFT)
    config = sqlite_site.monitor(alerts=[{"url": receiver.url}])
    assert [sqlite_site.run(config, window).status for window in ("w2", "w1")] == ["drift", "ok"]
    assert receiver.titles == ["dpw m: drift in w2"]


def test_drift_from_an_accepted_window_is_news(sqlite_site, receiver):
    config = sqlite_site.monitor(alerts=[{"url": receiver.url}])
    arrive(sqlite_site, config, DRIFT)
    accept_window(config, sqlite_site.store, "w1", "a new sensor")
    sqlite_site.write(0, DRIFT, -DRIFT)
    sqlite_site.run(config)
    assert receiver.titles == ["dpw m: drift in w1", "dpw m: drift in w2"]


def test_a_backfill_sends_one_summary_and_none_if_all_is_well(site, receiver):
    config = site.monitor(alerts=[{"url": receiver.url}])
    site.write(0, 0, 0)
    site.backfill(config)
    site.write(0, 0, 0, DRIFT, DRIFT, 0)
    monitor = load_monitor(config)
    # What `serve` does between runs must not send the summary in pieces.
    site.hooks = Hooks(
        step=lambda name, window, work: (work(), name == "alert" or retry_alerts(monitor, site.store))
    )
    site.backfill(config)
    assert receiver.titles == ["dpw m: 3 results: 2 drift, 1 ok"]
    assert all(words in receiver.messages[0]["message"] for words in ("w3", "w4", "The last is ok in w5"))


def test_each_target_has_its_own_statuses(sqlite_site, receiver):
    with Receiver() as other:
        alerts = [{"url": receiver.url, "statuses": ["ok"]}, {"url": other.url, "statuses": ["stale"]}]
        arrive(sqlite_site, sqlite_site.monitor(alerts=alerts), 0, DRIFT, 0)
        assert (receiver.titles, other.titles) == (["dpw m: ok in w1", "dpw m: ok in w3"], [])


def test_stale_data_is_told_once_and_so_is_its_arrival(sqlite_site, receiver):
    config = sqlite_site.monitor(
        data={**DAILY, "max_age": "3d"}, reference=NORMAL, alerts=[{"url": receiver.url}]
    )
    for age in (9, 9, 1):
        sqlite_site.write(0, first_day=datetime.now(UTC).date() - timedelta(days=age))
        sqlite_site.run(config)
    assert [title.split()[2] for title in receiver.titles] == ["stale", "recovered"]


def test_the_end_of_a_budget_is_told_before_it_comes(sqlite_site, receiver):
    arrive(
        sqlite_site,
        sqlite_site.monitor(reference={"window": "w0"}, cap=3, alerts=[{"url": receiver.url}]),
        0,
        0,
        0,
        0,
    )
    assert receiver.titles == ["dpw m: budget near its end", "dpw m: refused in w4"]
    assert "enough for one more run" in receiver.messages[0]["message"]


def test_a_budget_that_new_windows_do_not_drain_raises_no_alarm(sqlite_site, receiver):
    arrive(sqlite_site, sqlite_site.monitor(cap=1, alerts=[{"url": receiver.url}]), 0, 0)
    assert receiver.messages == [] and sqlite_site.heard("for rows already tested")


def test_a_failed_run_is_told_once_and_so_is_the_next_good_one(site, receiver):
    config = site.monitor(alerts=[{"url": receiver.url}])
    arrive(site, config, 0)
    (site.folder / "table.parquet").unlink()
    for _ in range(2):
        with pytest.raises(InputError):
            site.backfill(config)
    assert "table.parquet" in site.store.monitors()[0].failure
    arrive(site, config, 0)
    assert receiver.titles == ["dpw m: run failed", "dpw m: recovered"]
    assert site.store.monitors()[0].failure is None


def test_a_fault_is_told_without_its_text(sqlite_site, receiver, monkeypatch):
    monkeypatch.setattr("dpw_tasks.measure.assess.assess", lambda *_, **__: int("a cell's value"))
    with pytest.raises(Fault):
        arrive(sqlite_site, sqlite_site.monitor(alerts=[{"url": receiver.url}]), 0)
    assert "ValueError" in receiver.messages[0]["message"]
    assert "cell's value" not in str([receiver.messages, sqlite_site.store.monitors()])


@pytest.mark.parametrize("answer", [500, "trickle"])
def test_an_alert_waits_for_a_broken_target_and_holds_up_no_other(site, receiver, monkeypatch, answer):
    receiver.answer = answer
    site.write(0, DRIFT)
    with Receiver() as other, noting_draws(site.folder):
        config = site.monitor(alerts=[{"url": receiver.url}, {"url": other.url}])
        with monkeypatch.context() as patch:
            patch.setattr(delivery, "SEND_SECONDS", 3)
            assert site.run(config).status == "drift"
        assert site.heard("alerts.0 waits") and receiver.messages == []
        receiver.answer = 200
        for _ in range(2):
            retry_alerts(load_monitor(config), site.store)
        assert receiver.titles == other.titles == ["dpw m: drift in w1"]
    assert draws_in(site.folder) == 1
    assert [alert.attempts for alert in delivery.queued(site.store) if alert.target == 0] == [2]


@pytest.mark.parametrize("url", ["{url}", "${{DPW_TEST_ALERT}}", "nosuch://" + TOKEN])
def test_an_alert_url_is_in_no_log_message_or_store(sqlite_site, receiver, monkeypatch, caplog, capfd, url):
    monkeypatch.setenv("DPW_TEST_ALERT", receiver.url)
    receiver.answer = 500
    caplog.set_level(logging.NOTSET + 1)
    arrive(sqlite_site, sqlite_site.monitor(alerts=[{"url": url.format(url=receiver.url)}]), DRIFT)
    assert sqlite_site.heard("waits")
    stored = (sqlite_site.folder / "store.db").read_bytes().decode("latin-1")
    everything = str([caplog.text, capfd.readouterr(), sqlite_site.announced, stored])
    assert TOKEN not in everything and f":{receiver.server_port}/" not in everything


def test_an_unreachable_store_draws_no_noise_and_is_told(sqlite_site, receiver):
    sqlite_site.write(0, DRIFT)
    config = sqlite_site.monitor(alerts=[{"url": receiver.url}])
    with socket.socket() as deaf, noting_draws(sqlite_site.folder), pytest.raises(StoreError) as raised:
        deaf.bind(("127.0.0.1", 0))
        audit_window(config, f"postgresql://someone:{TOKEN}@127.0.0.1:{deaf.getsockname()[1]}/dpw")
    assert (draws_in(sqlite_site.folder), receiver.titles) == (0, ["dpw m: run failed"])
    assert not any(part in str([raised.value, receiver.messages]) for part in (TOKEN, "someone", "127.0.0.1"))


@pytest.mark.parametrize(("form", "escaped"), [("html", "&lt;b&gt;"), ("markdown", r"\[x\]")])
def test_a_label_stays_text(sqlite_site, receiver, form, escaped):
    label = "w1 <b>[x](y){{z}}"
    frame = table([0, DRIFT]).with_columns(pl.col("label").replace("w1", label))
    frame.write_parquet(sqlite_site.folder / "table.parquet")
    sqlite_site.run(sqlite_site.monitor(alerts=[{"url": f"{receiver.url}?format={form}"}]))
    assert escaped in receiver.messages[0]["message"] and label not in receiver.messages[0]["message"]


def test_a_long_summary_is_cut_but_keeps_every_status():
    notices = [Notice(status="invalid" if day == 5 else "drift", window=f"day\n{day}") for day in range(365)]
    message = compose("m", notices, None, None)
    assert message.title == "dpw m: 365 results: 364 drift, 1 invalid"
    assert all(words in message.body for words in ("day 5, invalid", "day 364, drift", "And 355 more"))
    assert len(message.body) < 2_000


def test_a_target_that_takes_the_place_of_another_hears_of_the_drift_that_stands(sqlite_site, receiver):
    old, new = ({"url": receiver.url, "runbook": f"https://example.org/{name}"} for name in ("old", "new"))
    for windows, alerts in ((1, [old]), (2, [new, old])):
        sqlite_site.write(0, *[DRIFT] * windows)
        sqlite_site.run(sqlite_site.monitor(alerts=alerts))
    assert "example.org/new" in str(receiver.messages)
