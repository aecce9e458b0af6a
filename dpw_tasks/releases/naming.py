"""Which of several scores are high? The place of a maximum is private, so naming takes fresh noise."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.privacy import noise
from dpw_tasks.privacy.noise import SLACK

_FEW = 6  # so many scores are cheaper to noise all at once than to pick from one by one
_ROUNDS = (0.65, 0.2)  # shares of epsilon, and of the error rate; what is left covers all other scores


@dataclass(frozen=True)
class Named:
    places: list[int]
    epsilon: float  # what was spent: less than was offered when a round found nothing


def _bar(scale: float, candidates: int, rate: float) -> float:
    """What Laplace noise lifts any of so many scores of 0 above, with a chance of at most `rate`."""
    return scale * math.log(candidates / (2 * rate))


def pick_one(scores: NDArray, epsilon: float, rate: float) -> int | None:
    """The largest of scores of sensitivity 1, or none. One that is at most 0 is picked at `rate` or less."""
    nothing = _bar(2 * SLACK / epsilon, len(scores), rate)
    place = noise.noisy_max(np.append(scores, nothing), SLACK, epsilon)
    return place if place < len(scores) else None


def _pick_all(scores: NDArray, epsilon: float, rate: float) -> list[int]:
    """One row can move every score by 1, so the vector's sensitivity is its length."""
    sensitivity = len(scores) * SLACK
    noised = noise.laplace_vector(scores, sensitivity, epsilon)
    bar = _bar(sensitivity / epsilon, len(scores), rate)
    return [int(place) for place in np.argsort(-noised) if noised[place] > bar]


def name_high(scores: NDArray, epsilon: float, rate: float, fine_enough: float = 0.0) -> Named:
    """The scores that are clearly above 0, highest first. Each has sensitivity 1.

    The chance of naming any that is at most 0 is at most `rate`. Noise of a scale below `fine_enough` would
    add nothing, so no epsilon is spent on it. Each step's epsilon depends only on what has been released,
    and on every path they sum to at most `epsilon`.
    """
    if fine_enough * epsilon >= len(scores):
        epsilon = len(scores) / fine_enough
    elif len(scores) > _FEW:
        return _name_in_rounds(scores, epsilon, rate)
    return Named(_pick_all(scores, epsilon, rate), epsilon)


def _name_in_rounds(scores: NDArray, epsilon: float, rate: float) -> Named:
    left, spent = list(range(len(scores))), 0.0
    named: list[int] = []
    for share in _ROUNDS:
        place = pick_one(scores[left], share * epsilon, share * rate)
        spent += share
        if place is None:
            return Named(named, spent * epsilon)
        named.append(left.pop(place))
    rest = _pick_all(scores[left], (1 - spent) * epsilon, (1 - spent) * rate)
    return Named(named + [left[place] for place in rest], epsilon)
