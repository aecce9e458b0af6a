"""Time the whole `dpw run` beside a bare read and Evidently, and print the tables of docs/speed.md.

Exits with 1 if a target is missed.
"""

import argparse
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.speed.cases import AGAINST_READ, SUITES, Case
from benchmarks.speed.measure import Cost, Tools, typical
from benchmarks.speed.summary import Figures, markdown, targets
from benchmarks.speed.tables import postgres_server

_PAGE = Path(__file__).parents[2] / "docs" / "speed.md"
_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, default="standard")
    parser.add_argument(
        "--folder",
        type=Path,
        default=user_cache_path("dpw-speed"),
        help="where the tables and Evidently's environment are kept (default: %(default)s)",
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median (default: 3)")
    parser.add_argument("--update-docs", action="store_true", help="also put the figures in docs/speed.md")
    parser.add_argument(
        "--cpu", action="store_true", help="count CPU seconds, for a machine that is not idle"
    )
    return parser.parse_args()


def _write_tables(cases: list[Case], folder: Path) -> None:
    tables = dict.fromkeys(table for case in cases for table in (case.start_up().table, case.table))
    folder.mkdir(parents=True, exist_ok=True)
    needed = sum(table.bytes_missing(folder) for table in tables)
    if needed > shutil.disk_usage(folder).free:
        sys.exit(f"The tables need {needed / 1e9:.0f} GB more in {folder}. Choose another --folder.")
    if needed:
        print(f"Writing about {needed / 1e9:.1f} GB of tables to {folder}", file=sys.stderr)
    for table in tables:
        table.write(folder)


def _measure(cases: list[Case], tools: Tools, repeats: int) -> dict[Case, Figures]:
    start_ups: dict[Case, Cost] = {}
    measured = {}
    for case in cases:
        tiny = case.start_up()
        if tiny not in start_ups:
            tools.dpw(tiny)  # fills the caches for this schema
            start_ups[tiny] = typical(partial(tools.dpw, tiny), repeats)
        # The bare read goes first, and leaves the files in the system's cache for every tool.
        read = typical(partial(tools.bare_read, case), repeats)
        dpw = typical(partial(tools.dpw, case), repeats)
        rival = typical(partial(tools.evidently, case), repeats) if case.evidently else None
        measured[case] = Figures(dpw, start_ups[tiny], read, rival)
        print(f"{case.table} {case.label}: {dpw.seconds:.2f} s, {dpw.mebibytes:.0f} MiB", file=sys.stderr)
    return measured


def main() -> int:
    arguments = _arguments()
    cases, folder = SUITES[arguments.suite], arguments.folder.absolute()
    if not postgres_server():
        print("PostgreSQL is left out, since DPW_TEST_POSTGRES names no server.", file=sys.stderr)
        cases = [case for case in cases if case.table.format != "postgres"]
    _write_tables(cases, folder)
    with tempfile.TemporaryDirectory() as scratch:
        tools = Tools(folder, Path(scratch), arguments.cpu)
        if any(case.evidently for case in cases):
            tools.install_evidently()
        first_run = tools.dpw(AGAINST_READ.start_up())
        measured = _measure(cases, tools, arguments.repeats)
    figures = markdown(measured, first_run, arguments.cpu)
    print(figures)
    if arguments.update_docs:
        _PAGE.write_text(_FIGURES.sub(lambda _: f"\n{figures}\n\n", _PAGE.read_text()))
    return 0 if all(met for *_, met in targets(measured)) else 1


if __name__ == "__main__":
    sys.exit(main())
