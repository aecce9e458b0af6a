"""From a model's exact counts to the cells of its summary, and the scores that choose those cells.

Each row still adds 1 in all to a line, so `summary_cells.histogram` gives their sensitivity.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.counts import Range, node_weights
from dpw_tasks.config.model import LABELS, SMALL_ERROR, Model, score_edges
from dpw_tasks.counting.grid import ABOVE_CELL, PRESENT, grid_of
from dpw_tasks.privacy.sensitive import SLACK, Scores

_MOST_FAULTY = 0.05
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


def rough_counts(model: Model, counts: NDArray, width: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Where runs of bins of this width in log odds start, and the rows in each, whatever their labels."""
    edges = np.array(score_edges(model.threshold))
    runs = np.floor(np.log(edges[1:-1] / (1 - edges[1:-1])) / width)
    starts = np.append(0, 1 + np.unique(runs, return_index=True)[1])
    lines = onto_edges(model, counts, np.append(edges[starts], 1))
    return starts, by_label(lines).sum(axis=(0, 1))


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

    An error counts for a share `loss` less with each doubling of the range past it.

    Sensitivity 1: a score is the rows in a fixed range, each with a public weight of at most 1.
    Test: tests/measure/test_model.py.
    """
    sizes = np.abs(grid_errors(model))
    room = np.log2(_CAPS[:, None] / 2 / sizes[sizes > 0])
    weights = (room >= 0) * (1 - loss) ** room.clip(0)
    return np.column_stack([-_CAPS, _CAPS]), Scores(
        weights @ counts[:, PRESENT].sum(axis=0)[sizes > 0], SLACK
    )


def error_nodes(bulk: Range) -> NDArray[np.float64]:
    """With a node on 0, sharing a row between two nodes keeps its absolute error as well as its error."""
    return bulk[1] * _ERROR_NODES


def onto_nodes(model: Model, counts: NDArray, nodes: NDArray) -> NDArray[np.float64]:
    errors, present = grid_errors(model), counts[:, PRESENT]
    below, above = errors < nodes[0], errors > nodes[-1]
    weights = np.column_stack([below, node_weights(errors, nodes) * ~(below | above)[:, None], above])
    return np.hstack([present @ weights, counts[:, ABOVE_CELL + 1 :]])
