"""The report under `reference: {history: auto}`, and each column's own level."""

import re

import pytest

from testkit.chance import THREE_TRIES
from testkit.commands import dpw, paste
from testkit.pages import painted
from testkit.sites import DRIFT
from testkit.stored import add_monitor, around, change, level, reading, result

pytestmark = [pytest.mark.xdist_group("report-page"), THREE_TRIES]

HISTORY = {"reference": {"history": "auto"}}


def states(page):
    return page.locator(".state .status").all_inner_texts()


def covers(chart, part, test, place, value):
    top, _, bottom = (float(tick.strip("%")) for tick in chart.locator(".ticks span").all_inner_texts())
    point = [10 * place + 5, 200 * (top - value) / (top - bottom)]
    return chart.locator(part).evaluate(f"(path, at) => path.isPointIn{test}(new DOMPoint(...at))", point)


def test_a_level_is_drawn_inside_its_usual_range_and_no_tolerance_is_past(store, show):
    readings = [level("age", 44, None), level("age", 46), level("age", 72), level("age", 46, (44, 54))]
    statuses = ["learning", "ok", "drift", "ok"]
    results = [
        result("m", f"w{at}", status, [change("age", severity=5.4)], readings=[it], epsilon_spent=1)
        for at, (status, it) in enumerate(zip(statuses, readings, strict=True))
    ]
    add_monitor(store, "m", results, **HISTORY)
    page = show(store)
    chart = page.locator(".trend")
    assert [covers(chart, ".band", "Fill", 1, value) for value in (39, 41, 49, 51)] == [
        False,
        True,
        True,
        False,
    ]
    assert not covers(chart, ".band", "Fill", 0, 45)
    assert covers(chart, ".alarms", "Stroke", 2, 72)
    assert covers(chart, ".line", "Stroke", 3, 46)
    assert "in its usual range 46 · usual: 44 to 54" in " ".join(chart.inner_text().split())
    strip = page.locator(".row").last
    assert [painted(strip, kind) for kind in ("no-range", "inside", "far-outside")] == [[0], [1, 3], [2]]
    words = page.inner_text("main")
    assert not re.search("(past|within) (its |the )?tolerance\\b(?! of 2)", words)
    assert "if they are independent samples of one unchanging table. Real events" in words
    chart.locator(".canvas").focus()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    assert page.locator(".readout p").all_inner_texts()[1:3] == ["46", "usual: 40 to 50"]


def test_a_slow_drift_is_brought_forward_and_drawn_against_the_start(store, show):
    readings = [
        level("age", 40 + at / 4, (38 + at / 4, 42 + at / 4), since_start=around(at / 5, 0.5))
        for at in range(60)
    ]
    add_monitor(
        store, "m", [result("m", f"w{at}", readings=[it]) for at, it in enumerate(readings)], **HISTORY
    )
    page = show(store)
    assert states(page) == ["Slow drift", "No evidence of drift"]
    assert "age: its mean has risen by about 11.8 (11.3 to 12.3) since the start." in page.inner_text(
        ".state"
    )
    top, _, bottom = (float(tick) for tick in page.locator(".trend .ticks span").all_inner_texts())
    line = page.locator(".trend .limit").evaluate("path => path.getBBox().y")
    assert top - line / 200 * (top - bottom) == pytest.approx(40 + 13.5 / 4, abs=0.1)


def test_a_fixed_reference_has_a_level_beside_its_distance(store, show):
    readings = [reading("age", 0.5, mean=around(mean, 0.5)) for mean in (44, 45)]
    add_monitor(store, "m", [result("m", f"w{at}", readings=[it]) for at, it in enumerate(readings)])
    page = show(store)
    assert page.locator(".trend .unit").all_inner_texts() == ["Distance, in years", "Mean"]
    assert covers(page.locator(".trend .plot").last, ".line", "Stroke", 1, 45)
    assert "The mean is 45.0 (44.5 to 45.5)." in page.inner_text(".trend")


def test_alarms_are_sorted_and_filtered_by_severity(store, tab):
    severities = [2, 30, 5, 1.5]
    add_monitor(
        store,
        "m",
        [result("m", f"w{at}", "drift", [change("age", severity=it)]) for at, it in enumerate(severities)],
    )
    page, path = tab

    def listed(*options):
        dpw("report", "-o", path, *options)
        page.reload()
        return [line.split(",")[0] for line in page.locator(".alarm-details summary").all_inner_texts()]

    assert listed() == ["w1", "w2", "w0"]
    assert listed("--sort", "time") == ["w2", "w1", "w0"]
    assert listed("--min-severity", 5) == ["w1"]
    assert "What changed in w2" in page.inner_text("main")
    assert "Left out here: 2 windows" in page.inner_text("main")
    assert listed("--min-severity", 50) == []
    assert states(page) == ["Drift"]


def test_from_learning_to_a_change_that_is_accepted_and_one_that_lasts(sqlite_site, show):
    site, shifts = sqlite_site, [0] * 10 + [DRIFT, 0, 0, DRIFT, DRIFT]

    def audit(windows):
        site.write(*windows)
        site.backfill(site.monitor(**HISTORY))
        return show(site.store)

    assert states(audit(shifts[:2])) == ["Learning what is usual"]
    page = audit(shifts)
    assert "It began in w13" in page.inner_text(".state")
    command = page.inner_text(".state .command")
    assert "--window w13" in command
    paste(command.replace("WHY", "'A new sensor'"))
    page = show(site.store)
    assert "The change since w13 was accepted as usual" in page.inner_text(".state")
    verdicts = page.locator(".row").first
    assert (painted(verdicts, "alarm"), painted(verdicts, "accepted")) == ([10], [13, 14])

    page = audit([*shifts, *[DRIFT] * 4, *[-DRIFT] * 4])
    assert states(page) == ["Change taken as usual"]
    assert page.locator(".trend .new-usual").get_attribute("d") == "M15 -.5v1M23 -.5v1"


def test_an_alarm_about_values_outside_the_bounds_is_on_a_chart_of_them(store, show):
    quiet, strayed = level("age", 45, outside=around(0)), level("age", 45, outside=around(0.3))
    alarm = result("m", "w1", "drift", [change("age", kind="outside")], readings=[strayed])
    add_monitor(store, "m", [result("m", "w0", readings=[quiet]), alarm], **HISTORY)
    mean, outside = show(store).locator(".trend").all()
    assert mean.locator(".alarms").count() == 0
    assert outside.locator("h4").inner_text() == "age: values outside the bounds"
    assert covers(outside, ".alarms", "Stroke", 1, 30)


def test_a_window_that_noise_swamps_is_left_out_and_the_one_before_is_named(store, show):
    readings = [*[level("age", 45)] * 3, level("age", 5, (0, 120), missing=around(0.2, 0.4))]
    add_monitor(
        store, "m", [result("m", f"w{at}", readings=[it]) for at, it in enumerate(readings)], **HISTORY
    )
    chart = show(store).locator(".trend")
    assert chart.locator(".ticks span").all_inner_texts() == ["50", "45", "40"]
    assert "45 in w2" in chart.inner_text()
    assert "usual range" not in chart.locator("h4").inner_text()
