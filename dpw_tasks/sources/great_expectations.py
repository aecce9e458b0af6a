"""Run Great Expectations on a pandas frame. Its results hold cells, so only counts leave."""

import contextlib
import os
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dpw_tasks.config.suites import Expectation

if TYPE_CHECKING:
    import pandas as pd

_one_context_at_a_time = threading.Lock()  # Great Expectations keeps its context in a global


@dataclass(frozen=True, repr=False)
class Outcome:
    success: bool | None  # None: it could not be run
    unexpected_rows: int | None = None


def _outcome(batch: Any, expectation: Expectation) -> Outcome:
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    with contextlib.suppress(Exception):  # of any type, and its text may quote a cell
        built = ExpectationConfiguration(expectation.type, dict(expectation.kwargs)).to_domain_obj()
        result = batch.validate(built, result_format="BASIC")
        if result.success or result.result or result.exception_info.get("raised_exception") is False:
            count = result.result.get("unexpected_count")
            return Outcome(bool(result.success), None if count is None else int(count))
    return Outcome(None)


def validate(frame: "pd.DataFrame", expectations: Sequence[Expectation]) -> list[Outcome]:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    with _one_context_at_a_time, warnings.catch_warnings(action="ignore"):
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("dpw").add_dataframe_asset("table")
        batch = asset.add_batch_definition_whole_dataframe("table").get_batch({"dataframe": frame})
        return [_outcome(batch, expectation) for expectation in expectations]
