"""Which column raised the alarm, in which segment and how; and then, which others have drifted.

The place of a maximum is private, so naming takes fresh noise: a noisy max of scale c, over scores of
sensitivity 1.

Claim. It names one of G scores of unchanged columns at a rate of at most G exp(-(d + t) / c) / 2.

1. An unchanged column's score S has E exp((S + d) / c) of about 1 or less, for the depth d.
2. To win, it must pass a score of t or more, which it does with a chance of at most exp((S - t) / c) / 2.
3. t is the verdict's released margin, up to that margin's own noise, since some score reached it. Where that
   is too little for the epsilon at hand, a candidate for "none" stands higher.

Test: test_explanation.py, at the margins where the rate is highest.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dpw_tasks.analysis.alternatives import Alternative, Suspect
from dpw_tasks.counting.histogram import Histogram
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.privacy.sensitive import SLACK, Scores
from dpw_tasks.statistics.allowance import Level
from dpw_tasks.statistics.comparison import Counted
from dpw_tasks.statistics.design import Design
from dpw_tasks.statistics.margins import Scored
from dpw_tasks.statistics.omnibus.fit import Fit
from dpw_tasks.statistics.omnibus.two_sample import column_scores

# The chances of naming an unchanged column: first, among the later ones, and for one with no tolerance, by
# sampling error.
FIRST_RATE, LATER_RATE, SAMPLING_RATE = 0.1, 0.01, 0.01
_MOST_NAMED = 4
_ALTERNATIVES = 2.6  # a column has several scores, some deeper than others: together they count as so many


class Suspects:
    def __init__(self, design: Design, current: Histogram, reference: Counted, scored: Scored) -> None:
        self._depth, self._others = scored.depth, scored.other_tests
        self._tests = len(design.columns) + design.segment_tests
        self._margins: dict[tuple[str, str | None], NDArray] = {
            key: m.copy() for key, m in scored.by_column.items()
        }
        self._design = design
        for name in design.strict:
            self._margins[name, None] = evidence(design, name, current, reference)[None] - self._depth

    def _scores(self) -> NDArray[np.float64]:
        return np.concatenate([margins.ravel() for margins in self._margins.values()])

    def first(self, margin: float, grant: Grant) -> Suspect | None:
        """`margin` is the verdict's, in rows."""
        if self._tests == 1:  # the verdict has named it
            (name, _), _ = self._margins.popitem()
            return Suspect(name, margin=margin)
        epsilon, surprise = _first_round(self._design, margin, self._depth, grant.epsilon)
        return self._pick(grant.take(epsilon), surprise, margin, self._others)

    def more(self, grant: Grant, kept: float) -> Suspect | None:
        """Look whether another margin is clearly positive, and if so name it. `kept` stays unspent."""
        if not self._margins:
            return None
        scores, cost = self._scores(), grant.measure.cost
        spare = float(grant.measure.epsilon(max(cost(grant.left) - cost(kept), cost(0))))
        if spare < 0.2 * min(kept, 0.3 * grant.epsilon) or not np.isfinite(scores).any():
            return None
        look = grant.take(0.3 * spare).laplace(Scores(scores[np.isfinite(scores)], SLACK).largest())
        rate = LATER_RATE / (2 * _MOST_NAMED)
        if look.value <= max(look.scale * math.log(1 / (2 * rate)) - self._depth, look.scale):
            return None
        surprise, least = math.log(np.isfinite(scores).sum() / (2 * rate)), look.value - 1.5 * look.scale
        epsilon = min(2 * surprise / max(least + self._depth, 1e-9), 0.6 * spare)
        return self._pick(grant.take(epsilon), surprise, least, -math.inf)

    def _pick(self, grant: Grant, surprise: float, margin: float, others: float) -> Suspect | None:
        scores = self._scores()
        places = np.flatnonzero(np.isfinite(scores))
        threshold = 2 * SLACK / grant.epsilon * surprise - self._depth
        # With room enough, "none" need stand only if a test that names no column may have raised the alarm.
        none = min(threshold, others) if threshold <= 1.01 * margin + 0.01 * self._depth else threshold
        candidates = np.append(scores[places], [none] if none > -math.inf else [])
        picked = grant.noisy_max(Scores(candidates, SLACK))
        if picked == len(places):
            return None
        place = int(places[picked])
        for (name, by), margins in self._margins.items():
            if place < margins.size:
                segment, alternative = divmod(place, margins.shape[1])
                margins[segment] = -np.inf
                return Suspect(name, by, segment, Alternative(alternative), max(margin, 0))
            place -= margins.size
        raise AssertionError

    def _discount_segments(self, named: Suspect) -> None:
        """A segment must now be past its threshold by twice its even share of the whole table's margin."""
        for (column, by), margins in self._margins.items():
            if column == named.column and by is not None:
                margins -= 2 * named.margin / len(margins)

    def all(self, margin: float, grant: Grant, reserved: float) -> list[Suspect]:
        """Sizing those that are named comes before naming more, and so does the `reserved` epsilon."""
        named, suspect = [], self.first(margin, grant)
        while suspect:
            named.append(suspect)
            if suspect.by is None:  # a change that is everywhere is reported once, and not once a segment
                self._discount_segments(suspect)
            kept = max(
                sum(epsilon_to_size(each) for each in named),
                reserved + 0.3 * (grant.epsilon - reserved),
                reserved,
            )
            suspect = self.more(grant, kept) if len(named) < _MOST_NAMED else None
        return named


