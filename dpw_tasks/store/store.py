"""Open a store, and read it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import Self

from sqlalchemy import URL, ColumnElement, Connection, Row, Select, select, union

from dpw_tasks.config.model import MODEL
from dpw_tasks.drift_state import StandingDrift
from dpw_tasks.labels import label_order
from dpw_tasks.results import Result, Status
from dpw_tasks.store import drifts, journal, ledger, sources, tables
from dpw_tasks.store.address import resolve
from dpw_tasks.store.database import Database
from dpw_tasks.store.views import Budget, Entry, MonitorState
from dpw_tasks.windows import label_pattern

_PAGE = 500
_SUPERSEDED = "The window's rows changed after this audit, so its result no longer stands."
_ELSEWHERE = "This result is of another source than the one that the monitor last read."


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

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Once the transaction is committed, its charges are copied to this machine's journal."""
        with super().writing() as db:
            yield db
            charges = journal.unseen(db) if self._migrated else []
        journal.add(charges)

    def is_behind(self) -> bool:
        """Whether it lacks charges that this machine has seen in it."""
        with self.reading() as db:
            if not journal.is_behind(db):
                return False
        with self.writing() as db:
            return journal.is_behind(db)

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
        return list(self.results(monitor, statuses, since, until))

    def results(
        self,
        monitor: str | None = None,
        statuses: Collection[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        windows: Callable[[str | None], bool] | None = None,
        newest: int | None = None,
    ) -> Iterator[Result]:
        """Results in the order stored, or the `newest` so many. `since` is included and `until` is not."""
        results = tables.results.c
        query = select(results.id, results.window_label)
        if monitor is not None:
            query = query.where(results.monitor == monitor)
        if statuses:
            query = query.where(results.status.in_([str(status) for status in statuses]))
        if since:
            query = query.where(results.audited_at >= since)
        if until:
            query = query.where(results.audited_at < until)
        with self.reading() as db:
            rows = db.execute(query.order_by(results.id.desc()).limit(None if windows else newest))
            wanted = (row.id for row in rows if windows is None or windows(row.window_label))
            ids = list(islice(wanted, newest))
        return self._results_by_id(ids[::-1])

    def _results_by_id(self, ids: Sequence[int]) -> Iterator[Result]:
        results, monitors = tables.results.c, tables.monitors.c
        query = (
            select(*results["id", "body", "remarks"], tables.draws.c.superseded, tables.draws.c.of_frame)
            .add_columns((results.source != monitors.source).label("elsewhere"))
            .outerjoin(tables.draws, tables.draws.c.id == results.draw)
            .outerjoin(tables.monitors, monitors.name == results.monitor)
        )
        for row in self._pages(query, results.id, ids):
            notes = [*row.body["notes"], *(row.remarks or ())]
            notes += [_SUPERSEDED] if row.superseded and not row.of_frame else []
            notes += [_ELSEWHERE] if row.elsewhere else []
            yield Result.model_validate(row.body | {"notes": notes})

    def _pages(self, query: Select, key: ColumnElement[int], ids: Sequence[int]) -> Iterator[Row]:
        """A few at a time, with no transaction open in between, so that a slow reader holds up no audit."""
        for start in range(0, len(ids), _PAGE):
            page = ids[start : start + _PAGE]
            with self.reading() as db:
                rows = {row.id: row for row in db.execute(query.where(key.in_(page)))}
            yield from map(rows.__getitem__, page)

    def timeline(self, monitor: str, last: int | None = None) -> list[Result]:
        """The result that stands for each window, or the `last` so many, in window order.

        They are those of the source that the monitor last read. Then `stale`, if it is the newest.
        """
        standing, stale = self._standing(monitor)
        return list(self._results_by_id([row.id for row in standing[-last if last else 0 :] + stale]))

    def window_statuses(self, monitor: str) -> Counter[str]:
        """How many windows of the timeline have each status."""
        return Counter(row.status for row in self._standing(monitor)[0] if row.window_label is not None)

    def _standing(self, monitor: str) -> tuple[list[Row], list[Row]]:
        with self.reading() as db:
            rows = rows_of_last_source(db, monitor)
        ranked = sorted(rows, key=verdict_stands)
        standing = {row.key or row.id: row for row in ranked if row.status != Status.STALE}
        return sorted(standing.values(), key=window_order), [
            row for row in rows[-1:] if row.status == Status.STALE
        ]

    def latest(self, monitor: str) -> Result | None:
        return next(reversed(self.timeline(monitor, last=1)), None)

    def standing_drift(self, monitor: str) -> StandingDrift | None:
        """The drift that no evidence has yet ended, and nobody has accepted."""
        with self.reading() as db:
            return drifts.standing(db, monitor, sources.last_read(db, monitor))

    def columns(self, monitor: str | None = None) -> list[str]:
        """Every column that was ever audited, and that of a model."""
        used = select(tables.draws.c.settings).filter_by(**({"monitor": monitor} if monitor else {}))
        query = select(tables.settings.c.body).where(tables.settings.c.digest.in_(used))
        with self.reading() as db:
            counted = ([*body["columns"], *[MODEL] * ("model" in body)] for body in db.scalars(query))
            return sorted({name for names in counted for name in names})

    def budgets(self) -> list[Budget]:
        users = union(
            select(tables.entries.c.dataset, tables.entries.c.monitor),
            select(tables.monitors.c.dataset, tables.monitors.c.name),
        )
        behind = self.is_behind()
        with self.reading() as db:
            pairs = db.execute(users).all()
            return [
                self.ledger.budget(
                    db, name, sorted(u for dataset, u in pairs if dataset == name and u), behind
                )
                for name in sorted(db.scalars(select(tables.datasets.c.name)))
            ]

    def entries(self, dataset: str | None = None) -> list[Entry]:
        return list(self.log(dataset))

    def log(self, dataset: str | None = None, newest: int | None = None) -> Iterator[Entry]:
        """Every charge and every decision, or the `newest` so many, oldest first."""
        log = tables.entries.c
        unfinished = log.draw.is_not(None) & tables.results.c.id.is_(None) & tables.summaries.c.draw.is_(None)
        for stored in (tables.counts, tables.discoveries):
            unfinished &= ~select(stored).where(stored.c.draw == log.draw).exists()
        query = (
            select(tables.entries, log.made_at.label("at"), unfinished.label("unfinished"))
            .outerjoin(tables.results, tables.results.c.draw == log.draw)
            .outerjoin(tables.summaries, tables.summaries.c.draw == log.draw)
        )
        wanted = select(log.id).filter_by(**({} if dataset is None else {"dataset": dataset}))
        with self.reading() as db:
            ids = db.scalars(wanted.order_by(log.id.desc()).limit(newest)).all()
            settings = {digest: body for digest, body in db.execute(select(tables.settings))}  # noqa: C416
        for row in self._pages(query, log.id, ids[::-1]):
            facts = {"window": row.window_label, "settings": settings.get(row.settings)}
            yield Entry(**{**row._mapping, **facts, "periods": (row.extent or {}).get("periods", [])})

    def monitors(self) -> list[MonitorState]:
        query = select(tables.monitors, tables.settings.c.body).join(tables.settings)
        with self.reading() as db:
            states = [
                MonitorState(**{**row, "settings": row["body"]}) for row in db.execute(query).mappings()
            ]
        return sorted(states, key=lambda state: state.name)


def rows_of_last_source(db: Connection, monitor: str, *columns: ColumnElement) -> Sequence[Row]:
    """A row for each result of the source that the monitor last read, in the order stored."""
    results = tables.results.c
    names = ("id", "key", "status", "draw", "window_start", "window_label")
    query = (
        select(*results[names], tables.draws.c.superseded, *columns)
        .outerjoin_from(tables.results, tables.draws)
        .where(results.monitor == monitor, results.source == sources.last_read(db, monitor))
    )
    return db.execute(query.order_by(results.id)).all()


def verdict_stands(row: Row) -> bool:
    """A verdict outranks any later refusal of its window, until the window's rows change."""
    return row.draw is not None and not row.superseded


def window_order(row: Row) -> tuple[object, ...]:
    """A label with no number in it, such as `unknown`, is not the latest of a numbered series."""
    if row.window_start is not None:
        return True, row.window_start, ([], ""), row.id
    label = row.window_label or ""
    return "#" in label_pattern(label), 0, label_order(label), row.id
