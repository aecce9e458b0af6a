"""What a target would hear of a stream of results."""

from dpw_tasks.analysis import recovery
from dpw_tasks.drift_state import Cause
from dpw_tasks.results import Status
from testkit.stored import result

VERDICT_EPSILON = 0.54
_RESULTS = {status: result("m", "w", status) for status in ("ok", "drift")}


def evidence(margin, rows, causes=None, size_now=lambda cause: None):
    """Of a window whose verdict had this margin. An alarm names x, unless `causes` says otherwise."""
    if causes is None:
        causes = [Cause(column="x", aspect="values")] * bool(margin > 0)
    score = recovery.score_of(margin, rows, VERDICT_EPSILON)
    return recovery.Evidence(_RESULTS["drift" if causes else "ok"], causes, score, size_now)


def follow(stream, lasting=None):
    """The places of the windows that tell of a drift, and of those that tell of a recovery."""
    standing, alarms, recoveries = None, [], []
    for place, each in enumerate(stream):
        step = recovery.follow(standing, each, lasting)
        alarms += [place] * step.news
        recoveries += [place] * bool(standing and not step.standing and each.result.status is Status.OK)
        standing = step.standing
    return alarms, recoveries
