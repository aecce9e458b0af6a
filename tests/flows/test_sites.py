"""`dpw export` and `dpw compare`, from sites' stores to the page."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dpw_tasks import limits
from testkit.chance import THREE_TRIES
from testkit.commands import HOSTILE, dpw
from testkit.exports import COLUMNS, audited, exported, visits, write_site
from testkit.pages import PHONE, assert_legible, opened

pytestmark = THREE_TRIES

KEPT = Path(__file__).with_name("export_version_1.json")  # never written again: later releases must read it
RELEASED = {"window": "w1", "release": {"epsilon": 1}}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Three sites with their own bounds and references. East's patients are six years older."""
    folder, rng = tmp_path_factory.mktemp("sites"), np.random.default_rng(0)
    narrow = COLUMNS | {"age": COLUMNS["age"] | {"bounds": [0, 105]}}
    return [
        exported(folder, "north", visits(rng, 20_011, 3)),
        exported(folder, "south", visits(rng, 20_000, 3), reference=RELEASED, columns=narrow),
        exported(folder, "east", visits(rng, 20_000, 3, older=6)),
    ]


def arguments_of(export):
    return export.with_suffix(".yaml"), "--store", f"sqlite:///{export.with_suffix('.db')}"


def labels(path):
    return [window.get("label") for window in json.loads(path.read_text())["windows"]]


def readings(*files):
    return [json.loads(line) for line in dpw("compare", *files, "--json").stdout.splitlines()]


def test_the_odd_site_is_named_alone_with_no_store(sites, tmp_path, monkeypatch):
    monkeypatch.setenv("DPW_STORE", f"sqlite:///{tmp_path / 'none.db'}")
    found = readings(*sites)
    assert len(found) == 12
    assert [(each["site"], each["column"]) for each in found if each["differs"]] == [("east", "age")]
    assert "At east, age is higher than at the typical site" in dpw("compare", *sites).stdout
    assert not list(tmp_path.iterdir())


def test_an_export_states_the_promise_that_its_summaries_were_drawn_under(tmp_path):
    rows = visits(np.random.default_rng(0), 600, 1)
    audited(write_site(tmp_path, "north", rows))
    config, *store = write_site(tmp_path, "north", rows, budget={"dataset": "strict", "epsilon": 1})
    other, *_ = write_site(tmp_path, "south", rows, budget={"dataset": "strict", "epsilon": 1})
    audited((other, *store))
    dpw("export", config, *store, "-o", tmp_path / "north.json")
    assert json.loads((tmp_path / "north.json").read_text())["promise"]["epsilon"] == 100


def test_an_export_costs_nothing_and_holds_no_exact_count_or_path(sites, tmp_path):
    config, *store = arguments_of(sites[0])
    before = dpw("budget", "log", "--json", *store).stdout
    dpw("export", config, *store, "-o", tmp_path / "again.json")
    assert dpw("budget", "log", "--json", *store).stdout == before
    text = (tmp_path / "again.json").read_text()
    assert text == sites[0].read_text() and "parquet" not in text and str(config.parent) not in text
    assert [window["rows_at_least"] for window in json.loads(text)["windows"]] == [5792] * 3  # of 6,670 or so


def test_windows_are_chosen_by_label_and_a_released_one_is_among_them(sites, tmp_path):
    south, path = arguments_of(sites[1]), tmp_path / "part.json"
    for options, wanted in {
        (): ["w1", "w2", "w3"],
        ("--from", "w2"): ["w2", "w3"],
        ("--to", "w2"): ["w1", "w2"],
        ("--reference",): ["w1"],
    }.items():
        dpw("export", *south, "-o", path, *options)
        assert labels(path) == wanted
    assert "no summary of those windows" in dpw("export", *south, "-o", path, "--from", "w9", code=2).stderr


