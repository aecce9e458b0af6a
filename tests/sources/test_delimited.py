"""Files as people save them read as the clean one does."""

import gzip
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from dpw_tasks import InputError
from dpw_tasks.config import Data
from dpw_tasks.counting.windows import windowed
from dpw_tasks.sources import delimited, records
from dpw_tasks.sources.describe import describe
from dpw_tasks.sources.parse.numbers import parse_numbers
from testkit.reading import INVALID, LETTER, MISSING, NUMBER, UNLISTED, by_window, read, saved, windowed_of

CLEAN = "id,x,kind\n1,1.5,a\n2,1200,b\n3,,\n"
ROWS = [(1.5, "a"), (1200, "b"), (MISSING, MISSING)]
SAVED_AS = {
    "clean": CLEAN,
    "no last newline": CLEAN.rstrip(),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "BOM before a quote": '\ufeff"x","kind",id\n1.5,a,1\n1200,b,2\n,,3\n',
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": "\ufeffid;x;kind\r\n1;1,5;a\r\n2;1.200,00;b\r\n3;;\r\n",
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "case and spaces": 'ID, X ,Kind\u00a0\n1, 1.5 , a\n2,\t1200, "b" \n3, , \n',
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "thousands with a space": CLEAN.replace("1200", "1\u202f200"),
    "NA": CLEAN.replace("3,,", "3,NA,null"),
    "empty rows": "\n" + CLEAN.replace("a\n", "a\n\n,,\n  \n") + ",,,,\n\n",
    "short and long rows": "id,x,kind\n1,1.5,a,,\n2,1200,b,extra\n3\n",
    "title": 'The "x of 2024, by kind\nsep=,\n\n' + CLEAN,
    "all quoted": '"id","x","kind"\n"1","1.5","a"\n"2","1200","b"\n"3","",""\n',
    "a wrapped name": CLEAN.replace("id", '"patient\nid"'),
    "lines in a cell": CLEAN.replace("1,1.5", '"said ""no""\n9,9,c\nand left",1.5'),
    "guarded codes": CLEAN.replace(",a", ',="a"'),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_same_rows(tmp_path, form):
    assert read(saved(tmp_path, SAVED_AS[form])) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("zipped", [False, True])
def test_the_configured_encoding_is_used(tmp_path, encoding, zipped):
    content = "âge,ville\n40,Montréal\n".encode(encoding)
    path = saved(tmp_path, gzip.compress(content), "t.csv.gz") if zipped else saved(tmp_path, content)
    columns = {"âge": NUMBER, "ville": {"categories": ["Montréal"]}}
    assert read(path, columns, encoding=encoding) == [(40, "Montréal")]
    if encoding != "utf-8-sig":
        with pytest.raises(InputError, match=r"data\.encoding"):
            read(path, columns)


@pytest.mark.parametrize(
    ("separator", "decimal", "expected"),
    [
        (";", None, [1.5, 1.5, INVALID, 1.234, 1234.5, 1234.5, 0.123]),
        (";", ",", [1.5, INVALID, 1234, 1.234, 1234.5, INVALID, INVALID]),
        (";", ".", [INVALID, 1.5, 1.234, 1234, INVALID, 1234.5, 0.123]),
        (",", None, [INVALID, 1.5, 1.234, 1234, INVALID, 1234.5, 0.123]),
        ("\t", None, [1.5, 1.5, 1.234, INVALID, 1234.5, 1234.5, 0.123]),
    ],
)
def test_the_header_and_the_config_settle_the_decimal_mark(tmp_path, separator, decimal, expected):
    cells = ["1,5", "1.5", "1.234", "1,234", "1.234,5", "1,234.5", "0.123"]
    text = f"x{separator}kind\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)
    assert [row[0] for row in read(saved(tmp_path, text), decimal=decimal)] == expected


def test_odd_numbers(tmp_path):
    inf = float("inf")
    cells = {"1e12": 1e12, "-inf": -inf, "1e999": inf, "NaN": MISSING, "\u22123": -3, "+4": 4, ".5": 0.5}
    cells |= {"-200": MISSING, "-200.0": MISSING, "refused": MISSING, "999": MISSING, "12%": 12}
    cells |= {"1 2": INVALID, "1_000": INVALID, "1'000": 1000, "0x10": INVALID, "e": INVALID, "TRUE": 1}
    path = saved(tmp_path, "x\n" + "\n".join(cells))
    rows = read(path, {"x": NUMBER | {"missing": [999]}}, missing=[-200, "Refused"])
    assert dict(zip(cells, (row[0] for row in rows), strict=True)) == cells


def test_log1p_sends_values_below_its_domain_to_the_low_end(tmp_path):
    rows = read(saved(tmp_path, "x\n0\n-1\n-5\nNA\n"), {"x": NUMBER | {"transform": "log1p"}})
    assert rows == [(0,), (float("-inf"),), (float("-inf"),), (MISSING,)]


def test_postcodes_keep_their_zeros(tmp_path):
    codes = [f"{number:05d}" for number in range(100)] + ["7"]
    assert read(saved(tmp_path, "zip\n" + "\n".join(codes)), {"zip": {"categories": codes}}) == [
        (c,) for c in codes
    ]


def test_categories_match_as_they_are_stored(tmp_path):
    cells = {"5620.0": "5620", "1": "01", "NA": "NA", "n/a": MISSING, "TRUE": "true", "d": UNLISTED}
    cells |= {"Cafe\u0301": "Café", "café": "Café", "5620.5": UNLISTED}
    columns = {"code": {"categories": [5620, "01", "NA", True, "Café"]}}
    assert read(saved(tmp_path, "code\n" + "\n".join(cells)), columns) == [(c,) for c in cells.values()]


def test_with_one_column_an_empty_line_is_a_missing_value(tmp_path):
    assert read(saved(tmp_path, "x\n1\n\n2,5\n"), {"x": NUMBER}) == [(1,), (MISSING,), (2.5,)]


@pytest.mark.parametrize(
    ("line", "row"),
    [
        (b'"4,a,n', (INVALID, "a")),
        (b'4",a,n', (INVALID, "a")),
        (b'4,a,"n', (4, "a")),
        (b'4,"a"b,n', (4, UNLISTED)),
        (b"4\xff,a\xc3,n", (INVALID, INVALID)),
        (b"4\x00,a\x1fb,\r", (INVALID, UNLISTED)),
    ],
)
@pytest.mark.parametrize("next_note", [b'"plain"', b'""', b'",comma first"', b'"two\nlines"'])
def test_a_malformed_row_spoils_only_itself(tmp_path, line, row, next_note):
    content = b"x,kind,note\n1,a,n\n" + line + b"\n2,b,n\n3,c," + next_note + b"\n"
    assert read(saved(tmp_path, content)) == [(1, "a"), row, (2, "b"), (3, "c")]


def test_without_multiline_two_stray_quotes_cannot_join_rows(tmp_path):
    path = saved(tmp_path, 'x,kind,note\n1,a,"so\n2,b,n\n3,c,5"\n')
    assert read(path) == [(1, "a")]
    assert read(path, multiline=False) == [(1, "a"), (2, "b"), (3, "c")]


@pytest.mark.parametrize("note", ['"a\nw1,n,99,b\n"', '"stray', "n"])
def test_blocks_that_are_split_ahead_give_the_same_rows(tmp_path, monkeypatch, note):
    lines = [f"w1,{note if i == 20 else 'n'},{i},a" for i in range(40)]
    path = saved(tmp_path, "w,note,x,kind\n" + "\n".join(lines))
    for block in (1, 30):
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", block)
        assert read(path, window={"column": "w"}) == [(i, "a") for i in range(40)]


@pytest.mark.parametrize("block", [1, 7, 64])
def test_block_and_shard_edges_change_nothing(tmp_path, monkeypatch, block):
    lines = [f'w{i // 7},"n,""\r\n{i}",{i},a' if i % 3 else f'w{i // 7},"n,{i},a' for i in range(40)]
    path = saved(tmp_path, "w,note,x,kind\r\n" + "\r\n".join(lines))
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block)
    monkeypatch.setattr(windowed, "SHARD_ROWS", 5)
    taken = windowed_of(path, window={"column": "w"})
    assert len(taken.shards) > 3
    assert by_window(taken, {1, 4}) == {f"w{w}": [(i, "a") for i in range(7 * w, 7 * w + 7)] for w in (1, 4)}


