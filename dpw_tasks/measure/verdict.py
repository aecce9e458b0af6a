"""The verdict: has anything drifted?"""

from collections.abc import Sequence

from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import Margin


def release_margin(margins: Sequence[Margin], grant: Grant) -> float:
    """The largest noised margin, in scales of its noise. Positive means drift."""
    parts = [grant.take(margin.epsilon) for margin in margins]  # an overspend fails before any draw
    noised = [part.laplace(margin) for part, margin in zip(parts, margins, strict=True)]
    return max(each.value / each.scale for each in noised)
