"""Files that a config names and that become part of it: lists of categories, and expectation suites."""

import csv
import io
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


def attached_text(path: Any, info: ValidationInfo) -> str:
    return read_text(Path(beside_config(str(path), info)), limits.LIST_BYTES)


def listed_in_file(entry: dict[str, Any], info: ValidationInfo) -> list[str]:
    """The first field of each line, or with `column`, the fields under that header."""
    if "file" not in entry or not set(entry) <= {"file", "column"}:
        raise ValueError("write a list, or {file: codes.csv}, with `column` if the file has a header")
    text = attached_text(entry["file"], info)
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
