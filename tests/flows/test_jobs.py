import signal
import threading
from datetime import timedelta

import pytest

from dpw_tasks.config import load_monitor
from dpw_tasks.engine.signals import Terminated, unwinding_on_sigterm
from dpw_tasks.store import Store, StoreError
from flows import unattended
from flows.jobs import Job, Outcome, Session, Watcher, run_job, run_side_by_side
from flows.serving.housekeeping import Housekeeping, await_last_words
from testkit.monitors import three_weeks, write_monitor
from testkit.webhook import Receiver


def test_datasets_run_side_by_side_and_monitors_of_one_take_turns(tmp_path):
    datasets = {"a1": "a", "b1": "b", "a2": "a", "b2": "b"}
    jobs = [
        Job(write_monitor(tmp_path, name, budget={"dataset": dataset, "epsilon": 1}))
        for name, dataset in datasets.items()
    ]
    two_at_once, started = threading.Barrier(2, timeout=60), []

    def run(job):
        started.append(job.config.stem)
        two_at_once.wait()
        return Outcome(job)

    outcomes = run_side_by_side(jobs, Session(None, Watcher()), run)
    assert [outcome.job for outcome in outcomes] == jobs
    assert sorted(started[:2]) == ["a1", "b1"]


def test_a_stop_after_the_charge_still_records_that_window_and_no_other(tmp_path):
    three_weeks(tmp_path)
    session = Session(None, Watcher())

    def stop_at_the_charge(name, window, work):
        work()
        if name == "charge":
            session.stopping.set()

    with pytest.raises(KeyboardInterrupt):
        run_job(Job(write_monitor(tmp_path), every_window=True), session, stop_at_the_charge)
    with Store.open() as store:
        assert [result.window for result in store.history()] == ["w2"]
        assert [entry.window for entry in store.entries() if entry.window] == ["w2"]


def test_sigterm_cleans_up_and_then_reaches_the_earlier_handler():
    happened = []
    previous = signal.signal(signal.SIGTERM, lambda *_: happened.append("earlier handler"))
    try:
        with pytest.raises(Terminated), unwinding_on_sigterm():
            try:
                signal.raise_signal(signal.SIGTERM)
            finally:
                happened.append("clean-up")
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert happened == ["clean-up", "earlier handler"]


def test_a_config_that_stops_loading_is_alerted_once_even_if_the_target_was_down(tmp_path):
    with Receiver() as receiver, Store.open() as store:
        config = write_monitor(tmp_path, alerts=[{"url": receiver.url}])
        housekeeping = Housekeeping(config, load_monitor(config), store)
        config.write_text("name: [")
        for receiver.answer in (500, 200, 200):
            housekeeping.do_round()
            await_last_words([housekeeping])
        (title,) = receiver.titles
    assert "failed" in title


@pytest.mark.parametrize(
    ("next_run_first", "titles"),
    [(False, ["run failed", "recovered"]), (True, ["run failed, since recovered"])],
)
def test_a_failure_that_the_store_missed_is_told_and_so_is_its_end(
    tmp_path, store, receiver, next_run_first, titles
):
    three_weeks(tmp_path)
    config = write_monitor(tmp_path, alerts=[{"url": receiver.url, "statuses": ["failed"]}])
    housekeeping = Housekeeping(config, load_monitor(config), store)
    housekeeping.run_ended(StoreError("The store cannot be used."))
    await_last_words([housekeeping])
    if not next_run_first:
        housekeeping.do_round()
    housekeeping.run_ended(run_job(Job(config, window="w2"), Session(None, Watcher())).error)
    for _ in range(2):
        housekeeping.do_round()
    assert receiver.titles == [f"dpw shop: {title}" for title in titles]


def test_a_failure_is_told_while_the_store_hangs(tmp_path, store, receiver, monkeypatch):
    monkeypatch.setattr(unattended, "STORE_SECONDS", 0.2)
    monitor = load_monitor(write_monitor(tmp_path, alerts=[{"url": receiver.url}]))
    with store.writing():
        unattended.tell_failure(monitor, store, unattended.stalled(timedelta(minutes=2), "starting"))
        assert receiver.titles == ["dpw shop: run failed"]
    for thread in threading.enumerate():
        if thread.name == "failure":
            thread.join()
    assert "no progress" in store.monitors()[0].failure
