"""The figures as Markdown, and whether they meet the targets."""

import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import cases
from benchmarks.speed.cases import MILLION, Case
from benchmarks.speed.measure import EVIDENTLY, Cost
from benchmarks.speed.tables import FORMATS


@dataclass(frozen=True)
class Figures:
    dpw: Cost
    start_up: Cost
    bare_read: Cost
    evidently: Cost | None
    bare_import: Cost | None = None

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


def _rows(case: Case) -> str:
    rows = case.table.rows
    return f"{rows / MILLION:g} M" if rows >= MILLION else f"{rows:,}"


def _row(case: Case, figures: Figures) -> list[str]:
    table, rival = case.table, figures.evidently
    return [
        _rows(case),
        str(table.width),
        FORMATS[table.format],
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
    """Each target whose cases were run, the figure, and whether it is met."""
    found = []

    def times(target: str, ratio: float, most: float) -> None:
        found.append((f"{target}: at most {most} times", f"{ratio:.2f} times", ratio <= most))

    reads = {cases.AGAINST_READ: 1.5, cases.CSV: 2.5, cases.UNIT: 3} | dict.fromkeys(cases.STORED, 2)
    for case, most in reads.items():
        if case in measured:
            name = FORMATS[case.table.format] + " with `unit`" * case.unit
            times(f"{name}, against its bare read", measured[case].times_read, most)
    dpw = {case: figures.dpw for case, figures in measured.items()}
    for small, large in cases.FIVEFOLD:
        if {small, large} <= dpw.keys():
            growth = dpw[large].mebibytes / dpw[small].mebibytes
            sizes = f"{_rows(large)} rows against {_rows(small)}"
            times(f"{FORMATS[large.table.format]}'s memory, {sizes}", growth, 1.5)
    if (small_run := measured.get(cases.SMALL)) and small_run.bare_import:
        ratio = small_run.dpw.seconds / small_run.bare_import.seconds
        times("A small run, against importing NumPy, polars, pydantic, SQLAlchemy and SciPy", ratio, 1.5)
    for backfill, at_once, most in cases.BACKFILLS:
        if {backfill, at_once} <= dpw.keys():
            name = "A backfill of 365 windows" + " with tolerances" * backfill.tolerances
            ratio = dpw[backfill].seconds / dpw[at_once].seconds
            times(f"{name}, against one run on the same rows", ratio, most)
    if {cases.LARGEST, cases.TENTH} <= dpw.keys():
        times("100 M rows, against 10 M", dpw[cases.LARGEST].seconds / dpw[cases.TENTH].seconds, 11)
        peak = dpw[cases.LARGEST].mebibytes
        found.append(("100 M rows: peak memory is under 1 GiB", f"{peak:.0f} MiB", peak < 1024))
    if rivals := measured.get(cases.AGAINST_EVIDENTLY):
        lead = rivals.evidently.seconds / rivals.dpw.seconds
        found.append(
            ("1 M rows a side: at least 10 times as fast as Evidently", f"{lead:.0f} times", lead >= 10)
        )
    return found


def markdown(measured: dict[Case, Figures], first_run: Cost, cpu: bool) -> str:
    header = ["rows", "columns", "format", "monitor", "dpw, s", "start-up, s", "bare read, s"]
    header += ["times the read", "dpw, MiB", "Evidently"]
    parts = [
        f"Measured on {_machine()}." + " Seconds are those of the CPU, over all threads." * cpu,
        _table(header, [_row(case, figures) for case, figures in measured.items()]),
        f"The first run after an install, with empty caches and a new store, took {first_run.seconds:.1f} s "
        f"and {first_run.mebibytes:.0f} MiB.",
    ]
    return "\n\n".join(parts)


def scoreboard(measured: dict[Case, Figures]) -> str:
    rows = [[target, figure, "yes" if met else "**no**"] for target, figure, met in targets(measured)]
    return _table(["target", "measured", "met"], rows)
