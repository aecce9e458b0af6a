"""Keep an orderly stop from wasting a charge."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
