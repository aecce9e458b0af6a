"""Which category or bucket a cell counts in."""

import hashlib
import json

import polars as pl
import pytest

from dpw_tasks.sources.parse.batch import parse_rows
from testkit.reading import MISSING, UNLISTED, cells_of, declared, read, saved


def counted_as(cells, listed, verbatim=False, typed=True, **column):
    columns = declared({"x": {"categories": listed, **column}})
    if verbatim:
        columns["x"] = columns["x"].as_verbatim()
    return [row[0] for row in cells_of(parse_rows(pl.DataFrame({"x": cells}), columns, typed=typed), columns)]


@pytest.mark.parametrize(
    ("listed", "cells", "expected"),
    [
        (["home", "transfer", "died"], ["Transfer", " DIED ", "dead"], ["transfer", "died", UNLISTED]),
        (
            ["Zürich", "St Gallen"],
            ["ZÜRICH", "zu\u0308rich", "st  gallen"],
            ["Zürich", "Zürich", "St Gallen"],
        ),
        (["ms", "MS", "mg"], ["ms", "MS", "Ms", "MG"], ["ms", "MS", UNLISTED, "mg"]),
        (["true", "false"], ["t", "F", "Yes", "0"], ["true", "false", "true", "false"]),
        (["Yes", "No", "Unsure"], ["yes", "n", "TRUE", "f"], ["Yes", "No", "Yes", "No"]),
        (["t", "f"], [True, False], ["t", "f"]),
        (["M", "F"], ["m", "f", "no", "0"], ["M", "F", UNLISTED, UNLISTED]),
        (["y", "n", "t"], ["T", "yes"], ["t", "y"]),
    ],
)
def test_a_listed_category_matches_in_any_case_and_a_flag_in_any_spelling(listed, cells, expected):
    assert counted_as(cells, listed) == expected


def test_a_listed_name_wins_over_the_usual_marks_but_not_over_the_configs():
    assert counted_as(["NONE", "NA"], ["None", "Minor"], typed=False) == ["None", MISSING]
    assert counted_as(["NA", "Na"], ["Na", "K"], missing=["NA"]) == [MISSING, "Na"]


def test_buckets_join_the_spellings_of_a_value():
    groups = ["Yes", "yes", "Y", "t", "true", "1"], ["No", "f", "FALSE", "0"], ["Émile", "éMILE"]
    buckets = [set(counted_as(group, "any")) for group in groups]
    assert [len(own) for own in buckets] == [1, 1, 1]
    assert buckets[0] != buckets[1]


def test_a_verbatim_column_counts_as_released_references_did():
    def bucket(text):
        return f" bucket {hashlib.sha256(text.encode()).digest()[0] % 32}"

    expected = [bucket("Yes"), bucket("t"), bucket("1"), MISSING]
    assert counted_as(["Yes", "t", "TRUE", "None"], "any", verbatim=True) == expected
    assert counted_as(["Died", "None", "t"], ["died", "true", "false"], True) == [UNLISTED, MISSING, UNLISTED]


@pytest.mark.parametrize("kept_in", ["frame", "parquet", "ndjson", "csv"])
def test_in_a_typed_source_none_is_a_value(kept_in, tmp_path):
    cells = ["None", "NA", "-", None, " "]
    frame = pl.DataFrame(dict.fromkeys(("listed", "hashed", "text", "number", "day"), cells))
    columns = {
        "listed": {"categories": ["Minor"]},
        "hashed": {"categories": "any"},
        "text": {"missing_tolerance": 0.1},
        "number": {"bounds": [0, 1]},
        "weekday": {"derive": {"weekday": "day"}},
    }
    path = tmp_path / f"t.{kept_in}"
    if kept_in != "frame":
        getattr(frame, f"write_{kept_in}")(path)
    rows = read(path, columns, frame=frame if kept_in == "frame" else None, skip_empty_rows=False)
    as_text = [kept_in == "csv"] * 3
    missing = [[cell == MISSING for cell in row] for row in rows]
    assert missing == [[*as_text, True, True]] * 3 + [[True] * 5] * 2


def test_the_configs_marks_hold_in_a_typed_source(tmp_path):
    path = saved(tmp_path, json.dumps({"x": "None"}), "t.ndjson")
    assert read(path, {"x": {"categories": "any"}}, missing=["none"]) == [(MISSING,)]
