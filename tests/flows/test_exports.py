"""Files as people save them, through the whole command."""

import numpy as np
import pytest

from testkit.commands import dpw
from testkit.monitors import ROWS, json_lines, write_monitor


@pytest.mark.parametrize(("shift", "code"), [(0.0, 0), (0.5, 3)])
def test_a_european_export_needs_no_dialect_keys(tmp_path, shift, code):
    """Every value lies between 0 and 1, so only the digits after the comma can show the shift."""
    rng = np.random.default_rng()
    lines = ["week;x"]
    for week, low in (("w1", 0.0), ("w2", shift)):
        lines += [f"{week};{value:.2f}".replace(".", ",") for value in rng.uniform(low, low + 0.49, ROWS)]
    (tmp_path / "export.csv").write_text("\n".join(lines) + "\n", encoding="utf-8-sig", newline="\r\n")
    config = write_monitor(
        tmp_path,
        data={"path": "export.csv", "window": {"column": "week"}},
        columns={"x": {"bounds": [0, 1], "tolerance": 0.05}},
    )
    (result,) = json_lines(dpw("run", config, "--json", code=code).stdout)
    assert result["drifted_columns"] == (["x"] if shift else [])


def test_rows_with_a_field_before_the_header_are_invalid(tmp_path):
    """R writes row names so, and every value then stands under the wrong name."""
    rows = "".join(f"{row},{row % 5}\n" for row in range(ROWS))
    for name in ("before", "after"):
        (tmp_path / f"{name}.csv").write_text(f"x,y\n{rows}".replace("\n", "\n0,").removesuffix("0,"))
    config = write_monitor(
        tmp_path, data={"path": "after.csv"}, reference={"path": "before.csv", "public": True}
    )
    (result,) = json_lines(dpw("run", config, "--json", code=5).stdout)
    assert "more fields than the header" in result["failed_checks"][0]
