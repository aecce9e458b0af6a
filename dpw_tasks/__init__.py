"""Drift monitoring and drift tests for sensitive tables, under differential privacy.

The Python interface is the names in `__all__`, with `dpw_tasks.prefect`, `dpw_tasks.spaces` and
`dpw_tasks.stats.rates`. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpw_tasks.errors import InputError

if TYPE_CHECKING:
    from dpw_tasks.api import TestResult, goodness_of_fit_test, two_sample_test
    from dpw_tasks.library import audit, backfill, history, link
    from dpw_tasks.results import Result

__all__ = [
    "InputError",
    "Result",
    "TestResult",
    "audit",
    "backfill",
    "goodness_of_fit_test",
    "history",
    "link",
    "two_sample_test",
]
_HOMES = {"Result": "results"} | dict.fromkeys(("audit", "backfill", "history", "link"), "library")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that commands which only read the store start quickly.
    if name in __all__:
        return getattr(import_module(f"dpw_tasks.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
