"""How often a monitor runs, and how many runs its budget pays for."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import takewhile

from cronsim import CronSim

from dpw_tasks.config import Monitor
from dpw_tasks.store import Store
from dpw_tasks.wording import counted

_YEAR = timedelta(days=365.25)


def runs_a_year(monitor: Monitor) -> float | None:
    """One for each window of time, or with no windows, for each slot of the schedule. Else unknown."""
    by = monitor.data.window
    if by and by.timed:
        period = by.period
        return 12 / period if isinstance(period, int) else _YEAR / period
    if by or not monitor.schedule:
        return None
    now = datetime.now(UTC)
    return sum(1 for _ in takewhile(lambda slot: slot < now + _YEAR, CronSim(monitor.schedule.cron, now)))


def most_charged(monitor: Monitor) -> Fraction | None:
    """The most that a row or person in the windows is ever charged. None if every run adds to it."""
    data, reference = monitor.data, monitor.reference
    reused = (reference.window or reference.first) and not (reference.public or reference.release)
    if data.window is None or reused or (data.unit and data.unit.max_windows is None):
        return None
    windows = data.unit.max_windows or 1 if data.unit else 1
    return Fraction(monitor.test.epsilon) * windows * (2 if reference.lag else 1)


def runs_left(monitor: Monitor, cap: Fraction, left: Fraction, reference_left: Fraction) -> int | None:
    """None when the budget never runs out. `reference_left` is that of a reference with its own dataset."""
    reference, epsilon = monitor.reference, Fraction(monitor.test.epsilon)
    most = most_charged(monitor)
    limits = [left // epsilon] if most is None or most > cap else []
    if reference.path and not (reference.public or reference.release):
        limits.append(reference_left // epsilon)
    return min(limits, default=None)


def budget_forecast(monitor: Monitor, store: Store) -> tuple[int | None, str]:
    new = Fraction(monitor.budget.epsilon)
    stored = {budget.dataset: (Fraction(budget.cap), Fraction(budget.left)) for budget in store.budgets()}
    cap, left = stored.get(monitor.dataset, (new, new))
    runs = runs_left(monitor, cap, left, stored.get(monitor.reference.dataset or "", (new, new))[1])
    if runs is None:
        who, most = "person" if monitor.data.unit else "row", most_charged(monitor)
        charge = f"at most {float(most or 0):g} of {float(cap):g}"
        return None, f"it never runs out. This monitor charges a {who} {charge}."
    words = f"it pays for {counted(runs, 'more run')}"
    if runs and (a_year := runs_a_year(monitor)):
        words += f", or about {counted(round(365.25 * runs / a_year), 'day')}"
    return runs, f"{words}. {_advice(monitor)}"


def _advice(monitor: Monitor) -> str:
    if monitor.data.window is None:
        return "With no data.window, every run is charged to every row."
    if monitor.data.unit and monitor.data.unit.max_windows is None:
        return "A person's windows add up; unit.max_windows puts an end to that."
    if most_charged(monitor) is None or monitor.reference.path:
        return "A private reference is charged on every use; reference.release pays for it once."
    return "The cap is below what this monitor can charge; lower test.epsilon, or raise the cap."
