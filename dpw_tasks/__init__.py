"""Drift tests for sensitive tables, under differential privacy.

The Python interface is the names in `__all__`, with `dpw_tasks.spaces` and `dpw_tasks.stats.rates`. Every
other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dpw_tasks.errors import InputError

if TYPE_CHECKING:
    from dpw_tasks.api import TestResult, goodness_of_fit_test, two_sample_test

__all__ = ["InputError", "TestResult", "goodness_of_fit_test", "two_sample_test"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that commands which only read the store start quickly.
    if name in __all__:
        return getattr(import_module("dpw_tasks.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
