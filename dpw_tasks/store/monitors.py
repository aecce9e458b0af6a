"""What the store knows of each monitor: its last run, and the reference that was accepted for it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, insert, select, update

from dpw_tasks.config import Monitor
from dpw_tasks.config.reference import Reference
from dpw_tasks.store import datasets, tables
from dpw_tasks.store.settings import Settings, digest, how_read
from dpw_tasks.store.tables import acceptances, entries, monitors


@dataclass(frozen=True)
class Acceptance:
    reference: Reference
    at: datetime
    reason: str
    dataset: str
    settings: dict[str, Any]
    sources: list[str] | None  # absent, as `rows` is, before format 0002
    rows: int | None

    @property
    def remark(self) -> str:
        """For the drifts that came before it."""
        window = self.reference.window
        return f"This change was accepted on {self.at:%Y-%m-%d}, when window {window} became the reference."

    def holds_for(self, monitor: Monitor, sources: Collection[str] | None = None) -> bool:
        """What was said of one table's window says nothing of another's."""
        if self.dataset != monitor.dataset:
            return False
        if self.sources is None or sources is None:
            return how_read(self.settings) == how_read(Settings(monitor).body)
        return not set(self.sources).isdisjoint(sources)


def note_run(
    db: Connection,
    monitor: Monitor,
    settings: Settings,
    failure: str | None = None,
    config: str | None = None,
) -> None:
    facts = {
        "dataset": monitor.dataset,
        "settings": settings.save(db),
        "last_run_at": datetime.now(UTC),
        "failure": failure,
        **({"config": config} if config else {}),
    }
    if not db.execute(update(monitors).filter_by(name=monitor.name).values(facts)).rowcount:
        db.execute(insert(monitors).values(name=monitor.name, **facts))


def of_dataset(db: Connection, dataset: str, since: datetime) -> dict[str, dict[str, Any]]:
    """The settings of each monitor that has run on the dataset since then."""
    query = select(monitors.c.name, tables.settings.c.body).join(tables.settings)
    found = db.execute(query.where(monitors.c.dataset == dataset, monitors.c.last_run_at >= since))
    return {row.name: row.body for row in found}


def note_columns(db: Connection, monitor: str, source: str, names: Collection[str]) -> set[str]:
    """Remember that the source has these columns. Returns those that it was known to have."""
    seen = db.scalar(select(monitors.c.columns_seen).filter_by(name=monitor)) or {}
    known = set(seen.get(source, ()))
    if not known.issuperset(names):
        now = seen | {source: sorted(known.union(names))}
        db.execute(update(monitors).filter_by(name=monitor).values(columns_seen=now))
    return known


def note_failure(db: Connection, cause: str, *, config: str, name: str | None) -> None:
    """For a config that does not load: the monitor that last ran from that file, or has that name, failed."""
    theirs = (monitors.c.config == config) | (monitors.c.name == name)
    db.execute(update(monitors).where(theirs).values(failure=cause, last_run_at=datetime.now(UTC)))


def accept(
    db: Connection,
    configured: Monitor,
    accepted: Monitor,
    reason: str,
    sources: Collection[str] | None = None,
    rows: int | None = None,
) -> None:
    settings = Settings(accepted).save(db)
    entry = datasets.add_entry(
        db,
        accepted.dataset,
        "accept",
        monitor=accepted.name,
        window_label=accepted.reference.window,
        reason=datasets.required_reason(reason),
        settings=settings,
    )
    facts = {
        "replaces": _named(configured),
        "reference": accepted.reference.model_dump(mode="json", exclude_defaults=True),
        "sources": sources and sorted(sources),
    }
    db.execute(insert(acceptances).values(entry=entry, row_count=rows, **facts))
    db.execute(update(monitors).filter_by(name=accepted.name).values(settings=settings))


def acceptances_of(db: Connection, configured: Monitor) -> list[Acceptance]:
    """Newest first, and none if the config has since named another reference itself."""
    query = (
        select(acceptances, entries.c.made_at, entries.c.reason, entries.c.dataset, tables.settings.c.body)
        .select_from(acceptances.join(entries).join(tables.settings))
        .where(entries.c.monitor == configured.name)
    )
    found = []
    for row in db.execute(query.order_by(acceptances.c.entry.desc())):
        if row.replaces != _named(configured):
            break
        reference = Reference.model_validate(row.reference)
        found.append(
            Acceptance(reference, row.made_at, row.reason, row.dataset, row.body, row.sources, row.row_count)
        )
    return found


def accepted_windows(db: Connection, monitor: Monitor) -> set[str | None]:
    query = select(entries.c.window_label).filter_by(
        kind="accept", monitor=monitor.name, dataset=monitor.dataset
    )
    return set(db.scalars(query))


def in_force(db: Connection, configured: Monitor) -> Monitor:
    """The monitor with its accepted reference, as far as that can be told without opening its table."""
    accepted = next((each for each in acceptances_of(db, configured) if each.holds_for(configured)), None)
    return with_reference(configured, accepted.reference) if accepted else configured


def with_reference(configured: Monitor, accepted: Reference) -> Monitor:
    """A private window that is accepted is released as the config's own reference would be."""
    if not accepted.public and accepted.release is None:
        accepted = accepted.model_copy(update={"release": configured.reference.release})
    return configured.model_copy(update={"reference": accepted})


def _named(monitor: Monitor) -> str:
    """Which reference the config names. A path counts by its last part, so that its folder can be moved."""
    reference, by = Settings(monitor).body["reference"], monitor.data.window
    names = [reference.get(key) for key in ("window", "from", "to", "lag", "distribution")]
    names += [reference["history"]] if "history" in reference else []
    names += [reference["summary"].rpartition("/")[2]] if "summary" in reference else []
    return digest([*names, reference.get("path", "").rpartition("/")[2], by and [by.column, by.every]])
