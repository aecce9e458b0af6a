"""The two tests as plain calls. They spend all of `epsilon` on the verdict, and touch no store."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from dpw_tasks.config import TestSettings
from dpw_tasks.config.base import Epsilon
from dpw_tasks.config.columns import Columns, expectations_of
from dpw_tasks.config.loading import describe_problems
from dpw_tasks.counting.shuffle import count_rows
from dpw_tasks.errors import InputError, sealed
from dpw_tasks.measure.verdict import release_margin
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Margin
from dpw_tasks.sources.frames import rows_from_table
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.margins import raw_margins
from dpw_tasks.statistics.nulls import nulls_for


@dataclass(frozen=True)
class TestResult:
    """Safe to share: it is `epsilon`-differentially private in the values of any one row."""

    __test__ = False  # not a pytest class

    reject: bool
    margin: float  # positive means reject; in scales of its own noise, and no measure of the drift's size
    epsilon: float
    alpha: float
    method: str


def two_sample_test(
    reference: Any,
    current: Any,
    *,
    columns: Mapping[str, Any],
    epsilon: float,
    alpha: float = 0.05,
    method: str = "omnibus",
    p: float = 1.0,
    allocation: str = "calibrated",
    space: Any = None,
) -> TestResult:
    """Do two tables come from one distribution, within their columns' tolerances?

    Tables are polars or pandas frames, or mappings of arrays. `columns` is written as in a monitor. `p`,
    `allocation` and `space` (from `dpw_tasks.spaces`) apply to `minimax`. Bad input raises `InputError`.

    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> before, after = {"x": rng.normal(0, 1, 2000)}, {"x": rng.normal(0.5, 1, 2000)}
    >>> columns = {"x": {"tail": {"center": 0, "scale": 1}}}
    >>> two_sample_test(before, after, columns=columns, epsilon=1.0).reject
    True
    """
    settings = {"epsilon": epsilon, "alpha": alpha, "method": method, "p": p, "allocation": allocation}
    design = design_for(columns, settings, space=space)
    return _result(design, margins_for(design, current, reference, np.random.default_rng()))


def goodness_of_fit_test(
    current: Any,
    distribution: Mapping[str, Any],
    *,
    columns: Mapping[str, Any],
    epsilon: float,
    alpha: float = 0.05,
    method: str = "omnibus",
    p: float = 1.0,
    allocation: str = "calibrated",
    space: Any = None,
    independent: bool = False,
) -> TestResult:
    """Does a table follow a known distribution, within its columns' tolerances?

    `distribution` maps each column to a frozen scipy.stats distribution, or to its categories' probabilities.
    It says nothing of how columns go together, unless `independent` is true; `minimax` and `fourier` then
    test that too. The other arguments are those of `two_sample_test`.

    >>> import numpy as np, scipy.stats
    >>> table = {"x": np.random.default_rng(1).normal(0, 2, 2000)}
    >>> columns = {"x": {"tail": {"center": 0, "scale": 1}}}
    >>> goodness_of_fit_test(table, {"x": scipy.stats.norm()}, columns=columns, epsilon=1.0).reject
    True
    """
    if not isinstance(distribution, Mapping):
        raise InputError("distribution must map each column's name to its distribution.")
    settings = {"epsilon": epsilon, "alpha": alpha, "method": method, "p": p, "allocation": allocation}
    design = design_for(columns, settings, distribution, space, independent)
    return _result(design, margins_for(design, current, None, np.random.default_rng()))


class _Arguments(TestSettings):
    epsilon: Epsilon  # no budget stands behind these calls, so there is none to pace
    columns: Columns


def design_for(
    columns: Mapping[str, Any],
    settings: Mapping[str, Any],
    distribution: Mapping[str, Any] | None = None,
    space: Any = None,
    independent: bool = False,
) -> Design:
    plain = {key: value.item() if isinstance(value, np.generic) else value for key, value in settings.items()}
    try:
        checked = _Arguments.model_validate({"columns": columns, **plain})
    except ValidationError as error:
        raise InputError(f"The arguments have problems:\n{describe_problems(error)}") from None
    if any(column.expect for column in checked.columns.values()) or expectations_of(checked.columns):
        raise InputError("expect needs a monitor: these calls have no quality gate.")
    test = TestSettings.model_validate(checked.model_dump(exclude={"columns"}))
    nulls = None if distribution is None else nulls_for(checked.columns, distribution)
    return Design(checked.columns, test, nulls, verdict_only=True, space=space, independent=independent)


@sealed
def margins_for(design: Design, current: Any, reference: Any, rng: np.random.Generator) -> list[Margin]:
    """Private values, on their way to the noise."""
    samples = [
        rows_from_table(table, design.columns) for table in [current, reference][: 1 if design.nulls else 2]
    ]
    if not all(sample.size for sample in samples):
        raise InputError("A table has no rows.")
    histograms = [
        count_rows(
            design.binning(sample.size, [other.size for other in samples if other is not sample]), sample, rng
        )
        for sample in samples
    ]
    return raw_margins(design, histograms[0], None if design.nulls else histograms[1], design.epsilon, rng)


def _result(design: Design, margins: list[Margin]) -> TestResult:
    with Grant(design.epsilon) as grant:  # no ledger stands behind it: the caller keeps the account
        margin = release_margin(margins, grant)
    return TestResult(margin > 0, margin, design.epsilon, design.test.alpha, design.test.method)
