"""The errors that may leave the secure zone, and the seal that stops all others."""

import functools
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class InputError(ValueError):
    """A bad config or unreadable data. The message is built from public facts and quotes no cell."""


class Fault(RuntimeError):
    """A fault in dpw. The message gives the error's type and place, never its text."""


def sealed(step: Callable[P, R]) -> Callable[P, R]:
    """Let only `InputError` and `Fault` out of a step that touches rows, with no cause or inner frames.

    Libraries quote cells in their errors, and Prefect pickles whole exception chains. The new error is
    raised after the `except` block has ended, since `from None` hides the context but keeps it.
    """

    @functools.wraps(step)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        safe: Exception
        try:
            return step(*args, **kwargs)
        except InputError as error:
            safe = InputError(str(error))
        except Fault as error:
            safe = Fault(str(error))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a polars panic is not an Exception
            place = traceback.extract_tb(error.__traceback__)[-1]
            safe = Fault(
                f"{type(error).__name__} in {step.__name__}, at {Path(place.filename).name}:{place.lineno}. "
                "Its text is withheld because it could quote a cell."
            )
        raise safe

    return run


def describe_fault(error: BaseException) -> str:
    """The error's type and place. Only a `Fault` has a text that is known to be safe."""
    if isinstance(error, Fault):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " > ".join(dict.fromkeys(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames))
    return f"{type(error).__name__} at {places}. Its text is withheld because it could quote a cell or a URL."


def safe_error(error: BaseException) -> InputError | Fault:
    """A new error that may be shown and stored. It has no cause, context or frames."""
    return InputError(str(error)) if isinstance(error, InputError) else Fault(describe_fault(error))