def _first_round(design: Design, margin: float, depth: float, available: float) -> tuple[float, float]:
    """The epsilon that a margin calls for, and the log of the odds to be kept against a wrong name."""
    surprise = math.log(_ALTERNATIVES * (len(design.columns) + design.segment_tests) / (2 * FIRST_RATE))
    # The verdict of a column with no tolerance rests on other scores, so it says less of these. And if none
    # of them is named, their relations need a part.
    room = 0.6 * margin if design.strict else margin + depth
    most = 0.6 if len(design.strict) > 1 and not design.nulls else 0.92
    # A drift that only just raised the alarm is too small to size well, so its name may have more. A gross
    # one costs so little to name that it should never be misnamed.
    needed = (
        2
        * surprise
        / max(room, 1e-9)
        * float(np.interp(margin, [0, 15, 25, 45, 120], [1.3, 1.15, 1.1, 1.6, 2.5]))
    )
    return min(needed, most * available), surprise


def chance_of_first(design: Design, score: float, depth: float, available: float) -> float:
    """About how likely a simulated score is to be named first. It is not private."""
    tests = len(design.columns) + design.segment_tests
    if tests == 1:
        return 1.0
    margin = max((score + depth) / 2 if design.strict else score, 0)
    epsilon, surprise = _first_round(design, margin, depth, available)
    threshold = 2 / epsilon * surprise - depth
    if not design.strict and threshold <= 1.01 * margin + 0.01 * depth:
        return 1 - FIRST_RATE / 2
    ahead = (score - threshold) * epsilon / 2
    return 1 - math.exp(-ahead) / 2 if ahead > 0 else math.exp(ahead) / 2


def epsilon_to_size(suspect: Suspect) -> float:
    """Enough for an interval of about a third of the size. A drift is some 45 rows larger than its margin."""
    return 14 / (suspect.margin + 45)


def evidence(design: Design, name: str, current: Histogram, reference: Counted) -> NDArray[np.float64]:
    """The margins of a column with no tolerance, by `Alternative`, each of sensitivity 1.

    Unchanged, they are seldom positive.
    """
    ours, level = current.by_segment(name, None)[0], Level(SAMPLING_RATE / len(design.strict), noise=0.0)
    if isinstance(reference, Histogram):
        scores, excess = column_scores(design, name, ours, reference.by_segment(name, None)[0])
    else:
        fit = Fit(design, name, current.rows)
        scores, excess = fit.scores, fit.excess(ours)
    families, found = scores.families(excess, level), np.full(len(Alternative), -np.inf)
    found[Alternative.ABSENT] = families.pop("absent")[0]
    found[Alternative.SHAPE] = anywhere = max(margin[0] for margin in families.values())
    if not design.columns[name].categories:
        # The others say more, so they are preferred where they have about as much evidence.
        found[Alternative.SHAPE] = min(anywhere, 0.65 * anywhere)
        directed = Alternative.UP, Alternative.DOWN, Alternative.WIDER, Alternative.NARROWER
        found[list(directed)] = scores.one_sided(excess, level)
    return found
