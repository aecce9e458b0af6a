"""Discovery: what each column holds, and then its bounds or its frequent categories.

Every share of the grant, and every choice between draws, follows from `rows`, which is public or noised, and
from earlier draws. What one column does not need goes to the others.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from dpw_tasks.counting.discovery import counts
from dpw_tasks.counting.discovery.cells import Cells
from dpw_tasks.discovered import Learnt, Sought
from dpw_tasks.errors import sealed
from dpw_tasks.measure.discovery import numbers
from dpw_tasks.measure.discovery.numbers import Centre
from dpw_tasks.privacy.grant import Grant

_FOR_FORMS = 25, 300  # rows times epsilon, at the least and the most
_FOR_NAMES = 190
_ALL = 1 - 1e-9  # of a grant, when shares of it are worked out in floats
_MOST_UNREADABLE = 0.15  # of a column of numbers
# Delta is a chance for each row. Whatever it is, that of naming any lone row's text stays under this.
_ANY_LONE_NAME = Fraction(1, 50_000)
_FREQUENT_SHARE, _FREQUENT_ROWS, _LONGEST_NAME = 0.005, 10, 200


@dataclass(frozen=True)
class _Form:
    kind: str
    rows: float = 0  # of that kind


def _form(cells: Cells, sought: Sought, grant: Grant, epsilon: float, most: float) -> _Form:
    noised, scale = numbers.count_closely(counts.forms(cells), grant, epsilon, max(most - epsilon, 0))
    amounts, dates, distinct, repeats = noised.tolist()
    if sought.coded:
        amounts = 0
    elif sought.stored_as == "number":
        dates = distinct = repeats = 0
    texts = distinct + repeats
    if max(amounts, dates, texts / 1.4) < 4 * scale:
        return _Form("sparse")
    if dates > max(amounts, texts):
        return _Form("dates")
    if texts < amounts:
        unreadable, noise = texts + dates, 0.0
        # The quality gate would refuse every window of a column that is taken for numbers, and is a mixture.
        if 0.6 * _MOST_UNREADABLE * amounts < unreadable < 12 * scale and 3 * epsilon <= most:
            (unreadable,), noise = numbers.count_closely(counts.not_numbers(cells), grant, epsilon, epsilon)
        elif 3 * epsilon > most:
            noise = 2 * scale
        if unreadable < max(_MOST_UNREADABLE * (amounts + unreadable), 6 * noise):
            return _Form("numbers", amounts)
    present = texts + max(amounts, 0)
    most_distinct = min(present / 2, max(present / 10, 5 * scale)) if sought.named_as_key else present / 2
    if distinct > most_distinct and not sought.chosen:
        return _Form("identifier")
    # Codes of which some look like numbers would be listed in part, so they count in buckets.
    return _Form("categories", texts if amounts < max(present / 10, 5 * scale) else 0)


def _name_categories(cells: Cells, present: float, rows: int, grant: Grant) -> Learnt:
    fewest = max(_FREQUENT_SHARE * present, _FREQUENT_ROWS)
    passed = grant.take(grant.left * Fraction(9, 10), grant.delta).laplace_threshold(counts.texts(cells))
    named = {name: count for name, count in passed.items() if count >= fewest and len(name) <= _LONGEST_NAME}
    others = grant.laplace(counts.unlisted(cells, named))
    shares = np.clip(np.array([sum(named.values()), others.value, 4 * others.scale]) / rows, 0, 1).tolist()
    return Learnt(
        kind="categories", categories=tuple(named), listed=shares[0], unlisted=shares[1], error=shares[2]
    )


def _find_centres(
    columns: Mapping[str, Cells], present: Mapping[str, float], grant: Grant, later: int
) -> dict[str, Centre]:
    """A search that goes on may use more than an even share. `later` more columns wait to be named."""
    centres, first_steps = {}, [1.15 * numbers.FOR_A_CENTRE / rows for rows in present.values()]
    kept = 0.4 * grant.epsilon
    for done, (name, rows) in enumerate(present.items()):
        even = (grant.epsilon - kept) / (len(present) - done)
        unclaimed = grant.epsilon - kept - sum(first_steps[done + 1 :])
        most = max(3 * grant.epsilon / (len(present) + later), first_steps[done])
        allowed = min(max(even, unclaimed), most, 0.8 * grant.epsilon)
        if allowed > 0 and (centre := numbers.find_centre(columns[name], rows, grant, allowed)):
            centres[name] = centre
    return centres


def _allowances(needs: Mapping[str, float], grant: Grant) -> Iterator[tuple[str, float]]:
    """What each needs, and an even share of the rest as it then stands. The neediest come last.

    They go short, rather than leave the others with the bare least.
    """
    waiting = sorted(needs, key=needs.__getitem__)
    while waiting:
        spare = grant.epsilon - sum(needs[name] for name in waiting)
        name, even = waiting[0], grant.epsilon / len(waiting)
        # A little is held back from the last, for the check of serial numbers.
        yield (
            name,
            max(
                needs[name] + spare / (len(waiting) + 0.3) if spare > 0 else 0,
                min(2 * needs[name], _ALL * even),
            ),
        )
        waiting.pop(0)


@sealed
def release_discovery(
    columns: Mapping[str, Cells], sought: Mapping[str, Sought], rows: int, grant: Grant
) -> dict[str, Learnt]:
    each = grant.epsilon / len(columns)
    epsilon = min(float(np.clip(each / 14, *np.divide(_FOR_FORMS, rows))), 0.6 * each)
    forms = {name: _form(cells, sought[name], grant, epsilon, 0.6 * each) for name, cells in columns.items()}
    learnt = {
        name: Learnt.model_validate({"kind": "elusive" if form.kind == "numbers" else form.kind})
        for name, form in forms.items()
    }
    present = {name: min(form.rows, rows) for name, form in forms.items() if form.kind == "numbers"}
    to_name = [
        name for name, form in forms.items() if form.kind == "categories" and form.rows and grant.delta
    ]
    centres = _find_centres(columns, present, grant, len(to_name))
    needs = {name: centre.epsilon_needed for name, centre in centres.items()}
    delta = min(grant.delta / max(len(to_name), 1), _ANY_LONE_NAME / rows)
    for name, allowed in _allowances(needs | dict.fromkeys(to_name, _FOR_NAMES / rows), grant):
        if name in centres:
            found = numbers.find_bounds(columns[name], centres[name], grant, allowed)
            serial = not sought[name].chosen and numbers.is_serial(columns[name], centres[name], found, grant)
            learnt[name] = Learnt(kind="identifier") if serial else found
        else:
            learnt[name] = _name_categories(columns[name], forms[name].rows, rows, grant.take(allowed, delta))
    return learnt
