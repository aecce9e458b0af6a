"""A monitor's card names what matters, links to it, and offers a command that works."""

import pytest

from dpw_tasks.drift_state import Cause, Followed, StandingDrift
from dpw_tasks.engine import recording
from dpw_tasks.results import Estimate, Segment
from dpw_tasks.store import drifts
from testkit.commands import paste
from testkit.pages import PHONE, assert_legible, boxes, broken_words, opened, rows
from testkit.sites import DRIFT, table
from testkit.stored import AUDITED, add_every_state, add_monitor, around, change, reading, result

pytestmark = pytest.mark.xdist_group("report-page")


def states(page):
    return page.locator(".state .status").all_inner_texts()


def offered(page):
    return page.locator(".state .command").all_inner_texts()


def test_a_share_that_noise_could_have_made_gets_no_remark(store, show):
    chance = Estimate(value=0.054, low=0.01, high=0.098)
    add_monitor(
        store, "m", [result("m", "w1", readings=[reading("age", 1, invalid=chance, missing=around(0.3))])]
    )
    caption = show(store).inner_text(".trend figcaption")
    assert "Missing cells: 30.0%" in caption
    assert "Invalid" not in caption


def test_a_clipped_reading_says_what_it_leaves_out(store, show):
    clipped = reading("age", 0.5, clipped_to=(18, 80), beyond=around(0.01, 0.01))
    add_monitor(store, "m", [result("m", "w1", readings=[clipped])])
    page = show(store)
    assert "1 of 1 column, leaving out far values of age" in page.inner_text(".state")
    assert "from 18 to 80, which leaves out at most 2% of rows" in page.inner_text(".trend")


def test_a_column_that_climbs_to_its_tolerance_is_brought_forward(store, show):
    windows = [
        [reading("age", at / 10, 0.3), reading("calm", 0.3, 0.3), reading("noisy", 1.8, 1.7)]
        for at in range(1, 20)
    ]
    add_monitor(store, "m", [result("m", f"w{at}", readings=it) for at, it in enumerate(windows)])
    page = show(store)
    card = page.inner_text(".state")
    assert states(page) == ["Close to a tolerance", "No evidence of drift"]
    assert "age lies 1.90" in card
    assert not any(words in card for words in ("calm", "noisy", "Nothing to do"))


def test_each_finding_has_its_own_start_and_a_link_to_its_own_chart(store, show):
    east, west = (Segment(column="site", value=name) for name in ("east", "west"))
    changes = {
        it: change("age", segment=it, summary=f"In site {it.value}, age moved up.") for it in (east, west)
    }
    found = {"jan": east, "feb": east, "mar": west, "apr": west}
    labels = {month: f"{at}-{month}" for at, month in enumerate(found)}
    add_monitor(
        store,
        "m",
        [
            result("m", labels[month], "drift", [changes[it]], readings=[reading("age", 1)])
            for month, it in found.items()
        ],
    )
    causes = [
        Followed(
            cause=Cause(column="age", names=("age",), aspect="values", segment=it), first_window=labels[first]
        )
        for it, first in ((east, "jan"), (west, "mar"))
    ]
    with store.writing() as db:
        drifts.save(db, "m", "", StandingDrift(first_window="0-jan", raised_at=AUDITED, causes=causes))
    page = show(store)
    assert page.locator(".finding").all_inner_texts() == [
        "In site west, age moved up. It began in 2-mar. See the chart",
        "In 1-feb: In site east, age moved up. It began in 0-jan. See the chart",
    ]
    for links in (".finding a", ".trend figcaption a", ".row a[href^='#change']"):
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = false)")
        page.locator(links).last.click()
        assert page.inner_text(":target h4") == "In site east, age moved up."
        page.locator(":target .bars").wait_for(timeout=5000)


def test_the_offered_accept_keeps_the_monitor_running(sqlite_site, show, monkeypatch, tmp_path):
    site = sqlite_site
    site.write(0, DRIFT)
    config = site.monitor(cap=3)
    site.backfill(config)
    (command,) = offered(show(site.store))
    monkeypatch.setenv("DPW_STORE", f"sqlite:///{tmp_path / 'another.db'}")
    monkeypatch.chdir(tmp_path.parent)
    assert "placeholder" in paste(command, code=2).stderr
    paste(command.replace("WHY", "'A new sensor'"))
    site.write(0, *[DRIFT] * 6)
    assert site.statuses(config)[-5:] == ["ok"] * 5
    assert site.spent() == 2
    assert not (tmp_path / "another.db").exists()


