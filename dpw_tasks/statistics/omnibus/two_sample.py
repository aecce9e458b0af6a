"""Has anything changed between two samples? The columns that have no tolerance are tested here."""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.privacy.sensitive import SLACK, Margin
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.omnibus.column import ColumnScores, Layout
from dpw_tasks.statistics.omnibus.relations import RelationScores
from dpw_tasks.statistics.omnibus.sizes import Sizes, blocks_for
from dpw_tasks.statistics.omnibus.spikes import Spikes
from dpw_tasks.statistics.splits import null_replicates, resplits
from dpw_tasks.statistics.thresholds import SMALLEST_RESAMPLED_ALPHA, resplit_margin

# Shares of alpha. Each group has a threshold of its own, so that strongly correlated columns, which widen the
# null of the last two, take no power from the rest. Each column's own scores get what is left.
_SPIKES, _ALL_COLUMNS, _RELATIONS = 0.04, 0.08, 0.22
# Past either of these, re-splits would take hundreds of megabytes or many seconds.
_MOST_BLOCK_SUMS, _MOST_ADDITIONS = 10**7, 2 * 10**11
_EXCESSES_AT_ONCE = 2_000_000


def column_scores(
    design: Design, name: str, current: NDArray, reference: NDArray
) -> tuple[ColumnScores, NDArray]:
    """From a column's totals: its scores, and their excess on the true split."""
    sizes = Sizes(int(current.sum()), int(reference.sum()))
    scores = ColumnScores(_layout(design, name, sizes), current + reference, sizes)
    return scores, sizes.excess(scores.sums(current[None]), scores.sums((current + reference)[None]))


def _layout(design: Design, name: str, sizes: Sizes) -> Layout:
    return Layout.of(design.columns[name], sizes.pooled, design.test.alpha)


def relation_scores(design: Design, current: NDArray, reference: NDArray) -> RelationScores:
    return RelationScores([design.columns[name] for name in design.strict], current, reference)


def column_level(
    design: Design, epsilon: float, alpha: float, sizes: Sizes | None = None, in_blocks: bool = True
) -> Level:
    """What each column's own scores are measured against. Given `sizes`, the cost of re-splits counts too."""
    columns = len(design.strict)
    left = 1 - _SPIKES - (_RELATIONS if columns > 1 else 0)
    if not in_blocks or alpha < SMALLEST_RESAMPLED_ALPHA or (sizes and _too_costly(design, alpha, sizes)):
        return Level(alpha * left / columns, SLACK / epsilon)
    left -= _ALL_COLUMNS if columns > 1 else 0
    return Level(alpha * left / columns, 2 * SLACK / epsilon, strict=False)


def _too_costly(design: Design, alpha: float, sizes: Sizes) -> bool:
    """Judged by public sizes alone, as if every cell were filled."""
    assert sizes.reference
    blocks = blocks_for(sizes.current, sizes.reference, len(design.strict))
    height = max(blocks.current + blocks.reference, 200)  # scanning an excess costs as much as so many blocks
    cells = [_layout(design, name, sizes).scanned_cells for name in design.strict]
    return (
        height * max(cells) > _MOST_BLOCK_SUMS
        or height * sum(cells) * null_replicates(alpha) > _MOST_ADDITIONS
    )


def margins(
    design: Design,
    current: Histogram,
    reference: Histogram,
    epsilon: float,
    alpha: float,
    rng: np.random.Generator,
) -> list[Margin]:
    """Margins whose false-alarm rates under one draw of noise sum to at most `alpha`."""
    subsamples = current.shuffled_subsample(rng), reference.shuffled_subsample(rng)
    found = [Spikes(*subsamples).margin(epsilon, alpha * _SPIKES)]
    relations = relation_scores(design, *subsamples) if len(design.strict) > 1 else None
    in_blocks = current.binning.in_blocks and reference.binning.in_blocks
    level = column_level(design, epsilon, alpha, Sizes(current.rows, reference.rows), in_blocks)
    among = Level(alpha * _RELATIONS, level.noise, level.strict)
    if level.strict:  # with no re-splits, the allowances are the threshold
        largest = [relations.margin(relations.true_split, among)] if relations else []
        totals = current.totals(), reference.totals()
        for name in design.strict:
            scores, excess = column_scores(design, name, totals[0][name], totals[1][name])
            largest.append(scores.margin(excess, level))
        return [*found, Margin(float(np.max(largest)), SLACK, epsilon)]

    blocks = blocks_for(current.rows, reference.rows, len(design.strict))
    splits = np.concatenate(list(resplits(blocks, null_replicates(alpha), rng)))
    each, together = _column_statistics(design, (current, reference), subsamples, level, splits)
    found.append(resplit_margin(each, 1.0, epsilon, level.rate * len(design.strict)))
    if relations:
        if relations.blocks != blocks:
            splits = np.concatenate(list(resplits(relations.blocks, null_replicates(alpha), rng)))
        found.append(resplit_margin(relations.margin(splits, among), 1.0, epsilon, among.rate))
        found.append(resplit_margin(together, 1.0, epsilon, alpha * _ALL_COLUMNS))
    return found


def _column_statistics(
    design: Design,
    histograms: tuple[Histogram, Histogram],
    subsamples: tuple[NDArray, NDArray],
    level: Level,
    splits: NDArray,
) -> tuple[NDArray, NDArray]:
    """For each split: the largest margin of any column, and the root mean square of the columns' shifts.

    Claim. One row moves each by at most 1, in every split.

    1. A split has sides of n and m rows, so by `column` every margin and every shift moves by at most 1.
    2. A maximum moves no more than its terms do. Nor does a root mean square, by the triangle inequality.

    Test: test_no_margin_of_two_samples_moves_by_more_than_it_declares.
    """
    sizes = Sizes(histograms[0].rows, histograms[1].rows)
    blocks = blocks_for(histograms[0].rows, histograms[1].rows, len(design.strict))
    # Two more blocks hold each side's rows left over, which never change sides.
    on_current = np.insert(splits, [blocks.current, splits.shape[1]], [True, False], axis=1)
    weights = sizes.weights(on_current)
    largest, squares = np.full(len(splits), -math.inf), np.zeros(len(splits))
    for place, name in enumerate(design.strict):
        pooled = sum(histogram.counts[name].sum(axis=0, dtype=np.int64) for histogram in histograms)
        scores = ColumnScores(_layout(design, name, sizes), np.asarray(pooled), sizes)
        sums = np.vstack(
            [
                scores.block_sums(subsample[place], blocks.size, count)
                if subsample.shape[1] == histogram.rows
                else scores.sums(histogram.block_counts(name, subsample, blocks.size, count))
                for histogram, subsample, count in zip(
                    histograms, subsamples, (blocks.current, blocks.reference), strict=True
                )
            ]
        )
        at_once = max(1, _EXCESSES_AT_ONCE // sums.shape[1])
        for start in range(0, len(splits), at_once):
            chunk = slice(start, start + at_once)
            excess = (sums.T @ weights[chunk].T).T  # laid out cell by cell, as the scans read it
            largest[chunk] = np.maximum(largest[chunk], scores.margin(excess, level))
            squares[chunk] += scores.shift(excess) ** 2
    return largest, np.sqrt(squares / len(design.strict))
