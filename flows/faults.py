"""Words for an unexpected error that can hold no cell and no secret."""

import traceback
from pathlib import Path

from dpw_tasks.errors import Fault, InputError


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
