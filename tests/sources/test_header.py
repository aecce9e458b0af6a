"""`dpw init` shows no line that may be a row."""

import csv

import pytest

from dpw_tasks import InputError
from dpw_tasks.sources.header import common_keys, header_of


def header(text, title_lines):
    return header_of(csv.reader(text.split("/")), "t.csv", title_lines)


@pytest.mark.parametrize(
    ("text", "title_lines"),
    [
        ("name/SECRET/bob", 1),
        ("name/SECRET", 1),
        ("title/name/SECRET/bob", 2),
        ("note/SECRET, twice/fine/fine", 1),
        ("name,ward/SECRET,north/bob,south", 1),
        ("name,age/SECRET,unknown/bob,41", 1),
        ("SECRET,1984/bob,1990", 0),
        ("SECRET,north,2000/bob,north,3500", 0),
        ("SECRET,41/bob,x", 0),
    ],
)
def test_a_line_in_doubt_is_not_shown(text, title_lines):
    with pytest.raises(InputError, match="not shown") as raised:
        header(text, title_lines)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "title_lines"),
    [
        ("Visits//a,2019/x,1", 1),
        ("a,2019/x,1.5/y,2000/z,3", 0),
        ("X1,X2/a,b/1,2/3,4", 1),
        ("Visits,,/a,b,/x,,", 1),
    ],
)
def test_a_header_is_found(text, title_lines):
    assert header(text, title_lines) in (["a", "2019"], ["a", "b"])


def test_no_rows_keys_or_their_order_show():
    rows = [{"b": 1, "a": 2}] * 30
    assert common_keys([{"SECRET": 1, "a": 1, "b": 2}, None, *rows]) == common_keys(rows) == ["a", "b"]
