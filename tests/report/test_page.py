"""The report, as a browser shows it."""

import re
from contextlib import contextmanager
from datetime import date, timedelta

import pytest

from dpw_tasks.report import write_report
from dpw_tasks.report.overview import DatasetView, MonitorView, Overview
from dpw_tasks.report.page import render
from dpw_tasks.store import Store
from testkit.commands import HOSTILE, dpw
from testkit.stored import add_every_state, add_monitor, change, raise_cap, result

pytestmark = pytest.mark.xdist_group("report-page")

DESKTOP, PHONE = 1280, 360


@contextmanager
def opened(browser, path, width=DESKTOP):
    """The page with every fold open. It fails on a console message, a dialog, or any other request."""
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    yield page
    page.close()
    assert events == [path.as_uri()]


def boxes(locator):
    return locator.evaluate_all("found => found.map(element => element.getBoundingClientRect().toJSON())")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    with Store.open(f"sqlite:///{folder / 'store.db'}") as store:
        add_every_state(store)
        write_report(store, folder / "report.html")
    return folder / "report.html"


@pytest.mark.parametrize("width", [DESKTOP, 768, PHONE])
def test_every_chart_is_drawn_legibly(browser, report, width):
    with opened(browser, report, width) as page:
        figures = page.locator("figure").all()
        # Two monitors with two timelines each, four named columns, and four budgets with spending.
        assert len(figures) == 12
        for figure in figures:
            drawing = figure.locator("svg:visible")
            assert drawing.locator(".role-mark path").count() >= 2
            assert min(box["height"] for box in boxes(drawing.locator("text:visible"))) >= 10
        assert fits(page)


def test_the_first_screen_gives_each_state_with_the_most_urgent_first(browser, report):
    with opened(browser, report) as page:
        assert page.inner_text("h1") == "6 of 8 monitors need attention"
        names = page.locator(".state h2").all_inner_texts()
        assert names == ["failed", "drifted", "invalid", "refused", "stale", "insufficient", "calm", "new"]
        cards = dict(zip(names, page.locator(".state").all_inner_texts(), strict=True))
    assert "No data file was found" in cards["failed"]
    assert "No evidence" not in cards["failed"]
    assert change("ward").summary in cards["drifted"]
    assert "Epsilon 5 of 6" in cards["drifted"]
    assert "Too many cells of age" in cards["invalid"]
    assert "Why it is refused." in cards["refused"]
    assert "not proof" in cards["calm"]
    assert "Drift in 1 of 2 windows, most recently 2024-02-01" in cards["calm"]


def test_drift_is_marked_at_its_windows_in_a_lane_of_its_own(browser, report):
    with opened(browser, report) as page:
        chart = page.locator("#monitor-2 .wide svg").first
        frame = chart.bounding_box()
        drifts, calm = (boxes(chart.locator(f'path[fill="{fill}"]')) for fill in ("#b3261e", "#86aed6"))
    assert [int(11 * (box["x"] - frame["x"]) / frame["width"]) for box in drifts] == [4, 5, 10]
    assert len(calm) == 8
    assert max(box["y"] + box["height"] for box in drifts) < min(box["y"] for box in calm)


def test_each_noised_bar_ends_inside_its_interval(browser, report):
    with opened(browser, report) as page:
        chart = page.locator("#monitor-2 .change svg").first
        bars, intervals = boxes(chart.locator(".mark-rect path")), boxes(chart.locator(".role-mark line"))
    assert len(bars) == 10
    for bar, interval in zip(bars, intervals, strict=True):
        assert interval["x"] <= bar["x"] + bar["width"] < interval["x"] + interval["width"]
        assert bar["y"] < interval["y"] < bar["y"] + bar["height"]


def test_the_page_gives_the_promise_and_the_reasons_but_no_row_count(browser, report):
    with opened(browser, report) as page:
        page.emulate_media(media="print")
        words = page.inner_text("main")
    assert "That someone is in the table" in words
    assert "Cap raised to 6\tApproved by the privacy board." in words
    assert not re.search(r"123\D?457", words)


def test_names_and_reasons_stay_text(browser, store, tmp_path):
    long = "x" * 200
    for name in [*HOSTILE, long]:
        changes = [change(name, [name, "nul\x00"])]
        windows = [result(name, label, "drift", changes) for label in (name, "\x1b[2J")]
        add_monitor(store, name, windows, {name: {"categories": [name]}})
        raise_cap(store, name, 5, name)
    dpw("report", "-o", tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", PHONE) as page:
        assert page.locator("script, img").count() == 0
        for selector in (".state h2", "#budget td"):
            assert {*HOSTILE, long} <= set(page.locator(selector).all_inner_texts())
        assert {change(name).summary for name in HOSTILE} <= set(page.locator("h4").all_inner_texts())
        drawn = page.locator("svg text").all_text_contents()
        assert {f"{name} (2)" for name in HOSTILE} | {"{{7*7}}", r"nul\x00"} <= set(drawn)
        assert fits(page)


def test_the_policy_stops_a_script_that_found_its_way_in(browser, report, tmp_path):
    planted = tmp_path / "planted.html"
    planted.write_text(report.read_text().replace("<main>", "<script>document.title = 'ran'</script><main>"))
    with pytest.raises(AssertionError, match="Content Security Policy"), opened(browser, planted) as page:
        title = page.title()
    assert title.startswith("Drift report")


def test_an_empty_store_says_what_to_run(browser, store, tmp_path):
    dpw("report", "-o", tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        assert page.inner_text("h1") == "Nothing has been audited yet"
        assert "dpw backfill" in page.inner_text("main")


def test_a_place_that_cannot_be_written_is_named(store, tmp_path):
    assert "cannot be written" in dpw("report", "-o", tmp_path / "no" / "report.html", code=2).stderr


def test_a_year_of_65_columns_stays_under_3_mb_when_all_of_them_drift(store):
    columns = {f"a_long_name_for_column_{number}": {"bounds": [0, 1]} for number in range(65)}
    changes = [change(name, [f"{low} to {low + 1}" for low in range(20)]) for name in columns]
    add_monitor(store, "wide", [result("wide", "2024-01-01")], columns)
    # Alarms that come and go take the most marks.
    year = [
        result("wide", str(date(2024, 1, 1) + timedelta(day)), "drift", changes[: 1 if day % 2 else 65])
        for day in range(365)
    ]
    (budget,) = store.budgets()
    shown = Overview([MonitorView(store.monitors()[0], year, budget)], [DatasetView(budget, store.entries())])
    page = render(shown)
    assert page.count("<figure") > 65
    assert len(page.encode()) < 3_000_000
