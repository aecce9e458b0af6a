"""One scenario's runs. Worker processes import this, which they cannot do with `__main__`."""

import time

import numpy as np

from benchmarks.power.methods import METHODS
from benchmarks.power.scenarios import FIRST_SET, PIPELINE_FAULTS, SECOND_SET

SETS = {"first": FIRST_SET, "second": SECOND_SET, "faults": PIPELINE_FAULTS}


def measure(name, place, methods, runs):
    """Each method's power, and its processor time a call. All see the same tables."""
    scenario, rng = SETS[name][place], np.random.default_rng()
    tests = [METHODS[method](scenario, rng) for method in methods]
    rejected, seconds = np.zeros((runs, len(tests))), np.zeros((runs, len(tests)))
    for run in range(runs):
        tables = scenario.draw(rng), scenario.draw(rng, scenario.size)
        for index, test in enumerate(tests):
            start = time.process_time()
            rejected[run, index] = test(*tables)
            seconds[run, index] = time.process_time() - start
    return rejected.mean(axis=0), np.median(seconds, axis=0)
