"""Run each tool in a new process, and take its time and its peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.speed.cases import Case
from benchmarks.speed.tables import DAYS, Table

EVIDENTLY = "0.7.23"
_EVIDENTLY_PINS = (f"evidently=={EVIDENTLY}", "pandas<3")  # it does not import with the newest pandas
_HERE = Path(__file__).parent
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
VERDICTS = (0, 3)  # the exit codes of ok and drift
_SECONDS_WORTH_REPEATING = 75


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def run_process(
    command: list, environment: dict[str, str], exits: tuple[int, ...] = (0,), cpu: bool = False
) -> tuple[Cost, str]:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in exits:
            sys.exit(f"{command} ended with {process.returncode}:\n{output.read()}{errors.read()}")
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(usage.ru_utime + usage.ru_stime if cpu else seconds, peak), output.read()


def typical(measures: Sequence[Callable[[], Cost]], repeats: int) -> list[Cost]:
    """Each one's median time and highest peak, as they take turns. Repeats stop once they have taken long."""
    rounds, start = [], time.perf_counter()
    for _ in range(repeats):
        rounds.append([measure() for measure in measures])
        if time.perf_counter() - start > _SECONDS_WORTH_REPEATING:
            break
    return [
        Cost(median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


class Tools:
    """The three tools. Tables and Evidently stay in `folder`; the store and dpw's caches go in `scratch`."""

    def __init__(self, folder: Path, scratch: Path, cpu: bool = False) -> None:
        self._folder, self._scratch, self._cpu = folder, scratch, cpu
        self._evidently = folder / f"evidently-{EVIDENTLY}" / "bin" / "python"
        self._runs = count()
        # Every tool gets all cores and its compiled bytecode, and dpw no Prefect server.
        dropped = ("PREFECT_", "OMP_", "OPENBLAS_", "POLARS_", "PYTHONDONTWRITEBYTECODE")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self._environment = inherited | _NO_TELEMETRY
        self._environment |= {
            "DPW_STORE": f"sqlite:///{scratch / 'store.db'}",
            "PREFECT_HOME": str(scratch / "prefect"),
            "XDG_CACHE_HOME": str(scratch / "cache"),
            "XDG_CONFIG_HOME": str(scratch / "config"),
            "NUMBA_CACHE_DIR": str(scratch / "numba"),
        }

    def install_evidently(self) -> None:
        if not self._evidently.exists():
            subprocess.run([sys.executable, "-m", "venv", self._evidently.parents[1]], check=True)
        install = [self._evidently, "-m", "pip", "install", "--quiet", *_EVIDENTLY_PINS]
        run_process(install, dict(os.environ))

    def load_into_cache(self, table: Table) -> None:
        """Or the first tool would pay for the disk."""
        for file in table.stored_in(self._folder):
            with file.open("rb") as stream:
                while stream.read(1 << 20):
                    pass

    def dpw(self, case: Case) -> Cost:
        # A new name each time, since a window that was audited before would only be replayed.
        name = f"speed-{next(self._runs)}"
        config = self._scratch / "monitor.yaml"
        config.write_text(json.dumps(case.monitor(name, self._folder)))
        command = [sys.executable, "-c", "from dpw_launcher import main; main()", *case.command(config)]
        cost, output = run_process(command, self._environment, VERDICTS, self._cpu)
        results = [json.loads(line) for line in output.splitlines()]
        drawn = sum(result["status"] in ("ok", "drift") and not result["replayed"] for result in results)
        if drawn != (DAYS - 1 if case.backfill else 1):
            sys.exit(f"{case} drew {drawn} verdicts")
        return cost

    def bare_read(self, case: Case) -> Cost:
        table = case.table
        arguments = [table.format, table.data(self._folder), case.columns_read(), table.rows]
        cost, output = self._script(sys.executable, "bare_read.py", arguments)
        return replace(cost, seconds=float(output.split()[self._cpu]))

    def bare_import(self) -> Cost:
        program = "import numpy, polars, pydantic, sqlalchemy.orm, scipy.special"
        return run_process([sys.executable, "-c", program], self._environment, cpu=self._cpu)[0]

    def evidently(self, case: Case) -> Cost:
        arguments = [
            [str(file) for file in case.table.files(self._folder)],
            case.columns_read(),
            case.table.rows,
        ]
        return self._script(self._evidently, "evidently_report.py", arguments)[0]

    def _script(self, python: str | Path, script: str, arguments: list) -> tuple[Cost, str]:
        return run_process(
            [python, "-P", _HERE / script, json.dumps(arguments)], self._environment, cpu=self._cpu
        )