@pytest.mark.parametrize("every", [None, 1])
@pytest.mark.parametrize("slipped", ["has,187345,7,1,a", "piece of a note,187345"])
def test_a_slipped_cell_never_becomes_a_label(tmp_path, slipped, every):
    path = saved(tmp_path, "note,w,x,kind\n" + "n,7,1,a\n" * 8 + f"{slipped}\nn,7,2,b,surplus\nn,7\n")
    taken = windowed_of(path, window={"column": "w", "every": every})
    assert [(window.label, window.rows) for window in taken.windows] == [("7", 10)]
    assert "187345" not in str(taken.notes)


def test_short_rows_that_agree_name_their_window(tmp_path):
    taken = windowed_of(saved(tmp_path, "w,x,kind,note\n" + "w1,1,a\n" * 10), window={"column": "w"})
    assert by_window(taken) == {"w1": [(1, "a")] * 10}


def test_a_short_row_may_name_the_next_period(tmp_path):
    path = saved(tmp_path, "day,x,kind,note\n2024-01-01,1,a,n\n2024-01-02,2,a\n2024-01-03,3\n1961-05-04,4\n")
    rows = read(path, window={"column": "day", "every": "1d"})
    assert rows == [(1, "a"), (2, "a"), (3, MISSING)]


def test_empty_rows_can_be_kept_as_missing_values(tmp_path):
    path = saved(tmp_path, "x,kind\n1,a\n,\n\n")
    assert read(path, skip_empty_rows=False) == [(1, "a"), (MISSING, MISSING)]


