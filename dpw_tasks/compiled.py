"""Loops that numba compiles."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Loop], Loop]:
    """Compile on first use, to run without the GIL. The code is cached if any folder can be written to."""

    def decorate(loop: Loop) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(loop)
        except RuntimeError:  # the install and the home are both read-only
            return numba.njit(nogil=True, **options)(loop)

    return decorate
