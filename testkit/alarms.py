"""What a target would hear of a stream of results."""

from dpw_tasks.outputs.alert import recovery
from dpw_tasks.results import Status


def follow(results, rows):
    """The places of the results that tell of a drift, and of those that tell of a recovery, at epsilon 1."""
    standing, alarms, recoveries = None, [], []
    for place, result in enumerate(results):
        score = recovery.score_of(result, rows, 1)
        if result.status is Status.DRIFT:
            standing, news = recovery.with_drift(standing, result, score)
            alarms += [place] * news
        elif standing and result.status is Status.OK:
            standing = recovery.with_quiet(standing, result, score)
            if recovery.evidence_of_end(standing):
                standing = None
                recoveries.append(place)
    return alarms, recoveries
