"""A .json file that holds an array of records reads as the same records would, one a line."""

import gzip
import json

import pytest

from dpw_tasks import InputError
from dpw_tasks.sources import ndjson
from testkit.reading import INVALID, MISSING, UNLISTED, read, saved

RECORDS = [
    {"x": 1.5, "kind": "a", "note": 'a "}, {" ] \\'},
    {"kind": "}", "x": {"x": [{"x": 2}, {}]}},
    {},
    {"x": "7", "kind": "c", "more": [[{"kind": "b"}]]},
]
ROWS = [(1.5, "a"), (INVALID, UNLISTED), (MISSING, MISSING), (7, "c")]
COMPACT, INDENTED = json.dumps(RECORDS), json.dumps(RECORDS, indent=2)


@pytest.mark.parametrize("block_bytes", [16, 17, 19, 23, 1 << 20])
def test_an_array_is_read_however_it_is_laid_out(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(ndjson, "_BLOCK_BYTES", block_bytes)
    for content in (COMPACT, INDENTED, "\ufeff" + INDENTED.replace("\n", "\r\n") + "\r\n"):
        assert read(saved(tmp_path, content, "t.json")) == ROWS
    assert read(saved(tmp_path, gzip.compress(COMPACT.encode()), "t.json.gz")) == ROWS
    assert read(saved(tmp_path, INDENTED.encode("utf-16"), "t.json"), encoding="utf-16") == ROWS


def test_an_empty_array_has_no_rows_and_no_nesting_fails_a_run(tmp_path):
    saved(tmp_path, "[ ]", "a.json")
    saved(tmp_path, '[{"kind": "a", "x": ' + '{"x":' * 5000 + "1" + "}" * 5001 + "]", "b.json")
    assert read(tmp_path) == [(INVALID, "a")]


@pytest.mark.parametrize(
    "content",
    [COMPACT[:-1], COMPACT[:-9], COMPACT * 2, COMPACT[:-1] + ", 5]", COMPACT.replace('"a"', '"SECRET""')],
)
def test_a_damaged_array_is_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"t\.json is cut short, or is not a valid JSON array") as refusal:
        read(saved(tmp_path, content, "t.json"))
    assert "SECRET" not in str(refusal.value)


def test_a_first_line_never_makes_an_array_of_ndjson(tmp_path):
    path = saved(tmp_path, '[{"x": 1}\n{"x": 2, "kind": "a"}\n', "t.jsonl")
    assert read(path) == [(INVALID, INVALID), (2, "a")]
