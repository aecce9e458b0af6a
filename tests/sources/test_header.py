"""`dpw init` shows no line that may be a row."""

import csv

import pytest

from dpw_tasks import InputError
from dpw_tasks.config import Data
from dpw_tasks.sources.describe import describe
from dpw_tasks.sources.header import common_keys, header_of


def header(text, title_lines, known):
    return header_of(csv.reader(text.split("/")), "t.csv", title_lines, known)


@pytest.mark.parametrize("known", [(), ("ward",)])
@pytest.mark.parametrize(
    ("text", "title_lines"),
    [
        ("SECRET,F,flu,Leeds/Bob,M,gout,York", 0),
        ("name,ward/SECRET,north/bob,south", 1),
        ("SECRET,41/bob,x", 0),
    ],
)
def test_a_line_with_no_known_name_is_not_shown(text, title_lines, known):
    with pytest.raises(InputError, match="not shown") as raised:
        header(text, title_lines, known)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("known", [None, ("A", "other")])
def test_a_header_is_found_once_the_user_has_vouched_for_it(known):
    assert header("Visits,,//a,2019,/x,1,", 1, known) == ["a", "2019"]


@pytest.mark.parametrize("start", ["ward,name", 'ward,"name\n'])
def test_a_header_that_runs_into_a_row_is_not_shown(tmp_path, start):
    (path := tmp_path / "t.csv").write_text(start + "north,SECRET\n" * 3)
    with pytest.raises(InputError, match="run into its first row") as raised:
        describe(Data(path=str(path)), ["ward"])
    assert "SECRET" not in str(raised.value)


def test_no_rows_keys_or_their_order_show():
    rows = [{"b": 1, "a": 2}] * 30
    assert common_keys([{"SECRET": 1, "a": 1, "b": 2}, None, *rows]) == common_keys(rows) == ["a", "b"]
    assert common_keys([{"SECRET": 1}]) == []
