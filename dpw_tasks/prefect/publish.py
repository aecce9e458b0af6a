"""Show a released result in Prefect: an artifact for people, and an event for automations."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from dpw_tasks.errors import describe_fault
from dpw_tasks.outputs.alert.message import one_line
from dpw_tasks.outputs.notebook import READING_HEADERS, reading_cells
from dpw_tasks.outputs.performance import in_a_sentence
from dpw_tasks.results import Reading, Result
from dpw_tasks.wording import caveats, findings, window_name


def slug(name: str) -> str:
    """A name that Prefect accepts anywhere. Different names keep different slugs."""
    safe = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    if safe == name:
        return name
    return f"{safe[:60]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")


def literal(text: str) -> str:
    """Markdown that shows `text` as typed. Only a code span also stops a bare URL from becoming a link."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


def _readings_table(readings: Sequence[Reading]) -> str:
    def cell(text: str) -> str:  # a bar ends a cell even inside a code span
        return literal(text).replace("|", "\\|") if text else ""

    rows: list[Sequence[str]] = [READING_HEADERS, ["---"] * len(READING_HEADERS)]
    rows += [[*map(cell, reading_cells(reading))] for reading in readings]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def as_markdown(result: Result) -> str:
    facts = {
        "Reference": result.reference and literal(result.reference),
        "Test": f"{result.method}, at a false-alarm rate of {result.alpha:g}",
        "Epsilon": f"{result.epsilon_spent:g}"
        + (", spent earlier: this is a replay" if result.replayed else ""),
        "Dataset": literal(result.dataset),
        "Budget left": None if result.budget_left is None else f"{result.budget_left:g}",
        "Audited": f"{result.audited_at:%Y-%m-%d %H:%M %Z}",
    }
    blocks = [
        f"# {literal(result.monitor)}, {literal(window_name(result))}: {result.status}",
        *(literal(sentence) for sentence in findings(result) + in_a_sentence(result.model) + result.notes),
        *([_readings_table(result.readings)] if result.readings else []),
        "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value),
        *caveats([result]),
    ]
    return "\n\n".join(blocks)


def publish(results: Iterable[Result], announce: Callable[[str], None]) -> None:
    """Call it once the alerts have gone, so that a slow server delays none. A failure here fails no run."""
    try:
        for result in results:
            _publish(result)
    except Exception as error:
        announce(f"Prefect did not take an artifact: {describe_fault(error)}")


def _publish(result: Result) -> None:
    """Artifacts of one monitor share a key, so Prefect shows them as its history."""
    words = " ".join([f"{window_name(result)}: {result.status}.", *findings(result), *result.notes])
    get_run_logger().info("%s", one_line(words))
    name = slug(result.monitor)
    create_markdown_artifact(
        as_markdown(result),
        key=f"dpw-{name}",
        description=f"{literal(window_name(result))}: {result.status}",
    )
    emit_event(
        # A replay has a name of its own, so that an automation does not act twice on one result.
        f"dpw.{'replay' if result.replayed else 'result'}.{result.status}",
        resource={"prefect.resource.id": f"dpw.monitor.{name}", "prefect.resource.name": result.monitor},
        payload=result.model_dump(mode="json", exclude={"explanation": {"changes": {"__all__": {"bars"}}}}),
    )
