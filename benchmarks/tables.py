"""What the statistical benchmarks share: a process for each core, and Markdown tables."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def in_parallel(function, jobs):
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(function, *zip(*jobs, strict=True)))


def print_table(headers, rows):
    for row in [headers, ["---"] * len(headers), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
