"""A result in words, the same wherever it is shown. Every string here is plain text."""

from collections.abc import Sequence

from dpw_tasks.results import Result, Status

OK_CAVEAT = "ok means no evidence of drift, which is not proof that nothing changed."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def window_name(result: Result) -> str:
    return result.window or "all rows"


def findings(result: Result) -> list[str]:
    """What changed, or which checks failed: one sentence each."""
    if result.status is Status.DRIFT:
        changes = result.explanation.changes if result.explanation else []
        return [change.summary for change in changes] or ["dpw cannot tell which column changed."]
    if result.status is Status.INVALID:
        return result.failed_checks or ["The quality gate failed, but dpw cannot tell in which column."]
    return []


def caveats(results: Sequence[Result]) -> list[str]:
    """How far the results can be trusted."""
    lines = [
        f"Sizes are noised estimates, with {explanation.confidence:.0%} intervals. An unchanged column is "
        f"named in at most {100 * explanation.wrong_name_rate:g}% of alarms."
        for result in results
        if (explanation := result.explanation) and explanation.changes
    ]
    if any(result.status is Status.OK for result in results):
        lines.append(OK_CAVEAT)
    return list(dict.fromkeys(lines))
