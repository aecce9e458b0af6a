"""Discovery writes cells into a config on purpose, and must write none that one row holds, anywhere."""

from unittest.mock import patch

import pytest

from testkit.commands import dpw
from tests.flows.canary_cases import CANARIES, DIRTY_LINES, HEADER, TEXT, clean_rows
from tests.flows.canary_search import files_holding

FAULTY = [
    "dpw_tasks.counting.discovery.cells.Cells.of",
    "dpw_tasks.counting.discovery.ranges.Rings.histogram",
    "dpw_tasks.privacy.thresholded.threshold_measurement",
]


def discover(folder, *flags, code=0):
    """Every person's id is a canary that one row holds, and is asked for by name."""
    rows = (",".join(map(str, (*row[:-1], ""))).encode() for row in clean_rows())
    (folder / "t.csv").write_bytes(b"\n".join([HEADER, *rows, *DIRTY_LINES]))
    (out := folder / "out").mkdir()
    store = ("--store", f"sqlite:///{out}/store.db")
    spend = ("--window", "week", "--discover", "w2", "--epsilon", 3, "--budget", 9, "--delta", 0.01)
    flags = (*flags, "--unit", "none")
    columns = [word for name in ("person", "x", "kind", "note") for word in ("-c", name)]
    printed = dpw("init", folder / "t.csv", "-o", out / "t.yaml", *spend, *columns, *store, *flags, code=code)
    (out / "printed").write_text(printed.output + dpw("budget", "log", "--json", *store).output)
    dpw("report", "-o", out / "report.html", *store)
    return files_holding(CANARIES, [file for file in out.iterdir() if file.is_file()])


@pytest.mark.parametrize("flags", [(), ("--hide-membership", "--labels", "w1,w2")])
def test_no_lone_cell_leaves_discovery(tmp_path, flags):
    """The chance of one is under 1 in 50,000."""
    assert discover(tmp_path, *flags) == []


@pytest.mark.parametrize("part", FAULTY)
def test_no_cell_leaves_with_a_fault(tmp_path, part):
    with patch(part, side_effect=ValueError(TEXT)):
        assert discover(tmp_path, code=1) == []


def test_a_planted_leak_is_caught(tmp_path):
    def no_threshold(exact, *_):
        return dict.fromkeys(list(exact.counts)[:10], 1000)

    with patch("dpw_tasks.privacy.thresholded.laplace_threshold", no_threshold):
        assert {file.name for file in discover(tmp_path)} == {"t.yaml", "store.db"}
