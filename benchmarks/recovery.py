"""Alarms and recoveries under a drift that is caught half of the time, and after it ends.

Windows are independent given their reference, so streams are resampled from a stock of real findings.
"""

from datetime import UTC, datetime

import numpy as np

from dpw_tasks.results import Result, Status
from testkit.alarms import follow
from testkit.running import finding, monitor_design

STOCK, STREAMS, WINDOWS, REFERENCE_ROWS, TOLERANCE = 240, 200, 100, 10_000, 0.1
KINDS = {
    "normal": {"bounds": [-6, 6], "tolerance": TOLERANCE},
    "share": {"categories": ["a", "b"], "tolerance": 0.05},
}
CASES = [("normal", 200), ("normal", 1_000), ("share", 1_000)]
ABOUT = {"monitor": "m", "epsilon_spent": 1, "method": "omnibus", "alpha": 0.01, "dataset": "m"}
rng = np.random.default_rng(0)


def sample(kind: str, rows: int, shift: float) -> dict:
    x = rng.normal(shift, 1, rows)
    others = {name: rng.normal(size=rows) for name in "yz"}
    return {"x": np.where(x > 0, "a", "b") if kind == "share" else x, **others}


def stock(kind: str, rows: int, shift: float, reference: dict, size: int) -> list[Result]:
    design = monitor_design({"x": KINDS[kind], "y": KINDS["normal"], "z": KINDS["normal"]}, alpha=0.01)
    found = (finding(design, sample(kind, rows, shift), reference) for _ in range(size))
    return [Result(window=None, audited_at=datetime.now(UTC), **ABOUT, **dict(each)) for each in found]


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
        steady, waits = 0, []
        for _ in range(STREAMS):
            stream = [drifted[place] for place in rng.choice(STOCK, WINDOWS, p=chances)]
            stream += [calm[place] for place in rng.choice(len(calm), 30)]
            alarms, recoveries = follow(stream, rows)
            steady += sum(place < WINDOWS for place in alarms + recoveries) == 1
            waits += [next((place - WINDOWS + 1 for place in recoveries if place >= WINDOWS), 31)]
        shares = (np.mean(caught), steady / STREAMS, np.mean(np.array(waits) <= 10))
        figures = " | ".join(f"{share:.0%}" for share in shares)
        print(f"| {kind} | {rows:,} | {figures} | {np.median(waits):g} |", flush=True)


if __name__ == "__main__":
    main()
