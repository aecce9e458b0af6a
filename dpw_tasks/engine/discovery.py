"""Discovery as a charged release, in the order of an audit: read, charge, draw, record.

`monitor` is the one that will be written, before its columns are known. Its reference is the window to learn
from, so the charge falls where that monitor's own will, and adds up with them.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from fractions import Fraction
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from dpw_tasks.config import Monitor
from dpw_tasks.discovered import Costs, Discovery, Sought
from dpw_tasks.engine import budgets
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.inputs import design_of, open_with_counts, with_reference
from dpw_tasks.engine.signals import stop_deferred
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.store import Store, discoveries, draws, ledger
from dpw_tasks.store.amounts import as_decimal, as_delta, as_text
from dpw_tasks.store.ledger import OverBudget
from dpw_tasks.store.settings import Settings, digest
from dpw_tasks.store.views import EntryKind
from dpw_tasks.wording import counted

T = TypeVar("T")

_AFRESH = "If its rows are others by now, another --epsilon pays for a new look."
_COUNT_SHARE = Fraction(1, 25)
_FEWEST_ROWS = 50
_LEAST_DELTA = Fraction(1, 10**13)  # for a column: OpenDP cannot show that a threshold costs much less
# Rows times epsilon for each column, with which a reference's noise hides little; and the most that it may
# cost to get there, in multiples of discovery's epsilon.
_FOR_A_REFERENCE, _DEAREST_REFERENCE = 1000, 3
_MOST_AUDITS_PLANNED = 12  # with `unit`: to share the cap among more would leave each audit blind
# Rows are sampled to bound memory, but never so few that the noise would matter, unless it would run out.
_SAMPLE_ROWS, _AMPLE, _MOST_CELLS = 100_000, 5_000, 50_000_000


def _two_digits(amount: Fraction, rounding: str = ROUND_DOWN) -> Decimal:
    return Context(prec=2, rounding=rounding).divide(amount.numerator, amount.denominator)


@dataclass(frozen=True)
class _Room:
    """What the window's rows have left under the cap, and what must fit into it."""

    left: Fraction
    columns: int
    audits: int | None  # the windows that wait, if their charges add to discovery's, as they do with `unit`

    def costs(self, epsilon: Decimal, delta: Decimal, rows: int) -> Costs:
        """An audit costs as discovery does. The reference may cost more: its noise is in every audit."""
        parts = 2 if self.audits is None else 3
        if self.left - Fraction(epsilon) < Fraction(epsilon) * (parts - 1) / 4:
            epsilon = _two_digits(self.left / parts)
        left = self.left - Fraction(epsilon)
        clear = _two_digits(Fraction(_FOR_A_REFERENCE * self.columns, max(rows, 1)), ROUND_UP)
        wanted = max(epsilon, min(clear, _DEAREST_REFERENCE * epsilon, _two_digits(left * 2 / 3)))
        if self.audits is None:
            return Costs(epsilon=epsilon, delta=delta, release=min(wanted, as_decimal(left)), audit=epsilon)
        release = min(wanted, _two_digits(left / 3))
        left -= Fraction(release)
        audit = min(epsilon, _two_digits(left / min(max(self.audits, 1), _MOST_AUDITS_PLANNED)))
        return Costs(
            epsilon=epsilon, delta=delta, release=release, audit=audit, audits=left // Fraction(audit)
        )


def discover(
    monitor: Monitor, sought: Mapping[str, Sought], delta: Decimal, store: Store, hooks: Hooks, dry_run: bool
) -> Discovery | None:
    """Spends at most `test.epsilon`, and nothing on a repeat. A dry run returns None."""
    waiting = f"Waiting for another discovery in {monitor.dataset} to end."
    with store.locked(f"discover {monitor.dataset}", lambda: hooks.announce(waiting)):
        run = _Discovery(monitor, sought, delta, store, hooks)
        if found := run.replay():
            return None if dry_run else found
        try:
            room = run.plan()
            return None if dry_run else run.draw(room)
        except OverBudget as refusal:
            raise InputError(f"{refusal} Or ask for less.") from None


