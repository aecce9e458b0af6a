"""What the store knows of each monitor: its last run, and the reference that was accepted for it."""

from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select, update

from dpw_tasks.config import Monitor
from dpw_tasks.config.reference import Reference
from dpw_tasks.store import ledger
from dpw_tasks.store.settings import Settings, digest
from dpw_tasks.store.tables import acceptances, entries, monitors


def note_run(db: Connection, monitor: Monitor, settings: Settings, failure: str | None = None) -> None:
    facts = {
        "dataset": monitor.dataset,
        "settings": settings.save(db),
        "last_run_at": datetime.now(UTC),
        "failure": failure,
    }
    if not db.execute(update(monitors).filter_by(name=monitor.name).values(facts)).rowcount:
        db.execute(insert(monitors).values(name=monitor.name, **facts))


def accept(db: Connection, configured: Monitor, accepted: Monitor, reason: str) -> None:
    entry = ledger.add_entry(
        db,
        accepted.dataset,
        "accept",
        monitor=accepted.name,
        window_label=accepted.reference.window,
        reason=ledger.required_reason(reason),
        settings=Settings(accepted).save(db),
    )
    reference = accepted.reference.model_dump(mode="json", exclude_defaults=True)
    db.execute(insert(acceptances).values(entry=entry, replaces=_named(configured), reference=reference))


def in_force(db: Connection, configured: Monitor) -> Monitor:
    """The monitor with its newest accepted reference, unless the config has since named another itself."""
    query = select(acceptances).join(entries).where(entries.c.monitor == configured.name)
    newest = db.execute(query.order_by(acceptances.c.entry.desc()).limit(1)).first()
    if newest is None or newest.replaces != _named(configured):
        return configured
    return with_reference(configured, Reference.model_validate(newest.reference))


def with_reference(configured: Monitor, accepted: Reference) -> Monitor:
    """A private window that is accepted is released as the config's own reference would be."""
    if not accepted.public and accepted.release is None:
        accepted = accepted.model_copy(update={"release": configured.reference.release})
    return configured.model_copy(update={"reference": accepted})


def _named(monitor: Monitor) -> str:
    """Which reference the config names. A path counts by its last part, so that its folder can be moved."""
    reference, by = Settings(monitor).body["reference"], monitor.data.window
    names = [reference.get(key) for key in ("window", "from", "to", "lag", "distribution")]
    return digest([*names, reference.get("path", "").rpartition("/")[2], by and [by.column, by.every]])
