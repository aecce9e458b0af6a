"""What runs in the processes that race, or are killed."""

import multiprocessing
import os
import signal
from unittest.mock import patch

import numba
from sqlalchemy import Engine, event

from dpw_tasks.engine import Hooks, audit_window, backfill
from dpw_tasks.measure import assess

# Forked from one server that has done the imports, a process starts in a moment.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "flows.lazy_gc",
        __name__,
        "alembic.command",
        "apprise",
        "dpw_tasks.counting.passes",
        "dpw_tasks.counting.windows.windowed",
        "dpw_tasks.counting.local",
        "dpw_tasks.privacy.mechanisms",
        "filelock",
        "psycopg",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
    ]
)
numba.njit(lambda: 0)()  # numba otherwise sets itself up in each process, at its first kernel


def noting_draws(folder):
    """Leave a file for each real call to the noise."""
    real = assess.assess

    def noted(*args, **options):
        with (folder / "draws").open("a") as draws:
            draws.write("drawn\n")
        return real(*args, **options)

    return patch.object(assess, "assess", noted)


def draws_in(folder):
    return len((folder / "draws").read_text().split()) if (folder / "draws").exists() else 0


def race(config, store, *barriers):
    """Start together, and if there is a second barrier, also reach the charge together."""

    def step(name, window, work):
        if name == "charge" and barriers[1:]:
            barriers[1].wait(300)
        work()

    barriers[0].wait(300)
    with noting_draws(config.parent):
        return audit_window(config, store, hooks=Hooks(step=step))


def die(config, store, moment, number=signal.SIGKILL):
    """Backfill, and get a signal before or after a step, or just after a statement that holds `moment`."""

    def at(now):
        if now:
            os.kill(os.getpid(), number)

    def step(name, window, work):
        at(moment == f"before {name}")
        work()
        at(moment == f"after {name}")

    event.listen(Engine, "after_cursor_execute", lambda db, cursor, sql, *_: at(moment in sql))
    with noting_draws(config.parent):
        list(backfill(config, store, hooks=Hooks(step=step)))


def run_and_die(*args):
    process = processes.Process(target=die, args=args)
    process.start()
    process.join(300)
    return process.exitcode