class _Discovery:
    def __init__(
        self, monitor: Monitor, sought: Mapping[str, Sought], delta: Decimal, store: Store, hooks: Hooks
    ) -> None:
        self._monitor, self._sought, self._delta, self._store, self._hooks = (
            monitor,
            sought,
            delta,
            store,
            hooks,
        )
        inputs = with_reference(monitor, design_of(monitor), open_with_counts(monitor, store, hooks), hooks)
        self._inputs, self._index = inputs, inputs.windowed.index(monitor.reference.window)
        self._window = inputs.windowed.windows[self._index]
        inputs.windowed.require_readable([self._index])
        self._charge = inputs.extents.charge([self._index], monitor.test.epsilon)
        data, unit = monitor.data, monitor.data.unit
        rows = [inputs.extents.sources, inputs.subjects[self._index].key, unit and unit.column]
        asked = [
            as_text(monitor.test.epsilon),
            as_text(delta),
            {k: v.model_dump() for k, v in sought.items()},
        ]
        self._subject = digest(["discovery", monitor.dataset, data.hide_membership, rows, asked])

    def replay(self) -> Discovery | None:
        with self._store.reading() as db:
            found = discoveries.stored(db, self._subject)
        if found:
            changed = not self._monitor.data.hide_membership and found.rows != self._window.rows
            self._hooks.announce(
                "This discovery is in the store already, so it is replayed at no cost. "
                + "The window's row count has changed since. " * changed
                + _AFRESH
            )
        return found

    def plan(self) -> _Room:
        """Refuse what can be refused for free, and say what the rest will cost."""
        monitor, inputs = self._monitor, self._inputs
        if 0 < self._delta < (least := _LEAST_DELTA * len(self._sought)):
            raise InputError(
                f"--delta is too small to share among these columns: give {as_delta(least)} or more."
            )
        accounts = budgets.copy_accounts(self._store, monitor)
        account, charge = accounts[monitor.dataset], replace(self._charge, delta=Fraction(self._delta))
        with self._store.reading() as db:
            notes = [*inputs.notes, *budgets.budget_notes(db, monitor, accounts)]
            notes.append(budgets.new_source_note(db, monitor, inputs.extents, account) or "")
            unfinished = draws.attempts(db, monitor.dataset, self._subject)
        ((extent, _),) = ledger.price([charge], accounts)
        # A charge of the whole cap makes these rows the most charged, and so shows what they have spent.
        left = 2 * account.cap - account.spending.spent_with(extent, account.cap)
        room = _Room(left, len(self._sought), len(inputs.auditable()) if monitor.data.unit else None)
        costs = room.costs(monitor.test.epsilon, self._delta, self._window.rows)
        if not monitor.data.hide_membership:
            self._require_rows(self._window.rows, costs, "Nothing was spent.")
        if unfinished:
            notes.append("An earlier discovery was charged and stored nothing. That charge stays spent.")
        if costs.epsilon < monitor.test.epsilon:
            notes.append(
                f"Epsilon {as_text(monitor.test.epsilon)} would leave too little under the cap for the "
                "monitor's reference, so discovery spends less."
            )
        delta = f" and delta {as_delta(costs.delta)}" if costs.delta else ""
        notes.append(
            f"Discovering {counted(len(self._sought), 'column')} costs each "
            f"{'person' if monitor.data.unit else 'row'} of window {self._window.label} epsilon "
            f"{as_text(costs.epsilon)}{delta} now, and the reference up to {as_text(costs.release)} later. "
            f"They have {as_text(left)} left of the cap of {as_text(account.cap)} on the dataset "
            f"{monitor.dataset}."
        )
        for note in filter(None, notes):
            self._hooks.announce(note)
        return room

    def _require_rows(self, rows: int, costs: Costs, spent: str) -> None:
        at_one = sum(sought.rows_needed for sought in self._sought.values())
        needed = max(math.ceil(max(at_one / costs.epsilon, 120 / costs.audit)), _FEWEST_ROWS)
        if rows >= needed:
            return
        ways = ["Name a larger window, with --discover or --every"]
        ways += ["choose fewer columns with --column"] * (len(self._sought) > 1)
        if rows >= _FEWEST_ROWS:
            enough = _two_digits(Fraction(costs.epsilon) * needed / rows, ROUND_UP)
            ways.append(f"spend more: --epsilon {as_text(enough)}, under a cap of at least twice that")
        raise InputError(
            f"Window {self._window.label} has too few rows for {counted(len(self._sought), 'column')} at "
            f"epsilon {as_text(costs.epsilon)}: they need {needed:,}. {spent} {'; or '.join(ways)}."
        )

    def draw(self, room: _Room) -> Discovery:
        from dpw_tasks.counting.discovery.cells import read_cells
        from dpw_tasks.measure.discovery import release_discovery

        sought, rows = self._sought, self._window.rows
        costs_for = partial(room.costs, self._monitor.test.epsilon, self._delta)
        epsilon = Fraction(costs_for(rows).epsilon)
        most = min(max(_SAMPLE_ROWS, int(_AMPLE * len(sought) / epsilon)), _MOST_CELLS // len(sought))
        cells = read_cells(self._inputs.windowed, self._index, sought, most)
        if self._monitor.data.hide_membership:
            rows, spent = self._count(_COUNT_SHARE * epsilon)
            self._require_rows(rows, costs_for(rows), spent)
            epsilon *= 1 - _COUNT_SHARE

        def release(grant: Grant) -> Discovery:
            columns = release_discovery(cells, sought, min(rows, most), grant)
            return Discovery(costs=costs_for(rows), rows=rows, columns=columns)

        return self._paid_for("discover", epsilon, Fraction(self._delta), release, discoveries.save)

    def _count(self, epsilon: Fraction) -> tuple[int, str]:
        """A charge of its own, so that a window that proves too small has lost no more. Also what it cost."""
        from dpw_tasks.measure.row_counts import release_row_counts

        def release(grant: Grant) -> dict[str, tuple[int, float]]:
            return {self._subject: release_row_counts(self._inputs.windowed, [self._index], grant)[0]}

        with self._store.reading() as db:
            known = draws.noised_counts(db, self._monitor.dataset).get(self._subject)
        if known:
            return known[0], f"An earlier noised count says so, and nothing more was spent. {_AFRESH}"
        rows, _ = self._paid_for("count", epsilon, Fraction(0), release, draws.save_counts)[self._subject]
        return rows, f"A noised count says so, and only its epsilon {as_text(epsilon)} was spent."

    def _paid_for(
        self,
        kind: EntryKind,
        epsilon: Fraction,
        delta: Fraction,
        release: Callable[[Grant], T],
        save: Callable[[Connection, int, T], None],
    ) -> T:
        """The draw is claimed in the dataset's name, since any monitor of it may replay what is saved."""
        monitor, subject = self._monitor, self._subject if kind == "discover" else None
        with stop_deferred():
            with self._store.writing() as db:
                news, settings = budgets.open_budgets(db, monitor), Settings(monitor).save(db)
                attempt = 1 + draws.attempts(db, monitor.dataset, subject)
                draw = draws.claim(db, monitor.dataset, subject, attempt, self._window.rows, settings)
                grant = self._store.ledger.charge(
                    db,
                    [replace(self._charge, epsilon=epsilon, delta=delta)],
                    kind,
                    monitor=monitor.name,
                    window_label=self._window.label,
                    draw=draw,
                    settings=settings,
                    reason=f"for a starter of {counted(len(self._sought), 'column')}",
                )
            try:
                with grant:
                    released = release(grant)
                with self._store.writing() as db:
                    save(db, draw, released)
            except InputError as error:  # whose exit code would promise that nothing was spent
                raise Fault(f"{error} What discovery was charged stays spent.") from None
        for line in news:
            self._hooks.announce(line)
        return released
