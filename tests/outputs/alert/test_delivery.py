"""A message arrives whole, once, and as what it is, whatever the target's limits."""

from importlib.metadata import version

import pytest
from apprise.plugins import pagerduty

from dpw_tasks.config import load_monitor
from dpw_tasks.outputs.alert import Notice, delivery
from dpw_tasks.outputs.alert.message import compose
from dpw_tasks.store import tables
from testkit.sites import write_monitor
from testkit.webhook import Receiver

SENTENCE = "sleep_hours moved up by about 0.91 (0.44 to 1.30), and é is two bytes."
YEAR = [Notice(status="drift", window=f"day {day}", details=(SENTENCE,) * 5) for day in range(365)]


@pytest.fixture
def tell(tmp_path, store):
    """Queues notices for one target, tries to deliver all that waits, and returns what went wrong."""

    def tell(url, *notices):
        monitor = load_monitor(write_monitor(tmp_path, alerts=[{"url": url}]))
        with store.writing() as db:
            for notice in notices:
                row = {"monitor": "m", "target": 0, "queued_at": notice.at, "quiet": False, "attempts": 0}
                db.execute(tables.outbox.insert(), row | {"notice": notice.model_dump(mode="json")})
        return delivery.deliver_pending(store, monitor).get(0)

    return tell


@pytest.fixture
def pager(receiver, monkeypatch):
    """Apprise's PagerDuty plugin, posting to the local receiver."""
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://127.0.0.1:{receiver.server_port}/")
    return "pagerduty://integration@key"


def test_a_long_summary_reaches_a_webhook_that_takes_a_kilobyte(tell, receiver):
    receiver.most_bytes = 1024
    assert tell(receiver.url, *YEAR) is None
    (message,) = receiver.messages
    assert message["title"] == "dpw m: 365 results: 365 drift"
    assert all(words in message["message"] for words in (SENTENCE, "364 more: see `dpw history`"))


def test_a_long_summary_is_made_to_fit_a_service_with_a_known_limit(tell, receiver, pager):
    assert tell(pager, *YEAR) is None
    (summary,) = [event["payload"]["summary"] for event in receiver.messages]
    assert len(summary) <= 1024 and "more: see `dpw history`.\n\nNext: check the source." in summary


@pytest.mark.parametrize("limit", [140, 400, 1024, 2000])
def test_a_message_keeps_to_any_limit_and_to_the_gravest_news(limit):
    message = compose("m", [*YEAR, Notice(status="failed", details=("x" * 5000,))], "Budget.", None, limit)
    assert len(message.title) + 2 + len(message.body) <= limit
    assert message.title.startswith("dpw m: run failed; 365 results")


def test_a_target_slower_than_apprise_expects_is_told_once(tell, receiver):
    receiver.delay = 4.5
    assert (tell(receiver.url, YEAR[0]), tell(receiver.url), len(receiver.messages)) == (None, None, 1)


def test_of_two_urls_in_one_each_is_told_each_thing_once(tell, receiver):
    with Receiver() as down:
        down.answer, both = 500, f"{receiver.url}, {down.url}"
        assert "URL 2 of 2" in tell(both, YEAR[0])
        assert tell(both) and tell(both, YEAR[1])
        down.answer = 200
        assert (tell(both), tell(both)) == (None, None)
    assert receiver.titles == ["dpw m: drift in day 0", "dpw m: drift in day 1"]
    assert down.titles == ["dpw m: 2 results: 2 drift"]


def test_a_recovery_resolves_its_own_incident_and_pages_nobody(tell, receiver, pager):
    for notice in (
        YEAR[0],
        Notice(status="failed"),
        Notice(status="resumed", ended=("failed",)),
        Notice(status="ok", window="day 1"),
        Notice(status="ok", window="day 2", ended=("drift",)),
        Notice(status="test"),
    ):
        assert tell(pager, notice) is None
    if version("apprise").startswith("1."):  # it cannot resolve, so only the alarms and the test are sent
        assert len(receiver.messages) == 3
        return
    assert [(event["event_action"], event["dedup_key"]) for event in receiver.messages] == [
        ("trigger", "dpw/m/drift"),
        ("trigger", "dpw/m/failed"),
        ("resolve", "dpw/m/failed"),
        ("resolve", "dpw/m/drift"),
        ("trigger", "dpw/m/test"),
    ]


@pytest.mark.parametrize(
    ("statuses", "title"),
    [
        (["ok"] * 15 + ["failed"], "run failed; 15 results: 15 ok"),
        (["ok", "failed"], "run failed"),
        (["drift", "failed"], "run failed; drift"),
        (["ok", "ok", "budget"], "budget near its end; 2 results: 2 ok"),
    ],
)
def test_results_never_hide_another_alarm_from_the_title(statuses, title):
    assert compose("m", [Notice(status=status) for status in statuses], None, None).title == f"dpw m: {title}"


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"new": True}, "This alarm is new."),
        ({}, "This alarm has stood since window w1."),
        ({"standing_since": "2024-01-02T03:04Z"}, "since window w1, at 2024-01-02 03:04 UTC."),
        ({"status": "ok", "ended": ["drift"]}, "The drift had stood since window w1."),
    ],
)
def test_an_alarm_says_whether_it_is_new(facts, words):
    notice = Notice(**{"status": "drift", "window": "w3", "first_window": "w1"} | facts)
    assert words in compose("m", [notice], None, None).body


def test_an_alarm_that_ended_while_it_waited_says_so():
    notices = [Notice(status="failed"), Notice(status="resumed", ended=("failed",))]
    assert compose("m", notices, None, None).title == "dpw m: run failed, since recovered"


def test_a_recovery_is_in_the_title_of_a_summary():
    notices = [Notice(status="ok", ended=("failed",)), Notice(status="ok")]
    assert compose("m", notices, None, None).title == "dpw m: recovered; 2 results: 2 ok"


@pytest.mark.parametrize("status", [301, 302, 303, 307])
def test_a_redirect_is_no_delivery(tell, receiver, status):
    receiver.answer = status
    assert "redirected" in tell(receiver.url, YEAR[0])
    receiver.answer = 200
    assert (tell(receiver.url), receiver.titles, receiver.visits) == (None, ["dpw m: drift in day 0"], [])


@pytest.mark.parametrize(
    ("format", "label", "sent"),
    [("html", "<i>", "&lt;i&gt;"), ("markdown", "[a](b)", r"\[a\]"), ("text", "<i>", "<i>")],
)
def test_a_label_stays_text_in_the_title_and_the_body(tell, receiver, format, label, sent):
    assert tell(f"{receiver.url}?format={format}", Notice(status="drift", window=label)) is None
    (message,) = receiver.messages
    assert sent in message["title"] and sent in message["message"]
