"""Has anything changed between two samples? The columns that have no tolerance are tested here."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.exact.count.tally import Tally
from dpw_tasks.exact.scores.allowance import Level
from dpw_tasks.exact.scores.design import Design
from dpw_tasks.exact.scores.omnibus.column import ColumnScores, Layout
from dpw_tasks.exact.scores.omnibus.relations import RelationScores
from dpw_tasks.exact.scores.omnibus.sizes import Sizes
from dpw_tasks.exact.scores.splits import Blocks, null_copies, resplits
from dpw_tasks.exact.scores.thresholds import SMALLEST_RESAMPLED_ALPHA, resplit_margin
from dpw_tasks.privacy.sensitive import SLACK, Margin

# Shares of alpha when there are several columns. Each group has a threshold of its own, so that strongly
# correlated columns, which widen the null of the last two, take no power from the first.
_EACH_COLUMN, _ALL_COLUMNS, _RELATIONS = 0.72, 0.08, 0.2


def column_scores(
    design: Design, name: str, current: NDArray, reference: NDArray
) -> tuple[ColumnScores, NDArray]:
    """From a column's totals: its scores, and their excess on the true split."""
    sizes = Sizes(int(current.sum()), int(reference.sum()))
    layout = Layout.of(design.columns[name], sizes.pooled, design.test.alpha)
    scores = ColumnScores(layout, current + reference, sizes)
    return scores, sizes.excess(scores.sums(current[None]), scores.sums((current + reference)[None]))


def relation_scores(design: Design, current: NDArray, reference: NDArray) -> RelationScores:
    return RelationScores([design.columns[name] for name in design.exact], current, reference)


def column_level(design: Design, epsilon: float, alpha: float) -> Level:
    """What each column's own scores are measured against."""
    columns = len(design.exact)
    if design.test.alpha < SMALLEST_RESAMPLED_ALPHA:
        return Level(alpha * (1 - _RELATIONS if columns > 1 else 1) / columns, SLACK / epsilon)
    return Level(alpha * (_EACH_COLUMN if columns > 1 else 1) / columns, 2 * SLACK / epsilon, strict=False)


def margins(
    design: Design, current: Tally, reference: Tally, epsilon: float, alpha: float, rng: np.random.Generator
) -> list[Margin]:
    """Margins whose false-alarm rates under one draw of noise sum to at most `alpha`."""
    heads = current.shuffled_head(rng), reference.shuffled_head(rng)
    relations = relation_scores(design, *heads) if len(design.exact) > 1 else None
    level = column_level(design, epsilon, alpha)
    among = Level(alpha * _RELATIONS, level.noise, level.strict)
    if level.strict:  # alpha is too small to reach by re-splitting, so the allowances are the threshold
        largest = [relations.margin(relations.true_excess(), among)] if relations else []
        totals = current.totals(), reference.totals()
        for name in design.exact:
            scores, excess = column_scores(design, name, totals[0][name], totals[1][name])
            largest.append(scores.margin(excess, level))
        return [Margin(float(np.max(largest)), SLACK, epsilon)]

    copies = null_copies(design.test.alpha)
    each, together = _column_statistics(design, (current, reference), heads, level, copies, rng)
    found = [resplit_margin(each, 1.0, epsilon, level.rate * len(design.exact))]
    if relations:
        excesses = _excesses(relations.sums, relations.sizes, resplits(relations.blocks, copies, rng))
        statistics = np.concatenate([relations.margin(excess, among) for excess in excesses])
        found.append(resplit_margin(statistics, 1.0, epsilon, among.rate))
        found.append(resplit_margin(together, 1.0, epsilon, alpha * _ALL_COLUMNS))
    return found


def _excesses(sums: NDArray, sizes: Sizes, splits: Iterator[NDArray] | list[NDArray]) -> Iterator[NDArray]:
    """For each chunk of splits. Rows of `sums` past the blocks are the two sides' rows left over."""
    pooled = sums.sum(axis=0)
    for chunk in splits:
        blocks = chunk.shape[1]
        yield sizes.excess(chunk @ sums[:blocks] + sums[blocks : blocks + 1].sum(axis=0), pooled)


def _column_statistics(
    design: Design,
    tallies: tuple[Tally, Tally],
    heads: tuple[NDArray, NDArray],
    level: Level,
    copies: int,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """For each split: the largest margin of any column, and the root mean square of the columns' shifts.

    Both have sensitivity 1, since each column's margin and shift has.
    """
    sizes = Sizes(tallies[0].rows, tallies[1].rows)
    blocks = Blocks.for_sizes(tallies[0].rows, tallies[1].rows)
    splits = [np.concatenate(list(resplits(blocks, copies, rng))).astype(float)]
    largest, squares = np.full(copies + 1, -math.inf), np.zeros(copies + 1)
    for name in design.exact:
        current = tallies[0].block_counts(name, heads[0], blocks.size, blocks.current)
        reference = tallies[1].block_counts(name, heads[1], blocks.size, blocks.reference)
        pooled = current.sum(axis=0, dtype=np.int64) + reference.sum(axis=0, dtype=np.int64)
        scores = ColumnScores(Layout.of(design.columns[name], sizes.pooled, design.test.alpha), pooled, sizes)
        first, second = scores.sums(current), scores.sums(reference)
        (excess,) = _excesses(np.vstack([first[:-1], second[:-1], first[-1], second[-1]]), sizes, splits)
        largest = np.maximum(largest, scores.margin(excess, level))
        squares += scores.shift(excess) ** 2
    return largest, np.sqrt(squares / len(design.exact))
