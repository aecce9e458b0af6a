"""Stopping in good order: on SIGTERM as on Ctrl-C, and never between a charge and its result."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


@contextmanager
def stop_deferred() -> Iterator[None]:
    """Act on Ctrl-C or SIGTERM when the block has ended, or at once on a second Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():  # signals interrupt no other thread
        yield
        return
    held: list[int] = []

    def hold(number: int, _: object) -> None:
        if number == signal.SIGINT and number in held:
            raise KeyboardInterrupt
        held.append(number)

    handlers = {number: signal.signal(number, hold) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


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
