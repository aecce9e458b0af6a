"""Tables with canaries in their cells, and the command and exit code for each."""

import json
import sqlite3
from contextlib import closing, suppress

import numpy as np
import polars as pl
import pytest

from testkit.kept import KEEPERS
from testkit.monitors import write_monitor

TEXT = "KANARYQZX"  # begins every planted text
VALID, HUGE = 0.7182818284, 31415926.5358  # one number within the bounds, and one that is clipped
CANARIES = [TEXT, VALID, HUGE]
ROWS = 3000

HEADER = b"week,person,x,kind,note"
DIRTY_LINES = [
    f"w2,{TEXT}person,{VALID},a,{TEXT}unmonitored".encode(),
    f"w2,q1,{HUGE},a,".encode(),
    f"w2,q2,{TEXT}unparsable,{TEXT}unlisted,".encode(),
    f"w2,q3,1,a,,{TEXT}surplus,{VALID}".encode(),
    b"w2,q4,\xff\xfe" + TEXT.encode() + b"bytes,\xc3" + TEXT.encode() + b",",
    f'w2,q5,1,{TEXT}"stray,'.encode(),
]
ODD_ROWS = [("w2", "q0", VALID, "a", TEXT), ("w2", "q1", HUGE, f"{TEXT}unlisted", TEXT)]
# Each database's error quotes a cell.
QUOTING_QUERIES = {
    "duckdb": "SELECT week, CAST(note AS DOUBLE) AS x, kind FROM t",
    "postgresql": "SELECT week, CAST(note AS float) AS x, kind FROM t",
    "mariadb": "SELECT * FROM t WHERE extractvalue('', concat('!', note))",
}
# These hold each file's least and greatest cells, and a parser's error quotes what it could not read.
LAKE_LOGS = {"delta": "_delta_log/*.json", "iceberg": "metadata/*.avro"}
COLUMNS = {"x": {"bounds": [-4, 6], "tolerance": 0.2}, "kind": {"categories": ["a", "b"], "tolerance": 0.1}}

# For each step, something that it calls.
STEP_PARTS = {
    "read": "dpw_tasks.sources.table.open_table",
    "validate": "dpw_tasks.counting.windows.windowed.split_into_windows",
    "count": "dpw_tasks.counting.histogram.Histogram.add",
    "charge": "dpw_tasks.store.ledger.Ledger.charge",
    "draw": "dpw_tasks.measure.assess.assess",
    "record": "dpw_tasks.store.draws.save_result",
    "alert": "dpw_tasks.engine.sequence.deliver",
}


def clean_rows():
    """The second week has drifted, so that explanations and alerts are made too."""
    rng = np.random.default_rng()
    return [
        (week, f"{TEXT}{week}{number}", round(rng.normal(shift), 2), "ab"[number % 2], f"{TEXT}note")
        for week, shift in (("w1", 0), ("w2", 2))
        for number in range(ROWS)
    ]


def write_tables(folder):
    rows = clean_rows()
    lines = [",".join(map(str, row)).encode() for row in rows]
    records = [json.dumps(dict(zip(HEADER.decode().split(","), row, strict=True))).encode() for row in rows]
    tables = {
        "dirty.csv": [HEADER, *lines, *DIRTY_LINES],
        "scored.csv": [
            HEADER,
            *(
                f"{row[0]},{row[1]},{VALID if row[0] == 'w2' else 0.1},a,{at % 2}".encode()
                for at, row in enumerate(rows)
            ),
            *DIRTY_LINES,
        ],
        "open-quote.csv": [HEADER, *lines, f'w2,q6,"{TEXT}open,a,'.encode(), DIRTY_LINES[0]],
        "no-header.csv": [*DIRTY_LINES, *lines],
        "unparsable.csv": [HEADER, *lines[:ROWS], *[DIRTY_LINES[2]] * ROWS],
        "broken.ndjson": [*records, f'{{"week": "w2", "x": {VALID}, "kind": "{TEXT}'.encode(), records[-1]],
        "not-really.parquet": [*DIRTY_LINES, *lines],
    }
    for name, content in tables.items():
        (folder / name).write_bytes(b"\n".join(content) + b"\n")
    with closing(sqlite3.connect(folder / "rows.db")) as database, database:
        database.execute(f"create table rows ({HEADER.decode()})")
        database.executemany("insert into rows values (?, ?, ?, ?, ?)", rows)


