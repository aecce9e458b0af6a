"""Loops that numba compiles."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import intrinsic

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Loop], Loop]:
    """Compile on first use, to run without the GIL. The code is cached if any folder can be written to."""

    def decorate(loop: Loop) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(loop)
        except RuntimeError:  # the install and the home are both read-only
            return numba.njit(nogil=True, **options)(loop)

    return decorate


def _zero_count(instruction: str) -> Any:
    """LLVM's count of the zero bits at one end of an integer, for use in compiled loops."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], context.get_constant(numba.boolean, False))

    return intrinsic(lambda context, word: (word(word), generate))


leading_zeros, trailing_zeros = _zero_count("ctlz"), _zero_count("cttz")