def test_a_month_in_another_date_format_asks_for_the_format(tmp_path):
    months = "".join(f"2024-{month:02}-10,1,a\n" * 50 for month in range(1, 7))
    window = {"column": "day", "every": "1mo"}
    assert len(read(saved(tmp_path, f"day,x,kind\n{months}10/07/2024,1,a\n"), window=window)) == 300
    with pytest.raises(InputError, match=r"data\.window\.format"):
        read(saved(tmp_path, f"day,x,kind\n{months}" + "10/07/2024,1,a\n" * 50), window=window)


def test_a_file_with_no_header_is_refused_without_quoting_it(tmp_path):
    path = saved(tmp_path, "Kinda,987654,xx\nBob,5,b\n")
    for attempt in (read, lambda path: describe(Data(path=str(path)))):
        with pytest.raises(InputError, match="header") as refusal:
            attempt(path)
        assert not any(cell in str(refusal.value) for cell in ("Kinda", "987654"))


def test_names_that_are_missing_or_doubled_are_named(tmp_path):
    with pytest.raises(InputError, match="no column kind in"):
        read(saved(tmp_path, "x,sort\n1,a\n"))
    with pytest.raises(InputError, match="x appears 2 times"):
        read(saved(tmp_path, "x,x,kind\n1,2,a\n"))
    assert read(saved(tmp_path, "X,x,kind\n1,2,a\n")) == [(2, "a")]


def test_names_are_never_patterns(tmp_path):
    path = saved(tmp_path, "*,^.*$,^w$\n1,b,2024-01-01\n2, c,2024/02/01\n", "odd [1]/t[a].csv")
    window = {"column": "^w$", "every": "1mo"}
    assert read(path, {"*": NUMBER, "^.*$": LETTER}, window=window) == [(1, "b"), (2, "c")]


def test_describe_gives_names_past_a_title(tmp_path):
    path = saved(tmp_path, "Visits in 2024\n\nid;x;kind;\n1;2;a;\n", "year=2024/t.csv")
    assert describe(Data(path=str(path)), ["x"], title_lines=1) == dict.fromkeys(["id", "x", "kind", "year"])


@pytest.mark.parametrize("text", ["diagnosis\nflu\n\nSECRET; treated\n", ",diagnosis\nSECRET,flu\n"])
def test_describe_never_takes_a_row_for_the_header(tmp_path, text):
    assert list(describe(Data(path=str(saved(tmp_path, text))), None)) == ["diagnosis"]


