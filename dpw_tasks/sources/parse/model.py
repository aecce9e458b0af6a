"""The cells of a model's scores by label. As for any derived column, a row's own inputs decide its cell."""

import numpy as np
import polars as pl

from dpw_tasks.config.model import LABELS, UNLABELLED, ScoreByLabel
from dpw_tasks.sources.parse.derive import truths
from dpw_tasks.sources.parse.stored import Stored
from dpw_tasks.sources.rows import INVALID, MISSING, UNLISTED, Codes


def score_by_label(derive: ScoreByLabel, score: Stored, label: Stored) -> Codes:
    """A row is missing or invalid as its score is, and unlisted if its label cannot be read."""
    # A Float32 score of 0.7 is a little under 0.7.
    edges = np.array(derive.edges, np.float32 if score.raw.dtype == pl.Float32 else float)
    scores, bins = score.numbers, len(edges) + 1
    places = edges[:-1].astype(float).searchsorted(scores.values, "right") + (scores.values > 1)
    labels, listed = np.where(label.missing, UNLABELLED, truths(label)), len(LABELS) * bins
    return np.select(
        [scores.missing, np.isnan(scores.values), np.isnan(labels)],
        [listed + MISSING, listed + INVALID, listed + UNLISTED],
        labels * bins + places,
    ).astype(np.uint16)
