"""Files as people save them, through the whole command."""

import numpy as np
import pytest

from tests.flows.scene import ROWS, json_lines, write_monitor
from tests.report.commands import dpw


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
