"""A column that appears in the table is told once, and a key of one JSON record never is."""

from pathlib import Path

import polars as pl
import pytest

from testkit.sites import NORMAL, table

NEWS = "The table has 1 new column: Insurer."


def write(site, number, form="parquet", **columns):
    (folder := site.folder / "parts").mkdir(exist_ok=True)
    frame = table([0], rows=200).with_columns(label=pl.lit(f"w{number}"), **columns)
    getattr(frame, f"write_{form}")(folder / f"{number}.{form}")


def told(site, receiver):
    """How often the terminal and the target have heard."""
    alerts = [message["message"] for message in receiver.messages]
    return [sum("new column:" in text for text in texts) for texts in (site.announced, alerts)]


def stored(site):
    content = b"".join(file.read_bytes() for file in filter(Path.is_file, site.folder.glob("*.db*")))
    assert content
    return content.lower()


@pytest.fixture
def config(sqlite_site, receiver):
    return sqlite_site.monitor(data={"path": "parts"}, reference=NORMAL, alerts=[{"url": receiver.url}])


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_new_column_is_told_once(sqlite_site, receiver, config, form):
    site = sqlite_site
    write(site, 0, form)
    site.run(config)
    assert told(site, receiver) == [0, 0]
    write(site, 1, form, Insurer=1)
    assert site.run(config).status == "ok" and site.heard(NEWS)
    write(site, 2, form, INSURER=1)
    site.run(config)
    assert told(site, receiver) == [1, 1]
    assert receiver.titles == ["dpw m: new column"] and NEWS in receiver.messages[0]["message"]


def test_a_backfill_tells_of_a_column_that_later_files_have(sqlite_site, receiver, config):
    for number, columns in enumerate([{}, {"Insurer": 1}, {"Insurer": 1}]):
        write(sqlite_site, number, **columns)
    sqlite_site.backfill(config)
    assert told(sqlite_site, receiver) == [1, 1]


def test_the_key_of_a_json_record_is_never_told_or_stored(sqlite_site, receiver, config):
    for number, columns in enumerate([{}, {"SECRET": 1}]):
        write(sqlite_site, number, "ndjson", **columns)
        sqlite_site.run(config)
    assert told(sqlite_site, receiver) == [0, 0]
    assert b"secret" not in stored(sqlite_site)


@pytest.mark.parametrize("header", ["label,x,name", 'label,x,"name\n'], ids=["line break", "closing quote"])
def test_a_row_that_a_broken_header_runs_into_is_never_told_or_stored(sqlite_site, receiver, config, header):
    write(sqlite_site, 0, "csv")
    sqlite_site.run(config)
    rows = [f"w1,{number},SECRET{number}" for number in range(200)]
    (sqlite_site.folder / "parts" / "1.csv").write_text(header + "\n".join(rows))
    sqlite_site.run(config)
    assert "SECRET" not in str([sqlite_site.announced, receiver.messages])
    assert b"secret" not in stored(sqlite_site)
