"""A drift over time: when it is news again, when it has ended, and under `history`, when it becomes usual.

`ok` is only a lack of evidence, so one quiet window need not end a drift. Each of its causes is followed in
the later summaries, by the measure that sized it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean

from dpw_tasks.drift_state import Cause, Followed, StandingDrift
from dpw_tasks.results import METRICS, Estimate, Result, Status
from dpw_tasks.wording import counted

# Page's cumulative sum. Under a drift that is caught half of the time, scores are centred on 0 and spread by
# at most 1; with no drift they lie near -1.4, and the allowance is half of that.
_ALLOWANCE, _ENOUGH = 0.7, 4.5
_BEYOND_DOUBT = 3.5  # a score that such a drift does not reach
_LONGEST_RUN = 14  # of quiet windows, which such a drift makes once in 16,000 tries
WORSE = 3  # times its severity: a drift that has grown so much is news again


def score_of(margin: float | None, rows: int, verdict_epsilon: float) -> float:
    """The margin, over the most that chance usually moves it.

    A margin is in scales of its noise, each 1 / epsilon rows. Sampling spreads it by at most half the root
    of the rows, and the noise by 1.4 scales.
    """
    return (margin or 0) / math.hypot(verdict_epsilon * math.sqrt(rows) / 2, 1.5)


@dataclass(frozen=True)
class Evidence:
    """What one window adds."""

    result: Result
    causes: Sequence[Cause] = ()
    score: float | None = None  # None if the window's values were not tested
    size_now: Callable[[Cause], Estimate | None] = lambda cause: None
    quiet_pool: bool = False  # a look at several windows together found nothing
    bears_on: Callable[[Cause], bool] = lambda cause: True


@dataclass(frozen=True)
class Step:
    standing: StandingDrift | None
    news: bool = False
    notes: Sequence[str] = ()
    accepted: Mapping[str | None, str | None] = field(default_factory=dict)  # the first window, by column
    acceptance: str | None = None  # in words


def follow(standing: StandingDrift | None, evidence: Evidence, lasting: int | None = None) -> Step:
    """With `lasting`, a change that has held for so many windows becomes usual."""
    result, news = evidence.result, False
    alarmed = result.status is Status.DRIFT
    if standing is None and not alarmed:
        return Step(None)
    before = standing or StandingDrift(
        first_window=result.since or result.window, raised_at=result.audited_at
    )
    followed = {each.cause.key: _with_window(each, evidence) for each in before.causes}
    for cause in _believed(evidence, followed):
        earlier = followed.get(cause.key)
        followed[cause.key], told = _with_alarm(earlier, cause, result)
        news |= told and (earlier is not None or cause.column is not None or cause.is_volume or not standing)

    scores = before.scores
    if evidence.score is not None:
        scores = (evidence.score,) if evidence.score > 0 else (*(scores or (0,)), evidence.score)
    pooled = before.pooled or result.since is not None
    calm = not pooled and _are_far_from_drift(scores)
    kept = [each for each in followed.values() if not _has_ended(each, calm, lasting, evidence.quiet_pool)]
    lasted = [each for each in kept if lasting and _has_lasted(each, lasting)]
    kept = [each for each in kept if each not in lasted]
    after = before.model_copy(update={"causes": tuple(kept), "scores": scores, "pooled": pooled})

    name = f"The drift since {before.first_window or f'{before.raised_at:%Y-%m-%d}'}"
    acceptance = _acceptance(lasted) if lasted else None
    if alarmed or lasted:
        notes = [acceptance] if acceptance else []
    else:
        notes = [
            f"{name} stands: it is too early to say that it has ended." if kept else f"{name} has ended."
        ]
    accepted = {each.cause.column: each.first_window for each in lasted if not each.cause.is_volume}
    return Step(after if kept else None, news, notes, accepted, acceptance)


def _believed(evidence: Evidence, followed: Mapping[object, Followed]) -> list[Cause]:
    """Over a long alarm some name will be wrong, so a further one counts only if it is beyond doubt."""
    if (evidence.score or 0) >= _BEYOND_DOUBT or all(each.cause.is_volume for each in followed.values()):
        return list(evidence.causes)
    sure = [
        each for each in evidence.causes if each.key in followed or each.least_severity > 1 or each.is_volume
    ]
    # If the first name was the wrong one, its end must not end the drift.
    return sure or [Cause()] * bool(evidence.causes)


def _with_window(followed: Followed, evidence: Evidence) -> Followed:
    if not evidence.bears_on(followed.cause):
        return followed
    size = evidence.size_now(followed.cause)
    if followed.cause.is_volume:  # it is known without noise, so one usual window ends it
        return followed.model_copy(update={"windows": followed.windows + 1, "quiet_windows": 1})
    if evidence.score is None and size is None:
        return followed
    sizes = (*followed.sizes, size) if size else followed.sizes
    counts = {"windows": followed.windows + 1, "quiet_windows": followed.quiet_windows + 1}
    return followed.model_copy(update={"sizes": sizes[-_LONGEST_RUN:], **counts})


def _with_alarm(earlier: Followed | None, cause: Cause, result: Result) -> tuple[Followed, bool]:
    """The cause as it is followed after this alarm, and whether the alarm is news."""
    if earlier is None:
        return Followed(
            cause=cause, first_window=result.since or result.window, notified=cause.severity
        ), True
    worse = cause.least_severity >= WORSE * earlier.notified
    facts = {"sizes": (), "quiet_windows": 0, "alarms": earlier.alarms + 1, "cause": cause}
    return earlier.model_copy(update=facts | ({"notified": cause.severity} if worse else {})), worse


def _averaged(sizes: Sequence[Estimate]) -> Estimate:
    value = fmean(size.value for size in sizes)
    below = math.hypot(*(size.value - size.low for size in sizes)) / len(sizes)
    above = math.hypot(*(size.high - size.value for size in sizes)) / len(sizes)
    return Estimate(value=value, low=value - below, high=value + above)


def _has_ended(followed: Followed, calm: bool, lasting: int | None, quiet_pool: bool) -> bool:
    """A drift ends when summaries or verdicts show that it has gone, and no summary still shows it."""
    cause = followed.cause
    quiet_pool = quiet_pool and cause.aspect not in METRICS  # a pool does not look at a model
    if cause.is_volume or not (followed.quiet_windows or quiet_pool):
        return bool(followed.quiet_windows)
    sizes = [followed.sizes[-1], _averaged(followed.sizes)] if followed.sizes else []
    if any(size.low > cause.limit for size in sizes):
        return False
    # If no summary showed the drift, it takes several to show its end, and only by the verdict's own measure.
    telling = cause.size > cause.limit or (cause.measurable and len(followed.sizes) > 2)
    highs = [size.high for size in sizes if telling]
    # One window may show only that a large drift has shrunk. Under `history` that is as much as is asked.
    shrunk = any(high < cause.size / 2 for high in highs) or calm
    shown = any(high < cause.limit for high in highs) or (
        shrunk and (followed.quiet_windows > 1 or bool(lasting))
    )
    passed = lasting is not None and followed.windows >= max(lasting, 2 * followed.alarms + 1)
    return shown or passed or quiet_pool


def _has_lasted(followed: Followed, lasting: int) -> bool:
    """Whether the change has held long enough to become usual. A missing window never does."""
    cause, sizes = followed.cause, followed.sizes
    holds = 2 * followed.alarms >= followed.windows or (len(sizes) > 1 and _averaged(sizes).low > cause.limit)
    return followed.windows >= lasting and holds and cause.aspect != "gap"


def _are_far_from_drift(scores: Sequence[float]) -> bool:
    """The first score is the last alarm's. If that was far above the threshold, a quiet window says more."""
    alarm, *quiet = scores or (0,)
    steps = [-score - _ALLOWANCE for score in reversed(quiet)]
    return bool(quiet) and (max(accumulate([*steps, alarm])) >= _ENOUGH or len(quiet) >= _LONGEST_RUN)


def _acceptance(lasted: Sequence[Followed]) -> str:
    names = (
        each.cause.column or ("the number of rows" if each.cause.is_volume else "the table")
        for each in lasted
    )
    first = lasted[0]
    return (
        f"The change in {', '.join(dict.fromkeys(names))} has lasted {counted(first.windows, 'window')}, "
        f"since {first.first_window}. It has not gone back, and is taken as usual from now on."
    )
