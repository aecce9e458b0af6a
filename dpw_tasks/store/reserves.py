"""What windows were charged and did not spend, kept for one look at their rows together.

Claim. A window's own draws and the pooled look together cost each of its rows at most what it was charged.

1. A window's reserve is debited from its grant, so its own draws cost at most the charge less the reserve.
2. The look's grant is the least of the reserves. A row lies in one window of the pool, so it pays that once.
   A private reference was charged with every window, so it has at least that much left too.
3. A reserve is deleted in the transaction that hands out the grant, so no second look can use it.
4. Once rows may have changed window, the ledger deletes the reserves that were kept before. A draw that
   was charged before, and is still running, keeps none.

Tests: tests/engine/test_histories.py.
"""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

from sqlalchemy import Connection, delete, insert, select

from dpw_tasks.privacy.grant import Grant
from dpw_tasks.store import datasets
from dpw_tasks.store.amounts import as_text
from dpw_tasks.store.tables import draws, entries, reserves


@dataclass(frozen=True)
class Reserve:
    draw: int
    key: str
    rows: int
    terms: str  # a digest of the settings and the rows that were charged


def keep(db: Connection, draw: int, grant: Grant, terms: str) -> None:
    """Debit all that the grant has left, so that it can be neither drawn on nor kept a second time."""
    before = grant.unspent
    if before:
        grant.share(1)
    # Rounded down, since a share of a grant need not be a decimal.
    amount = Fraction(int((before - grant.unspent) * 10**12), 10**12)
    if amount and not _moved_since(db, draw):
        db.execute(insert(reserves).values(draw=draw, epsilon=amount, terms=terms))


def _moved_since(db: Connection, draw: int) -> bool:
    """Whether another run has seen rows change window since this draw was charged."""
    later = entries.alias()
    moves = select(later.c.id).where(
        entries.c.draw == draw,
        later.c.dataset == entries.c.dataset,
        later.c.id > entries.c.id,
        later.c.kind == "moved",
    )
    return db.scalar(moves.limit(1)) is not None


def unused(db: Connection, monitor: str) -> list[Reserve]:
    query = select(reserves.c.draw, draws.c.key, draws.c.row_count, reserves.c.terms).join(draws)
    return [Reserve(*row) for row in db.execute(query.where(draws.c.monitor == monitor))]


def give_up(db: Connection, pool: Collection[int]) -> list[Fraction]:
    """Delete the reserves of these draws, and return their amounts."""
    gone = delete(reserves).where(reserves.c.draw.in_(pool)).returning(reserves.c.epsilon)
    return list(db.scalars(gone)) if pool else []


def spend(db: Connection, pool: Collection[int], dataset: str, windows: str, **facts: object) -> Grant | None:
    """The grant for one look at these draws' windows. Use it only once this is committed.

    None if one of them has lost its reserve meanwhile.
    """
    amounts = give_up(db, pool)
    if len(amounts) != len(pool):
        return None
    terms = datasets.terms(db, dataset) or datasets.unknown(dataset)
    left = as_text(round(terms.epsilon(min(amounts)), 3))
    reason = f"{windows} together, with epsilon {left} that each had left"
    datasets.add_entry(db, dataset, "pool", reason=reason, **facts)
    return Grant(min(amounts), measure=terms.measure)
