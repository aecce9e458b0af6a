"""An audit's writes to the store. Each public method is one transaction."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import Connection

from dpw_tasks.analysis.finding import Finding
from dpw_tasks.engine import budgets
from dpw_tasks.engine.changes import is_untouched
from dpw_tasks.engine.counts import Count
from dpw_tasks.engine.earlier import EarlierSummaries
from dpw_tasks.engine.following import Follower
from dpw_tasks.engine.inputs import release_key
from dpw_tasks.engine.new_columns import tell_of_new_columns
from dpw_tasks.engine.outcome import Outcome
from dpw_tasks.engine.planning import Item, Plan
from dpw_tasks.engine.pooling import AMPLE_ROWS, Block, Blocks, terms_of
from dpw_tasks.outputs.alert import Notice, alarms
from dpw_tasks.outputs.alert.notice import BUDGET, FAILED
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.results import Result, Status
from dpw_tasks.store import Store, draws, ledger, monitors, reserves, sources, summaries, window_files
from dpw_tasks.store.draws import Drawn
from dpw_tasks.store.views import EntryKind
from dpw_tasks.summary import Summary

_RERUN = "`dpw run --rerun` pays for a new draw."


class Recorder:
    def __init__(self, store: Store, plan: Plan, earlier: EarlierSummaries | None) -> None:
        self._store, self._plan, inputs = store, plan, plan.inputs
        self._inputs, self._monitor, self._settings = inputs, inputs.monitor, inputs.settings
        self._windows = inputs.windowed.windows
        self._source = inputs.source
        self.charged, self._follower = bool(inputs.table.fresh), Follower(inputs, earlier)
        self._budget_left: float | None = None
        with store.reading() as db:
            self._said = draws.last_notes(db, self._monitor.name, self._source)
        tested = (i for i in reversed(inputs.series.regular) if inputs.subjects[i].key in plan.claimed)
        self._newest = next(tested, 0)

    def begin(self, config: str | None) -> list[str]:
        """Returns what to announce."""
        with self._store.writing() as db:
            monitors.note_run(db, self._monitor, self._settings, config=config)
            self._note_source(db)
            self._supersede(db)
            news, table = budgets.open_budgets(db, self._monitor), self._inputs.extents.facts
            self._store.ledger.observe(db, self._monitor.dataset, table, monitor=self._monitor.name)
            return [*news, *tell_of_new_columns(db, self._inputs)]

    def _note_source(self, db: Connection) -> None:
        sources.register(db, self._inputs.table.location)
        if sources.last_read(db, self._monitor.name) not in ("", self._source):
            # The other source's drift may not hide this one's, and a quiet window here is no recovery there.
            alarms.end(db, self._monitor, ["drift"], tell=False)
        sources.set_last_read(db, self._monitor.name, self._source)

    def _supersede(self, db: Connection) -> None:
        """Mark the verdicts whose windows have changed. A frame replaces only those that it is tested for."""
        changes, planned = self._plan.changes, {item.index for item in self._plan.items}
        for index, reason in changes.reasons.items():
            claim = self._plan.claimed[self._inputs.subjects[index].key or ""]
            if not claim.superseded and (index in planned or not self._monitor.data.frame):
                draws.supersede(db, claim.draw, reason)
                reserves.give_up(db, [claim.draw])
        if changes.seen:
            window_files.save(db, self._monitor.name, self._source, changes.seen)

    def charge(self, item: Item, rows: int, kind: EntryKind = "audit") -> tuple[int, Grant]:
        """Claim a draw and pay for it, or raise `OverBudget`. The grant leaves only after the commit."""
        name, subject, settings = self._monitor.name, item.subject, self._settings.digest
        reference, again = self._inputs.reference.words(item.index), subject.key in self._plan.claimed
        read = {
            "source": self._source,
            "of_frame": bool(self._monitor.data.frame),
            "files": self._inputs.file_digests.get(item.index or 0),
        }
        with self._store.writing() as db:
            # The store refuses this attempt if another run has claimed it since the plan was made.
            attempt = 1 + self._plan.attempts.get(subject.key, 0)
            draw = draws.claim(db, name, subject.key, attempt, rows, settings, **read)
            grant = self._store.ledger.charge(
                db,
                item.charges,
                "rerun" if again and kind == "audit" else kind,
                monitor=name,
                window_label=subject.label,
                draw=draw,
                settings=settings,
                reason=f"{'for' if kind == 'release' else 'against'} {reference}",
            )
        self.charged = True
        return draw, grant

    def charge_count(self, count: Count) -> tuple[int, Grant]:
        """As `charge`. A count claims no subject: one that a crash has lost is paid for again."""
        name, settings = self._monitor.name, self._settings.digest
        facts = {"monitor": name, "window_label": count.label, "settings": settings, "reason": count.reason}
        with self._store.writing() as db:
            draw = draws.claim(db, name, None, 1, 0, settings)
            grant = self._store.ledger.charge(db, count.charges, "count", draw=draw, **facts)
        self.charged = True
        return draw, grant

    def counts(
        self, draw: int, count: Count, noised: list[tuple[int, float]]
    ) -> dict[str, tuple[int, float]]:
        windows = (count.table.windows[index] for index in count.indexes)
        keys = (self._inputs.table.count_key(self._monitor, count.table, window) for window in windows)
        by_key = dict(zip(keys, noised, strict=True))
        with self._store.writing() as db:
            draws.save_counts(db, draw, by_key)
        return by_key

    def release(self, draw: int, summary: Summary) -> Summary:
        windows = (self._windows[index] for index in self._inputs.reference.overlap)
        rows = {str(window.label): window.rows + window.left_out for window in windows}
        with self._store.writing() as db:
            summaries.save_release(db, draw, release_key(self._monitor), summary, rows)
        return summary

    @functools.cached_property
    def _blocks(self) -> Blocks:
        inputs = self._inputs
        return Blocks(
            self._windows,
            {
                subject.key: index
                for index, subject in enumerate(inputs.subjects)
                if index not in inputs.windowed.unreadable
            },
            functools.cache(lambda index: terms_of(self._settings, inputs.charges(index))),
            inputs.design.minimum_rows,
            AMPLE_ROWS / inputs.design.epsilon,
            inputs.reference.rows_for(0) or 0,
            inputs.design.padding_chance,
        )

    def block(self, item: Item) -> Block | None:
        """The block that this window joins, unless its own test finds something."""
        if not self._monitor.test.cumulative or self._plan.rerun:
            return None
        if item.index is None or item.index in self._inputs.series.strays:
            return None
        with self._store.reading() as db:
            return self._blocks.ending_at(item.index, reserves.unused(db, self._monitor.name))

    def pool(self, block: Block, draw: int, grant: Grant) -> Grant:
        """Turn what each window of the block has left into one grant, which leaves only after the commit."""
        first, last = (self._windows[block.indexes[end]].label for end in (0, -1))
        facts = {"monitor": self._monitor.name, "window_label": last, "settings": self._settings.digest}
        with self._store.writing() as db:
            reserves.keep(db, draw, grant, block.terms)
            pool = (*block.draws, draw)
            return reserves.spend(db, pool, self._monitor.dataset, f"windows {first} to {last}", **facts)

    def finding(self, item: Item, draw: int, grant: Grant, outcome: Outcome, block: Block | None) -> Result:
        own, notes = outcome.own, list(block.notes if block else ())
        if self._monitor.test.cumulative and self._plan.rerun:
            notes.append("A rerun takes no part in cumulative evidence.")
        with self._recording() as db:
            if block:
                # After a drift the evidence starts again, so no pool is of windows chosen for their verdicts.
                reserves.give_up(db, block.void + (block.draws if own.status is Status.DRIFT else ()))
                if outcome.look is None and own.status in (Status.OK, Status.INSUFFICIENT):
                    reserves.keep(db, draw, grant, block.terms)
            result = self._result(item, outcome, float(self._monitor.test.epsilon), notes)
            result = self._save(db, item, result, outcome, draw)
            self._warn_of_budget(db)
        return result

    def _budget_warnings(self, db: Connection, alarming: bool) -> list[str]:
        losing_rows = bool(self._plan.accounts[self._monitor.dataset].loss)
        return budgets.warnings(self._store, db, self._inputs.pricing, losing_rows, alarming)

    def _warn_of_budget(self, db: Connection) -> None:
        for warning in self._budget_warnings(db, alarming=True):
            alarms.post(db, self._monitor, Notice(status=BUDGET, details=(warning,)))

    def is_known(self, item: Item) -> bool:
        """Whether the store already says this, so that a run which finds nothing new adds nothing."""
        key = item.subject.key
        if item.action == "stale" and key != next(reversed(self._said), None):
            return False
        if item.action in ("draw", "reserve", "replay") or key is None or self._plan.rerun:
            return item.action == "replay"
        if item.index is not None and self._counted(item):
            return False
        drift = item.action == "insufficient" and item.volume is not None
        return self._said.get(key) == (Status.DRIFT if drift else item.action, item.note)

    def untested(self, items: Sequence[Item]) -> list[Result]:
        with self._recording() as db:
            return [self._untested(db, item) for item in items]

    def _untested(self, db: Connection, item: Item) -> Result:
        outcome = Outcome(Finding(Status(item.action)))
        result = self._result(item, outcome, self._counted(item), [])
        if not self.is_known(item):
            return self._save(db, item, result, outcome, None)
        if item.action == "stale":  # its alarm may have ended in between
            alarms.post(db, self._monitor, Notice.of(result))
        return result

    def _counted(self, item: Item) -> float:
        """What this run spent to learn that there is nothing to test."""
        inputs = self._inputs
        if item.index is None:
            fresh = bool(inputs.table.fresh) and len(self._plan.items) == 1
        else:
            fresh = inputs.is_fresh(inputs.windowed, item.index)
        return inputs.pricing.count_epsilon(inputs.design.rows_per_person) if fresh else 0.0

    def replay(self, items: Sequence[Item]) -> list[Result]:
        with self._store.reading() as db:
            changed, left = (
                functools.cache(functools.partial(self._settings.changed_since, db)),
                self._left(db),
            )
            stored = (draws.drawn(db, self._plan.claimed[item.subject.key or ""].draw) for item in items)
            return [self._replayed(*pair, changed, left) for pair in zip(items, stored, strict=True)]

    def _replayed(
        self, item: Item, drawn: Drawn, changed_since: Callable[[str], list[str]], left: float | None
    ) -> Result:
        changed = changed_since(drawn.settings)
        notes, rows = list(drawn.result.notes), self._windows[item.index or 0].rows
        if later := [each for each in self._inputs.acceptances if each.at > drawn.result.audited_at]:
            changed = [key for key in changed if not key.startswith("reference.")]
            if drawn.result.status is Status.DRIFT:
                notes.append(later[-1].remark)
        if changed:
            notes.append(f"The settings have changed since this result was drawn: {', '.join(changed)}.")
        # Two noised counts of one window differ, whether or not its rows do.
        if resized := not self._monitor.data.hide_membership and drawn.rows != rows:
            notes.append("The window's row count has changed since this result was drawn.")
        claim = self._plan.claimed[item.subject.key or ""]
        if unproven := not is_untouched(self._inputs, item.index or 0, claim):
            notes.append(
                f"This result was drawn on {drawn.result.audited_at:%Y-%m-%d %H:%M} UTC. dpw cannot see "
                "whether the window's values have changed since."
            )
        if changed or resized or unproven:
            notes.append(_RERUN)
        return drawn.result.model_copy(update={"replayed": True, "notes": notes, "budget_left": left})

    def finish(self, looked_for_new_data: bool) -> list[str]:
        """End the alarms that a whole run disproves, and repeat those that are due. Returns warnings."""
        stale = any(item.action == "stale" for item in self._plan.items)
        with self._store.writing() as db:
            over = {FAILED: not self._plan.unreadable, "stale": looked_for_new_data and not stale}
            alarms.end(db, self._monitor, [status for status, ended in over.items() if ended])
            if not self._budget_warnings(db, alarming=True):
                alarms.end(db, self._monitor, [BUDGET], tell=False)
            elif self._inputs.table.fresh:  # counts alone can drain a budget
                self._warn_of_budget(db)
            alarms.repeat_due(db, self._monitor)
            return self._budget_warnings(db, alarming=False) if self.charged else []

    @contextmanager
    def _recording(self) -> Iterator[Connection]:
        """For `_result` and `_save`. What they need of the store is read once, for any number of results."""
        with self._store.writing() as db:
            self._budget_left = self._left(db)
            yield db

    def _left(self, db: Connection) -> float | None:
        balance = ledger.balance(db, self._monitor.dataset)
        return None if balance is None else max(float(balance[0] - balance[1]), 0.0)

    def _result(self, item: Item, outcome: Outcome, spent: float, notes: list[str]) -> Result:
        fields = outcome.fields(item.volume, self._inputs.design.volume_alpha)
        # A small window's own note would read as the reason for its block's verdict.
        why = [item.note] if item.note and not fields.get("since") else []
        why += [item.changed] if item.changed else []
        fields["notes"] = [*why, *fields["notes"], *notes, *self._inputs.caveats(item.index)]
        return Result(
            monitor=self._monitor.name,
            window=item.subject.label,
            reference=self._inputs.reference.words(item.index),
            method=self._monitor.test.method,
            alpha=self._monitor.test.alpha,
            dataset=self._monitor.dataset,
            epsilon_spent=spent,
            budget_left=self._budget_left,
            audited_at=datetime.now(UTC),
            **fields,
        )

    def _is_newest(self, item: Item) -> bool:
        if item.precedes is not None:
            return item.precedes > self._newest
        if item.index is None or item.subject.key is None:
            return True
        return item.index >= self._newest and (
            item.index not in self._inputs.series.strays or bool(item.volume)
        )

    def _save(self, db: Connection, item: Item, result: Result, outcome: Outcome, draw: int | None) -> Result:
        """Returns the result as it is stored, with what it means for the drift that stands."""
        newest = self._is_newest(item)
        drift = self._follower.follow(db, item, result, outcome, draw, newest)
        draws.save_result(db, drift.result, item.subject, draw, self._source)
        # That a verdict has lapsed is news, whatever alarm stands.
        lapsed = bool(item.changed) and not draw and self._said.get(item.subject.key) is None
        self._said.pop(item.subject.key, None)
        self._said[item.subject.key] = None if draw else (result.status, item.note)

        # A run that skips windows is about to fail again.
        standing_still = {result.status.value, *([FAILED] if self._plan.unreadable else [])}
        disproved = (
            (*alarms.NOT_TESTED, "invalid") if item.action == "draw" else ("invalid",) * bool(outcome.look)
        )
        ends = [status for status in disproved if status not in standing_still] + ["drift"] * drift.ended
        notice = Notice.of(drift.result).model_copy(update={"first_window": drift.first_window})
        urgent = item.unfinished or lapsed or drift.news
        alarms.post(db, self._monitor, notice, newest=newest, urgent=urgent, ends=ends)
        for other in drift.notices:
            alarms.post(db, self._monitor, other, newest=newest)
        if drift.accepted and newest:
            alarms.end(db, self._monitor, ["drift"], tell=False)
        return drift.result
