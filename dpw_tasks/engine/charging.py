"""Pay for a plan's draws, and store those that are no result. Each method is one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from dpw_tasks.engine import budgets
from dpw_tasks.engine.counts import Count
from dpw_tasks.engine.inputs import release_key
from dpw_tasks.engine.planning import Item, Plan
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.store import Store, draws, summaries
from dpw_tasks.store.views import EntryKind
from dpw_tasks.summary import Summary


class Charger:
    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan, inputs = store, plan, plan.inputs
        self._inputs, self._monitor, self._settings = inputs, inputs.monitor, inputs.settings
        self.charged = bool(inputs.table.fresh)  # counts that were paid for under an earlier plan

    @contextmanager
    def _charging(self) -> Iterator[Connection]:
        with self._store.writing() as db:
            if not self.charged:  # another monitor's first charge may have fixed how the rows are dated
                budgets.require_promise(db, self._monitor)
            yield db
        self.charged = True

    def charge(self, item: Item, rows: int, kind: EntryKind = "audit") -> tuple[int, Grant]:
        """Claim a draw and pay for it, or raise `OverBudget`. The grant leaves only after the commit."""
        name, window, settings = self._monitor.name, item.window, self._settings.digest
        reference, again = self._inputs.reference.words(item.index), window.key in self._plan.claimed
        read = {
            "source": self._inputs.source,
            "of_frame": bool(self._monitor.data.frame),
            "files": self._inputs.file_digests.get(item.index or 0),
        }
        with self._charging() as db:
            # The store refuses this attempt if another run has claimed it since the plan was made.
            attempt = 1 + self._plan.attempts.get(window.key, 0)
            draw = draws.claim(db, name, window.key, attempt, rows, settings, **read)
            grant = self._store.ledger.charge(
                db,
                item.charges,
                "rerun" if again and kind == "audit" and not item.first_draw else kind,
                monitor=name,
                window_label=window.label,
                draw=draw,
                settings=settings,
                reason=f"{'for' if kind == 'release' else 'against'} {reference}"
                + ", once its labels were due" * bool(item.first_draw),
            )
        return draw, grant

    def charge_count(self, count: Count) -> tuple[int, Grant]:
        """As `charge`. A count claims no key: one that a crash has lost is paid for again."""
        name, settings = self._monitor.name, self._settings.digest
        facts = {"monitor": name, "window_label": count.label, "settings": settings, "reason": count.reason}
        with self._charging() as db:
            draw = draws.claim(db, name, None, 1, 0, settings)
            grant = self._store.ledger.charge(db, count.charges, "count", draw=draw, **facts)
        return draw, grant

    def save_counts(
        self, draw: int, count: Count, noised: list[tuple[int, float]]
    ) -> dict[str, tuple[int, float]]:
        windows = (count.table.windows[index] for index in count.indexes)
        keys = (self._inputs.table.count_key(self._monitor, count.table, window) for window in windows)
        by_key = dict(zip(keys, noised, strict=True))
        with self._store.writing() as db:
            draws.save_counts(db, draw, by_key)
        return by_key

    def save_release(self, draw: int, summary: Summary) -> Summary:
        windows = (self._inputs.windowed.windows[index] for index in self._inputs.reference.overlap)
        rows = {str(window.label): window.rows + window.left_out for window in windows}
        with self._store.writing() as db:
            summaries.save_release(db, draw, release_key(self._monitor), summary, rows)
        return summary
