"""The monitors, the windows that arrive, and what is broken when."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import httpx
import numpy as np
import psycopg

from testkit.monitors import ROWS, write_monitor, write_window

QUERIED, DRIFTING = "orders", "prices"
MONITORS = (QUERIED, DRIFTING, "visits", "claims", "stock")
MINUTES = 20
LAST_WINDOW = 18  # one arrives each minute
FIRST_DRIFT = 15  # while the target is down


@dataclass
class Fault:
    name: str
    start: float
    end: float = math.inf
    words: tuple[str, ...] = ()  # one of which an alert about it holds
    monitors: tuple[str, ...] = MONITORS  # those that it can touch
    told_by: int = 0  # how many of them must tell of it


def label(window):
    return f"w{window:02}"


class Scenario:
    def __init__(self, folder, postgres, receiver):
        self._folder, self._postgres, self._receiver = folder, postgres, receiver
        self.faults, self.target_down = [], (math.inf, math.inf)
        with psycopg.connect(postgres.url) as db:
            db.execute("CREATE TABLE orders (week text, x float)")
        for name in MONITORS:
            (folder / name).mkdir()
            query = {"url": postgres.url, "query": "SELECT * FROM orders"}
            source = query if name == QUERIED else {"path": f"{name}/data"}
            write_monitor(
                folder,
                name,
                data=source | {"window": {"column": "week"}},
                reference={"window": label(0), "public": True},
                schedule={"cron": "* * * * *"},
                alerts=[{"url": receiver.url}],
            )
            self._deliver(name, 0)
            self._deliver(name, 1)

    def play(self, serving):
        self._serving, self.start = serving, math.ceil(time.time() / 60) * 60
        feeders = [threading.Thread(target=self._feed, args=[name], daemon=True) for name in MONITORS]
        for feeder in feeders:
            feeder.start()
        self._lock_table(1.7, until=5.5)
        self._kill_server(at=7, in_mid_run=True)
        self._kill_runs(9)
        self._restart_postgres(at=11)
        self._stop_postgres(11.8, until=12.9)
        self._wait_until(14.5)
        self._receiver.answer, down = 503, time.time()
        self._kill_runs(16)
        self._wait_until(17.3)
        self._receiver.answer, self.target_down = 200, (down, time.time())
        self._kill_server(at=17.5, in_mid_run=False)
        self._wait_until(MINUTES)
        for feeder in feeders:
            feeder.join()

    def _wait_until(self, minute):
        self._serving.wait_for(lambda: time.time() >= self.start + 60 * minute, seconds=60 * MINUTES)

    def _await_runs(self, minute):
        self._wait_until(minute)
        earlier = self._serving.runs()
        return self._serving.wait_for(lambda: [run for run in self._serving.runs() if run not in earlier])

    def _begin(self, name, **facts):
        print(f"{(time.time() - self.start) / 60:4.1f} min: {name}", flush=True)
        self.faults.append(Fault(name, time.time(), **facts))
        return self.faults[-1]

    def _feed(self, name):
        for window in range(2, LAST_WINDOW + 1):
            time.sleep(max(0, self.start + 60 * window - 20 - time.time()))
            while not self._deliver(name, window):
                time.sleep(2)

    def _deliver(self, name, window):
        if name != QUERIED:
            shift = 2 * (name == DRIFTING and window >= FIRST_DRIFT)
            write_window(self._folder / name, label(window), shift)
            return True
        values = np.random.default_rng().normal(0, 1, ROWS).tolist()
        with suppress(psycopg.OperationalError), psycopg.connect(self._postgres.url) as db:
            db.execute("INSERT INTO orders SELECT %s, unnest(%s::float[])", [label(window), values])
            db.commit()
            return True
        return False

    def _lock_table(self, minute, until):
        self._wait_until(minute)
        with psycopg.connect(self._postgres.url) as db:
            db.execute("LOCK TABLE orders")
            readers = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'AccessShareLock'"
            self._serving.wait_for(lambda: db.execute(readers).fetchone()[0])
            fault = self._begin("a query hangs", words=("no progress",), monitors=(QUERIED,), told_by=1)
            self._wait_until(until)
            self.waiting_queries = db.execute(readers).fetchone()[0]
        fault.end = time.time()

    def _kill_server(self, at, in_mid_run):
        (self._await_runs if in_mid_run else self._wait_until)(at)
        server, health = self._serving.server(), f"{self._serving.address('UI is at')}/api/health"
        server.kill()
        fault = self._begin(f"the Prefect server is killed{' in mid-run' * in_mid_run}")

        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(health, trust_env=False).is_success

        self._serving.wait_for(answers)
        fault.end = time.time()

    def _kill_runs(self, minute):
        runs = self._await_runs(minute)
        for run in runs:
            run.kill()
        fault = self._begin(f"runs are killed ({len(runs)})", words=("was killed",), told_by=len(runs))
        fault.end = fault.start

    def _restart_postgres(self, at):
        self._await_runs(at)
        time.sleep(2)
        fault = self._begin("PostgreSQL restarts in mid-run", words=("PostgreSQL", "database", "query"))
        self._postgres.control("restart")
        fault.end = time.time()

    def _stop_postgres(self, minute, until):
        self._wait_until(minute)
        fault = self._begin("PostgreSQL is down", words=("PostgreSQL store",), told_by=len(MONITORS))
        self._postgres.control("stop")
        self._wait_until(until)
        self._postgres.control("start")
        fault.end = time.time()
