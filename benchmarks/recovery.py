"""Alarms and recoveries under a drift that is caught half of the time, and after it ends.

Windows are independent given their reference, so streams are resampled from a stock of real findings.
"""

import functools

import numpy as np

from dpw_tasks.analysis.finding import Finding
from dpw_tasks.analysis.recovery import Evidence
from dpw_tasks.drift_state import Cause
from dpw_tasks.results import Status
from testkit.alarms import evidence, follow
from testkit.running import finding, monitor_design

STOCK, STREAMS, WINDOWS, REFERENCE_ROWS, TOLERANCE = 240, 200, 100, 10_000, 0.1
KINDS = {
    "normal": {"bounds": [-6, 6], "tolerance": TOLERANCE},
    "share": {"categories": ["a", "b"], "tolerance": 0.05},
}
CASES = [("normal", 200), ("normal", 1_000), ("share", 1_000)]
rng = np.random.default_rng(0)


def sample(kind: str, rows: int, shift: float) -> dict:
    x = rng.normal(shift, 1, rows)
    others = {name: rng.normal(size=rows) for name in "yz"}
    return {"x": np.where(x > 0, "a", "b") if kind == "share" else x, **others}


def stock(kind: str, rows: int, shift: float, reference: dict, size: int) -> list[Finding]:
    design = monitor_design({"x": KINDS[kind], "y": KINDS["normal"], "z": KINDS["normal"]}, alpha=0.01)
    return [finding(design, sample(kind, rows, shift), reference) for _ in range(size)]


def as_evidence(found: Finding, rows: int) -> Evidence:
    causes = list(found.causes) or [Cause()] * (found.status is Status.DRIFT)
    return evidence(found.margin, rows, causes, functools.cache(found.size_now))


def half_caught(kind: str, rows: int, reference: dict) -> float:
    low, high = 0.0, 2.0
    for _ in range(8):
        shift = (low + high) / 2
        margins = [result.margin for result in stock(kind, rows, shift, reference, 10)]
        low, high = (low, shift) if np.median(margins) > 0 else (shift, high)
    return (low + high) / 2


def main() -> None:
    print("| drifting column | rows | caught | one alarm, no recovery | recovered within ten | median wait |")
    for kind, rows in CASES:
        reference = sample(kind, REFERENCE_ROWS, 0)
        drifted = stock(kind, rows, half_caught(kind, rows, reference), reference, STOCK)
        calm = stock(kind, rows, 0, reference, STOCK // 3)
        caught = [result.status is Status.DRIFT for result in drifted]
        # Exactly half, whatever error is left in the shift.
        chances = np.where(caught, 0.5 / sum(caught), 0.5 / (STOCK - sum(caught)))
        with_drift, without = ([as_evidence(each, rows) for each in found] for found in (drifted, calm))
        steady, waits = 0, []
        for _ in range(STREAMS):
            stream = [with_drift[place] for place in rng.choice(STOCK, WINDOWS, p=chances)]
            stream += [without[place] for place in rng.choice(len(calm), 30)]
            alarms, recoveries = follow(stream)
            steady += sum(place < WINDOWS for place in alarms + recoveries) == 1
            waits += [next((place - WINDOWS + 1 for place in recoveries if place >= WINDOWS), 31)]
        shares = (np.mean(caught), steady / STREAMS, np.mean(np.array(waits) <= 10))
        figures = " | ".join(f"{share:.0%}" for share in shares)
        print(f"| {kind} | {rows:,} | {figures} | {np.median(waits):g} |", flush=True)


if __name__ == "__main__":
    main()
