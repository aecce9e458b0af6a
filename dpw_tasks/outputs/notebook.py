"""Results as tables, for a notebook and for Prefect's artifacts. Users' text stays text."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from dpw_tasks import wording
from dpw_tasks.outputs.performance import as_table
from dpw_tasks.results import Reading, Result

if TYPE_CHECKING:
    from jinja2 import Template

READING_HEADERS = (
    *("column", "distance from the reference", "tolerance", "direction", "missing"),
    *("outside", "mean or share", "usual range", ""),
)
_STANDINGS: dict[str | None, str] = {
    "within": "within tolerance",
    "high": "above its usual range",
    "low": "below its usual range",
}
MOST_SHOWN = 60  # of a backfill's windows

# The colours are readable on light and dark themes. The classes keep MathJax from reading a name's dollars.
_PAGE = """
{%- macro status(result) -%}
{%- set colours = {"ok": "#2e8b57", "drift": "#d9372b", "invalid": "#b44cc4", "learning": "#3a87ad"} -%}
<b style="color:{{ colours.get(result.status, '#b07d00') }}">{{ result.status }}</b>
{%- endmacro -%}
{%- macro row(cells, tag="td") -%}
<tr>{% for cell in cells %}<{{ tag }} style="text-align:left">{{ cell }}</{{ tag }}>{% endfor %}</tr>
{%- endmacro -%}
<div class="tex2jax_ignore mathjax_ignore">
{% set last = results[-1] %}
{% if results | length == 1 %}
<p><b>{{ last.monitor }}</b>, {{ window_name(last) }}: {{ status(last) }}
{%- if last.severity %}, severity {{ severity(last.severity) }}{% endif %}</p>
{% for sentence in findings(last) + last.notes %}<p>{{ sentence }}</p>{% endfor %}
{% else %}
<p><b>{{ last.monitor }}</b>: {{ results | length }} windows
{%- if results | length > most %}, of which the last {{ most }} are shown{% endif %}</p>
<table>{{ row(["window", "status", "severity", "epsilon", "what happened"], "th") }}
{% for result in results[-most:] %}
{{ row([window_name(result), status(result), severity(result.severity),
        "replayed" if result.replayed else "%g" % result.epsilon_spent,
        (findings(result) + result.notes) | join(" ")]) }}
{% endfor %}</table>
{% if last.readings %}<p>The readings of {{ window_name(last) }}:</p>{% endif %}
{% endif %}
{% set model = as_table(results) %}
{% if model %}<table>{{ row(model[0], "th") }}{% for cells in model[1:] %}{{ row(cells) }}{% endfor %}</table>
{% endif %}
{% if last.readings %}
<table>{{ row(headers, "th") }}{% for reading in last.readings %}{{ row(cells(reading)) }}{% endfor %}</table>
{% endif %}
<p style="opacity:0.7">
{% if last.reference %}Compared with {{ last.reference }}.{% endif %}
{% if results | rejectattr("replayed") | list == [] %}Read back from the store, so nothing was spent.
{% elif results | length == 1 %}Spent: epsilon {{ "%g" % last.epsilon_spent }}.{% endif %}
{% if last.budget_left is not none %}
Budget left for dataset {{ last.dataset }}: epsilon {{ "%g" % last.budget_left }}.{% endif %}
{{ caveats(results) | join(" ") }}</p>
</div>
"""


def reading_cells(reading: Reading) -> list[str]:
    """Plain text, under `READING_HEADERS`."""
    shares = {name: f"{share.value:.1%}" for name, share in wording.plain_shares(reading).items()}
    remarks = [
        _STANDINGS.get(wording.standing(reading)),
        "invalid" in shares and f"{shares['invalid']} unreadable",
        wording.slow_drift(reading),
        wording.left_out(reading),
    ]
    return [
        reading.column,
        wording.distance_words(reading),
        wording.tolerance_words(reading) if reading.tolerance else "",
        wording.direction_words(reading),
        shares.get("missing", ""),
        shares.get("outside", ""),
        wording.level_words(reading),
        wording.usual_words(reading),
        "; ".join(remark for remark in remarks if isinstance(remark, str) and remark),
    ]


@cache
def _template() -> "Template":
    from jinja2 import Environment

    words = {name: getattr(wording, name) for name in ("caveats", "findings", "window_name", "severity")}
    return Environment(autoescape=True).from_string(
        _PAGE,
        {
            **words,
            "cells": reading_cells,
            "as_table": as_table,
            "headers": READING_HEADERS,
            "most": MOST_SHOWN,
        },
    )


def as_html(results: Sequence[Result]) -> str:
    """One result in full, or a monitor's windows with the last one's readings."""
    return _template().render(results=results) if results else "<p>No window is complete yet.</p>"


class ShownResult(Result):
    """A result that shows as a table. It equals the plain one."""

    @classmethod
    def of(cls, result: Result) -> "ShownResult":
        return cls.model_construct(result.model_fields_set, **dict(result))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and dict(self) == dict(other)

    def _repr_html_(self) -> str:
        return as_html([self])


class Results(list[Result]):
    """A list that shows as a table."""

    def _repr_html_(self) -> str:
        return as_html(self)
