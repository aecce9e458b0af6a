"""Released results in Prometheus' format, from the store alone. No row is read, and nothing is spent."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, generate_latest, start_http_server
from prometheus_client.core import GaugeMetricFamily

from dpw_tasks.errors import InputError
from dpw_tasks.outputs.performance import latest_of_each_kind
from dpw_tasks.results import Reading, Result, Status
from dpw_tasks.store import Store, StoreError

_MONITOR, _COLUMN, _DATASET = ("monitor",), ("monitor", "column"), ("dataset",)
_METRIC = ("monitor", "metric", "estimated")
_AWAITING_LABELS = 400  # the most windows that are looked through for one that was measured
_GAUGES = {
    "status": (
        (*_MONITOR, "status"),
        "1 for the status of the monitor's newest window, and 0 for the others.",
    ),
    "windows": ((*_MONITOR, "status"), "How many of the monitor's windows now have this status."),
    "drift_standing": (_MONITOR, "1 from a drift until there is evidence of its end, or it is accepted."),
    "severity": (_MONITOR, "How many times its limit the newest window's worst change is. 0 without drift."),
    "last_run_failed": (_MONITOR, "1 if the monitor's last run failed."),
    "last_run_age_seconds": (_MONITOR, "Since the monitor last ran, whether or not it found a new window."),
    "last_result_age_seconds": (_MONITOR, "Since the result of the monitor's newest window was stored."),
    "reading_distance": (
        _COLUMN,
        "The column's noised distance from the reference, in its tolerance's units.",
    ),
    "reading_distance_low": (_COLUMN, "The low end of the distance's interval."),
    "reading_distance_high": (_COLUMN, "The high end of the distance's interval."),
    "reading_tolerance": (
        _COLUMN,
        "The distance that is no drift. Absent without a tolerance, or under history.",
    ),
    "reading_missing_ratio": (
        _COLUMN,
        "The noised share of the window's rows in which the column is missing.",
    ),
    "reading_invalid_ratio": (_COLUMN, "The noised share of the window's rows in which it cannot be read."),
    "reading_outside_ratio": (_COLUMN, "The noised share of the window's rows that lie outside its bounds."),
    "reading_beyond_ratio": (_COLUMN, "The noised share of rows that the distance and the mean leave out."),
    "reading_mean": (_COLUMN, "The column's noised mean, after any transform."),
    "reading_mean_low": (_COLUMN, "The low end of the mean's interval."),
    "reading_mean_high": (_COLUMN, "The high end of the mean's interval."),
    "reading_leading_ratio": (_COLUMN, "The noised share of rows in the reference's commonest category."),
    "reading_usual_low": (
        _COLUMN,
        "Under history, the least that is usual for the mean or the leading ratio.",
    ),
    "reading_usual_high": (_COLUMN, "Under history, the most that is usual for it."),
    "model_metric": (
        _METRIC,
        "A model's noised metric, in its last measured window or a later estimated one.",
    ),
    "model_metric_low": (_METRIC, "The low end of the metric's interval."),
    "model_metric_high": (_METRIC, "The high end of the metric's interval."),
    "budget_cap_epsilon": (
        _DATASET,
        "The most that any one row or person may be charged, in a period if any.",
    ),
    "budget_spent_epsilon": (
        _DATASET,
        "What the most-charged row or person has been charged, in any period.",
    ),
    "budget_left_epsilon": (_DATASET, "The cap, less what is spent in the latest period."),
    "budget_total_epsilon": (_DATASET, "What is spent over all periods together."),
    "budget_delta": (_DATASET, "The delta at which these epsilons hold."),
}

_Sample = tuple[str, tuple[str, ...], float | None]


def _of_reading(monitor: str, reading: Reading) -> Iterator[_Sample]:
    labels = (monitor, reading.column)
    yield "reading_distance", labels, reading.distance.value
    yield "reading_distance_low", labels, reading.distance.low
    yield "reading_distance_high", labels, reading.distance.high
    yield "reading_tolerance", labels, None if reading.against_history else reading.tolerance
    yield "reading_missing_ratio", labels, reading.missing.value
    yield "reading_invalid_ratio", labels, reading.invalid.value
    shares = {"outside": reading.outside, "beyond": reading.beyond, "leading": reading.leading_share}
    for name, share in shares.items():
        yield f"reading_{name}_ratio", labels, share.value if share else None
    if reading.mean:
        yield "reading_mean", labels, reading.mean.value
    for name, ends in (("mean", reading.mean), ("usual", reading.usual)):
        if ends:
            yield f"reading_{name}_low", labels, ends.low
            yield f"reading_{name}_high", labels, ends.high


def _of_result(result: Result, now: datetime) -> Iterator[_Sample]:
    for status in Status:
        yield "status", (result.monitor, status), result.status is status
    yield "severity", (result.monitor,), result.severity or 0
    yield "last_result_age_seconds", (result.monitor,), (now - result.audited_at).total_seconds()
    for reading in result.readings:
        yield from _of_reading(result.monitor, reading)


def _of_model(result: Result) -> Iterator[_Sample]:
    assert result.model
    for metric, figure in result.model.metrics.items():
        labels = result.monitor, metric, str(result.model.estimated).lower()
        yield "model_metric", labels, figure.value
        yield "model_metric_low", labels, figure.low
        yield "model_metric_high", labels, figure.high


def _samples(store: Store) -> Iterator[_Sample]:
    now = datetime.now(UTC)
    for state in store.monitors():
        yield "last_run_failed", (state.name,), state.failure is not None
        yield "last_run_age_seconds", (state.name,), (now - state.last_run_at).total_seconds()
        yield "drift_standing", (state.name,), store.standing_drift(state.name) is not None
        windows = store.window_statuses(state.name)
        for status in Status:
            yield "windows", (state.name, status), windows[status]
        if result := store.latest(state.name):
            yield from _of_result(result, now)
        if "model" in state.settings:
            for each in latest_of_each_kind(store.timeline(state.name, _AWAITING_LABELS)):
                yield from _of_model(each)
    for budget in store.budgets():
        for name in ("cap", "spent", "left", "total"):
            yield f"budget_{name}_epsilon", (budget.dataset,), float(getattr(budget, name))
        delta = budget.delta_cap if budget.accounting == "zcdp" else budget.delta_spent
        yield "budget_delta", (budget.dataset,), float(delta)


class _Collector:
    def __init__(self, store: Store, forgiving: bool) -> None:
        self._store, self._forgiving = store, forgiving

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"dpw_{name}", meaning, labels=labels)
            for name, (labels, meaning) in _GAUGES.items()
        }
        try:
            samples = list(_samples(self._store))
        except StoreError:
            if not self._forgiving:
                raise
            samples = None
        for name, labels, value in samples or ():
            if value is not None:
                gauges[name].add_metric(labels, float(value))
        yield GaugeMetricFamily("dpw_store_up", "1 if the store could be read.", float(samples is not None))
        yield from (gauge for gauge in gauges.values() if gauge.samples)


def _registry(store: Store, forgiving: bool) -> CollectorRegistry:
    # Not the default registry: the process's own memory and CPU time can depend on the rows.
    registry = CollectorRegistry()
    registry.register(_Collector(store, forgiving))
    return registry


def metrics_text(store: Store) -> bytes:
    return generate_latest(_registry(store, forgiving=False))


@contextmanager
def serving_metrics(store: Store, host: str, port: int) -> Iterator[str]:
    """Answer scrapes from a thread, and yield their address. A store that is down is `dpw_store_up 0`."""
    try:
        server, _ = start_http_server(port, host, _registry(store, forgiving=True))
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "it is no host name"
        raise InputError(f"Cannot serve metrics on {host}, port {port} ({cause}).") from None
    with server:
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
        finally:
            server.shutdown()
