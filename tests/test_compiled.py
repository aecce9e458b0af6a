"""A loop runs although its compiled code can be kept nowhere."""

import numba
import pytest

from dpw_tasks.compiled import compiled


def test_a_loop_that_cannot_be_cached_still_runs():
    homeless = eval(
        "lambda x: x + 1"
    )  # with no file, numba finds no folder for it, as in a read-only install
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(homeless)
    assert compiled()(homeless)(1) == 2
