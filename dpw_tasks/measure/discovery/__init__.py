"""Discovery: what each column holds, then its bounds or its frequent categories, then the related pairs.

Every share of the grant, and every choice between draws, follows from the count of rows, which is public or
noised, and from earlier draws. What one column does not need goes to the others.
"""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from dpw_tasks.counting.discovery import counts
from dpw_tasks.counting.discovery.cells import Cells
from dpw_tasks.counting.discovery.sample import Sample
from dpw_tasks.discovered import Learnt, Sought
from dpw_tasks.errors import sealed
from dpw_tasks.measure.discovery import numbers, pairs
from dpw_tasks.measure.discovery.allowance import Allowance
from dpw_tasks.measure.discovery.forms import Form, find_form
from dpw_tasks.measure.discovery.numbers import Centre
from dpw_tasks.privacy.grant import Grant

# Rows times epsilon.
_FOR_FORMS = 34, 300  # the least and the most
_FOR_NAMES, _FOR_A_COUNTER = 190, 60
# The most that these may take of the grant.
_COUNT_SHARE, _COUNTERS_SHARE, _PAIRS_SHARE = 0.02, 0.1, 0.2
# Delta is a chance for each row. Whatever it is, that of naming any lone row's text stays under this.
_ANY_LONE_NAME = Fraction(1, 50_000)
_FREQUENT_SHARE, _FREQUENT_ROWS, _LONGEST_NAME = 0.005, 10, 200


def _share_for(epsilon: float, grant: Grant) -> float:
    """The share of what the grant has left that one draw of this epsilon would take."""
    return float(grant.measure.cost(epsilon) / grant.unspent)


def _name_categories(cells: Cells, present: float, rows: int, grant: Grant) -> Learnt:
    fewest = max(_FREQUENT_SHARE * present, _FREQUENT_ROWS)
    passed = grant.take(grant.left * Fraction(9, 10), grant.delta).laplace_threshold(counts.texts(cells))
    named = {name: count for name, count in passed.items() if count >= fewest and len(name) <= _LONGEST_NAME}
    others = grant.laplace(counts.unlisted(cells, named))
    shares = np.clip(np.array([sum(named.values()), others.value, 4 * others.scale]) / rows, 0, 1).tolist()
    return Learnt(
        kind="categories", categories=tuple(named), listed=shares[0], unlisted=shares[1], error=shares[2]
    )


def _find_forms(sample: Sample, sought: Mapping[str, Sought], rows: int, grant: Grant) -> dict[str, Form]:
    usual = grant.measure.part(grant.epsilon, 1 / (14 * len(sought)))
    epsilon = float(np.clip(usual, *np.divide(_FOR_FORMS, rows)))
    return {
        name: find_form(sample, name, asked, Allowance(grant, 0.7 / len(sought)), epsilon)
        for name, asked in sought.items()
    }


def _find_centres(forms: Mapping[str, Form], rows: int, grant: Grant) -> dict[str, Centre]:
    """Most searches end at their first step, so each may use more than an even share."""
    share = min(2.2 / max(len(forms), 1), 0.5)
    found = {
        name: numbers.find_centre(form.cells, min(form.rows, rows), Allowance(grant, share))
        for name, form in forms.items()
    }
    return {name: centre for name, centre in found.items() if centre}


def _weights(needs: Mapping[str, float], grant: Grant) -> dict[str, float]:
    """Even shares, except that a column which needs more gets it, up to three shares."""
    return {
        name: float(np.clip(2 * len(needs) * _share_for(need, grant), 1, 3)) for name, need in needs.items()
    }


@sealed
def release_discovery(
    sample: Sample, sought: Mapping[str, Sought], grant: Grant, hides_membership: bool = False
) -> tuple[dict[str, Learnt], list[tuple[str, str]]]:
    """What each column holds, and the related pairs."""
    counted = grant.share(_COUNT_SHARE).laplace(counts.rows(sample.rows)).value if hides_membership else None
    rows = max(sample.rows if counted is None else round(counted), 1)
    forms = _find_forms(sample, sought, rows, grant)
    learnt = {
        name: Learnt.model_validate({"kind": "elusive" if form.kind == "numbers" else form.kind})
        for name, form in forms.items()
    }
    centres = _find_centres({name: f for name, f in forms.items() if f.kind == "numbers"}, rows, grant)
    to_name = [name for name, f in forms.items() if f.kind == "categories" and f.rows and grant.delta]
    if not (centres or to_name):
        return learnt, []

    a_pair = _share_for(pairs.FOR_A_PAIR / rows, grant)
    picks = min(pairs.MOST_PAIRS, len(centres) - 1, int(_PAIRS_SHARE / a_pair))
    for_pairs = grant.share(min(max(picks * a_pair, 0.05), _PAIRS_SHARE)) if picks > 0 else None
    a_counter = _share_for(_FOR_A_COUNTER / rows, grant)
    for_counters = grant.share(min((len(centres) + 6) * a_counter, _COUNTERS_SHARE))

    needs = {name: centre.epsilon_needed for name, centre in centres.items()}
    weights = _weights(needs | dict.fromkeys(to_name, _FOR_NAMES / rows), grant)
    delta = min(grant.delta / max(len(to_name), 1), _ANY_LONE_NAME / rows)
    unit = grant.unspent / sum(map(Fraction, weights.values()))
    for name, weight in weights.items():
        part = grant.take(grant.measure.epsilon(unit * Fraction(weight)), 0 if name in centres else delta)
        if name in centres:
            learnt[name] = numbers.find_bounds(forms[name].cells, centres[name], part)
        else:
            learnt[name] = _name_categories(forms[name].cells, forms[name].rows, rows, part)

    for name, centre in centres.items():
        if sought[name].chosen or not numbers.may_count(learnt[name], centre.rows):
            continue
        allowance = Allowance(for_counters, 1)
        if numbers.is_counter(sample.by_row[name], sample.windows, learnt[name], centre.rows, allowance):
            learnt[name] = Learnt(kind="counter")
    return learnt, pairs.find_pairs(sample, learnt, rows, for_pairs, picks) if for_pairs else []
