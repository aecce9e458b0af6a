"""Open the Dask cluster that a config names, and count a table's shards on it."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, Any

import polars as pl

from dpw_tasks.config.operations import Dask
from dpw_tasks.counting.counter import Advance, HistogramRequest
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.counting.shard_tasks import ShardTask, count_shard, shard_tasks
from dpw_tasks.counting.windows.windowed import WindowedTable
from dpw_tasks.errors import InputError, sealed

if TYPE_CHECKING:
    from distributed import Client, Future

# Left to itself, Dask finds its own address by opening a socket towards a public host.
LOOPBACK = "127.0.0.1"
SECONDS_WITHOUT_WORKERS = 120


class Cluster:
    def __init__(self, client: "Client") -> None:
        self._client = client

    @sealed
    def count(
        self, windowed: WindowedTable, requests: Sequence[HistogramRequest], advance: Advance
    ) -> list[Histogram]:
        """A histogram for each request. Each task's counts are merged once, however often it was run."""
        histograms = [request.binning.new_histogram() for request in requests]
        for task, reply in self._replies(shard_tasks(windowed, requests)):
            for position, part in task.open(reply):
                histograms[position].merge(part)
            advance(task.rows)
        return histograms

    def _replies(self, tasks: Iterator[ShardTask]) -> Iterator[tuple[ShardTask, bytes]]:
        from distributed import wait

        sent: dict[Future, ShardTask] = {}
        staffed_at = time.monotonic()
        try:
            while True:
                # Two tasks a thread keep workers busy, and keep few replies waiting in their memory.
                threads = sum(self._client.nthreads().values())
                for task in islice(tasks, max(0, 2 * max(1, threads) - len(sent))):
                    sent[self._client.submit(count_shard, task, pure=False)] = task
                if not sent:
                    return
                if threads:
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > SECONDS_WITHOUT_WORKERS:
                    raise InputError(f"dask: the cluster has had no worker for {SECONDS_WITHOUT_WORKERS} s.")
                with self._client.as_current(), suppress(TimeoutError):
                    wait(list(sent), timeout=1, return_when="FIRST_COMPLETED")
                for future in [future for future in sent if future.done()]:
                    yield sent.pop(future), _result(future)
                    future.release()
        except OSError:
            raise InputError("dask: the connection to the scheduler was lost.") from None
        finally:
            for future in sent:
                future.release()


def _result(future: "Future") -> bytes:
    """The task itself never raises, so an error here is the cluster's."""
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        cause = "a shard was lost with its worker, and lost again when recounted. Check the workers' memory"
    except Exception as error:
        cause = (
            f"the cluster could not run a task ({type(error).__name__}). Check that the scheduler is up, and "
            "that it and its workers have the same versions of Python and dpw as this machine"
        )
    raise InputError(f"dask: {cause}.")


def _security(settings: Dask) -> Any:
    from distributed import Security

    if settings.tls is None:
        # Whoever can reach a scheduler can run code on it, and loopback is open to every user of a machine.
        return Security.temporary() if settings.workers else None
    tls = settings.tls
    pair = {
        f"tls_{role}_{part}": path
        for role in ("client", "scheduler", "worker")
        for part, path in (("cert", tls.cert), ("key", tls.key))
    }
    return Security(require_encryption=True, tls_ca_file=tls.ca_file, **pair)


def _local_cluster(workers: int, security: Any) -> Any:
    import dask.config
    from distributed import LocalCluster

    settings = {
        "distributed.scheduler.allowed-failures": 1,
        # Dask always opens HTTP ports. With no routes they serve nothing.
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with dask.config.set(settings):
        return LocalCluster(
            host=LOOPBACK,
            n_workers=workers,
            threads_per_worker=1,
            security=security,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0", "dashboard": False},
            config=deepcopy(dask.config.config),  # for workers that restart later
            memory_limit=0,  # nothing spills to disk
            silence_logs=logging.CRITICAL,
            env={"POLARS_MAX_THREADS": str(max(1, pl.thread_pool_size() // workers))},
        )


@contextmanager
def _open(settings: Dask) -> Iterator[Cluster]:
    if not find_spec("prefect_dask"):
        raise InputError("The config has a dask section, which needs: pip install 'dpw[dask]'")
    os.environ.setdefault("DO_NOT_TRACK", "1")  # Prefect reads this when it is imported
    from prefect_dask import DaskTaskRunner

    with ExitStack() as stack:
        try:
            security = _security(settings)
            local = (
                stack.enter_context(_local_cluster(settings.workers, security)) if settings.workers else None
            )
            runner = DaskTaskRunner(local, settings.scheduler, client_kwargs={"security": security})
            client = stack.enter_context(runner).client
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            raise InputError(
                f"dask: could not open the cluster ({type(error).__name__}). "
                "Check dask.scheduler and dask.tls."
            ) from None
        yield Cluster(client)


_opening = threading.Lock()
_clusters: dict[Dask, tuple[Cluster, ExitStack]] = {}
_users: Counter[Dask] = Counter()


@contextmanager
def connect(settings: Dask) -> Iterator[Cluster]:
    """The cluster that the settings name. Monitors that run side by side with equal settings share it."""
    with _opening:
        if settings not in _clusters:
            stack = ExitStack()
            _clusters[settings] = stack.enter_context(_open(settings)), stack
        _users[settings] += 1
    try:
        yield _clusters[settings][0]
    finally:
        with _opening:
            _users[settings] -= 1
            if not _users[settings]:
                _clusters.pop(settings)[1].close()
