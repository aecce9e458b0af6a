"""What is timed: a table, and the monitor that audits it."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.speed.tables import CATEGORIES, DAYS, Table

MILLION = 1_000_000
# So few rows that a run on them is all start-up, and enough for it to reach a verdict.
START_UP_ROWS = 4000


@dataclass(frozen=True)
class Case:
    table: Table
    categories: bool = False  # two of the columns are text
    tolerances: bool = False
    window: str | None = None  # the column that tells windows apart; otherwise each file is one sample
    unit: bool = False
    workers: int = 0
    evidently: bool = False

    @property
    def backfill(self) -> bool:
        return self.window == "day"

    @property
    def label(self) -> str:
        features = {
            "2 are categories": self.categories,
            "tolerances": self.tolerances,
            "window column": self.window == "side",
            "backfill of 365 days": self.backfill,
            "`unit`": self.unit,
            f"Dask, {self.workers} workers": self.workers,
        }
        return ", ".join(name for name, present in features.items() if present)

    def start_up(self) -> "Case":
        """The same command with next to nothing to read."""
        window = "side" if self.window else None
        return replace(self, table=replace(self.table, rows=START_UP_ROWS), window=window, evidently=False)

    def columns(self) -> dict[str, dict]:
        texts = 2 if self.categories else 0
        tolerance = {"tolerance": 0.1} if self.tolerances else {}
        return {
            f"x{column}": {"tail": {"center": 0, "scale": 1}, **tolerance}
            for column in range(self.table.width - texts)
        } | {f"c{column}": {"categories": CATEGORIES, **tolerance} for column in range(texts)}

    def columns_read(self) -> list[str]:
        return [*self.columns(), *([self.window] if self.window else []), *(["person"] if self.unit else [])]

    def monitor(self, name: str, folder: Path) -> dict:
        reference_file, current_file = self.table.files(folder)
        data: dict = {"path": str(current_file)}
        reference = {"path": str(reference_file)}
        if self.window:
            data = self.table.data(folder) | {"window": {"column": self.window}}
            reference = {"window": "0" if self.backfill else "reference"}
        if self.unit:
            data["unit"] = {"column": "person"}
        return {
            "name": name,
            "data": data,
            "columns": self.columns(),
            "reference": {**reference, "public": True},
            "test": {"epsilon": 1, "alpha": 0.01},
            "budget": {"epsilon": 10},
        } | ({"dask": {"workers": self.workers}} if self.workers else {})

    def command(self, config: Path) -> list[str]:
        if self.backfill:
            return ["backfill", str(config), "--json"]
        return ["run", str(config), "--json", *(["--window", "current"] if self.window else [])]


AGAINST_EVIDENTLY = Case(Table(2 * MILLION), evidently=True)
TENTH = Case(Table(10 * MILLION))
AGAINST_READ = Case(Table(20 * MILLION))
LARGEST = Case(Table(100 * MILLION))
CSV = Case(Table(20 * MILLION, format="csv"))
UNIT = replace(AGAINST_READ, window="side", unit=True)
A_YEAR_AT_ONCE = Case(Table(DAYS * 10_000))
BACKFILL = replace(A_YEAR_AT_ONCE, window="day")
# Each backfill, the one run that it is measured against, and how many times as long it may take.
BACKFILLS = [
    (BACKFILL, A_YEAR_AT_ONCE, 8),
    (replace(BACKFILL, tolerances=True), replace(A_YEAR_AT_ONCE, tolerances=True), 4),
]
YEARS = [case for backfill, at_once, _ in BACKFILLS for case in (at_once, backfill)]
SMALL = Case(Table(START_UP_ROWS))


def _stored(rows: int) -> list[Case]:
    """In a lakehouse and in databases. PostgreSQL sends its rows ten times more slowly than the others."""
    sizes = {"delta": rows, "duckdb": rows, "postgres": rows // 5}
    return [Case(Table(size, format=format), window="side") for format, size in sizes.items()]


STORED, STORED_FIFTH = _stored(20 * MILLION), _stored(4 * MILLION)
# polars reads about ten row groups ahead, and deltalake writes a million rows to each: 4 M do not fill that.
LARGEST_DELTA = Case(Table(100 * MILLION, format="delta"), window="side")
FIVEFOLD = [(STORED[0], LARGEST_DELTA), *zip(STORED_FIFTH[1:], STORED[1:], strict=True)]
SMOKE = [
    Case(Table(100_000)),
    Case(Table(100_000), categories=True, tolerances=True, window="side", unit=True),
    Case(Table(100_000, format="csv")),
]
STANDARD = [
    Case(Table(100_000), evidently=True),
    AGAINST_EVIDENTLY,
    TENTH,
    AGAINST_READ,
    LARGEST,
    replace(AGAINST_READ, categories=True),
    replace(AGAINST_READ, tolerances=True),
    replace(AGAINST_READ, window="side"),
    UNIT,
    replace(LARGEST, tolerances=True),
    replace(LARGEST, window="side", unit=True),
    replace(AGAINST_READ, workers=2),
    SMALL,
    *YEARS,
    Case(Table(100_000, 100)),
    Case(Table(2 * MILLION, 100)),
    Case(Table(100_000, format="csv")),
    Case(Table(2 * MILLION, format="csv")),
    CSV,
    Case(Table(MILLION, 100, "csv")),
    *STORED_FIFTH,
    *STORED,
    LARGEST_DELTA,
]
FULL = [
    *STANDARD,
    replace(LARGEST, window="side"),
    replace(AGAINST_READ, window="day"),
    Case(Table(20 * MILLION, 100)),
    Case(Table(100 * MILLION, format="csv")),
]
TARGETS = [AGAINST_READ, UNIT, CSV, SMALL, *YEARS, *STORED_FIFTH, *STORED, LARGEST_DELTA]
SUITES = {
    "files": [AGAINST_READ, CSV, SMALL, *YEARS],
    "smoke": SMOKE,
    "overhead": [SMALL, *YEARS],
    "targets": TARGETS,
    "standard": STANDARD,
    "full": FULL,
}
