"""What format 0001 left unsaid, and the migration to summaries works out."""

from importlib import import_module

import pytest

from dpw_tasks.store import migrations

MIGRATION = import_module(f"{migrations.__name__}.versions.0005_summaries")


def bar(label, share):
    return {
        "label": label,
        **{
            key: {"value": share, "low": share - 0.03, "high": share + 0.03}
            for key in ("current", "reference")
        },
    }


def test_bars_gain_the_categories_that_they_left_out():
    *kept, rest = MIGRATION._whole_bars([bar("a", 0.5), bar("b", 0.2)], {"categories": list("abcd")})
    assert len(kept) == 2 and "2 more" in rest["label"]
    assert rest["current"] == pytest.approx({"value": 0.3, "low": 0.258, "high": 0.342}, abs=0.001)


def test_bars_on_a_log_scale_come_into_the_columns_units():
    (own,) = MIGRATION._whole_bars([bar("0 to 6.909", 1)], {"transform": "log1p"})
    assert own["label"] == "0 to 1,000"


def test_a_release_of_format_0001_gets_the_nodes_that_it_was_counted_on():
    """The nodes are those that commit 8777a21 works out for such a release."""
    nodes = MIGRATION._spread_nodes({"bounds": [0, 100]}, 1_000, 5)
    assert nodes == pytest.approx([0, 9.19765166, 34.94917905, 66.65219279, 100])
