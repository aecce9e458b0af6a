"""`test.epsilon: auto`: an even share of what a budget has left, from the ledger and the configs alone."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

from sqlalchemy import Connection

from dpw_tasks.config import Monitor
from dpw_tasks.config.base import LEAST_EPSILON
from dpw_tasks.config.data import WindowSettings
from dpw_tasks.store import datasets, monitors
from dpw_tasks.store.amounts import rounded
from dpw_tasks.store.extents import periods_touched
from dpw_tasks.store.ledger import Account
from dpw_tasks.store.periods import MONTHS
from dpw_tasks.store.settings import Settings
from dpw_tasks.store.spending import Spending
from dpw_tasks.store.terms import Terms
from dpw_tasks.windows import Window

_SPARE = Fraction(1, 20)  # the share of a period's audits that is kept for auditing windows again
_LONGEST = {"1mo": timedelta(days=31), "1q": timedelta(days=92), "1y": timedelta(days=366)}


def alone(monitor: Monitor) -> Monitor:
    """With no store at hand: as the only monitor of a new dataset."""
    return _at(
        monitor, _even_share(monitor, Account(Terms.of(monitor), Spending()), {}, Counter(), set(), ())
    )


def paced(
    db: Connection, monitor: Monitor, account: Account, windows: Sequence[Window], peers: Sequence[Monitor]
) -> Monitor:
    """`peers` are about to run too. A monitor that has not run for a whole period is taken to be retired."""
    since = datetime.now(UTC) - _LONGEST[account.terms.per or "1y"]
    others = monitors.of_dataset(db, monitor.dataset, since)
    others |= {peer.name: Settings(peer).body for peer in peers if peer.dataset == monitor.dataset}
    audited, released = (
        datasets.audits_by_period(db, monitor.dataset),
        datasets.have_released(db, monitor.dataset),
    )
    return _at(monitor, _even_share(monitor, account, others, audited, released, windows))


def _at(monitor: Monitor, amount: Fraction) -> Monitor:
    epsilon = max(rounded(Terms.of(monitor).epsilon(amount), 3), LEAST_EPSILON)
    return monitor.model_copy(update={"test": monitor.test.paced_at(epsilon)})


def _even_share(
    monitor: Monitor,
    account: Account,
    others: dict[str, dict[str, Any]],
    audited: Counter[tuple[str, str]],
    released: set[str],
    windows: Sequence[Window],
) -> Fraction:
    terms, sharing = account.terms, others | {monitor.name: Settings(monitor).body}
    if not (monitor.data.unit and terms.per):
        # A row lies in one window, so the cap must cover each monitor's reads of it, and one rerun.
        return terms.limit / (1 + sum(reads_of_a_row(each) for each in sharing.values()))
    due = {name: audits_in(terms.per, settings) for name, settings in sharing.items()}
    spare = math.ceil(_SPARE * sum(due.values()))
    releases = (each["reference"].get("release") for name, each in sharing.items() if name not in released)
    owed = sum(terms.amount(release["epsilon"]) for release in releases if release)

    def share_in(period: str) -> Fraction:
        to_come = sum(max(audits - audited[name, period], 0) for name, audits in due.items())
        return (account.left_in(period, monitor.data.immutable) - owed) / (to_come + spare)

    held = Counter(period for w in windows if w.complete for period in periods_touched(monitor, w))
    latest = share_in(max(held, default=""))
    # A run has one epsilon, so it must also fit the earlier periods that wait for a backfill. A period that
    # is nearly used up is left out, since it would leave every window too little.
    waiting = (period for period, count in held.items() if count > audited[monitor.name, period] + spare)
    share = min([latest, *(each for each in map(share_in, waiting) if each >= latest / 4)])
    # With next to nothing left, a window is refused for the budget, and not called too small.
    return max(share, terms.limit / (sum(due.values()) + spare) / 50)


def audits_of_a_window(settings: dict[str, Any]) -> int:
    """Two if the model's labels come late, since the window is then measured again. Otherwise one."""
    return 1 + ("label_delay" in settings.get("model", {}))


def reads_of_a_row(settings: dict[str, Any]) -> int:
    """With `lag`, a window is also another's reference."""
    return audits_of_a_window(settings) * (1 + ("lag" in settings["reference"]))


def audits_in(per: str, settings: dict[str, Any]) -> int:
    """The most audits of a monitor that read rows of one period."""
    window = settings["data"].get("window", {})
    by = WindowSettings(column="any", every=window.get("every"))
    if not by.timed:
        return 0
    period = by.period
    fit = MONTHS[per] / period if isinstance(period, int) else _LONGEST[per] / period
    straddles = "start" in window or fit % 1 > 0 or (isinstance(period, timedelta) and period.days > 1)
    return audits_of_a_window(settings) * (math.ceil(fit) + straddles + settings["reference"].get("lag", 0))
