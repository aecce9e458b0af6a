"""Counting on real Dask clusters of worker processes, all on loopback."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.config
import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster, Security, WorkerPlugin
from scipy import stats

from dpw_tasks.config.operations import Dask
from dpw_tasks.counting import cluster as clusters
from dpw_tasks.counting.cluster import LOOPBACK, connect
from dpw_tasks.counting.counter import HistogramRequest
from dpw_tasks.counting.grid import MISSING_CELL
from dpw_tasks.counting.passes import Pair, Sample, count_pairs
from dpw_tasks.counting.shard_tasks import count_shard, shard_tasks
from dpw_tasks.errors import InputError
from dpw_tasks.statistics import design as designs
from dpw_tasks.statistics.margins import raw_margins
from dpw_tasks.statistics.thresholds import chance_of_rejecting
from testkit import sharded
from testkit.sharded import against_first, assert_counts, open_samples, table, write

pytestmark = pytest.mark.xdist_group("dask")

CANARY = "canary-7f3a"
UNEQUAL = (1, 9, 2, 5, 1, 14, 3, 1)


def certificate(folder):
    made = Security.temporary()
    (folder / "cert.pem").write_text(made.tls_ca_file)
    (folder / "key.pem").write_text(made.tls_client_key)
    return made, {"ca_file": f"{folder}/cert.pem", "cert": f"{folder}/cert.pem", "key": f"{folder}/key.pem"}


def start(workers, security=None):
    return LocalCluster(
        host=LOOPBACK,
        n_workers=workers,
        threads_per_worker=1,
        security=security,
        dashboard_address=f"{LOOPBACK}:0",
        silence_logs=False,
    )


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """A cluster that dpw did not start: a client of it, and the config's section for it."""
    security, tls = certificate(tmp_path_factory.mktemp("tls"))
    with start(2, security) as cluster, Client(cluster, set_as_default=False) as client:
        yield client, {"scheduler": cluster.scheduler_address, "tls": tls}


def kill_workers(client, folder, deaths):
    """Have the first task to finish, and its recounts, end their worker before the result is reported."""

    class Crash(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if (start, finish) != ("executing", "memory"):
                return
            try:
                (folder / "victim").symlink_to(key)
            except FileExistsError:
                if (folder / "victim").readlink().name != key:
                    return
            if (died := len(list(folder.glob("death-*")))) < deaths:
                (folder / f"death-{died}").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Crash(), name="crash")


def test_a_killed_worker_changes_no_total_and_no_deal(remote, tmp_path):
    client, section = remote
    frame = table([60_000, 900, 70_000]).sort("x")
    write(frame, tmp_path, UNEQUAL)
    design, samples = open_samples(tmp_path)
    kill_workers(client, tmp_path, deaths=1)
    heard = []
    pairs = against_first(samples)
    counted = list(
        count_pairs(design, pairs, dask=Dask(**section), progress=lambda *rows: heard.append(rows))
    )
    assert (tmp_path / "death-0").exists()
    for pair, current, reference in counted:
        assert_counts(current, frame, pair.current)
        assert_counts(reference, frame, pair.reference)
    assert len(heard) == len(UNEQUAL)
    assert heard[-1] == (frame.height, frame.height)


def test_a_run_that_loses_a_worker_is_charged_once(remote, tmp_path):
    client, section = remote
    write(table([5000, 5000]).sort("x"), tmp_path, UNEQUAL)
    config = tmp_path / "monitor.yaml"
    config.write_text(json.dumps(sharded.settings(tmp_path, dask=section)))
    kill_workers(client, tmp_path, deaths=1)

    def dpw(*arguments):
        store = ["--store", f"sqlite:///{tmp_path}/store.db", "--json"]
        command = [Path(sys.executable).with_name("dpw"), *arguments, *store]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode in (0, 3), done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    (result,) = dpw("run", config)
    assert (tmp_path / "death-0").exists()
    assert result["epsilon_spent"] == 1
    assert [entry["epsilon"] for entry in dpw("budget", "log") if entry["epsilon"]] == [1]


def test_workers_resize_samples_whose_rows_are_hidden(remote, tmp_path):
    write(table([5000, 5000, 5000]).sort("x"), tmp_path, UNEQUAL)
    window = {"column": "day", "labels": ["0", "1", "2"]}
    data = {"path": str(tmp_path / "data"), "window": window, "hide_membership": True}
    design, (first, *_) = open_samples(tmp_path, data=data)
    sizes = [5000, 4000, 6000]
    windowed = first.windowed.with_counts({index: (rows, 0.0) for index, rows in enumerate(sizes)}, 0.01)
    pairs = against_first([Sample(windowed, (index,)) for index in range(3)])
    totals = [current.totals()["x"] for _, current, _ in count_pairs(design, pairs, dask=Dask(**remote[1]))]
    assert [(counts.sum(), counts[MISSING_CELL]) for counts in totals] == [(4000, 0), (6000, 1000)]


def test_sorted_unequal_shards_are_partitioned_as_one_shuffle(remote, tmp_path):
    sharded.write_sorted_wards(tmp_path)
    design, samples = open_samples(tmp_path)
    ((_, current, reference),) = count_pairs(design, against_first(samples), dask=Dask(**remote[1]))
    sharded.assert_partitioned_by_chance(current)
    sharded.assert_partitioned_by_chance(reference)


