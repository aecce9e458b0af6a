"""Whom each draw is charged to. A run, `--dry-run` and `plan` all ask here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from dpw_tasks.config import Monitor
from dpw_tasks.noised_rows import COUNT_SHARE
from dpw_tasks.store.extents import Extents
from dpw_tasks.store.ledger import Charge
from dpw_tasks.store.spending import Extent
from dpw_tasks.store.terms import Terms


def datasets_of(monitor: Monitor) -> list[str]:
    reference = monitor.reference
    return [monitor.dataset, *([reference.dataset] if reference.dataset and not reference.public else [])]


def rereads_reference(monitor: Monitor) -> bool:
    """Whether every audit charges the same private rows of a reference."""
    reference = monitor.reference
    return bool(reference.window or reference.first or reference.path) and not (
        reference.public or reference.release
    )


@dataclass(frozen=True)
class Pricing:
    """`compared` is always the reference's windows, in whichever table holds them."""

    monitor: Monitor
    extents: Extents
    overlap: tuple[int, ...] = ()  # the table's windows that hold rows of a reference's file
    unplaced: bool = False  # that file also holds rows of the table that lie in no window
    unreleased: Fraction = Fraction(1)  # the share of `reference.release` that has yet to be paid for

    @property
    def audit_amount(self) -> Fraction:
        """What one audit is charged, in the measure of the monitor's datasets."""
        return Terms.of(self.monitor).amount(self.monitor.test.epsilon)

    @property
    def _release_amount(self) -> Fraction:
        release = self.monitor.reference.release
        return Terms.of(self.monitor).amount(release.epsilon) * self.unreleased if release else Fraction(0)

    def audit(self, index: int, compared: Sequence[int]) -> tuple[Charge, ...]:
        reference = self.monitor.reference
        read = () if reference.public or reference.release else compared
        return self._charges((index,), read, self.audit_amount)

    def release(self, compared: Sequence[int]) -> tuple[Charge, ...]:
        return self._charges((), compared, self._release_amount) if self._release_amount else ()

    def count(self, indexes: Sequence[int], rows_per_person: int) -> tuple[Charge, ...]:
        """A person who can be in a window and its reference pays for two counts out of one audit."""
        return self._charges(tuple(indexes), (), COUNT_SHARE * self.audit_amount / rows_per_person)

    def count_epsilon(self, rows_per_person: int) -> float:
        """What one window's count reveals."""
        return float(Terms.of(self.monitor).epsilon(COUNT_SHARE * self.audit_amount / rows_per_person))

    def count_reference(self, compared: Sequence[int], rows_per_person: int) -> tuple[Charge, ...]:
        """One that is to be released pays for its count out of the release."""
        whole = self._release_amount or self.audit_amount / rows_per_person
        return self._charges((), compared, COUNT_SHARE * whole)

    def after_counts(self, charges: tuple[Charge, ...]) -> tuple[Charge, ...]:
        """What is left of an audit's or a release's charges, once their counts have been paid for."""
        left = 1 - COUNT_SHARE * self.monitor.data.hide_membership
        return tuple(replace(charge, amount=charge.amount * left) for charge in charges)

    def _charges(self, own: tuple[int, ...], compared: Sequence[int], amount: Fraction) -> tuple[Charge, ...]:
        dataset, *others = datasets_of(self.monitor)
        if not others:
            return (self.extents.charge((*own, *compared), amount),)
        everyone = Charge(dataset, amount, Extent(), measure=Terms.of(self.monitor).measure)
        if self.monitor.data.unit:
            # Anyone may be in both files, so both budgets bear all of it.
            charge = everyone if compared else self.extents.charge(own, amount)
            return charge, replace(charge, dataset=others[0])
        if not compared:
            return (self.extents.charge(own, amount),)
        # A reference's file may also be one of the table's own. Then its rows are in both budgets.
        windows, theirs = own + self.overlap, replace(everyone, dataset=others[0])
        shared = [self.extents.charge(windows, amount, self.unplaced)] if windows or self.unplaced else []
        return (*shared, theirs)

    def drains(self, dataset: str) -> bool:
        """Whether every run charges some row or person of the dataset again."""
        data, reference = self.monitor.data, self.monitor.reference
        reused = rereads_reference(self.monitor)
        if dataset != self.monitor.dataset and not data.unit:
            return reused
        capped = data.unit is None or (data.unit.max_windows is not None and not data.hide_membership)
        unbounded = data.window is None or not capped
        return unbounded or (
            reused and bool(not reference.path or data.unit or self.overlap or self.unplaced)
        )