def test_a_table_with_no_windows_is_exported_once_and_apart_from_its_training_set(tmp_path):
    rng = np.random.default_rng(1)
    visits(rng, 9000, older=20).write_parquet(tmp_path / "train.parquet")
    reference = {"path": "train.parquet", "dataset": "train", "release": {"epsilon": 2}}
    site = write_site(tmp_path, "live", visits(rng, 3000), data={"window": None}, reference=reference)
    audited(site), audited(site)
    for options, rows in (((), 2896), (("--reference",), 8192)):
        dpw("export", *site, "-o", tmp_path / "out.json", *options)
        assert [
            each["rows_at_least"] for each in json.loads((tmp_path / "out.json").read_text())["windows"]
        ] == [rows]


def test_a_long_list_that_was_folded_is_compared_in_groups(tmp_path):
    rng, listed = np.random.default_rng(2), [f"c{at}" for at in range(600)]
    files = [
        exported(
            tmp_path, name, pl.DataFrame({"week": "w1", "code": rng.choice(listed[:most], 5000)}),
            epsilon=5, columns={"code": {"categories": listed, "tolerance": 0.05}},
        )
        for name, most in (("a", 600), ("b", 600), ("c", 20))
    ]  # fmt: skip
    assert [each["differs"] for each in readings(*files)] == [False, False, True]


def test_a_file_of_version_1_is_read(sites):
    found = readings(KEPT, *sites[:2])
    assert [(each["site"], each["column"]) for each in found if each["differs"]] == [("kept", "ward")]


def _age(change):
    def damage(text):
        export = json.loads(text)
        change(export["windows"][0]["columns"]["age"])
        return json.dumps(export)

    return damage


DAMAGE = {
    "may have been cut short": lambda text: text[: len(text) // 2],
    "not whole JSON": lambda text: "[" * 100_000,
    "larger than the limit": lambda text: text + " " * limits.EXPORT_BYTES,
    "from a newer dpw": lambda text: '{"format": "dpw export", "version": 2, "other": 1}',
    "not written by `dpw export`": lambda text: '{"site": "a"}',
    "entries are wrong": lambda text: json.dumps(json.loads(text) | {"columns": dict.fromkeys(range(2000))}),
    "finite number": _age(lambda age: age.update(noise_sd=float("nan"))),
    "greater than or equal to 0": _age(lambda age: age.update(noise_sd=-1)),
    "do not rise": _age(lambda age: age["nodes"].reverse()),
    "do not fit its nodes": _age(lambda age: age["shares"].append(0)),
    "do not add up": _age(lambda age: age.update(shares=[0] * len(age["shares"]))),
    "further below 0": _age(lambda age: age.update(shares=[-9, 10] + [0] * (len(age["shares"]) - 2))),
    "bulk is no range": _age(lambda age: age.update(bulk=[-5, 900])),
    "listed once": lambda text: text.replace('"icu"', '"day"'),
    "do not hold the columns": lambda text: text.replace('"age"', '"years"', 1),
    "both from a site named north": lambda text: text.replace('"kept"', '"north"'),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_a_bad_file_is_refused_by_name(sites, tmp_path, words):
    (bad := tmp_path / "bad.json").write_text(DAMAGE[words](KEPT.read_text()))
    refusal = dpw("compare", sites[0], bad, code=2).stderr
    assert words in refusal and str(bad) in refusal


def test_markup_in_labels_stays_text(sites, tmp_path, browser):
    files = []
    for site, name in zip([KEPT, *sites], HOSTILE, strict=False):
        export = json.loads(
            site.read_text().replace('"icu"', json.dumps(HOSTILE[4])).replace('"age"', '"<i>age"')
        )
        export["windows"][0]["label"] = HOSTILE[0] + "\x1b[2J"
        files.append(tmp_path / site.name)
        files[-1].write_text(json.dumps(export | {"site": name}))
    printed = dpw("compare", *files, "--output", tmp_path / "sites.html").stdout
    with opened(browser, tmp_path / "sites.html", PHONE) as page:
        assert_legible(page)
        assert page.locator("script, img").count() == 0 and page.locator(".site svg").count() == 12
        assert all(text in page.inner_text("main") and text in printed for text in HOSTILE)
