"""How a monitor stands today, and what to do about it."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

from dpw_tasks import wording
from dpw_tasks.drift_state import StandingDrift
from dpw_tasks.outputs.report import text
from dpw_tasks.outputs.report.findings import MOST_FINDINGS, Finding, standing_findings
from dpw_tasks.outputs.report.monitor import MonitorView
from dpw_tasks.outputs.report.records import Record, Window
from dpw_tasks.results import Estimate, Status

_LATELY = 3  # windows
_NEAR = 0.7  # of a tolerance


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
    "redrawn": Look("Drift, then none when audited again", "waiting", urgent=False),
    "accepted": Look("Change accepted", "accepted", urgent=False),
    "usual": Look("Change taken as usual", "accepted", urgent=False),
    "nearing": Look("Close to a tolerance", "untested", urgent=False),
    "creeping": Look("Slow drift", "untested", urgent=False),
    "pooling": Look("Gathering evidence", "waiting", urgent=False),
    Status.LEARNING: Look("Learning what is usual", "waiting", urgent=False),
    Status.OK: Look("No evidence of drift", "calm", urgent=False),
    "waiting": Look("No verdict yet", "waiting", urgent=False),
}


class Step(NamedTuple):
    """A thing to do next."""

    advice: str
    command: str = ""


@dataclass(frozen=True)
class State:
    kind: str  # a key of LOOKS
    window: str | None
    findings: list[Finding]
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
    waiting = State(
        "waiting", None, _said("No window has been audited."), [_audit(monitor, "Audit its windows:")]
    )
    return sorted(states or [waiting], key=lambda state: list(LOOKS).index(state.kind))


def _said(*sentences: str) -> list[Finding]:
    if len(sentences) > MOST_FINDINGS:
        sentences = (*sentences[: MOST_FINDINGS - 1], f"And {len(sentences) - MOST_FINDINGS + 1} more.")
    return [Finding(sentence) for sentence in sentences]


def _audit(monitor: MonitorView, advice: str) -> Step:
    return Step(advice, monitor.command("backfill", monitor.config))


def _rerun(monitor: MonitorView, window: str | None, advice: str) -> Step:
    command = monitor.command("run", monitor.config, *(["--window", window] if window else []), "--rerun")
    return Step(f"{advice}, which is charged to the budget a second time:", command)


def _failure(monitor: MonitorView) -> Iterator[State]:
    if monitor.state.failure:
        check = Step("Fix the cause, and check it at no cost:", monitor.command("validate", monitor.config))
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
    tested_with = latest.record.settings
    accepted = [entry for entry in monitor.acceptances if entry.at > latest.result.audited_at]
    if accepted and not unaccepted:
        yield _accepted(monitor, standing)
        tested_with = monitor.accepted_settings
    if tested_with and (changes := monitor.settings.changes_from(tested_with)):
        yield _changed(monitor, latest, changes)
    elif latest.result.status is Status.OK and not accepted:
        yield _ok(monitor, latest, watching := [] if monitor.drift else list(_to_watch(monitor, latest)))
        yield from watching
    elif latest.result.status is Status.LEARNING:
        words = (
            "There are too few earlier windows to say what is usual. Until then, only a gross fault alarms."
        )
        step = _audit(monitor, "Keep auditing. Older windows in the table count too:")
        yield State(Status.LEARNING, latest.result.window, _said(words), [step])


def _drift(monitor: MonitorView, standing: list[Window]) -> State:
    latest, drift = standing[-1], monitor.drift
    result, found = latest.result, standing_findings(monitor.alarms, standing, drift, latest)
    if drift is None and latest.record.settings and latest.record.settings.learns:
        step = Step(
            "If it is a fault, fix the source. The return to the old level will then raise an alarm too."
        )
        return State("usual", result.window, found, [step], tuple(result.notes))
    context = [f"Measured against {result.reference}."] if result.reference else []
    first = (drift and drift.first_window) or standing[0].name
    if not latest.record.changes and first not in (latest.name, result.since):
        context.append(f"Drift has stood since {first}.")
    notes = (*([" ".join(context)] if context else []), *result.notes)
    of_values = next((window for window in reversed(standing) if not window.record.is_of_volume_alone), None)
    return State(Status.DRIFT, result.window, found, _fix(monitor, of_values), notes)


def _not_over(monitor: MonitorView, drift: StandingDrift, latest: Window) -> State:
    words = f"{latest.name} raised no alarm, but it is too early to say that the drift has ended."
    found = [Finding(words), *standing_findings(monitor.alarms, [], drift, latest)]
    if monitor.settings.learns:
        return State(
            "standing", None, found, [_audit(monitor, "Check the source. More quiet windows will end it:")]
        )
    return State("standing", None, found, _fix(monitor, latest if drift.values else None))


def _fix(monitor: MonitorView, window: Window | None) -> list[Step]:
    """`window` holds the changed values. With none, only the number of rows has drifted."""
    if window is None:
        return [_audit(monitor, "Check the job that delivers the rows, then audit what has come:")]
    # A model's reference needs its labels.
    labelled = [it for it in monitor.judged if it.result.model and not it.result.model.estimated]
    if window.result.model and window.result.model.estimated and not monitor.settings.learns:
        window = labelled[-1] if labelled and labelled[-1].result.status is Status.DRIFT else None
    if window and monitor.settings.can_accept and window.result.window:
        return _accept(monitor, window)
    findings = monitor.command("history", "--monitor", monitor.name, "--status", "drift")
    return [Step("Fix the source. To see every finding:", findings)]


def _accept(monitor: MonitorView, window: Window) -> list[Step]:
    settings, advice = monitor.settings, "Fix the source. Or, if the change is right, "

    def accept(window: Window, *options: str) -> str:
        return monitor.command("accept", monitor.config, "--window", window.name, *options, "--reason", "WHY")

    if settings.learns:
        causes = [
            each for each in (monitor.drift.causes if monitor.drift else ()) if not each.cause.is_volume
        ]
        first = min((monitor.places.get(each.first_window, 0) for each in causes), default=None)
        advice += "accept it as usual, at no cost:"
        return [Step(advice, accept(window if first is None else monitor.windows[first]))]
    advice += "make this window the reference. "
    if not settings.reference.get("release") and settings.test["method"] != "omnibus":
        return [
            Step(
                f"{advice}Every later audit then charges its rows, until they reach the cap:", accept(window)
            )
        ]
    # A private reference is charged by every audit, and soon reaches the cap. A summary is charged once.
    cost = Decimal(str(settings.reference.get("release", {}).get("epsilon") or window.result.epsilon_spent))
    advice += f"The next audit charges its rows epsilon {text.amount(cost)}, once, for a noised summary:"
    steps = [Step(advice, accept(window, "--release", f"{cost.normalize():f}"))]
    if monitor.budget and monitor.budget.left < cost:
        advice = "If the budget has no room for that, audits are refused. First ask for a higher cap:"
        steps.append(Step(advice, _raise_cap(monitor, monitor.budget.dataset)))
    return steps


def _raise_cap(monitor: MonitorView, dataset: str) -> str:
    return monitor.command("budget", "raise", dataset, "--epsilon", "CAP", "--reason", "WHY")


def _invalid(monitor: MonitorView, window: Window) -> State:
    label = window.result.window
    steps = [
        Step(
            "Have the data's owner see how cells are read. This is not private, so do not share it:",
            shlex.join(["dpw", "inspect", monitor.config, "--not-private"]),
        ),
        _rerun(monitor, label, "Once it is fixed, audit the window again"),
    ]
    found = _said(*wording.findings(window.result))
    return State(Status.INVALID, label, found, steps, ("It was not tested for drift.",))


def _accepted(monitor: MonitorView, standing: list[Window]) -> State:
    entry, learns = monitor.acceptances[-1], monitor.accepted_settings.learns
    what = (
        "The change since {} was accepted as usual" if learns else "Window {} was accepted as the reference"
    )
    notes = [f"Accepted by {entry.who} at {text.moment(entry.at)}. The latest window was tested before that."]
    if standing and not learns:
        names = text.span([window.name for window in standing])
        notes.append(
            f"The drift in {names} was against the earlier reference, {standing[-1].result.reference}."
        )
    step = _audit(monitor, "Audit the next window when it is complete:")
    return State(
        "accepted", None, _said(f"{what.format(entry.window)}: “{entry.reason}”"), [step], tuple(notes)
    )


def _changed(monitor: MonitorView, latest: Window, changes: list[str]) -> State:
    found = _said(f"Since {latest.name} was tested, {text.some_of(changes, 4, '; ')}.")
    note = f"Its verdict, “{LOOKS[latest.result.status].title}”, holds for the earlier settings alone."
    advice = "The next window will use the new settings. To use them now, audit this one again"
    return State("changed", None, found, [_rerun(monitor, latest.result.window, advice)], (note,))


def _are_near(distances: Sequence[Estimate], tolerance: float) -> bool:
    """The low ends must be well above 0 too, or noise alone would bring columns forward."""
    near = _NEAR * tolerance
    return fmean(it.value for it in distances) >= near and fmean(it.low for it in distances) >= near / 2


def _to_watch(monitor: MonitorView, latest: Window) -> Iterator[State]:
    """Columns that have raised no alarm, but are on their way."""
    lately: dict[str, list[Estimate]] = {}
    for window in monitor.judged[-_LATELY:]:
        for point in window.result.readings:
            lately.setdefault(point.column, []).extend([point.distance] * (not point.coarse))
    near, slow = [], []
    for reading in latest.record.whole.readings:
        name, own, tolerance = reading.column, lately[reading.column], reading.tolerance
        usual, moved = reading.usual, reading.since_start
        if usual and moved and (words := wording.slow_drift(reading)):
            slow += [f"{name}: {words}."] * (wording.size_of(moved).low > (usual.high - usual.low) / 2)
        elif tolerance and not (reading.against_history or reading.coarse) and _are_near(own, tolerance):
            distance, limit = wording.distance_words(reading), wording.tolerance_words(reading)
            clipped = f" That is {wording.left_out(reading)}." * bool(reading.clipped_to)
            near.append(f"{name} lies {distance} from the reference, and its tolerance is {limit}.{clipped}")
    if near:
        advice = "If it goes on, it will raise an alarm. Ask the data's owner whether the change is expected."
        yield State("nearing", latest.result.window, _said(*near), [Step(advice)])
    if slow:
        advice = "The usual range has followed it, so it raises no alarm. Ask the data's owner about it."
        yield State("creeping", latest.result.window, _said(*slow), [Step(advice)])


def _ok(monitor: MonitorView, window: Window, watching: Sequence[State]) -> State:
    result = window.result
    # Labels that come later rightly overrule an estimate.
    if any(it.result.status is Status.DRIFT and not it.is_estimate for it in window.draws):
        verdicts = ", then ".join(f"“{LOOKS[draw.result.status].title}”" for draw in window.draws)
        cost = text.amount(window.epsilon)
        words = f"This window was audited {len(window.draws)} times, for epsilon {cost} in all: {verdicts}."
        note = (
            "The later audit does not undo the first, unless the data or the settings changed between them."
        )
        step = Step("See who audited it again, and when:", monitor.command("budget", "log"))
        return State("redrawn", result.window, _said(words), [step], (note,))
    found = ["Nothing unusual was found. That is not proof that nothing changed."]
    if not monitor.settings.learns:
        found = ["No change past the tolerances was found. That is not proof that there is none."]
        if within := [reading for reading in window.record.whole.readings if reading.within_tolerance]:
            clipped = [reading.column for reading in within if reading.clipped_to]
            but = f", leaving out far values of {text.some_of(clipped, 3)}" * bool(clipped)
            columns = wording.counted(len(result.readings), "column")
            found.append(f"Shown to be within tolerance: {len(within)} of {columns}{but}.")
    notes = (*([f"Measured against {result.reference}."] if result.reference else []), *result.notes)
    advice = "Nothing to do. " * (not watching) + "To see how large a drift could have been missed:"
    return State(
        Status.OK,
        result.window,
        _said(*found),
        [Step(advice, monitor.command("plan", monitor.config))],
        notes,
    )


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
        result, notes = record.result, tuple(record.result.notes)
        if result.status is Status.STALE:
            step = _audit(monitor, "Check the job that delivers the data, and data.window.delay. Then:")
            yield State(Status.STALE, None, _said("The next window has not arrived."), [step], notes)
        elif result.status is Status.INSUFFICIENT and result.epsilon_spent:
            found = _said("It is too small to test alone.")
            step = _audit(monitor, "Audit the next window when it is complete:")
            yield State("pooling", result.window, found, [step], notes)
        elif result.status is Status.INSUFFICIENT:
            advice = "If windows are always this small, lengthen data.window.every or set test.cumulative. "
            step = _audit(monitor, f"{advice}If more rows come, audit again:")
            if monitor.settings.body["data"].get("hide_membership"):
                step = _rerun(monitor, result.window, f"{advice}If more rows come, count them again")
            yield State(Status.INSUFFICIENT, result.window, _said(" ".join(["Not tested.", *notes])), [step])


def _refused(monitor: MonitorView, refused: list[Record]) -> State:
    record = refused[-1]
    label, raised = record.result.window, monitor.raise_since(record)
    found = [f"Not tested: {text.some_of([wording.window_name(it.result) for it in refused], 4)}."]
    if raised:
        found.append(f"The cap of {raised.dataset} has since been raised to {text.amount(raised.cap)}.")
        return State("raised", None, _said(*found), [_audit(monitor, "Run it again:")])
    if record.result.unfinished:
        step = _rerun(monitor, label, "Audit the window again")
    else:
        advice = "The privacy officer may set a higher cap, which weakens the promise for every row:"
        step = Step(advice, _raise_cap(monitor, record.refuser))
    return State(Status.REFUSED, None, _said(*found), [step], tuple(record.result.notes))
