"""Fill the page's templates and write the file."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from dpw_tasks import wording
from dpw_tasks.errors import InputError
from dpw_tasks.report import charts, overview, text
from dpw_tasks.report.overview import LOOKS, DatasetView, MonitorView, Overview
from dpw_tasks.results import Status
from dpw_tasks.store import Store


def write_report(store: Store, path: Path) -> None:
    """Write the report of everything in the store to `path`."""
    page = render(Overview.of(store))
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"The report cannot be written to {path}: {error.strerror}.") from None


def render(shown: Overview) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dpw_tasks.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        LOOKS=LOOKS,
        charts=charts,
        overview=overview,
        text=text,
        wording=wording,
        verdict_chart=_verdict_chart,
        column_chart=_column_chart,
        spending_chart=_spending_chart,
    )
    return templates.get_template("report.html").render(
        shown=shown, now=datetime.now(UTC), version=version("dpw")
    )


def _without_control_characters(value: Any) -> Any:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _verdict_chart(monitor: MonitorView, width: int) -> Markup:
    lanes = []
    for status, look in LOOKS.items():
        marked = [result.status == status for result in monitor.results]
        if any(marked) or status in (Status.DRIFT, Status.OK):
            colour = charts.BLUE if status == Status.OK else look.colour
            lanes.append(charts.Lane(f"{look.title} ({sum(marked):,})", colour, marked))
    return charts.timeline(_window_names(monitor), lanes, width)


def _column_chart(monitor: MonitorView, width: int) -> Markup:
    named = [set(result.drifted_columns) for result in monitor.results]
    lanes = [
        charts.Lane(f"{column} ({times:,})", LOOKS[Status.DRIFT].colour, [column in names for names in named])
        for column, times in monitor.named_columns[: overview.COLUMN_LANES]
    ]
    return charts.timeline(_window_names(monitor), lanes, width)


def _window_names(monitor: MonitorView) -> list[str]:
    return [result.window or f"{result.audited_at:%Y-%m-%d}" for result in monitor.results]


def _spending_chart(dataset: DatasetView, width: int) -> Markup:
    return charts.spending(
        [f"{entry.at:%Y-%m-%d}" for entry in dataset.entries],
        [float(entry.spent) for entry in dataset.entries],
        [float(entry.cap) for entry in dataset.entries],
        width,
    )
