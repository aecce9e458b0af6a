"""Work on other cores: score a long backfill's windows ahead of their charges, or simulate a plan's columns.

Most of a score's time is Python's own, so threads would only take turns. The processes are given exact counts
through pipes, hold no grant and no store, write no count, and end when their pipe closes, however dpw ends.
They are not `multiprocessing`'s, which would run a user's unguarded script again in each. Nor are they
loky's, which outlive a killed parent and import whatever lies in the working folder.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")

# One thread each. glibc is told to keep freed memory: fetching it again for each window adds a fifth.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}
# The path is set after start-up, so that no sitecustomize.py on it runs.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import answer_calls; answer_calls()"
_MOST_PROCESSES = 4
_AHEAD = 3  # items for each process
_cores = threading.Lock()  # of backfills that run side by side, one has the processes


def spare_cores() -> int:
    return min(pl.thread_pool_size(), _MOST_PROCESSES)  # polars follows the container's quota


def mapped(
    function: Callable[[T], R], items: Iterable[T], processes: int
) -> Generator[tuple[T, R], None, None]:
    """Each item with its value, in order. What a process fails at is done again here, to tell its error."""
    idle: SimpleQueue[_Process] = SimpleQueue()
    waiting: deque[tuple[T, Future[R]]] = deque()

    def elsewhere(item: T) -> R:
        process = idle.get()
        try:
            return process.call(function, item)
        except Exception:
            process.kill()  # its replies may be out of step with the calls, so every later call must fail
            raise
        finally:
            idle.put(process)

    def oldest() -> tuple[T, R]:
        item, future = waiting.popleft()
        return item, function(item) if future.exception() else future.result()

    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(max(processes, 1), "dpw-score"))
        if processes > 1 and os.name == "posix" and _cores.acquire(blocking=False):
            stack.callback(_cores.release)
            with suppress(OSError):  # as at a limit on processes
                for _ in range(processes):
                    idle.put(stack.enter_context(closing(_Process())))
        if idle.empty():
            yield from ((item, function(item)) for item in items)
            return
        for item in items:
            waiting.append((item, threads.submit(elsewhere, item)))
            if len(waiting) > _AHEAD * processes:
                yield oldest()
        while waiting:
            yield oldest()


class _Process:
    def __init__(self) -> None:
        ours, theirs = os.pipe()  # not standard output, to which any library may print
        folders = filter(os.path.isabs, sys.path)  # a notebook's working folder may have changed
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs), *folders],
                pass_fds=[theirs],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # an error's text could quote a count
                env=os.environ | _ENVIRONMENT,
            )
            self._replies = os.fdopen(os.dup(ours), "rb")
        finally:
            os.close(ours)
            os.close(theirs)

    def call(self, function: Callable[[T], Any], item: T) -> Any:
        assert self._child.stdin
        self._child.stdin.write(pickle.dumps((function, item)))
        self._child.stdin.flush()
        return pickle.load(self._replies)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def close(self) -> None:
        with suppress(BrokenPipeError), self._replies, self._child:
            self.kill()


def answer_calls() -> None:
    gc.set_threshold(200_000)  # searching the imports' objects for cycles would take a quarter of the start
    with os.fdopen(int(sys.argv[1]), "wb") as replies, suppress(EOFError):
        while True:
            work, given = pickle.load(sys.stdin.buffer)
            replies.write(pickle.dumps(work(given)))
            replies.flush()
