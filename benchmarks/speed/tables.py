"""The benchmark's tables: made-up rows, written once and kept."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SIDES = ("reference", "current")
CATEGORIES = [f"ward-{number:02}" for number in range(20)]
DAYS = 365
_CELLS_AT_A_TIME = 5_000_000


@dataclass(frozen=True)
class Table:
    """Two files of equal size. Beside its numbers, a row has two categories, a side, a day and a person."""

    rows: int  # of both files together
    width: int = 10
    format: str = "parquet"

    def files(self, folder: Path) -> list[Path]:
        return [
            folder / f"{self.rows}x{self.width}-{self.format}" / f"{side}.{self.format}" for side in SIDES
        ]

    def bytes_missing(self, folder: Path) -> int:
        """Roughly what is still to be written."""
        per_file = self.rows // 2 * (self.width + 2) * (8 if self.format == "parquet" else 11)
        return per_file * sum(not file.exists() for file in self.files(folder))

    def write(self, folder: Path) -> None:
        # In a process of its own: a child's peak memory starts from its parent's, so this one stays small.
        for file in self.files(folder):
            if not file.exists():
                arguments = [file, str(self.rows // 2), str(self.width)]
                subprocess.run([sys.executable, __file__, *arguments], check=True)


def _write(file: Path, rows: int, width: int) -> None:
    import numpy as np
    import polars as pl
    from polars.io.plugins import register_io_source

    side = SIDES.index(file.stem)
    rng = np.random.default_rng(side)

    def chunk(start: int, size: int) -> pl.DataFrame:
        position = start + np.arange(size)
        return pl.DataFrame(
            {f"x{column}": rng.standard_normal(size) for column in range(width)}
            | {f"c{column}": pl.Series(CATEGORIES).gather(rng.integers(20, size=size)) for column in range(2)}
            | {
                "side": pl.repeat(file.stem, size, eager=True),
                "day": ((side * rows + position) * DAYS // (2 * rows)).astype(np.int32),
                "person": rng.integers(4 * rows, size=size),
            }
        )

    step = _CELLS_AT_A_TIME // width
    table = register_io_source(
        lambda *_: (chunk(start, min(step, rows - start)) for start in range(0, rows, step)),
        schema=chunk(0, 1).schema,
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".part")
    if file.suffix == ".csv":
        table.sink_csv(unfinished, float_precision=6)
    else:
        table.sink_parquet(unfinished)
    unfinished.rename(file)


if __name__ == "__main__":
    _write(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
