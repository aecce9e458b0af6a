"""What counting inside a database costs: the bytes that leave it, its time, and dpw's memory.

    python -m benchmarks.warehouse bytes URL [--rows 2000000 20000000]    PostgreSQL
    python -m benchmarks.warehouse time URL [--rows 2000000]              PostgreSQL, DuckDB, SQLite, MariaDB
    python -m benchmarks.warehouse memory URL [--rows 2000000 200000000]  DuckDB or Spark

URL names a scratch database: each case makes the table dpw_benchmark there, and drops it. The table has seven
columns of numbers, three of categories and two days, and each figure is that of one audit of the second day.
"""

import argparse
import multiprocessing
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
import sqlglot

from dpw_tasks.config import Monitor
from dpw_tasks.counting.passes import Pair, Sample, count_pairs
from dpw_tasks.counting.windows.windowed import split_into_windows
from dpw_tasks.sources.table import open_table
from dpw_tasks.statistics.design import Design
from testkit.engines import connected

TABLE = "dpw_benchmark"
NUMBERS = {f"x{n}": f"100 * (RAND() + RAND() + RAND()) / {3 + n}" for n in range(5)}
NUMBERS |= {"age": "CAST(FLOOR(100 * RAND()) AS INT)", "visits": "CAST(FLOOR(12 * RAND()) AS INT)"}
CATEGORIES = {
    f"k{n}": f"'value ' || CAST(CAST(FLOOR({size} * RAND()) AS INT) AS TEXT)"
    for n, size in enumerate((2, 8, 30))
}
ENGINES = {"postgresql": "postgres", "mariadb": "mysql", "sc": "spark"}
SERIES = {
    "postgres": "generate_series(1, {rows}) AS r (id)",
    "duckdb": "range({rows}) AS r (id)",
    "spark": "range({rows})",
}
COUNTING = (
    "(WITH RECURSIVE r (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r WHERE id < {rows}) "
    "SELECT id FROM r) r"
)


def engine_of(url: str) -> str:
    scheme = url.partition(":")[0].partition("+")[0]
    return ENGINES.get(scheme, scheme)


@contextmanager
def table_of(url: str, rows: int) -> Iterator[None]:
    engine = engine_of(url)
    day = "CASE WHEN id % 2 = 0 THEN CAST('2024-01-01' AS DATE) ELSE CAST('2024-01-02' AS DATE) END"
    cells = ", ".join(f"{cell} AS {name}" for name, cell in {"seen": day, **NUMBERS, **CATEGORIES}.items())
    if engine == "sqlite":
        cells = cells.replace("RAND()", "(RANDOM() / 18446744073709551616.0 + 0.5)").replace(
            " AS DATE", " AS TEXT"
        )
    [select] = (
        [f"SELECT {cells}"] if engine == "sqlite" else sqlglot.transpile(f"SELECT {cells}", write=engine)
    )
    with connected(engine, url) as execute:
        if engine == "mysql":
            execute("SET max_recursive_iterations = 4294967295")
        execute(f"CREATE TABLE {TABLE} AS {select} FROM {SERIES.get(engine, COUNTING).format(rows=rows)}")
        if engine == "postgres":
            execute(f"ANALYZE {TABLE}")
    try:
        yield
    finally:
        with connected(engine, url) as execute:
            execute(f"DROP TABLE {TABLE}")


def monitor(url: str, tolerances: bool = True) -> Monitor:
    columns: dict[str, dict] = {name: {"bounds": [0, 100], "tolerance": 1 * tolerances} for name in NUMBERS}
    listed = [f"value {n}" for n in range(30)]
    columns |= {name: {"categories": listed, "tolerance": 0.02 * tolerances} for name in CATEGORIES}
    return Monitor.model_validate(
        {
            "name": "benchmark",
            "data": {"url": url, "table": TABLE, "window": {"column": "seen", "every": "1d"}},
            "columns": columns,
            "reference": {"window": "2024-01-01"},
            "test": {"epsilon": 1},
            "budget": {"epsilon": 10},
        }
    )


def count(settings: Monitor, in_database: bool = True) -> None:
    """All that an audit asks of its source: the header, the windows, and both histograms."""
    windowed = split_into_windows(open_table(settings.data, settings.columns), in_database=in_database)
    list(count_pairs(Design.of(settings), [Pair(Sample(windowed, (1,)), Sample(windowed, (0,)))]))


@contextmanager
def metered(url: str) -> Iterator[tuple[str, list[int]]]:
    """A URL that leads to the same server through a relay, and the sizes of all that the server has sent."""
    address, sent = sa.make_url(url), list[int]()

    def pump(source: socket.socket, sink: socket.socket, sizes: list[int]) -> None:
        while chunk := source.recv(1 << 16):
            sizes.append(len(chunk))
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((address.host, address.port or 5432)) as server:
                threading.Thread(target=pump, args=(self.request, server, []), daemon=True).start()
                pump(server, self.request, sent)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield address.set(host="127.0.0.1", port=relay.server_address[1]).render_as_string(False), sent
        relay.shutdown()


def report_bytes(url: str, rows: int) -> None:
    cases = {"with tolerances": (True, True), "with none": (False, True), "reading rows": (True, False)}
    for name, (tolerances, in_database) in cases.items():
        with metered(url) as (relayed, sent):
            count(monitor(relayed, tolerances), in_database)
        print(f"{rows:>12,} rows, {name}: {sum(sent) / 1e6:.2f} MB")


def report_time(url: str, rows: int) -> None:
    """The best of three, taken in turn. The plain queries' groups are counted, so that none has to travel."""
    settings = monitor(url)
    source = open_table(settings.data, {}).sources[0]

    def plain(key: str) -> None:
        for name in (*NUMBERS, *CATEGORIES):
            grouped = key.format(name) if name in NUMBERS else name
            groups = f"SELECT COUNT(*) AS n FROM {TABLE} GROUP BY seen, {grouped}"
            list(source.results(f"SELECT SUM(n) FROM ({groups}) g", 1))

    ways = {
        "dpw": lambda: count(settings),
        "GROUP BY each column": lambda: plain("{}"),
        "GROUP BY each column, rounded": lambda: plain("ROUND({})"),
        "dpw reading rows": lambda: count(settings, False),
    }
    best = dict.fromkeys(ways, float("inf"))
    for _ in range(3):
        for name, way in ways.items():
            start = time.perf_counter()
            way()
            best[name] = min(best[name], time.perf_counter() - start)
    for name, seconds in best.items():
        print(f"{rows:>12,} rows, {name}: {seconds:.2f} s; dpw takes {best['dpw'] / seconds:.2f} times that")


def _peak_megabytes(url: str) -> float:
    count(monitor(url))
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def report_memory(url: str, rows: int) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        print(f"{rows:>12,} rows: {fresh.submit(_peak_megabytes, url).result():.0f} MB at the peak")


REPORTS = {
    "bytes": (report_bytes, [2_000_000, 20_000_000]),
    "time": (report_time, [2_000_000]),
    "memory": (report_memory, [2_000_000, 200_000_000]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=REPORTS)
    parser.add_argument("url")
    parser.add_argument("--rows", type=int, nargs="+")
    asked = parser.parse_args()
    report, sizes = REPORTS[asked.figure]
    for size in asked.rows or sizes:
        with table_of(asked.url, size):
            report(asked.url, size)
