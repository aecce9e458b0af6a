"""A dataset's terms and its entries in the ledger: all that is read or written without pricing a charge."""

import getpass
import os
import socket
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any, NoReturn

from sqlalchemy import Connection, func, insert, select, update

from dpw_tasks.errors import InputError
from dpw_tasks.privacy.definitions import Measure, Neighbours
from dpw_tasks.store.amounts import ZERO, as_delta, as_text
from dpw_tasks.store.spending import Extent
from dpw_tasks.store.tables import datasets, entries, settings
from dpw_tasks.store.terms import Terms
from dpw_tasks.store.views import EntryKind


def balance(db: Connection, dataset: str) -> tuple[Fraction, Fraction] | None:
    """As epsilons: the cap, and the most that is spent on any row, in the period of the newest charge."""
    newest = select(entries.c.cap, entries.c.spent).filter_by(dataset=dataset).order_by(entries.c.id.desc())
    found = db.execute(newest.limit(1)).first()
    return None if found is None else (found.cap, found.spent)


def terms(db: Connection, dataset: str) -> Terms | None:
    found = db.execute(select(datasets).filter_by(name=dataset)).mappings().first()
    return None if found is None else terms_from(dict(found))


def terms_from(row: dict[str, Any]) -> Terms:
    neighbours = Neighbours(row["protects"], bool(row["hides_membership"]))
    delta_cap, measure = Fraction(row["delta_cap"] or 0), Measure(row["accounting"])
    return Terms(Fraction(row["cap"]), neighbours, delta_cap, measure, row["per"])


def terms_as_row(promised: Terms) -> dict[str, Any]:
    caps = {"cap": promised.cap, "delta_cap": promised.delta_cap, "per": promised.per}
    return caps | vars(promised.neighbours) | {"accounting": promised.measure.value}


def open_dataset(db: Connection, dataset: str, promised: Terms, monitor: str) -> bool:
    """True if it is new. The terms of one that exists stay as they are."""
    if terms(db, dataset):
        return False
    db.execute(insert(datasets).values(name=dataset, **terms_as_row(promised)))
    add_entry(db, dataset, "open", monitor=monitor)
    return True


def audits_by_period(db: Connection, dataset: str) -> Counter[tuple[str, str]]:
    """For each monitor and period, how many windows' audits have read rows of it."""
    audits = select(*entries.c["monitor", "window_label", "extent"]).filter_by(dataset=dataset, kind="audit")
    found = {
        (monitor, period, window)
        for monitor, window, extent in db.execute(audits.where(entries.c.draw.is_not(None)))
        for period in extent.get("periods", ())
    }
    return Counter((monitor, period) for monitor, period, _ in found)


def have_released(db: Connection, dataset: str) -> set[str]:
    """The monitors that have paid for a reference, and have accepted no other since."""
    decided = select(entries.c.monitor, entries.c.kind).where(entries.c.kind.in_(["release", "accept"]))
    last = {
        row.monitor: row.kind for row in db.execute(decided.filter_by(dataset=dataset).order_by(entries.c.id))
    }
    return {monitor for monitor, kind in last.items() if kind == "release"}


def charged_settings(db: Connection, dataset: str) -> list[dict[str, Any]]:
    used = select(entries.c.settings).where(entries.c.dataset == dataset, entries.c.draw.is_not(None))
    return list(db.scalars(select(settings.c.body).where(settings.c.digest.in_(used))))


def raise_cap(
    db: Connection, dataset: str, cap: Fraction | None, reason: str, delta_cap: Fraction | None = None
) -> None:
    """A cap that is None stays as it is."""
    old = terms(db, dataset) or unknown(dataset)
    if cap is not None and cap <= old.cap:
        raise InputError(f"The cap of {dataset} is {as_text(old.cap)} already. A new cap must be higher.")
    if delta_cap is not None and delta_cap <= old.delta_cap:
        raise InputError(
            f"The cap on the delta of {dataset} is {as_delta(old.delta_cap)} already. It can only be raised."
        )
    caps = {"cap": cap or old.cap, "delta_cap": delta_cap or old.delta_cap}
    db.execute(update(datasets).filter_by(name=dataset).values(caps))
    add_entry(db, dataset, "raise", reason=required_reason(reason))


def last_axes(db: Connection, dataset: str, monitor: str) -> list[tuple[str, dict[str, Any]]]:
    """The axes that were charged, each with its settings. The monitor's own newest come first."""
    newest = (
        select(func.max(entries.c.id))
        .where(entries.c.dataset == dataset, entries.c.draw.is_not(None))
        .group_by(entries.c.monitor, entries.c.settings, entries.c.extent["axis"].as_string())
    )
    query = select(entries.c.extent, settings.c.body).join(settings).where(entries.c.id.in_(newest))
    found = db.execute(query.order_by(entries.c.monitor != monitor, entries.c.id.desc()))
    return [(extent["axis"], body) for extent, body in found if extent.get("axis")]


def link(
    db: Connection, dataset: str, sources: tuple[str, ...], axis: str, reason: str, **facts: Any
) -> None:
    """Record that these sources hold the table of that axis, with each row in the window that it had."""
    extent = Extent(sources=sources, axis=axis).stored
    add_entry(db, dataset, "link", extent=extent, reason=required_reason(reason), **facts)


def linked_axes(db: Connection, dataset: str) -> set[str]:
    """The axes that some source has been linked to."""
    links = select(entries.c.extent).filter_by(dataset=dataset, kind="link")
    return {extent["axis"] for extent in db.scalars(links)}


def required_reason(reason: str) -> str:
    if not reason.strip():
        raise InputError("--reason is empty. Say why, for whoever reads the ledger later.")
    if reason.strip() in ("WHY", "TEXT", "..."):
        raise InputError(f"--reason {reason} is a placeholder. Say why, for whoever reads the ledger later.")
    return reason


def add_entry(db: Connection, dataset: str, kind: EntryKind, **facts: Any) -> int:
    _, spent = balance(db, dataset) or (ZERO, ZERO)
    opened = terms(db, dataset) or unknown(dataset)
    amounts = {"epsilon": ZERO, "spent": spent, "cap": opened.cap, "delta_cap": opened.delta_cap}
    values = {"made_at": datetime.now(UTC), "who": _who(), "dataset": dataset, "kind": kind} | amounts | facts
    return db.execute(insert(entries).returning(entries.c.id), values).scalar_one()


def _who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"


def unknown(dataset: str) -> NoReturn:
    raise InputError(f"The store has no dataset named {dataset}. `dpw budget` lists those that it has.")
