"""Hold the store and the messages to what really happened. Each check yields its problems."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from benchmarks.soak.scenario import DRIFTING, FIRST_DRIFT, LAST_WINDOW, MONITORS, label

TOLD_WITHIN = 180


@dataclass(frozen=True)
class Sent:
    at: float
    monitor: str
    title: str
    body: str


def messages_of(receiver):
    return [
        Sent(at, re.match(r"dpw (\w+):", message["title"])[1], message["title"], message["message"])
        for at, message in zip(receiver.times, receiver.messages, strict=True)
    ]


def _truth(monitor, window):
    return "drift" if monitor == DRIFTING and window >= label(FIRST_DRIFT) else "ok"


def windows(store, sent):
    """Each is charged once at most, and has the right verdict or an alert that says it has none."""
    charges = Counter((entry.monitor, entry.window) for entry in store.entries() if entry.epsilon)
    for monitor in MONITORS:
        results = store.history(monitor)
        for window in map(label, range(1, LAST_WINDOW + 1)):
            statuses = [str(result.status) for result in results if result.window == window]
            alerted = any(m.monitor == monitor and f"{window}, refused" in m.body for m in sent)
            right = statuses == [_truth(monitor, window)] or (statuses == ["refused"] and alerted)
            if not right or charges[monitor, window] != 1:
                yield f"{monitor} {window}: {statuses}, charged {charges[monitor, window]} times"


def _can_be_told(moment, target_down):
    return target_down[1] if target_down[0] <= moment <= target_down[1] else moment


def _about(message, fault, target_down):
    in_time = fault.start <= message.at <= _can_be_told(fault.end, target_down) + TOLD_WITHIN
    return in_time and message.monitor in fault.monitors and any(word in message.body for word in fault.words)


def delay(fault, sent, target_down):
    """Seconds from when the fault could be told until enough monitors had told it."""
    firsts = {m.monitor: m.at for m in reversed(sent) if _about(m, fault, target_down)}
    if len(firsts) < fault.told_by:
        return math.inf
    return sorted(firsts.values())[fault.told_by - 1] - _can_be_told(fault.start, target_down)


def untold(faults, sent, target_down):
    """A fault that must fail runs is told in time. Any other, such as a killed server, is over in time."""
    for fault in faults:
        seconds = delay(fault, sent, target_down) if fault.told_by else fault.end - fault.start
        if seconds > TOLD_WITHIN:
            yield f"{fault.name}: {seconds:.0f} s"
    drifts = [m.at for m in sent if m.monitor == DRIFTING and f"{label(FIRST_DRIFT)}, drift" in m.body]
    if len(drifts) != 1 or drifts[0] > target_down[1] + TOLD_WITHIN:
        yield f"the drift was told {len(drifts)} times, or late"


def false_messages(faults, sent, target_down):
    failing = set()
    for message in sent:
        said = []
        if "run failed" in message.title:
            failing.add(message.monitor)
            said.append(any(_about(message, fault, target_down) for fault in faults))
        for window, status in re.findall(r"Window (\w+), (\w+):", message.body):
            interrupted = status == "refused" and "stopped before it stored" in message.body
            said.append(interrupted or status == _truth(message.monitor, window))
        for statuses in re.findall(r"Recovered from: (.*)\.", message.body):
            broken = any(
                fault.told_by and message.monitor in fault.monitors and fault.start < message.at < fault.end
                for fault in faults
            )
            said.append("drift" not in statuses and not broken)
            if "failed" in statuses:
                said.append(message.monitor in failing)
                failing.discard(message.monitor)
        if not said or not all(said):
            yield f"{message.title}: {message.body!r}"
    for monitor in sorted(failing):
        yield f"the last word of {monitor} is that it failed"
