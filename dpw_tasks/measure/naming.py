"""Which of several scores are high? The place of a maximum is private, so naming takes fresh noise."""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Scores

_FEW = 6  # so many scores are cheaper to noise all at once than to pick from one by one
_ROUNDS = (0.65, 0.2)  # shares of epsilon, and of the error rate; what is left covers all other scores


def _critical_value(scale: float, candidates: int, rate: float) -> float:
    """What Laplace noise lifts any of so many scores of 0 above, with a chance of at most `rate`."""
    return scale * math.log(candidates / (2 * rate))


def pick_one(scores: NDArray, grant: Grant, rate: float) -> int | None:
    """The largest of scores of sensitivity 1, or none. One that is at most 0 is picked at `rate` or less."""
    nothing = _critical_value(2 * SLACK / grant.epsilon, len(scores), rate)
    place = grant.noisy_max(Scores(np.append(scores, nothing), SLACK))
    return place if place < len(scores) else None


def _pick_all(scores: NDArray, grant: Grant, rate: float) -> list[int]:
    """One row can move every score by 1, so the vector's sensitivity is its length."""
    noised = grant.laplace(Scores(scores, SLACK).together())
    threshold = _critical_value(noised.scale, len(scores), rate)
    return [int(place) for place in np.argsort(-noised.values) if noised.values[place] > threshold]


def name_high(scores: NDArray, grant: Grant, rate: float) -> list[int]:
    """The scores that are clearly above 0, highest first. Each has sensitivity 1.

    The chance of naming any that is at most 0 is at most `rate`.
    """
    if len(scores) <= _FEW:
        return _pick_all(scores, grant, rate)
    left, offered = list(range(len(scores))), grant.epsilon
    named: list[int] = []
    for share in _ROUNDS:
        place = pick_one(scores[left], grant.take(share * offered), share * rate)
        if place is None:
            return named
        named.append(left.pop(place))
    return named + [left[place] for place in _pick_all(scores[left], grant, (1 - sum(_ROUNDS)) * rate)]
