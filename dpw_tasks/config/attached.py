"""Files that a config names and that become part of it: lists of categories, and expectation suites."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from dpw_tasks import limits
from dpw_tasks.config.base import beside_config, fold


def read_text(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise ValueError(f"{path} is larger than the limit of {most_bytes:,} bytes")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot open {path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _attached(path: Any, info: ValidationInfo) -> str:
    return read_text(Path(beside_config(str(path), info)), limits.LIST_BYTES)


def listed_in_file(entry: dict[str, Any], info: ValidationInfo) -> list[str]:
    """The first field of each line, or with `column`, the fields under that header."""
    if "file" not in entry or not set(entry) <= {"file", "column"}:
        raise ValueError("write a list, or {file: codes.csv}, with `column` if the file has a header")
    text = _attached(entry["file"], info)
    first = text.lstrip().partition("\n")[0]
    separator = next((mark for mark in "\t;" if mark in first), ",")
    try:
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        rows = [row for row in lines if "".join(row).strip()]
    except csv.Error as error:
        raise ValueError(f"{entry['file']} is not valid CSV: {error}") from None
    place = 0
    if "column" in entry:
        header = [fold(field) for field in rows.pop(0)] if rows else []
        if fold(str(entry["column"])) not in header:
            raise ValueError(f"the first line of {entry['file']} has no column {entry['column']}")
        place = header.index(fold(str(entry["column"])))
    return [row[place].strip() for row in rows if len(row) > place and row[place].strip()]


def _suite(path: str, info: ValidationInfo) -> list[dict[str, Any]]:
    try:
        expectations = json.loads(_attached(path, info))["expectations"]
        return [{**rule, "type": rule["type"], "kwargs": {**rule["kwargs"]}} for rule in expectations]
    except (json.JSONDecodeError, RecursionError, KeyError, TypeError):
        raise ValueError(f"expect: {path} is not a Great Expectations 1.x suite in JSON") from None


def with_suites(columns: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    """The columns, with every rule of each suite that they name moved to the column that it is about."""
    rules: dict[str, list[Any]] = {}
    suites: dict[str, None] = {}
    for name, column in columns.items():
        if isinstance(column, dict):
            written = column.get("expect") or []
            entries = written if isinstance(written, list | tuple) else [written]
            files = [entry for entry in entries if isinstance(entry, dict) and set(entry) == {"file"}]
            suites.update(dict.fromkeys(str(entry["file"]) for entry in files))
            rules[name] = [entry for entry in entries if entry not in files]
    names, strays = {fold(str(name)): name for name in rules}, []
    for path in suites:
        for rule in _suite(path, info):
            about = rule["kwargs"].pop("column", None) or rule["kwargs"].pop("column_A", None)
            if about is None or fold(str(about)) not in names:
                subject = f"{about}, which is not in columns" if about else "the whole table, not one row"
                strays.append(f"expect: {rule['type']} in {path} is about {subject}")
            elif rule["type"] != "expect_column_to_exist":  # the schema check requires that of every column
                rules[names[fold(str(about))]].append(rule)
    if strays:
        raise ValueError("\n".join(strays))
    return {name: {**c, "expect": rules[name]} if name in rules else c for name, c in columns.items()}
