"""What the store tells its readers."""

from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from dpw_tasks.results import Released
from dpw_tasks.store.amounts import as_decimal, as_delta
from dpw_tasks.store.terms import PERIOD_NAMES

Exact = Annotated[
    Decimal,
    BeforeValidator(lambda amount: as_decimal(Fraction(amount or 0))),
    PlainSerializer(float, when_used="json"),
]
EntryKind = Literal[
    "open",
    "raise",
    "audit",
    "rerun",
    "release",
    "accept",
    "link",
    "pool",
    "count",
    "discover",
    "moved",
    "reconcile",
]


class Budget(Released):
    dataset: str
    cap: Exact
    spent: Exact  # on the most-charged row or person, in any one period
    left: Exact  # in the latest period
    protects: Literal["row", "person"]
    monitors: list[str]
    hides_membership: bool = False
    delta_cap: Exact = Decimal(0)
    delta_spent: Exact = Decimal(0)  # by discovery
    accounting: Literal["pure", "zcdp"] = "pure"
    rho: Exact | None = None  # under zCDP, what `spent` is worked out from
    per: str | None = None
    periods: dict[str, Exact] = Field(default_factory=dict)  # what is spent in each, oldest first
    total: Exact = Decimal(0)  # over all periods
    immutable: bool = False  # the amounts rely on a declaration that rows never change window
    behind: bool = False  # the store has lost charges, so the amounts may be too low

    @property
    def period(self) -> str | None:
        return PERIOD_NAMES.get(self.per or "")

    @property
    def statement(self) -> str:
        """All that the dataset promises, in words that can be signed."""
        if self.behind:
            return f"No promise can be stated for {self.dataset}: the store has lost some of its charges."
        whose = "one person's rows" if self.protects == "person" else "one row"
        within = f" in any one calendar {self.period} of the data" if self.per else ""
        sentences = [
            f"{self.dataset} protects {self.promise}.",
            f"All that dpw has released reveals at most epsilon {self.spent:f} about {whose}{within}, "
            f"under a cap of {self.cap:f}.",
            self.per
            and f"Over all {self.period}s together ({len(self.periods):,} so far) it is at most epsilon "
            f"{self.total:f}, and that total has no cap.",
            self.purity,
            self.immutable and "This relies on a declaration that rows never change window.",
        ]
        return " ".join(sentence for sentence in sentences if isinstance(sentence, str))

    @property
    def promise(self) -> str:
        """What is protected, in words."""
        who = "and hides" if self.hides_membership else "but does not hide"
        return f"the values of each {self.protects}, {who} membership (who is in the table)"

    @property
    def purity(self) -> str:
        spent, cap = map(as_delta, (self.delta_spent, self.delta_cap))
        if self.accounting == "zcdp":
            return (
                f"Each epsilon holds at a delta of {cap}, by zero-concentrated differential privacy (zCDP)."
            )
        if self.delta_spent:
            return f"It has a delta of {spent}, under a cap of {cap}."
        return (
            f"It is pure so far, with a cap of {cap} on delta." if self.delta_cap else "It is pure: no delta."
        )


class Entry(Released):
    """One line of the ledger. `cap` and `spent` are as they stood after it, `spent` in its own period."""

    id: int
    at: datetime
    kind: EntryKind
    dataset: str
    monitor: str | None
    window: str | None
    epsilon: Exact
    cap: Exact
    spent: Exact
    who: str
    reason: str | None
    settings: dict[str, Any] | None
    unfinished: bool  # charged, with nothing stored for it: the run crashed, or is still going
    rho: Exact | None = None  # under zCDP, what was charged. `epsilon` is what that alone would reveal
    periods: tuple[str, ...] = ()
    delta: Exact = Decimal(0)
    delta_cap: Exact = Decimal(0)


class MonitorState(Released):
    name: str
    dataset: str
    settings: dict[str, Any]
    last_run_at: datetime
    failure: str | None
    config: str | None = None
