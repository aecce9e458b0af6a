"""`audit`, `backfill` and `history` share the command's ledger, alerts and results."""

import traceback
from datetime import date
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml

from dpw_tasks import InputError, audit, backfill, history
from dpw_tasks.config import load_monitor
from dpw_tasks.errors import Fault
from dpw_tasks.library.monitors import monitor_of
from testkit.commands import HOSTILE, dpw
from testkit.monitors import json_lines, three_weeks, write_monitor
from testkit.sites import DAILY, DRIFT, table


@pytest.fixture
def config(tmp_path, store, monkeypatch):
    monkeypatch.chdir(tmp_path)
    three_weeks(tmp_path)
    return write_monitor(tmp_path)


@pytest.fixture
def mapping(config):
    return yaml.safe_load(config.read_text()) | {"data": {"window": {"column": "week"}}}


@pytest.fixture
def frame(config):
    return pl.read_parquet(config.parent / "data")


def test_a_result_is_the_one_that_the_command_replays(config, store):
    result = audit(str(config), window="w3")
    (printed,) = json_lines(dpw("run", config, "--json", code=3).stdout)
    assert result.model_dump(mode="json") | {"replayed": True} == printed
    assert all(hasattr(result, key) for key in printed)
    assert (audit(config).replayed, audit(config, rerun=True).replayed) == (True, False)
    assert store.budgets()[0].spent == 2


@pytest.mark.parametrize("form", [lambda f: f, pl.DataFrame.lazy, lambda f: pd.DataFrame(f.to_dict())])
def test_a_frame_is_charged_and_alerted(config, mapping, frame, store, receiver, form):
    results = backfill(mapping | {"alerts": [{"url": receiver.url}]}, data=form(frame), store=store.url)
    assert [(result.window, result.status) for result in results] == [("w2", "ok"), ("w3", "drift")]
    assert receiver.titles == ["dpw shop: 2 results: 1 ok, 1 drift"]
    assert store.budgets()[0].spent == 1


def test_calls_on_a_frame_with_no_window_stop_at_the_cap(mapping, frame):
    reference = {"distribution": {"x": {"name": "norm"}}}
    settings = {key: value for key, value in mapping.items() if key != "data"} | {"reference": reference}
    results = [audit(settings, data=frame.head(4000 - call), rerun=True) for call in range(7)]
    assert [result.status for result in results] == ["ok"] * 5 + ["refused"] * 2


def test_a_mapping_of_python_values_is_the_monitor_that_its_yaml_is(tmp_path, config, mapping):
    columns = {"x": {"bounds": [-4, 6.5], "tolerance": 0.1}, "paid": {"categories": [True, False]}}
    written = {"data": {"path": "data", **DAILY}, "reference": {"window": date(2024, 1, 1), "public": True}}
    given = {
        "columns": {
            "x": {"bounds": np.array([-4, 6.5]), "tolerance": np.float64(0.1)},
            "paid": columns["paid"],
        },
        "data": {"path": tmp_path / "data", **DAILY},
    }
    columns = dict(sorted(columns.items()))
    assert monitor_of(mapping | written | given) == load_monitor(
        write_monitor(tmp_path, columns=columns, **written)
    )
    assert (
        audit(
            mapping | written | {"columns": {"x": columns["x"]}},
            window=date(2024, 1, 2),
            data=table([0, DRIFT]),
        ).window
        == "2024-01-02"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"config": 7}, "path of a YAML file"),
        ({"config": "absent.yaml"}, "absent.yaml"),
        ({"data": None}, "either path, or url"),
        ({"data": "rows.csv"}, "frame"),
        ({"data": pl.DataFrame({"week": ["w1"]})}, "x"),
        ({"window": "w9"}, "w9"),
        ({"store": "not a url"}, "URL"),
    ],
)
def test_bad_input_names_its_cause_and_spends_nothing(mapping, frame, store, arguments, cause):
    with pytest.raises(InputError, match=cause):
        audit(**{"config": mapping, "data": frame} | arguments)
    assert not any(budget.spent for budget in store.budgets())


def test_an_error_keeps_no_cause_that_could_quote_a_cell(mapping, frame, monkeypatch):
    cell = "KANARY"
    monkeypatch.setattr("dpw_tasks.sources.table.open_table", lambda *_: int(cell))
    with pytest.raises(Fault) as raised:
        audit(mapping, data=frame)
    assert raised.value.__context__ is None
    assert cell not in "".join(traceback.format_exception(raised.value))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, text):
        self.text += text


def test_results_show_in_a_notebook_and_names_stay_text(mapping, frame):
    name, column = " ".join(HOSTILE), HOSTILE[0]
    settings = mapping | {"name": name, "columns": {column: mapping["columns"]["x"]}}
    results = backfill(settings, data=frame.rename({"x": column}))
    for shown in (results, results[-1]):
        page = Page(shown._repr_html_())
        assert page.tags <= {"div", "p", "b", "table", "tr", "th", "td"}
        assert all(words in page.text for words in (name, f"{column} moved up", "Budget left"))


def test_history_is_a_frame_with_a_row_for_each_result(config):
    backfill(config)
    table = history()
    assert table.select("window", "status").rows() == [("w2", "ok"), ("w3", "drift")]
    assert table.columns == pl.read_csv(dpw("history", "--csv").stdout.encode()).columns
    assert table["drifted_columns"].to_list() == [[], ["x"]]
    assert history("shop", readings=True)["distance"].to_list() == table["x.distance"].drop_nulls().to_list()
    with pytest.raises(InputError, match="It has: shop"):
        history("shpo")


def test_an_empty_history_has_its_columns_and_their_types(store):
    assert history().filter(pl.col("status") == "drift", pl.col("epsilon_spent") > 0).is_empty()
    assert history(readings=True).schema["distance"] == pl.Float64


@pytest.mark.parametrize("by_command", [False, True])
def test_a_config_that_stops_loading_is_a_failed_run(config, store, by_command):
    backfill(config)
    config.write_text(config.read_text().replace("tolerance", "tolernace"))
    if by_command:
        dpw("run", config.rename("moved.yaml"), code=2)
    else:
        with pytest.raises(InputError):
            audit(config)
    assert "tolernace" in store.monitors()[0].failure


def test_a_config_file_needs_no_path_beside_a_frame(tmp_path, frame):
    assert audit(write_monitor(tmp_path, data={"window": {"column": "week"}}), data=frame).status == "drift"


def test_a_config_that_stops_loading_alerts_its_targets_once(tmp_path, config, receiver):
    text = write_monitor(tmp_path, alerts=[{"url": receiver.url, "statuses": ["failed"]}]).read_text()
    audit(config)
    config.write_text(text.replace("tolerance", "tolernace"))
    for _ in range(2):
        with pytest.raises(InputError):
            audit(config)
    (message,) = receiver.messages
    assert "tolernace" in message["message"]
    config.write_text(text)
    audit(config)
    assert len(receiver.messages) == 2
