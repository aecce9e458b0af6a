"""Discovery as a charged release, in the order of an audit: read, charge, draw, record.

`monitor` is the one that will be written, before its columns are known. It reads the table in the same way,
so the charge falls where that monitor's own will, and adds up with them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_UP, Decimal
from fractions import Fraction
from statistics import median_high
from typing import TypeVar

from sqlalchemy import Connection

from dpw_tasks.config import Monitor
from dpw_tasks.discovered import Costs, Discovery, Sought
from dpw_tasks.engine import budgets, pacing
from dpw_tasks.engine.discovery.costs import Room
from dpw_tasks.engine.discovery.windows import Look, first_look, second_look
from dpw_tasks.engine.hooks import Hooks
from dpw_tasks.engine.inputs import OpenTable
from dpw_tasks.engine.signals import stop_deferred
from dpw_tasks.errors import Fault, InputError
from dpw_tasks.privacy.definitions import Measure
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.store import Store, discoveries, draws, ledger
from dpw_tasks.store.amounts import as_decimal, as_delta, as_text, rounded
from dpw_tasks.store.ledger import Charge, OverBudget
from dpw_tasks.store.settings import Settings, digest
from dpw_tasks.store.terms import PERIOD_NAMES, Terms
from dpw_tasks.store.views import EntryKind
from dpw_tasks.wording import counted

T = TypeVar("T")

_AFRESH = "If its rows are others by now, another --epsilon pays for a new look."
_COUNT_SHARE = Fraction(1, 25)
_FEWEST_ROWS = 50  # in a window
_FOR_A_GATE = 30  # a window's rows, times the epsilon of a quarter of an audit
_LEAST_DELTA = Fraction(1, 10**13)  # for a column: OpenDP cannot show that a threshold costs much less
# Rows are sampled to bound memory, but never so few that the noise would matter, unless it would run out.
_SAMPLE_ROWS, _AMPLE, _MOST_CELLS = 150_000, 15_000, 25_000_000


@dataclass(frozen=True)
class Question:
    """What discovery is asked."""

    monitor: Monitor
    first: str  # the label of the first window to read
    sought: Mapping[str, Sought]
    epsilon: Decimal | None  # the most that it spends. None: a modest share, and audits are paced
    delta: Decimal
    history: bool  # whether the monitor will learn what is usual, and so release no reference


def discover(
    asked: Question, table: OpenTable, store: Store, hooks: Hooks, dry_run: bool
) -> Discovery | None:
    """A repeat spends nothing. A dry run returns None."""
    dataset = asked.monitor.dataset
    waiting = f"Waiting for another discovery in {dataset} to end."
    with store.locked(f"discover {dataset}", lambda: hooks.announce(waiting)):
        run = _Discovery(asked, table, store, hooks)
        if found := run.replay():
            return None if dry_run else found
        try:
            costs_for = run.plan()
            return None if dry_run else run.draw(costs_for)
        except OverBudget as refusal:
            raise InputError(f"{refusal} Or ask for less.") from None


def _merged(first: Discovery, second: Discovery | None) -> Discovery:
    known = {name: c for name, c in (second.columns if second else {}).items() if not c.is_unknown}
    return first.model_copy(update={"columns": first.columns | known})


class _Discovery:
    def __init__(self, asked: Question, table: OpenTable, store: Store, hooks: Hooks) -> None:
        self._asked, self._monitor, self._table = asked, asked.monitor, table
        self._store, self._hooks, self._terms = store, hooks, Terms.of(asked.monitor)
        windowed, data = table.windowed, asked.monitor.data
        self._windows, first = windowed.windows, windowed.index(asked.first)
        windowed.require_readable([first])
        self._first = self._windows[first]
        self._later = [first] + [
            index
            for index in range(first + 1, len(self._windows))
            if self._windows[index].complete and index not in windowed.unreadable
        ]
        rows = [table.extents.sources, table.extents.key_of(self._first).key, data.unit and data.unit.column]
        amounts = [asked.epsilon and as_text(asked.epsilon), as_text(asked.delta)]
        what = [*amounts, {name: sought.model_dump() for name, sought in asked.sought.items()}]
        if asked.history and data.unit:  # which changes what an audit may cost
            what.append("history")
        self._key = digest(["discovery", self._monitor.dataset, data.hide_membership, rows, what])
        self._second_key = digest([self._key, "second look"])

    def replay(self) -> Discovery | None:
        with self._store.reading() as db:
            found, second = (discoveries.stored(db, key) for key in (self._key, self._second_key))
        if found is None:
            return None
        changed = not self._monitor.data.hide_membership and found.rows != self._first.rows
        self._hooks.announce(
            "This discovery is in the store already, so it is replayed at no cost. "
            + "The window's row count has changed since. " * changed
            + _AFRESH
        )
        return _merged(found, second)

    def _charge(self, indexes: Sequence[int], amount: Fraction, delta: Decimal | int = 0) -> Charge:
        return replace(self._table.extents.charge(indexes, amount), delta=Fraction(delta))

    def _sizes(self, counted_first: int) -> list[int]:
        """Where membership is hidden, the later windows are taken to be like the first."""
        hidden = self._monitor.data.hide_membership
        return [counted_first if hidden else self._windows[index].rows for index in self._later]

    def _needed(self, epsilon: Decimal | None) -> int:
        """The rows that all the columns need together. If `epsilon` is None, at an epsilon of 1."""
        measure = self._terms.measure
        at_one = measure.epsilon(
            Fraction(sum(measure.cost(s.rows_needed) for s in self._asked.sought.values()))
        )
        return math.ceil(at_one / (self._terms.one_draw(epsilon) if epsilon else 1))

    def _look(self, rows: int, epsilon: Decimal) -> Look:
        look = first_look(self._later, self._sizes(rows), self._needed(epsilon), self._asked.history)
        # Each person gives one row, so reading more windows would leave few rows in those that set bounds.
        return replace(look, read=look.learnt) if self._monitor.data.unit else look

    def _span(self, indexes: Sequence[int]) -> str:
        first, last = (self._windows[indexes[end]].label for end in (0, -1))
        return f"window {first}" if len(indexes) == 1 else f"{len(indexes)} windows from {first} to {last}"

    def _delta(self, account: ledger.Account) -> Decimal:
        """Under zCDP the delta that is given is the dataset's, and discovery may spend only its own part."""
        delta, least = self._asked.delta, _LEAST_DELTA * len(self._asked.sought)
        if delta and self._terms.measure is Measure.ZCDP:
            return min(delta, as_decimal(account.delta_left if account.delta_left >= least else Fraction(0)))
        if 0 < delta < least:
            raise InputError(
                f"--delta is too small to share among these columns: give {as_delta(least)} or more."
            )
        return delta

    def _room(self, account: ledger.Account) -> Room:
        monitor, history, terms = self._monitor, self._asked.history, account.terms
        left = account.left_for(self._charge(self._later, terms.limit))
        if left <= 0:
            raise OverBudget(monitor.dataset, f"These rows have spent the whole cap of {monitor.dataset}.")
        audits = sum(window.complete for window in self._windows) - (not history)
        audits = pacing.audits_in(terms.per, Settings(monitor).body) if terms.per else audits
        return Room(terms, left, len(self._asked.sought), audits if monitor.data.unit else None, history)

    def plan(self) -> Callable[[int], Costs]:
        """Make the checks that cost nothing. Returns the cost, as a function of the first window's rows."""
        asked, monitor, rows = self._asked, self._monitor, self._first.rows
        accounts = budgets.copy_accounts(self._store, monitor, extents=self._table.extents)
        account, unit, epsilon = accounts[monitor.dataset], monitor.data.unit, asked.epsilon
        notes = [*self._table.windowed.notes, *budgets.budget_notes(monitor, accounts)]
        with self._store.reading() as db:
            notes.append(budgets.new_source_note(db, monitor, self._table.extents, account) or "")
            unfinished = draws.attempts(db, monitor.dataset, self._key)
        delta, terms = self._delta(account), account.terms
        ledger.price(
            [self._charge(self._later, terms.amount(epsilon) if epsilon else Fraction(0), delta)], accounts
        )
        room = self._room(account)
        wanted = None if monitor.data.hide_membership else 2 * self._needed(None) / max(rows, 1)

        def costs_for(rows: int) -> Costs:
            return room.given(epsilon, delta, rows) if epsilon else room.paced(delta, wanted)

        costs = costs_for(rows)
        where = f"window {self._first.label} and the later ones that it needs"
        if not monitor.data.hide_membership:
            self._require_rows(rows, costs, "Nothing was spent.")
            where = self._span(self._look(rows, costs.epsilon).read)
        if unfinished:
            notes.append("An earlier discovery was charged and stored nothing. That charge stays spent.")
        if epsilon and costs.epsilon < epsilon:
            notes.append(
                f"Epsilon {as_text(epsilon)} would leave too little under the cap for the monitor, so "
                "discovery spends less."
            )
        notes.append(
            f"Discovering {counted(len(asked.sought), 'column')} costs each "
            f"{'person in' if unit else 'row of'} {where} epsilon {as_text(costs.epsilon)}"
            + (f" and delta {as_delta(costs.delta)}" if costs.delta else "")
            + ("" if asked.history else f" now, and the reference up to {as_text(costs.release)} later")
            + f". They have {as_text(min(terms.epsilon(room.left), terms.cap))} left of the cap of "
            f"{as_text(terms.cap)}{f' a {PERIOD_NAMES[terms.per]}' if terms.per else ''} on the dataset "
            f"{monitor.dataset}."
        )
        for note in filter(None, notes):
            self._hooks.announce(note)
        return costs_for

    def _require_rows(self, rows: int, costs: Costs, spent: str) -> None:
        """The monitor's windows must be large enough to test, and together large enough to learn from."""
        sizes, columns = self._sizes(rows), counted(len(self._asked.sought), "column")
        usual, needed = median_high(sizes) if self._asked.history else rows, self._needed(costs.epsilon)
        gate = self._terms.measure.part(costs.for_noise, 0.25)
        if usual < (fewest := max(math.ceil(_FOR_A_GATE / gate), _FEWEST_ROWS)):
            which = "The windows have" if self._asked.history else f"Window {self._first.label} has"
            raise InputError(
                f"{which} too few rows to be tested at epsilon {as_text(costs.audit)}: a window needs "
                f"{fewest:,}. {spent} Make the windows longer with --every, or spend more."
            )
        if sum(sizes) < needed:
            enough = rounded(Fraction(costs.epsilon) * needed / sum(sizes), 2, ROUND_UP)
            raise InputError(
                f"From {self._first.label} on, the table has too few rows for {columns} at "
                f"epsilon {as_text(costs.epsilon)}: they need {needed:,}. {spent} Choose fewer columns with "
                f"--column, or spend more: --epsilon {as_text(enough)}, under a cap of at least twice that."
            )

    def draw(self, costs_for: Callable[[int], Costs]) -> Discovery:
        rows, costs = self._first.rows, costs_for(self._first.rows)
        amount = self._terms.amount(costs.epsilon)
        if self._monitor.data.hide_membership:
            rows, spent = self._count(_COUNT_SHARE * amount)
            costs, amount = costs_for(rows), amount * (1 - _COUNT_SHARE)
            self._require_rows(rows, costs, spent)
        look, facts = self._look(rows, costs.epsilon), Discovery(costs=costs, rows=rows, columns={})
        found = self._release(look, self._asked.sought, self._charge(look.read, amount, costs.delta), facts)
        try:
            return _merged(found, self._look_again(look, found, amount))
        except OverBudget:  # another monitor has spent on the later windows
            return found
        except InputError as error:  # whose exit code would promise that nothing was spent
            raise Fault(f"{error} What discovery was charged stays spent.") from None

    def _look_again(self, first: Look, found: Discovery, amount: Fraction) -> Discovery | None:
        unknown = {name: self._asked.sought[name] for name, c in found.columns.items() if c.is_unknown}
        look = second_look(self._later, first)
        if not (unknown and look.read) or self._monitor.data.unit:  # a person would pay twice
            return None
        second = self._release(look, unknown, self._charge(look.read, amount), found)
        self._hooks.announce(
            f"Those rows said too little of {', '.join(unknown)}. So the rows of {self._span(look.read)} "
            f"paid epsilon {as_text(self._terms.epsilon(amount))} for another look. No row has paid twice."
        )
        return second

    def _release(
        self, look: Look, sought: Mapping[str, Sought], charge: Charge, facts: Discovery
    ) -> Discovery:
        from dpw_tasks.counting.discovery.sample import read_sample
        from dpw_tasks.measure.discovery import release_discovery

        ample = int(_AMPLE * len(sought) / self._terms.measure.epsilon(charge.amount))
        most = min(max(_SAMPLE_ROWS, ample), _MOST_CELLS // len(sought))
        sample = read_sample(self._table.windowed, look.read, look.learnt[-1], sought, most)

        def release(grant: Grant) -> Discovery:
            columns, pairs = release_discovery(sample, sought, grant, self._monitor.data.hide_membership)
            last = self._windows[look.learnt[-1]].label
            return facts.model_copy(update={"columns": columns, "pairs": tuple(pairs), "last": last})

        key = self._key if look.read[0] == self._later[0] else self._second_key
        return self._paid_for("discover", key, look.read, charge, release, discoveries.save)

    def _count(self, amount: Fraction) -> tuple[int, str]:
        """A charge of its own, so that a window that proves too small has lost no more. Also what it cost."""
        from dpw_tasks.measure.row_counts import release_row_counts

        first = self._later[:1]

        def release(grant: Grant) -> dict[str, tuple[int, float]]:
            return {self._key: release_row_counts(self._table.windowed, first, grant)[0]}

        with self._store.reading() as db:
            known = draws.noised_counts(db, self._monitor.dataset).get(self._key)
        if known:
            return known[0], f"An earlier noised count says so, and nothing more was spent. {_AFRESH}"
        counts = self._paid_for("count", None, first, self._charge(first, amount), release, draws.save_counts)
        spent = (
            f"A noised count says so, and only its epsilon {as_text(self._terms.epsilon(amount))} was spent."
        )
        return counts[self._key][0], spent

    def _paid_for(
        self,
        kind: EntryKind,
        key: str | None,
        indexes: Sequence[int],
        charge: Charge,
        release: Callable[[Grant], T],
        save: Callable[[Connection, int, T], None],
    ) -> T:
        """The draw is claimed in the dataset's name, since any monitor of it may replay what is saved."""
        monitor, windows = self._monitor, [self._windows[index] for index in indexes]
        with stop_deferred():
            with self._store.writing() as db:
                news, settings = budgets.open_budgets(db, monitor), Settings(monitor).save(db)
                attempt = 1 + draws.attempts(db, monitor.dataset, key)
                draw = draws.claim(db, monitor.dataset, key, attempt, windows[0].rows, settings)
                grant = self._store.ledger.charge(
                    db,
                    [charge],
                    kind,
                    monitor=monitor.name,
                    window_label=" to ".join(dict.fromkeys(str(windows[end].label) for end in (0, -1))),
                    draw=draw,
                    settings=settings,
                    reason=f"for a starter of {counted(len(self._asked.sought), 'column')}",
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
