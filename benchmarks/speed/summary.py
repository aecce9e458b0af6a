"""The figures as Markdown, and whether they meet the targets."""

import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.cases import AGAINST_EVIDENTLY, AGAINST_READ, LARGEST, MILLION, TENTH, Case
from benchmarks.speed.measure import EVIDENTLY, Cost


@dataclass(frozen=True)
class Figures:
    dpw: Cost
    start_up: Cost
    bare_read: Cost
    evidently: Cost | None

    @property
    def times_read(self) -> float:
        return (self.dpw.seconds - self.start_up.seconds) / self.bare_read.seconds


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def _machine() -> str:
    cpus = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, polars {version('polars')}, "
        f"Evidently {EVIDENTLY}"
    )


def _row(case: Case, figures: Figures) -> list[str]:
    table, rival = case.table, figures.evidently
    return [
        f"{table.rows // MILLION} M" if table.rows >= MILLION else f"{table.rows:,}",
        str(table.width),
        "CSV" if table.format == "csv" else "Parquet",
        case.label,
        f"{figures.dpw.seconds:.2f}",
        f"{figures.start_up.seconds:.2f}",
        f"{figures.bare_read.seconds:.2f}",
        # Beside a short read, the jitter of start-up would be all that the ratio shows.
        f"{figures.times_read:.1f}" if figures.bare_read.seconds > 0.25 else "",
        f"{figures.dpw.mebibytes:.0f}",
        f"{rival.seconds:.1f} s, {rival.mebibytes:.0f} MiB" if rival else "",
    ]


def targets(measured: dict[Case, Figures]) -> list[tuple[str, str, bool]]:
    """Each target, the figure, and whether it is met. None unless all the cases behind them were run."""
    if not {AGAINST_READ, AGAINST_EVIDENTLY, TENTH, LARGEST} <= measured.keys():
        return []
    read = measured[AGAINST_READ].times_read
    peak = measured[LARGEST].dpw.mebibytes
    growth = measured[LARGEST].dpw.seconds / measured[TENTH].dpw.seconds
    lead = measured[AGAINST_EVIDENTLY].evidently.seconds / measured[AGAINST_EVIDENTLY].dpw.seconds
    return [
        ("20 M rows: time beyond start-up is at most 4 times the bare read", f"{read:.1f} times", read <= 4),
        ("100 M rows: peak memory is under 1 GiB", f"{peak:.0f} MiB", peak < 1024),
        ("100 M rows take at most 11 times as long as 10 M", f"{growth:.1f} times", growth <= 11),
        ("1 M rows a side: at least 10 times as fast as Evidently", f"{lead:.0f} times", lead >= 10),
    ]


def markdown(measured: dict[Case, Figures], first_run: Cost) -> str:
    header = ["rows", "columns", "format", "monitor", "dpw, s", "start-up, s", "bare read, s"]
    header += ["times the read", "dpw, MiB", "Evidently"]
    parts = [
        f"Measured on {_machine()}.",
        _table(header, [_row(case, figures) for case, figures in measured.items()]),
        f"The first run after an install, with empty caches and a new store, took {first_run.seconds:.1f} s "
        f"and {first_run.mebibytes:.0f} MiB.",
    ]
    if checked := targets(measured):
        rows = [[target, figure, "yes" if met else "**no**"] for target, figure, met in checked]
        parts.insert(1, _table(["target", "measured", "met"], rows))
    return "\n\n".join(parts)
