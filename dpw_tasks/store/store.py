"""Open a store, and read it."""

import re
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Self

from sqlalchemy import URL, select, union

from dpw_tasks.results import Result, Status
from dpw_tasks.store import ledger, tables
from dpw_tasks.store.address import resolve
from dpw_tasks.store.database import Database
from dpw_tasks.store.views import Budget, Entry, MonitorState


class Store(Database):
    """One store may be used from several threads, and by many processes."""

    def __init__(self, url: URL) -> None:
        super().__init__(url)
        self.ledger = ledger.Ledger()

    @classmethod
    def open(cls, url: str | None = None, announce: Callable[[str], None] | None = None) -> Self:
        """Open the store at `url`, else DPW_STORE, else the default one; create or upgrade it if need be."""
        store = cls(resolve(url))
        try:
            created = store.migrate()
        except BaseException:
            store.close()
            raise
        if created and announce:
            announce(f"Opened a new {store.name}. It knows of no earlier spending.")
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def history(
        self,
        monitor: str | None = None,
        statuses: Collection[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[Result]:
        """Results in the order stored. `since` is included and `until` is not."""
        results = tables.results.c
        query = select(results.body).order_by(results.id)
        if monitor is not None:
            query = query.where(results.monitor == monitor)
        if statuses:
            query = query.where(results.status.in_([str(status) for status in statuses]))
        if since:
            query = query.where(results.audited_at >= since)
        if until:
            query = query.where(results.audited_at < until)
        with self.reading() as db:
            return [Result.model_validate(body) for body in db.scalars(query)]

    def timeline(self, monitor: str) -> list[Result]:
        """The result that stands for each window, in window order, then `stale` if it is the newest."""
        query = select(tables.results).filter_by(monitor=monitor).order_by(tables.results.c.id)
        with self.reading() as db:
            rows = db.execute(query).all()
        # A refused rerun does not hide the verdict that was drawn before it.
        ranked = sorted(rows, key=lambda row: row.draw is not None)
        standing = {row.subject or row.id: row for row in ranked if row.status != Status.STALE}
        ordered = sorted(
            standing.values(),
            key=lambda row: (row.window_start or 0, natural_order(row.window_label), row.id),
        )
        stale = [row for row in rows[-1:] if row.status == Status.STALE]
        return [Result.model_validate(row.body) for row in ordered + stale]

    def budgets(self) -> list[Budget]:
        users = union(
            select(tables.entries.c.dataset, tables.entries.c.monitor),
            select(tables.monitors.c.dataset, tables.monitors.c.name),
        )
        budgets = []
        with self.reading() as db:
            pairs = db.execute(users).all()
            for name, _, protects in sorted(db.execute(select(tables.datasets))):
                cap, spent = ledger.balance(db, name) or ledger.unknown(name)
                monitors = sorted(monitor for dataset, monitor in pairs if dataset == name and monitor)
                amounts = {"cap": cap, "spent": spent, "left": cap - spent}
                budgets.append(Budget(dataset=name, protects=protects, monitors=monitors, **amounts))
        return budgets

    def entries(self, dataset: str | None = None) -> list[Entry]:
        """Every charge, change of cap and accepted reference, oldest first."""
        log = tables.entries.c
        unfinished = log.draw.is_not(None) & tables.results.c.id.is_(None) & tables.profiles.c.draw.is_(None)
        query = (
            select(tables.entries, log.made_at.label("at"), unfinished.label("unfinished"))
            .outerjoin(tables.results, tables.results.c.draw == log.draw)
            .outerjoin(tables.profiles, tables.profiles.c.draw == log.draw)
            .order_by(log.id)
        )
        if dataset is not None:
            query = query.where(log.dataset == dataset)
        with self.reading() as db:
            settings = {digest: body for digest, body in db.execute(select(tables.settings))}  # noqa: C416
            return [
                Entry(**{**row, "window": row["window_label"], "settings": settings.get(row["settings"])})
                for row in db.execute(query).mappings()
            ]

    def monitors(self) -> list[MonitorState]:
        query = select(tables.monitors, tables.settings.c.body).join(tables.settings)
        with self.reading() as db:
            states = [
                MonitorState(**{**row, "settings": row["body"]}) for row in db.execute(query).mappings()
            ]
        return sorted(states, key=lambda state: state.name)


def natural_order(label: str | None) -> list[tuple[int, str]]:
    """Runs of digits compare as numbers."""
    parts = re.split(r"([0-9]+)", label or "")
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else (0, part) for i, part in enumerate(parts)]