def test_the_page_holds_no_address_of_a_server(site, show):
    site.write(0, 0)
    site.backfill(site.monitor())
    (command,) = offered(show(site.store))
    assert "postgresql" not in command
    assert command.split(" --store ")[1] in (site.store.url, "URL", '"${DPW_STORE:?}"')


def test_too_few_rows_says_how_many_are_needed(sqlite_site, show):
    sqlite_site.write(0, 0, rows=40)
    sqlite_site.backfill(sqlite_site.monitor(reference={"distribution": {"x": {"name": "norm"}}}))
    assert "fewer than the 100 rows" in show(sqlite_site.store).inner_text(".finding")


def test_invalid_data_warns_that_inspecting_it_is_not_private(sqlite_site, show):
    site = sqlite_site
    broken = table([0, 0]).cast({"x": str})
    broken.with_columns(x=broken["x"].zip_with(broken["label"] == "w0", broken["label"])).write_parquet(
        site.folder / "table.parquet"
    )
    site.backfill(site.monitor())
    page = show(site.store)
    assert states(page) == ["Invalid data"]
    assert "not private" in page.inner_text(".state")
    inspect, again = offered(page)
    paste(inspect)
    site.write(0, 0)
    paste(again)
    assert "Invalid data" not in states(show(site.store))


def test_after_a_crash_the_offered_command_audits_the_window(sqlite_site, show, monkeypatch):
    site = sqlite_site
    site.write(0, 0)
    config = site.monitor()
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(recording.Recorder, "finding", None)
        site.run(config)
    assert site.statuses(config) == ["refused"]
    page = show(site.store)
    assert "charged to the budget a second time" in page.inner_text(".state")
    paste(*offered(page))
    assert states(show(site.store)) == ["No evidence of drift"]


def test_a_refusal_by_the_references_own_budget_names_that_one(sqlite_site, show):
    site = sqlite_site
    site.write(0, 0)
    site.write(0, file="old.parquet")
    site.backfill(
        site.monitor(
            name="opens",
            data={"path": "old.parquet", "window": None},
            dataset="old",
            cap=1.5,
            reference={"distribution": {"x": {"name": "norm"}}},
        )
    )
    assert site.statuses(site.monitor(reference={"path": "old.parquet", "dataset": "old"}))[0] == "refused"
    assert offered(show(site.store))[0].startswith("dpw budget raise old ")


def test_hidden_membership_and_a_budget_for_each_period(sqlite_site, show):
    site = sqlite_site
    site.write(*[0] * 3)
    window = {"column": "day", "start": "2024-01-01", "every": "1mo"}
    budget = {"dataset": "d", "epsilon": 10, "per": "1mo"}
    normal = {"distribution": {"x": {"name": "norm"}}}
    hidden = {"window": window, "hide_membership": True}
    site.run(site.monitor(data=hidden, budget=budget, reference=normal), "2024-01-01")
    page = show(site.store)
    assert "membership is hidden too" in page.inner_text("#privacy")
    assert "That someone is in the table" not in page.inner_text("#privacy")
    assert rows(page.get_by_label("Periods of d")) == [["2024-01", "1"]]
    assert "Epsilon 9 of 10 is left for the most-charged row of d, in 2024-01" in page.inner_text(".glance")


def test_a_phone_and_paper_keep_headings_monitors_and_words_whole(browser, store, tab, show):
    add_every_state(store)
    add_monitor(store, "emergency_admissions_north", [result("emergency_admissions_north", "w1")])
    show(store)
    with opened(browser, tab[1], PHONE) as page:
        assert_legible(page)
        assert max(box["right"] for box in boxes(page.locator("nav a:visible"))) <= PHONE
        assert page.locator(".scale .aside").first.is_visible()
        assert broken_words(page, "h2, .command, td, .name") == []
        page.set_viewport_size({"width": 688, "height": 1000})  # A4, within its margins
        page.emulate_media(media="print")
        assert broken_words(page, "h2, .command, td, .name") == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 688
