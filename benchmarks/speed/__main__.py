"""Time the whole `dpw run` beside a bare read and Evidently, and print the tables of docs/methods/speed.md.

Exits with 1 if a target is missed. If it is interrupted, it prints the cases that it finished.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.speed.cases import AGAINST_READ, SMALL, SUITES, TARGETS, Case
from benchmarks.speed.measure import Tools, typical
from benchmarks.speed.summary import Figures, markdown, scoreboard, targets
from benchmarks.speed.tables import postgres_server

_PAGE = Path(__file__).parents[2] / "docs" / "methods" / "speed.md"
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
    parser.add_argument("--quick", action="store_true", help="run only once the cases outside `targets`")
    parser.add_argument(
        "--update-docs", action="store_true", help="also put the figures in docs/methods/speed.md"
    )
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
    os.sync()  # or the first cases would share the machine with the writing


def _measure(cases: list[Case], tools: Tools, repeats: int, quick: bool) -> Iterator[tuple[Case, Figures]]:
    """The targets come first. A case's tools take turns, so a slow minute falls on all of them alike."""
    warmed = set()
    for case in sorted(cases, key=lambda case: case not in TARGETS):
        tiny = case.start_up()
        if tiny not in warmed:
            tools.dpw(tiny)  # fills the caches for this schema
            warmed.add(tiny)
        tools.load_into_cache(case.table)
        times = 1 if quick and case not in TARGETS else repeats
        turns = [partial(tools.bare_read, case), partial(tools.dpw, case), partial(tools.dpw, tiny)]
        read, dpw, start_up, *bare_import = typical(turns + [tools.bare_import] * (case == SMALL), times)
        rival = typical([partial(tools.evidently, case)], times)[0] if case.evidently else None
        figures = Figures(dpw, start_up, read, rival, *bare_import)
        print(f"{case.table} {case.label}: {figures}", file=sys.stderr)
        yield case, figures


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
        measured: dict[Case, Figures] = {}
        try:
            measured.update(_measure(cases, tools, arguments.repeats, arguments.quick))
        finally:
            in_order = {case: measured[case] for case in cases if case in measured}
            figures = markdown(in_order, first_run, arguments.cpu)
            print(figures, scoreboard(in_order), sep="\n\n")
    if arguments.update_docs:
        _PAGE.write_text(_FIGURES.sub(lambda _: f"\n{figures}\n\n", _PAGE.read_text()))
    return 0 if all(met for *_, met in targets(measured)) else 1


if __name__ == "__main__":
    sys.exit(main())