def test_the_level_holds_on_sorted_unequal_shards(remote, tmp_path, monkeypatch):
    """Fails by chance less than once in 100,000. Epsilon is large, so that noise cannot hide any bias."""
    trials, alpha = 100, 0.05
    monkeypatch.setattr(
        designs, "_SUBSAMPLE_ROWS", 32
    )  # the subsample is shuffled again, which would mend any bias
    write(table([3100] * 2 * trials).sort("x"), tmp_path, UNEQUAL)
    changes = {
        "columns": {"x": sharded.COLUMNS["x"]},
        "segments": [],
        "test": {"epsilon": 100, "alpha": alpha},
    }
    design, samples = open_samples(tmp_path, **changes)
    pairs = [Pair(*both) for both in zip(samples[::2], samples[1::2], strict=True)]
    kill_workers(remote[0], tmp_path, deaths=1)
    counted = count_pairs(design, pairs, dask=Dask(**remote[1]))
    rng = np.random.default_rng()
    alarms = sum(chance_of_rejecting(raw_margins(design, *histograms, 50, rng)) for _, *histograms in counted)
    assert alarms <= stats.binom.isf(1e-5, trials, alpha)


def test_no_cell_reaches_the_logs_even_when_a_worker_fails(remote, tmp_path):
    client, section = remote
    write(table([500, 500]).with_columns(x=pl.lit(CANARY), ward=pl.lit(CANARY)), tmp_path, (1, 1), "csv")
    design, samples = open_samples(tmp_path)
    list(count_pairs(design, against_first(samples), dask=Dask(**section)))

    def break_parsing():
        from unittest.mock import patch

        # polars' own error for this quotes the cell.
        patch(
            "dpw_tasks.counting.windows.shards.parse_rows", lambda cells, *_: cells["x"].cast(pl.Float64)
        ).start()

    client.wait_for_workers(2, timeout=300)
    client.run(break_parsing)
    try:
        with pytest.raises(Exception, match="InvalidOperationError") as caught:
            list(count_pairs(design, against_first(samples), dask=Dask(**section)))
    finally:
        client.run(lambda: sys.modules["unittest.mock"].patch.stopall())
    stories = client.run(lambda dask_worker: repr(list(dask_worker.state.log)))
    logs = repr([client.get_scheduler_logs(), client.get_worker_logs(), client.get_events(), stories])
    assert "count_shard" in logs
    assert CANARY not in logs + str(caught.value)


def test_a_file_replaced_under_the_workers_gives_an_error(remote, tmp_path):
    files = write(table([500, 500]), tmp_path, (1, 1))
    design, samples = open_samples(tmp_path)
    table([500], seed=1).write_parquet(files[0])
    with pytest.raises(InputError, match=r"000\.parquet changed"):
        list(count_pairs(design, against_first(samples), dask=Dask(**remote[1])))


def test_a_reply_that_is_spilled_to_disk_holds_no_readable_count(tmp_path):
    write(table([1000]), tmp_path)
    design, (sample,) = open_samples(tmp_path)
    binning = design.binning(1000)
    (task,) = shard_tasks(sample.windowed, [HistogramRequest(binning, (0,), binning.slices)])
    reply = count_shard(task)
    ((_, histogram),) = task.open(reply)
    counts = histogram.counts["ward"].tobytes()
    assert counts in pickle.dumps(histogram)
    assert counts not in pickle.dumps(reply)
    assert task.key.decode() not in repr(task)


def test_local_workers_are_shared_stay_on_loopback_and_recount_only_once(tmp_path):
    frame = table([2000, 3000]).sort("x")
    write(frame, tmp_path, UNEQUAL)
    design, samples = open_samples(tmp_path)
    section, before = Dask(workers=2), set(psutil.Process().children())

    def count(_):
        return list(count_pairs(design, against_first(samples), dask=section))

    with connect(section) as cluster:
        with ThreadPoolExecutor() as monitors:
            for ((pair, current, _),) in monitors.map(count, range(2)):
                assert_counts(current, frame, pair.current)
        client = cluster._client
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        assert len(workers) == 2
        assert client.scheduler.address.startswith(f"tls://{LOOPBACK}:")
        sockets = [s for process in (psutil.Process(), *workers) for s in process.net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {LOOPBACK}
        assert not any(client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values())
        kill_workers(client, tmp_path, deaths=2)
        with pytest.raises(InputError, match="lost again"):
            count(0)
    left = set(psutil.Process().children()) - before
    assert not [child for child in left if "resource_tracker" not in " ".join(child.cmdline())]


def test_a_cluster_with_no_workers_is_given_up(tmp_path, monkeypatch):
    write(table([500, 500]), tmp_path)
    design, samples = open_samples(tmp_path)
    monkeypatch.setattr(clusters, "SECONDS_WITHOUT_WORKERS", 0)
    with start(0) as empty, pytest.raises(InputError, match="no worker"):
        list(count_pairs(design, against_first(samples), dask=Dask(scheduler=empty.scheduler_address)))


def test_a_scheduler_that_is_down_or_untrusted_is_named(remote, tmp_path):
    _, stranger = certificate(tmp_path)
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        silent.bind((LOOPBACK, 0))
        for section in (
            {"scheduler": f"tcp://{LOOPBACK}:{silent.getsockname()[1]}"},
            remote[1] | {"tls": stranger},
            remote[1] | {"tls": stranger | {"key": f"{tmp_path}/absent.pem"}},
        ):
            with pytest.raises(InputError, match=r"dask\.scheduler and dask\.tls"), connect(Dask(**section)):
                pass
