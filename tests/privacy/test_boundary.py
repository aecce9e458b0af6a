"""The lint that keeps exact values away from what is shown."""

import shutil
import subprocess
import sys
from pathlib import Path

from testkit.neighbours import SOURCE

PLANTED = {
    "dpw_tasks/outputs/report/planted.py": (
        "import dpw_tasks.counting.histogram",
        "Analysis, the store and the outputs cannot reach exact values",
    ),
    "dpw_tasks/measure/planted.py": ("import opendp", "Only the kernel imports OpenDP"),
    "dpw_tasks/engine/planted.py": ("import dpw_tasks.privacy.mechanisms", "Only a grant draws noise"),
    "dpw_tasks/counting/planted.py": (
        "import dpw_tasks.statistics.design",
        "No package imports itself in a cycle",
    ),
}


def test_planted_imports_fail_the_lint(tmp_path):
    for package in ("dpw_tasks", "flows", "testkit"):
        shutil.copytree(
            SOURCE.parent / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for path, (line, _) in PLANTED.items():
        (tmp_path / path).write_text(line)
    lint = [
        Path(sys.executable).with_name("lint-imports"),
        "--no-cache",
        "--config",
        SOURCE.parent / ".importlinter",
    ]
    done = subprocess.run(lint, cwd=tmp_path, env={"COLUMNS": "200"}, capture_output=True, text=True)
    assert done.returncode == 1
    assert [contract for _, contract in PLANTED.values() if f"{contract} BROKEN" not in done.stdout] == []


def test_the_kernel_stays_short_enough_to_read():
    assert sum(len(path.read_text().splitlines()) for path in (SOURCE / "privacy").glob("*.py")) < 500