def write_cases(folder, alert_url, request):
    """Returns each case's command, and the exit codes that show it went where it was meant to."""
    write_tables(folder)
    cases, expected = {}, {}

    def add(name, codes, data, columns=COLUMNS, model=None, **faults):
        data = {"window": {"column": "week"}} | data
        config = write_monitor(
            folder, name, data=data, columns=columns, model=model, alerts=[{"url": alert_url}]
        )
        cases[name], expected[name] = {"arguments": ["run", str(config)], **faults}, codes

    dirty = {"path": "dirty.csv"}
    add("dirty", {3}, dirty)
    add("people", {3}, dirty | {"unit": {"column": "person"}})
    hidden = {"hide_membership": True, "window": {"column": "week", "labels": ["w1", "w2"]}}
    add("hidden", {3}, dirty | hidden)
    add("model", {5}, dirty, model={"score": "x", "label": "kind"})
    add("model-of-a-number", {5}, dirty, model={"prediction": "x", "actual": "note"})
    add("measured-model", {3}, {"path": "scored.csv"}, model={"score": "x", "label": "note"})
    add("open-quote", {2, 3}, {"path": "open-quote.csv"})
    add("no-header", {2}, {"path": "no-header.csv"})
    add("unparsable", {5}, {"path": "unparsable.csv"})
    add("broken-line", {3}, {"path": "broken.ndjson"})
    add("wrong-format", {2}, {"path": "not-really.parquet"})
    # SQLite's error for a bad JSON path quotes the path, which here is a cell.
    query = "select week, json_extract('{}', note) as x, kind from rows"
    add("failing-query", {2}, {"url": f"sqlite:///{folder / 'rows.db'}", "query": query})
    rule = {"type": "expect_column_values_to_be_between", "max_value": 0}
    add("failing-rule", {5}, dirty, COLUMNS | {"x": COLUMNS["x"] | {"expect": [rule]}})
    for step, part in STEP_PARTS.items():
        add(f"fault-in-{step}", {1}, dirty, fault=part, cell=f"{TEXT} {VALID}")
    add("panic", {1}, dirty, fault=STEP_PARTS["read"], cell=TEXT, panic=True)

    frame = pl.DataFrame([*clean_rows(), *ODD_ROWS], HEADER.decode().split(","), orient="row")
    for name, keep in KEEPERS.items():
        with suppress(pytest.skip.Exception):  # a server that this machine lacks
            add(name, {3}, data := keep(frame, folder, request))
            if name in QUOTING_QUERIES:
                add(f"{name}-failing-query", {2}, data | {"query": QUOTING_QUERIES[name]})
    for name, logs in LAKE_LOGS.items():
        (folder / f"damaged-{name}").mkdir()
        add(f"{name}-damaged", {2}, KEEPERS[name](frame, folder / f"damaged-{name}", request))
        for log in (folder / f"damaged-{name}" / name).glob(logs):
            log.write_text(f'{{"add": "{TEXT}", {VALID}')
    frame.write_parquet(folder / "frame.parquet")

    def add_call(name, codes, kind, **faults):
        add(name, codes, dirty, **faults)
        config, frame = cases[name]["arguments"][1], str(folder / "frame.parquet")
        cases[name]["arguments"] = {"config": config, "frame": frame, "kind": kind}

    add_call("polars-frame", {3}, "polars")
    add_call("pandas-frame", {2, 3}, "pandas")
    add_call("failing-frame", {1, 2}, "lazy")
    for step in ("read", "count", "draw"):
        add_call(f"frame-fault-in-{step}", {1}, "polars", fault=STEP_PARTS[step], cell=f"{TEXT} {VALID}")

    def add_command(name, codes, *arguments):
        cases[name], expected[name] = {"arguments": [str(argument) for argument in arguments]}, codes

    for table in ("dirty", "no-header"):
        add_command(f"validate-{table}", {0, 2}, "validate", folder / f"{table}.yaml", "--json")
        add_command(f"init-{table}", {0, 2}, "init", folder / f"{table}.csv")
    add_command("replay", {3}, "backfill", folder / "dirty.yaml", "--json")
    add_command("history", {0}, "history", "--json")
    add_command("log", {0}, "budget", "log", "--json")
    add_command("metrics", {0}, "metrics")
    add_command("report", {0}, "report")
    for table in ("dirty", "people", "hidden"):
        add_command(f"export-{table}", {0}, "export", folder / f"{table}.yaml", "-o", f"{table}.json")
    add_command("compare", {0}, "compare", "dirty.json", "people.json", "hidden.json", "-o", "sites.html")
    return cases, expected
