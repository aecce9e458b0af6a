"""From a model's exact counts to the cells of its summary, and the scores that choose those cells.

Each row still adds 1 in all to a line, so `summary_cells.histogram` gives their sensitivity.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from dpw_tasks.analysis.counts import Range, node_weights
from dpw_tasks.config.model import LABELS, SMALL_ERROR, Model, score_edges
from dpw_tasks.counting.grid import ABOVE_CELL, PRESENT, grid_of
from dpw_tasks.privacy.sensitive import SLACK, Scores
from dpw_tasks.statistics.summary_cells import range_scores

_MOST_FAULTY = 0.05
_AMPLE_BINS = 12
_CAPS = 2.0 ** np.arange(-20, 46)
_ERROR_NODES = np.array([-1, -1 / 2, -1 / 4, -1 / 8, 0, 1 / 8, 1 / 4, 1 / 2, 1])  # in caps


def by_label(counts: NDArray) -> NDArray[np.float64]:
    """By segment, label and bin. The first and last bins hold the scores outside 0 to 1."""
    return counts[:, :-3].reshape(len(counts), len(LABELS), -1)


def model_faults(
    model: Model, samples: Sequence[tuple[NDArray, int]], where: str
) -> Iterator[tuple[str | None, str, float]]:
    """For the quality gate: a column, a fault in words, and the rows by which a sample passes its limit.

    Sensitivity 1: each is a count of rows, less a share of the sample's public size.
    """
    over, cells = f"over {_MOST_FAULTY:.0%} of", np.arange(len(samples[0][0]))
    faults: list[tuple[str | None, str, NDArray]]
    if model.score:
        outside = by_label(cells[None])[..., [0, -1]].ravel()
        faults = [
            (model.score, f"{over} scores lie outside 0 to 1{where}. Give probabilities.", outside),
            (model.score, f"{over} scores cannot be read as numbers{where}.", cells[-1:]),
            (model.label, f"{over} labels are not 1 or 0, true or false, or yes or no{where}.", cells[-3:-2]),
        ]
    else:
        faults = [
            (
                model.prediction,
                f"{over} its cells, or those of {model.actual}, are no numbers{where}.",
                cells[-1:],
            )
        ]
    for name, fault, own in faults:
        yield (
            name,
            f"{name}: {fault}",
            max(counts[own].sum() - _MOST_FAULTY * rows for counts, rows in samples),
        )


def score_ranges(model: Model, counts: NDArray, loss: float) -> tuple[NDArray[np.float64], Scores]:
    """Ranges of scores, and how well each holds the rows. Widths are on the scale of log odds."""
    rows = by_label(counts).sum(axis=(0, 1))
    edges = logit(score_edges(model.threshold)[1:-1])
    middles = np.concatenate([edges[:1] - 0.1, (edges[1:] + edges[:-1]) / 2, edges[-1:] + 0.1])
    inside = np.add.reduceat(rows, [0, *range(2, len(rows) - 1)])
    ranges, scores = range_scores(np.append(inside, [0, 0]), middles, loss)
    return expit(ranges), scores


def summary_edges(model: Model, bulk: Range, bins: int) -> NDArray[np.float64]:
    """From 0 to 1: even in log odds across the bulk, with one on the threshold."""
    fine = np.array(score_edges(model.threshold)[1:-1])
    wanted, step = np.linspace(logit(bulk[0]), logit(bulk[1]), bins + 1, retstep=True)
    # At the end that lies further from even odds one class is very rare, so a bin there holds mostly noise.
    joined = 1 + (bins < _AMPLE_BINS)
    wanted = wanted[joined:] if wanted.sum() < 0 else wanted[:-joined]
    wanted = wanted[np.abs(wanted - logit(model.threshold)) > step / 2]
    nearest = fine[np.abs(logit(fine) - wanted[:, None]).argmin(axis=1)]
    return np.union1d(nearest, [0, model.threshold, 1])


def onto_edges(model: Model, counts: NDArray, edges: NDArray) -> NDArray[np.float64]:
    """A score outside 0 to 1 joins the nearest bin, which keeps its rank."""
    starts = np.append(0, np.searchsorted(score_edges(model.threshold), edges[1:-1]) + 1)
    binned = np.add.reduceat(by_label(counts), starts, axis=2)
    return np.hstack([binned.reshape(len(counts), -1), counts[:, -3:]])


def grid_errors(model: Model) -> NDArray[np.float64]:
    logs = grid_of(model.column).nodes
    return np.sign(logs) * np.expm1(np.abs(logs)) * SMALL_ERROR


def error_ranges(model: Model, counts: NDArray, loss: float) -> tuple[NDArray[np.float64], Scores]:
    """Ranges around 0, and how well the inner half of each holds the errors that are not 0.

    Sensitivity 1: a score is the rows in a fixed range, each with a public weight of at most 1.
    Test: tests/measure/test_model.py.
    """
    sizes = np.abs(grid_errors(model))
    held = ((sizes > 0) & (sizes <= _CAPS[:, None] / 2)) @ counts[:, PRESENT].sum(axis=0)
    return np.column_stack([-_CAPS, _CAPS]), Scores(held * (1 - loss) ** np.arange(len(_CAPS)), SLACK)


def error_nodes(bulk: Range) -> NDArray[np.float64]:
    """With a node on 0, sharing a row between two nodes keeps its absolute error as well as its error."""
    return bulk[1] * _ERROR_NODES


def onto_nodes(model: Model, counts: NDArray, nodes: NDArray) -> NDArray[np.float64]:
    errors, present = grid_errors(model), counts[:, PRESENT]
    below, above = errors < nodes[0], errors > nodes[-1]
    weights = np.column_stack([below, node_weights(errors, nodes) * ~(below | above)[:, None], above])
    return np.hstack([present @ weights, counts[:, ABOVE_CELL + 1 :]])
