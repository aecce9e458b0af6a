"""The report's layout and charts, as browsers show them."""

import re

import pytest

from dpw_tasks.outputs.report import overview, write_report
from dpw_tasks.store import Store
from testkit.commands import HOSTILE, dpw
from testkit.pages import DESKTOP, PHONE, TABLET, assert_legible, boxes, opened, painted, rows
from testkit.stored import (
    AGE,
    MONTHS,
    ROWS,
    add_every_state,
    add_monitor,
    add_year,
    change,
    raise_cap,
    reading,
    result,
)

pytestmark = pytest.mark.xdist_group("report-page")

DRIFTED = "#monitor-2"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    with Store.open(f"sqlite:///{folder / 'store.db'}") as store:
        add_every_state(store)
        write_report(store, folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def page(browser, report):
    """For tests that only look. It runs none of the page's script."""
    with opened(browser, report, java_script_enabled=False) as shared:
        yield shared


def strip(page, name):
    return page.locator(f"{DRIFTED} .row").filter(has=page.locator(".name").get_by_text(name, exact=True))


def trend(page, column):
    return page.locator(".trend").filter(has=page.locator("h4", has_text=re.compile(f"^{column} ")))


def test_it_is_legible_at_every_width_in_both_themes(browser, report):
    with opened(browser, report) as page:
        for scheme, paper in (("light", "rgb(245, 246, 247)"), ("dark", "rgb(17, 21, 27)")):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper
            for width in (DESKTOP, TABLET, PHONE):
                page.set_viewport_size({"width": width, "height": 800})
                assert_legible(page)
                assert min(box["width"] for box in boxes(page.locator(".canvas, .map .strip"))) > 200


def test_a_forced_dark_mode_gets_the_dark_theme_and_not_dark_lines_on_black(browser, report):
    with opened(browser, report, color_scheme="light") as page:
        page.context.new_cdp_session(page).send("Emulation.setAutoDarkModeOverride", {"enabled": True})
        for part in (".canvas .limit", ".strip .mark"):
            stroke = page.locator(part).first.evaluate("path => getComputedStyle(path).stroke")
            assert stroke == "rgb(232, 236, 241)"
        assert_legible(page)


def test_the_first_screen_gives_each_state_and_a_command_with_the_most_urgent_first(page):
    assert page.inner_text("h1") == "6 of 8 monitors need attention"
    names = page.locator(".state h2").all_inner_texts()
    assert names == ["failed", "drifted", "invalid", "refused", "stale", "insufficient", "calm", "new"]
    assert page.locator("nav a:has(.shape)").all_inner_texts() == names
    cards = dict(zip(names, page.locator(".state").all_inner_texts(), strict=True))
    expected = {
        "failed": ["No data file was found", "dpw validate"],
        "drifted": [change("ward").summary, "began in 2024-11-01", "Epsilon 5 of 6", "--window 2024-12-01"],
        "invalid": ["Too many cells of age", "dpw inspect"],
        "refused": ["Why it is refused.", "dpw budget raise refused"],
        "stale": ["Why it is stale.", "dpw backfill"],
        "insufficient": ["Why it is insufficient.", "data.window.every"],
        "calm": ["not proof", "Drift in 1 of 2 windows, most recently 2024-02-01", "dpw plan"],
        "new": ["dpw backfill"],
    }
    for name, phrases in expected.items():
        assert all(phrase in cards[name] for phrase in phrases), cards[name]
    assert "No evidence" not in cards["failed"]


def test_every_link_has_its_target(page):
    targets = page.locator("a").evaluate_all("links => links.map(link => link.hash.slice(1))")
    ids = page.locator("[id]").evaluate_all("found => found.map(element => element.id)")
    assert len(ids) == len(set(ids))
    assert set(targets) <= set(ids)


def test_the_map_shades_each_reading_by_its_share_of_the_tolerance(page):
    age = strip(page, "age")
    # Age reads 0.3, 0.7, 1.1 and so on, and its tolerance is 2.
    shades = [painted(age, f"shade{shade}") for shade in range(5)]
    assert shades == [[0], [1], [2, 4], [5, 6, 7, 8, 9], [10]]
    assert painted(age, "coarse") == [3]
    assert "4.3 / 2 years" in age.inner_text()
    assert painted(strip(page, "weight"), "near-zero") == [0, 3, 6, 9]


def test_the_map_places_alarms_segments_volume_and_pooled_evidence(page):
    assert painted(strip(page, "Verdict"), "alarm") == [2, 4, 5, 9, 10]
    assert painted(strip(page, "age"), "mark") == [9, 10]
    assert painted(strip(page, "age in ward north"), "mark") == [4]
    assert painted(strip(page, "Number of rows"), "mark") == [2]
    assert painted(strip(page, "Tested together"), "pooled") == [7, 8, 9]


def test_each_window_is_named_above_its_own_cell(page):
    (frame,) = boxes(strip(page, "Verdict").locator("svg"))
    labels = page.locator(f"{DRIFTED} .axis span:visible")
    middles = [(box["x"] + box["width"] / 2 - frame["x"]) / frame["width"] for box in boxes(labels)]
    assert len(middles) >= 3
    assert [MONTHS[int(len(MONTHS) * middle)] for middle in middles] == labels.all_inner_texts()


def test_a_trend_draws_its_band_and_tolerance_to_scale_and_leaves_out_a_coarse_reading(page):
    age = trend(page, "age")
    words = age.inner_text()
    assert all(part in words for part in ("4.3 years (3.7 to 4.9)", "tolerance 2 years", "window 2024-01-01"))
    top = float(age.locator(".ticks span").first.inner_text())

    def covers(part, test, place, value):
        point = [10 * place + 5, 200 * (1 - value / top)]
        return age.locator(part).evaluate(f"(path, at) => path.isPointIn{test}(new DOMPoint(...at))", point)

    assert [covers(".band", "Fill", 10, value) for value in (3.65, 3.85, 4.75, 4.95)] == [
        False,
        True,
        True,
        False,
    ]
    assert not covers(".band", "Fill", 3, 1.5)
    assert covers(".alarms", "Stroke", 10, 4.3)
    assert not covers(".alarms", "Stroke", 8, 3.5)
    assert age.locator(".limit").evaluate("path => path.getBBox().y") == round(200 * (1 - 2 / top))
    assert trend(page, "income").locator(".band").count() == 0
    assert "Between 0 and 4,900" in trend(page, "income").inner_text()
    assert "12.0% (9.9 to 14.1) · tolerance 7%" in trend(page, "ward").inner_text()


def test_each_noised_bar_ends_inside_its_interval(page):
    ends = (
        page.locator(f"{DRIFTED} .change")
        .first.locator(".bar")
        .evaluate_all(
            """bars => bars.map(bar => ["::before", "::after"].map(part => getComputedStyle(bar, part))
             .flatMap(({left, width}) => [parseFloat(left), parseFloat(left) + parseFloat(width)]))"""
        )
    )
    assert len(ends) == 10
    assert all(start == 0 and low < end < high for start, end, low, high in ends)
    assert ends[1][1] / ends[0][1] == pytest.approx(0.06 / 0.2, abs=0.01)


def test_the_keyboard_and_the_pointer_read_any_window(browser, report):
    with opened(browser, report) as page:
        page.keyboard.press("Tab")
        assert page.inner_text(":focus") == "Skip to the report"
        trend(page, "ward").locator(".canvas").focus()
        for key in ("Home", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        lines = page.locator(".readout p").all_inner_texts()
        assert lines == [
            "2024-04-01: Drift",
            "2.4% (0.3 to 4.5)",
            "tolerance 5%",
            "against window 2024-01-01",
        ]
        strip(page, "age").locator("svg").hover()
        assert "2.3 years (1.7 to 2.9)" in page.inner_text(".readout")


def test_print_opens_every_fold_and_gives_the_promise_but_no_row_count(browser, report):
    with opened(browser, report, unfolded=False, java_script_enabled=False, color_scheme="dark") as page:
        assert "Declared values" not in page.inner_text("main")
        page.emulate_media(media="print")
        words = page.inner_text("main")
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(27, 36, 48)"
    assert all(part in words for part in ("Declared values", "That someone is in the table", "Signature"))
    assert "Cap raised from 4 to 6\tApproved by the privacy board." in words
    assert not re.search(f"{ROWS:,}".replace(",", r"\D?"), report.read_text())


def test_names_and_reasons_stay_text(browser, store, tmp_path):
    names = [*HOSTILE, "x" * 200, "</script>`rm -r` $(id)"]
    for name in names:
        changes, readings = [change(name, [name, "nul\x00"])], [reading(name, 3)]
        windows = [result(name, label, "drift", changes, readings=readings) for label in ("\x1b[J", name)]
        add_monitor(store, name, windows, {name: AGE | {"measured_in": name}}, failure=name)
        raise_cap(store, name, 5, name)
    dpw("report", "-o", tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", PHONE) as page:
        assert page.locator("script, img").count() == 1
        for selector in (".state h2", "#budget td", ".row .name", ".bars th"):
            assert set(names) <= set(page.locator(selector).all_inner_texts())
        assert {change(name).summary for name in names} <= set(page.locator("h4").all_inner_texts())
        assert r"nul\x00" in page.locator(".bars th").all_inner_texts()
        assert "--window '</script>`rm -r` $(id)'" in page.inner_text("main")
        page.locator(".trend", has_text=HOSTILE[0]).locator(".canvas").hover()
        assert HOSTILE[0] in page.inner_text(".readout")
        assert_legible(page)


def test_the_policy_stops_a_script_that_found_its_way_in(browser, report, tmp_path):
    planted = tmp_path / "planted.html"
    planted.write_text(report.read_text().replace("<main>", "<script>document.title = 'ran'</script><main>"))
    with pytest.raises(AssertionError, match="Content Security Policy"), opened(browser, planted) as page:
        title = page.title()
    assert title.startswith("Drift report")


def test_readings_on_another_scale_are_not_drawn_on_the_same_axis(browser, store, tmp_path):
    add_monitor(store, "m", [result("m", "w1", readings=[reading("age", 900)])])
    logarithmic = {"age": AGE | {"transform": "log1p"}}
    add_monitor(store, "m", [result("m", "w2", readings=[reading("age", 1)])], logarithmic)
    write_report(store, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        assert page.locator(".trend .ticks span").all_inner_texts() == ["3", "1.5", "0"]
        words = page.inner_text(".trend")
    assert all(part in words for part in ("log1p of years", "factor of about 2.72", "1 earlier reading"))


def test_a_coarse_reading_far_past_its_tolerance_does_not_look_calm(browser, store, tmp_path):
    readings = [reading("age", 0.5), reading("age", 50, 40, coarse=True)]
    add_monitor(store, "m", [result("m", f"w{at}", readings=[it]) for at, it in enumerate(readings)])
    write_report(store, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        assert painted(page.locator(".row").last, "shade4") == [1]
        assert "over 10 / 2 years" in page.locator(".row").last.inner_text()
        ((range_,), (limit,)) = boxes(page.locator(".canvas .range")), boxes(page.locator(".canvas .limit"))
    assert range_["bottom"] < limit["top"]


def test_a_team_gets_its_own_page_and_the_whole_of_a_shared_budget(browser, store, tmp_path):
    for name, dataset in (("ours", "shared"), ("theirs", "shared"), ("elsewhere", "other")):
        add_monitor(store, name, [result(name, "w1")], budget={"dataset": dataset, "epsilon": 4})
    path = tmp_path / "report.html"
    dpw("report", "--monitor", "ours", "-o", path)
    assert not re.search("theirs|elsewhere", path.read_text())
    with opened(browser, path) as page:
        assert "more than epsilon 2" in page.inner_text("#budget")
        assert rows(page.get_by_label("Spending of shared")) == [
            ["another monitor", "Audits", "w1", "1", "1", "1"],
            ["ours", "Audits", "w1", "1", "1", "1"],
        ]
    dpw("report", "--dataset", "shared", "-o", path)
    assert set(re.findall("ours|theirs|elsewhere", path.read_text())) == {"ours", "theirs"}
    for flags, message in [
        (["--monitor", "our"], "no monitor named our. It has elsewhere, ours, theirs"),
        (["--dataset", "ours"], "no dataset named ours"),
        (["--monitor", "ours", "--dataset", "other"], "No monitor that --monitor names"),
    ]:
        assert message in dpw("report", *flags, "-o", path, code=2).stderr


def test_an_empty_store_says_what_to_run(store, tmp_path):
    dpw("report", "-o", tmp_path / "report.html")
    assert "<h1>Nothing has been audited yet</h1>" in (tmp_path / "report.html").read_text()
    assert "dpw backfill" in (tmp_path / "report.html").read_text()


def test_a_place_that_cannot_be_written_is_named(store, tmp_path):
    assert "cannot be written" in dpw("report", "-o", tmp_path / "no" / "report.html", code=2).stderr


def test_a_year_of_65_columns_stays_under_3_mb(store, tmp_path):
    path = tmp_path / "report.html"
    add_year(store, "wide", columns=65)
    write_report(store, path)
    assert path.read_text().count('<figure class="trend"') == 65
    assert path.read_text().count('<table class="bars') >= 65
    assert path.stat().st_size < 3_000_000


def test_a_crowded_page_says_what_it_leaves_out(store, tmp_path, monkeypatch):
    for limit in ("CHARTED_READINGS", "CHARTED_CHANGES", "UNFOLDED_STRIPS"):
        monkeypatch.setattr(overview, limit, 1)
    path = tmp_path / "report.html"
    add_year(store, "wide", columns=15, days=3)
    add_monitor(store, "another")
    write_report(store, path)
    page = path.read_text()
    assert page.count('<figure class="trend"') == 6
    words = re.sub("<[^>]*>", "", page)
    assert all(part in words for part in ("dpw report --monitor wide", "3 more columns", "11 more changes"))
    write_report(store, path, monitors=["wide"])
    assert path.read_text().count('<figure class="trend"') == 15
