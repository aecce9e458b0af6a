"""Fill the page's templates and write the file."""

import base64
import hashlib
import re
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from dpw_tasks import wording
from dpw_tasks.errors import InputError
from dpw_tasks.outputs.report import bars, drawing, overview, text, timeline
from dpw_tasks.outputs.report.overview import Overview
from dpw_tasks.outputs.report.states import LOOKS
from dpw_tasks.store import Store


def write_report(
    store: Store,
    path: Path,
    *,
    monitors: Collection[str] = (),
    datasets: Collection[str] = (),
    min_severity: float | None = None,
    worst_first: bool = True,
) -> None:
    """Write the report to `path`: of everything in the store, or of some monitors or datasets alone."""
    write_page(render(Overview.of(store, monitors, datasets, min_severity, worst_first)), path)


def write_page(page: str, path: Path) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"The report cannot be written to {path}: {error.strerror}.") from None


def render(shown: Overview) -> str:
    # The page's policy names this script by its hash, and lets no other run.
    script = (files("dpw_tasks.outputs.report") / "templates" / "report.js").read_text(encoding="utf-8")
    template = templates().get_template("report.html")
    return template.render(
        shown=shown,
        now=datetime.now(UTC),
        version=version("dpw"),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dpw_tasks.outputs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["with_code"] = _with_code
    environment.filters["command"] = _command
    environment.globals.update(
        LOOKS=LOOKS, bars=bars, drawing=drawing, overview=overview, text=text, maps=timeline, wording=wording
    )
    return environment


def _without_control_characters(value: Any) -> Any:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _command(command: str) -> Markup:
    """A line breaks between its words, and never after the dashes of an option."""
    words = (Markup("<span>%s</span>") % word for word in text.printable(command).split(" "))
    return Markup('<code class="command">%s</code>') % Markup(" ").join(words)


def _with_code(message: str) -> Markup:
    """dpw's messages put commands between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text.printable(message)))))
