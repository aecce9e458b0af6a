"""Great Expectations checks the columns' types, on a frame with no rows: it never sees a cell."""

import contextlib
import hashlib
import json
import os
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from dpw_tasks.config import Column, Monitor
from dpw_tasks.config.columns import stored_columns
from dpw_tasks.errors import InputError

if TYPE_CHECKING:
    from dpw_tasks.exact.sources.table import Table

# A NumPy type to stand for each kind of column. Type checks on `object` columns would pass vacuously.
_STAND_INS = {
    "number": "float64",
    "boolean": "bool",
    "text": "uint8",
    "untyped": "uint16",
    "time": "int64",
    "other": "complex128",
}
_ALLOWED = {
    "numbers": ("number", "boolean", "text", "untyped"),
    "categories": ("number", "boolean", "text", "untyped", "time"),
    "times": ("text", "untyped", "time"),
    "formatted times": ("number", "text", "untyped", "time"),
    "text": ("text", "untyped"),
    "anything": tuple(_STAND_INS),
}
_HOLDS = {
    "number": "numbers",
    "boolean": "true and false",
    "time": "dates or times",
    "other": "lists, records, durations, intervals or the like",
}
_one_context_at_a_time = threading.Lock()  # Great Expectations keeps its context in a global

Check = tuple[str, str, str]  # a column's name, what it is read as, and the kind that it is stored as


def _failed(checks: list[Check]) -> list[Check]:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types.base import ProgressBarsConfig

    frame = pd.DataFrame({str(i): pd.Series(dtype=_STAND_INS[check[2]]) for i, check in enumerate(checks)})
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("dpw").add_dataframe_asset("schema")
    batch = asset.add_batch_definition_whole_dataframe("schema").get_batch({"dataframe": frame})
    expectations = [
        gx.expectations.ExpectColumnValuesToBeInTypeList(
            column=str(i), type_list=[_STAND_INS[kind] for kind in _ALLOWED[read_as]]
        )
        for i, (_, read_as, _) in enumerate(checks)
    ]
    outcome = batch.validate(gx.ExpectationSuite("schema", expectations), result_format="BOOLEAN_ONLY")
    passed = {
        r.expectation_config.kwargs["column"] for r in outcome.results if r.success and r.expectation_config
    }
    return [check for i, check in enumerate(checks) if str(i) not in passed]


def _checks(kinds: Iterable[tuple[str, str]], columns: Mapping[str, Column]) -> list[Check]:
    uses = stored_columns(columns)
    formatted = {name for key, c in columns.items() if c.format for name in stored_columns({key: c})}
    return sorted(
        (name, "formatted times" if use == "times" and name in formatted else use, kind)
        for name, kind in kinds
        for use in uses.get(name, ["categories"])
    )


def refuse(failed: list[Check], where: str) -> None:
    if failed:
        lines = [
            f"  {name} holds {_HOLDS[kind]}, which cannot be read as {use}" for name, use, kind in failed
        ]
        raise InputError("\n".join([f"The types in {where} do not fit the columns declared:", *lines]))


def check_kinds(kinds: Mapping[str, str], columns: Mapping[str, Column], where: str) -> None:
    """The same check without Great Expectations, for a frame in memory."""
    checks = _checks(kinds.items(), columns)
    refuse([check for check in checks if check[2] not in _ALLOWED[check[1]]], where)


def check_schema(table: "Table", monitor: Monitor) -> None:
    """Raise InputError unless every column is stored in a type that can be read as it is declared."""
    checks = _checks(table.kinds, monitor.columns)
    # Importing Great Expectations takes seconds, so a pass is remembered. Names do not affect the outcome.
    question = json.dumps([sorted({check[1:] for check in checks}), _ALLOWED])
    passed = user_cache_path("dpw") / "schemas" / hashlib.sha256(question.encode()).hexdigest()
    if os.path.exists(passed):  # noqa: PTH110  (Path.exists raises in a folder that cannot be read)
        return
    with _one_context_at_a_time:
        refuse(_failed(checks), table.where)
    with contextlib.suppress(OSError):  # a read-only home only costs time
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
