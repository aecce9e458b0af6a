"""Ending on SIGTERM as cleanly as on Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Terminated(SystemExit):
    """As a `SystemExit`, it passes through sealed steps and is not taken for a failed run."""


def _terminate(*_: object) -> NoReturn:
    raise Terminated(128 + signal.SIGTERM)


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """On SIGTERM run the block's clean-up first, then hand the signal to whoever had it before."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except Terminated:
        signal.signal(signal.SIGTERM, previous)
        signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)
