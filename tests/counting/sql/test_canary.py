"""No cell that a counting query sends back gets out, in a result, an error, a plan or the store."""

from pathlib import Path

import polars as pl
import pytest

from testkit.commands import dpw
from testkit.engines import url_of
from testkit.kept import in_database
from testkit.monitors import write_monitor
from tests.flows.canary_search import files_holding

TEXT, NUMBER = "KANARYQZX", 0.7182818284


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_no_canary_gets_out_of_a_counting_query(engine, request, tmp_path, store, monkeypatch, capfd):
    """The columns have no tolerance, so a subsample of rows comes back beside the odd cells."""
    rows = [(f"w{1 + n % 2}", f"{TEXT}{n}", str(n % 2 + NUMBER), "a") for n in range(1200)]
    rows += [("w2", f"{TEXT}a", f"{TEXT}unparsable", f"{TEXT}unlisted"), (TEXT, f"{TEXT}b", "1", "a")]
    frame = pl.DataFrame(rows, ["week", "person", "x", "kind"], orient="row")
    url = f"sqlite:///{tmp_path}/t.db" if engine == "sqlite" else url_of(engine, request)
    data = in_database(frame, url)
    data |= {"window": {"column": "week", "labels": ["w1", "w2"]}, "unit": {"column": "person"}}
    columns = {"x": {"bounds": [0, 2]}, "kind": {"categories": ["a", "b"]}}
    config = write_monitor(
        tmp_path, data=data | {"hide_membership": True}, columns=columns, test={"epsilon": 2}
    )
    shown = [dpw("plan", config, "--sql").output, dpw("run", config, "--json", code=3).output]

    def quote(packed):
        raise ValueError(f"{TEXT} {packed}")

    monkeypatch.setattr("dpw_tasks.counting.sql.counter.as_text", quote)
    shown += [dpw("run", config, "--rerun", code=1).output, *capfd.readouterr()]
    (terminal := tmp_path / "terminal.txt").write_text("".join(shown))
    assert files_holding([TEXT, NUMBER], [terminal, *filter(Path.is_file, tmp_path.glob("store.db*"))]) == []
