"""How a monitor stands today, and what to do about it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from dpw_tasks import wording
from dpw_tasks.drift_state import StandingDrift
from dpw_tasks.outputs.report import text
from dpw_tasks.outputs.report.monitor import MonitorView
from dpw_tasks.outputs.report.records import Record, Window
from dpw_tasks.results import Status

MOST_FINDINGS = 4


class Look(NamedTuple):
    """How a state is shown. Its words and its shape say what it is; its colour only repeats them."""

    title: str
    tone: str  # a class of the style sheet, and the name of a shape
    urgent: bool = True


# The most urgent first.
LOOKS: dict[str, Look] = {
    "failed": Look("Last run failed", "broken"),
    Status.DRIFT: Look("Drift", "alarm"),
    "standing": Look("Drift not yet over", "alarm"),
    Status.INVALID: Look("Invalid data", "broken"),
    Status.REFUSED: Look("Refused", "untested"),
    "raised": Look("Cap raised: run it again", "untested"),
    Status.STALE: Look("Stale", "untested"),
    Status.INSUFFICIENT: Look("Too few rows", "untested"),
    "changed": Look("New settings not tested", "waiting", urgent=False),
    "redrawn": Look("Drift, then none on a rerun", "waiting", urgent=False),
    "accepted": Look("Change accepted", "accepted", urgent=False),
    "pooling": Look("Gathering evidence", "waiting", urgent=False),
    Status.LEARNING: Look("Learning what is usual", "waiting", urgent=False),
    Status.OK: Look("No evidence of drift", "calm", urgent=False),
    "waiting": Look("No verdict yet", "waiting", urgent=False),
}


class Step(NamedTuple):
    """A thing to do next."""

    advice: str
    command: str


@dataclass(frozen=True)
class State:
    kind: str  # a key of LOOKS
    window: str | None
    findings: list[str]
    steps: list[Step]
    notes: tuple[str, ...] = ()  # dpw's own messages, in which backticks mark commands

    @property
    def look(self) -> Look:
        return LOOKS[self.kind]


def states_of(monitor: MonitorView) -> list[State]:
    """All that holds at once, the most urgent first. An old all-clear is left out beside newer trouble."""
    states = [*_failure(monitor), *_verdicts(monitor), *_untested(monitor)]
    if any(state.look.urgent for state in states):
        states = [state for state in states if state.kind != Status.OK]
    waiting = State("waiting", None, ["No window has been audited."], [_audit(monitor, "Audit its windows:")])
    return sorted(states or [waiting], key=lambda state: list(LOOKS).index(state.kind))


def command(*words: str) -> str:
    return shlex.join(["dpw", *words])


def _audit(monitor: MonitorView, advice: str) -> Step:
    return Step(advice, command("backfill", monitor.config))


def _rerun(monitor: MonitorView, window: str | None, advice: str) -> Step:
    return Step(advice, command("run", monitor.config, *(["--window", window] if window else []), "--rerun"))


def _failure(monitor: MonitorView) -> Iterator[State]:
    if monitor.state.failure:
        check = Step("Mend the cause, and check it at no cost:", command("validate", monitor.config))
        yield State("failed", None, [], [check], (monitor.state.failure,))


def _verdicts(monitor: MonitorView) -> Iterator[State]:
    """A window that failed the gate, or was not tested, is no evidence that a drift is over."""
    if not monitor.judged:
        return
    latest = monitor.judged[-1]
    tested = [window for window in monitor.judged if window.result.status is not Status.INVALID]
    standing = list(takewhile(lambda window: window.result.status is Status.DRIFT, reversed(tested)))[::-1]
    since_tested = takewhile(lambda window: not window.record.has_verdict, reversed(monitor.windows))
    if monitor.drift is None and any(window.epsilon for window in since_tested):
        standing = []  # a look at small windows together has ended it
    unaccepted = [window for window in standing if not monitor.acceptance_of(window.record)]
    if unaccepted:
        yield _drift(monitor, unaccepted)
    elif monitor.drift and not standing:
        yield _not_over(monitor, monitor.drift, latest)
    if latest.result.status is Status.INVALID:
        yield _invalid(monitor, latest)
    drawn_under = latest.record.settings
    accepted = [entry for entry in monitor.acceptances if entry.at > latest.result.audited_at]
    if accepted and not unaccepted:
        yield _accepted(monitor, standing)
        drawn_under = monitor.accepted_settings
    if drawn_under and (changes := monitor.settings.changes_from(drawn_under)):
        yield _changed(monitor, latest, changes)
    elif latest.result.status is Status.OK and not accepted:
        yield _ok(monitor, latest)
    elif latest.result.status is Status.LEARNING:
        words = (
            "There are too few earlier windows to say what is usual. Until then, only a gross fault alarms."
        )
        yield State(Status.LEARNING, latest.result.window, [words], [])


def _findings(window: Window) -> list[str]:
    found = wording.findings(window.result)
    if len(found) <= MOST_FINDINGS:
        return found
    return [*found[: MOST_FINDINGS - 1], f"And {len(found) - MOST_FINDINGS + 1} more changes."]


def _drift(monitor: MonitorView, standing: list[Window]) -> State:
    latest = standing[-1]
    result, found, context = latest.result, _findings(latest), []
    of_values = next((window for window in reversed(standing) if not window.record.is_of_volume_alone), None)
    if of_values and of_values is not latest:
        found += [f"In {of_values.name}: {finding}" for finding in _findings(of_values)]
    if result.reference:
        context.append(f"Measured against {result.reference}.")
    if result.since and not any(result.since in note for note in result.notes):
        context.append(f"The evidence is from the windows since {result.since} together.")
    first = (monitor.drift and monitor.drift.first_window) or standing[0].name
    if first not in (latest.name, result.since):
        context.append(f"Drift has stood since {first}.")
    notes = (*([" ".join(context)] if context else []), *result.notes)
    return State(Status.DRIFT, result.window, found, [_mend(monitor, of_values)], notes)


def _not_over(monitor: MonitorView, drift: StandingDrift, latest: Window) -> State:
    first = drift.first_window or text.moment(drift.raised_at)
    found = [
        f"Drift has stood since {first}. {latest.name} raised no alarm, but does not show that it has ended."
    ]
    found += [f"In {alarm.name}: {finding}" for alarm in monitor.alarms[-1:] for finding in _findings(alarm)]
    return State("standing", None, found, [_mend(monitor, latest if drift.values else None)])


def _mend(monitor: MonitorView, window: Window | None) -> Step:
    """`window` holds the changed values. With none, only the number of rows has drifted."""
    if window is None:
        return _audit(monitor, "Check the job that delivers the rows, then audit what has come:")
    if monitor.settings.can_accept and window.result.window:
        accept = command("accept", monitor.config, "--window", window.result.window, "--reason", "WHY")
        return Step("Mend the source. Or, if the change is right, make it the reference:", accept)
    findings = command("history", "--monitor", monitor.name, "--status", "drift")
    return Step("Mend the source. To see every finding:", findings)


def _invalid(monitor: MonitorView, window: Window) -> State:
    label = window.result.window
    steps = [
        Step(
            "Have the data's owner see how cells are read:",
            command("inspect", monitor.config, "--not-private"),
        ),
        _rerun(monitor, label, "Once it is mended, pay for a new draw:"),
    ]
    return State(Status.INVALID, label, _findings(window), steps, ("Drift was not judged.",))


def _accepted(monitor: MonitorView, standing: list[Window]) -> State:
    entry = monitor.acceptances[-1]
    found = [f"Window {entry.window} was accepted as the reference: “{entry.reason}”"]
    notes = [f"Accepted by {entry.who} at {text.moment(entry.at)}. The latest window was tested before that."]
    if standing:
        names = text.span([window.name for window in standing])
        notes.append(
            f"The drift in {names} was against the earlier reference, {standing[-1].result.reference}."
        )
    step = _audit(monitor, "Audit the next window when it is complete:")
    return State("accepted", None, found, [step], tuple(notes))


def _changed(monitor: MonitorView, latest: Window, changes: list[str]) -> State:
    found = [f"Since {latest.name} was tested, {text.some_of(changes, 4, '; ')}."]
    note = f"Its verdict, “{LOOKS[latest.result.status].title}”, holds for the earlier settings alone."
    advice = "The next window will use the new settings. To test this one under them, pay for a new draw:"
    return State("changed", None, found, [_rerun(monitor, latest.result.window, advice)], (note,))


def _ok(monitor: MonitorView, window: Window) -> State:
    result = window.result
    if any(draw.result.status is Status.DRIFT for draw in window.draws):
        verdicts = ", then ".join(f"“{LOOKS[draw.result.status].title}”" for draw in window.draws)
        cost = text.amount(window.epsilon)
        found = [f"This window was drawn {len(window.draws)} times, for epsilon {cost} in all: {verdicts}."]
        note = "The later draw does not undo the first, unless the data or the settings changed between them."
        step = Step("See who drew it again, and when:", command("budget", "log"))
        return State("redrawn", result.window, found, [step], (note,))
    within = sum(reading.within_tolerance for reading in result.readings)
    found = ["No change past the tolerances was found. That is not proof that there is none."]
    if within and within == len(result.readings):
        found = ["Every column's distance is within its tolerance, and so is its whole interval."]
    elif within:
        found.append(f"{within} of {len(result.readings)} columns are shown to be within tolerance.")
    notes = (*([f"Measured against {result.reference}."] if result.reference else []), *result.notes)
    step = Step(
        "Nothing to do. To see how large a drift could have been missed:", command("plan", monitor.config)
    )
    return State(Status.OK, result.window, found, [step], notes)


def _untested(monitor: MonitorView) -> Iterator[State]:
    """Each reason why the newest windows have no verdict. A refusal stands wherever it lies."""
    trailing = list(takewhile(lambda window: not window.record.has_verdict, reversed(monitor.windows)))
    # A stray label can sort last for ever. It is no news once another window has been tested after it.
    newest = monitor.judged[-1].draws[0].id if monitor.judged else 0
    refused = [window.record for window in monitor.windows if window.result.status is Status.REFUSED]
    if refused:
        yield _refused(monitor, refused)
    short = [window.record for window in trailing[:1] if window.record.id > newest]
    for record in [monitor.awaited] if monitor.awaited else short:
        result = record.result
        if result.status is Status.STALE:
            step = _audit(monitor, "Check the job that delivers the data, and window.delay. Then:")
            yield State(Status.STALE, None, ["The next window has not arrived."], [step], tuple(result.notes))
        elif result.status is Status.INSUFFICIENT and result.epsilon_spent:
            found = ["It counts towards a look at several windows together."]
            step = _audit(monitor, "Audit the next window when it is complete:")
            yield State("pooling", result.window, found, [step], tuple(result.notes))
        elif result.status is Status.INSUFFICIENT:
            advice = "It is tried again if it gains rows. To see how many a test needs:"
            step = Step(advice, command("plan", monitor.config))
            found = ["Not tested: there are too few rows to say."]
            yield State(Status.INSUFFICIENT, result.window, found, [step], tuple(result.notes))


def _refused(monitor: MonitorView, refused: list[Record]) -> State:
    record = refused[-1]
    label, raised = record.result.window, monitor.raise_since(record)
    found = [f"Not tested: {text.some_of([wording.window_name(it.result) for it in refused], 4)}."]
    if raised:
        found.append(f"The cap of {raised.dataset} has since been raised to {text.amount(raised.cap)}.")
        return State("raised", None, found, [_audit(monitor, "Run it again:")])
    if monitor.crashed_on(record):
        steps = [_rerun(monitor, label, "Pay for a new draw:")]
    else:
        raise_cap = command(
            "budget", "raise", monitor.refuser_of(record), "--epsilon", "CAP", "--reason", "WHY"
        )
        steps = [Step("The privacy officer may set a higher cap:", raise_cap)]
    return State(Status.REFUSED, None, found, steps, tuple(record.result.notes))
