"""Past each limit comes a clear refusal, in a process whose memory and processor time are capped."""

import gzip
import json
import subprocess
import sys
import zipfile

from dpw_tasks import limits
from testkit.reading import monitor_file, saved

CAPPED = """
import json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from dpw_tasks import InputError
from dpw_tasks.config import load_monitor
from dpw_tasks.sources.table import open_table
from dpw_tasks.counting.windows.windowed import split_into_windows

outcomes = {}
for config in Path(sys.argv[1]).glob("*/m.yaml"):
    try:
        monitor = load_monitor(config)
        windowed = split_into_windows(open_table(monitor.data, monitor.columns))
        wanted = set(range(len(windowed.windows)))
        outcome = sum(rows.size for shard in windowed.shards for rows, _ in shard.batches(wanted))
    except InputError as error:
        outcome = str(error)
    outcomes[config.parent.name] = outcome
print(json.dumps(outcomes))
"""


def flow(items) -> str:
    return ", ".join(map(str, items))


def cases(past: int) -> dict[str, tuple[int, dict[str, str], str]]:
    """For each limit: its size, and a config's sections and a table that are at it, or `past` it."""
    names = [f"c{i}" for i in range(limits.COLUMNS + past)]
    rules = flow(["expect_column_values_to_not_be_null"] * (limits.RULES + past))
    labels = "".join(f"w{i},1,a\n" for i in range(limits.WINDOWS + past))
    return {
        "columns": (
            limits.COLUMNS,
            {"columns": "{" + flow(f"{name}: {{bounds: [0, 1]}}" for name in names) + "}"},
            f"{flow(names)}\n1\n",
        ),
        "categories": (
            limits.CATEGORIES,
            {"columns": f"{{x: {{categories: [{flow(range(limits.CATEGORIES + past))}]}}}}"},
            "x\n7.0\n",
        ),
        "rules": (limits.RULES, {"columns": f"{{x: {{bounds: [0, 1], expect: [{rules}]}}}}"}, "x\n1\n"),
        "windows": (
            limits.WINDOWS,
            {"data": "{path: table.csv, window: {column: w}}"},
            "w,x,kind\n" + labels,
        ),
        "line": (limits.LINE_BYTES, {}, "x,kind\n1," + "a" * (limits.LINE_BYTES - 3 + past) + "\n"),
        "titles": (limits.HEADER_LINES, {}, "title\n" * (limits.HEADER_LINES - 1 + past) + "x,kind\n1,a\n"),
    }


def outcomes(folder) -> dict:
    run = subprocess.run([sys.executable, "-c", CAPPED, folder], capture_output=True, text=True, check=True)
    return json.loads(run.stdout)


def test_each_limit_is_read_up_to_and_refused_past(tmp_path):
    refused = {}
    for past in (0, 1):
        for name, (limit, sections, table) in cases(past).items():
            monitor_file(tmp_path / f"{name}{past}", **sections)
            saved(tmp_path / f"{name}{past}", table)
            refused[f"{name}1"] = limit
    laughs = flow(f"&l{i} [{flow([f'*l{i - 1}' if i else 0] * 10)}]" for i in range(12))
    endless_line = gzip.compress(b"x,kind\n") + gzip.compress(b"1" * 2**24) * 256  # 4 GiB
    extremes = {
        "size": (limits.CONFIG_BYTES, {"name": "x" * limits.CONFIG_BYTES}),
        "depth": (limits.CONFIG_DEPTH, {"name": "[" * 400_000}),
        "loop": (limits.CONFIG_DEPTH, {"name": "&a [*a]"}),
        "aliases": (limits.CONFIG_NODES, {"name": f"[{laughs}]"}),
        "list": (limits.LIST_BYTES, {"columns": "{x: {categories: {file: /dev/zero}}}"}),
        "csv": (limits.LINE_BYTES, {"data": "{path: ../line.gz, format: csv}"}),
        "ndjson": (limits.LINE_BYTES, {"data": "{path: ../line.gz, format: ndjson}"}),
        "workbook": (limits.WORKBOOK_BYTES, {"data": "{path: ../book.xlsx}"}),
    }
    saved(tmp_path, endless_line, "line.gz")
    with (
        zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("sheet.xml", "w") as sheet,
    ):
        sheet.writelines([b" " * 2**20] * (limits.WORKBOOK_BYTES // 2**20 + 1))
    for name, (limit, sections) in extremes.items():
        monitor_file(tmp_path / name, **sections)
        refused[name] = limit

    found = outcomes(tmp_path)
    assert {
        name: found[name] for name, limit in refused.items() if f" {limit:,} " not in str(found[name])
    } == {}
    read = {name: found[f"{name}0"] for name in cases(0)}
    assert read == dict.fromkeys(read, 1) | {"windows": limits.WINDOWS}