def test_describe_shows_neither_the_order_nor_the_own_keys_of_an_ndjson_line(tmp_path):
    text = '{"b": 1, "SECRET": 1}\n' + '{"a": 1, "b": 1}\n' * 3
    assert list(describe(Data(path=str(saved(tmp_path, text, "t.ndjson"))))) == ["a", "b"]


@pytest.mark.parametrize(
    ("first", "alone", "every"),
    [("w1", "w3", None), ("2024-Jan", "2024-Mar", None), ("2024-01-05", "2024-01-01", "1d")],
)
@pytest.mark.parametrize("ending", ["", ",,"])
def test_the_last_field_of_a_row_alone_in_its_window_changes_nothing(tmp_path, first, alone, every, ending):
    def facts(ending):
        path = saved(tmp_path, f"x,w,kind,note\n1,{first},a,n\n2,{alone},b{ending}\n")
        taken = windowed_of(path, window={"column": "w", "every": every})
        return taken.windows, taken.notes

    assert facts(ending) == facts(",n")


def test_backslash_escapes(tmp_path):
    path = saved(tmp_path, 'note,x,kind\n"5\\", 6\\",7",1,"a\\"b"\n"C:\\\\",2,a\\b\n')
    columns = {"x": NUMBER, "kind": {"categories": ['a"b', "a\\b"]}}
    assert read(path, columns, escape="\\") == [(1, 'a"b'), (2, "a\\b")]


NUMBERS = [*"0123456789.+-eE_ dfx", "inf", "nan", "NaN", "infinity", "17976931348623157", "e308", "e-330"]
PIECES = st.lists(st.sampled_from([*'ab1 ,;"\\\r\t\x7f#é\ufeff', "x^", "\udcff", "\udce2"]), max_size=4).map(
    "".join
)
FIELDS = st.builds(
    lambda text, quoted: '"{}"'.format(text.replace('"', '""')) if quoted else text,
    st.lists(st.sampled_from(NUMBERS), max_size=5).map("".join) | PIECES,
    st.booleans(),
)


@settings(
    derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
@given(text=FIELDS, number=FIELDS, end=st.sampled_from(["\n", "\r\n", ""]))
@example(text="a", number='" +nan"', end="\n")
@example(text='""', number='""', end="\r\n")
@example(text="\ufeffa", number=".", end="")
def test_a_row_reads_the_same_whichever_path_its_neighbour_forces(tmp_path, text, number, end):
    """One odd row sends its whole block through dpw's own splitter, and its numbers through text."""
    columns = {"x": NUMBER, "n": {"derive": {"length": "t"}, **NUMBER}, "t": {"categories": ["a", "é", "1"]}}
    alone, beside = (
        read(saved(tmp_path, f"t,x\n{odd}{text},{number}{end}".encode(errors="surrogateescape")), columns)
        for odd in ("", "a,oops,surplus\n")
    )
    assert alone == beside[1:]


def test_plain_text_is_split_only_once(tmp_path, monkeypatch):
    taken = windowed_of(saved(tmp_path, 'id,x,kind,note\r\n1,1.5,"a","say ""b, c"""\r\n2,,b,\r\n'))
    monkeypatch.delattr(records, "split_rows")
    assert by_window(taken) == {None: [(1.5, "a"), (MISSING, "b")]}


def test_any_number_that_polars_parses_has_the_value_of_its_text():
    texts = [
        "".join(cell)
        for size in range(1, 5)
        for cell in product([*"019.+-eE_ dx%", "inf", "nan"], repeat=size)
    ]
    lines = "".join(f'"{text}"\n' for text in texts).encode()
    parsed = pl.read_csv(lines, has_header=False, schema={"x": pl.Float64}, ignore_errors=True)["x"]
    parsed = parsed.fill_nan(None)
    expected = parse_numbers(pl.Series(texts).filter(parsed.is_not_null()))
    np.testing.assert_array_equal(parsed.drop_nulls().to_numpy(), expected.values)
    assert expected.invalid is None or not expected.invalid.any()


@pytest.mark.parametrize("column", [NUMBER, LETTER])
def test_with_one_column_a_pair_of_quotes_is_a_missing_value(tmp_path, column):
    assert read(saved(tmp_path, 'x\n""\n""\r\n""\n'), {"x": column}) == [(MISSING,)] * 3
