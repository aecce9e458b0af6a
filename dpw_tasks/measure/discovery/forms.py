"""What a column holds: numbers, dates, categories or identifiers."""

from dataclasses import dataclass

from dpw_tasks.counting.discovery import counts
from dpw_tasks.counting.discovery.cells import Cells
from dpw_tasks.counting.discovery.sample import Sample
from dpw_tasks.discovered import Sought
from dpw_tasks.measure.discovery.allowance import Allowance, count_closely

_MOST_UNREADABLE = 0.15  # of a column of numbers
_MANY_VALUES = 150


@dataclass(frozen=True)
class Form:
    kind: str
    cells: Cells
    rows: float = 0  # of that kind
    many_values: bool = False


def _form(cells: Cells, sought: Sought, allowance: Allowance, epsilon: float) -> Form:
    noised, scale = count_closely(counts.forms(cells), allowance, epsilon)
    amounts, dates, broken, distinct, repeats = noised.tolist()
    if sought.is_text:
        amounts = 0
    elif sought.stored_as == "number":
        distinct = repeats = 0
    texts = distinct + repeats
    if broken > max(amounts, dates, texts, 6 * scale):
        return Form("nested", cells)
    if max(amounts, dates, texts / 1.4) < 6 * scale:
        return Form("sparse", cells)
    if dates > max(amounts, texts):
        return Form("dates", cells)
    if texts < amounts:
        unreadable, noise = texts + dates, scale
        # The quality gate would refuse every window of a column that is taken for numbers, and is a mixture.
        if 0.6 * _MOST_UNREADABLE * amounts < unreadable < 12 * scale and sought.stored_as != "number":
            (unreadable,), noise = count_closely(counts.not_numbers(cells), allowance, epsilon)
        if sought.stored_as == "number" or unreadable < max(
            _MOST_UNREADABLE * (amounts + unreadable), 6 * noise
        ):
            return Form("numbers", cells, amounts)
    present, many = texts + max(amounts, 0), distinct > _MANY_VALUES + 5 * scale
    if many and (sought.named_as_key or distinct > present / 2) and not sought.chosen:
        return Form("identifier", cells, many_values=True)
    # Codes of which some look like numbers would be listed in part, so they count in buckets.
    return Form("categories", cells, texts if amounts < max(present / 10, 5 * scale) else 0, many)


def find_form(sample: Sample, name: str, sought: Sought, allowance: Allowance, epsilon: float) -> Form:
    """Digits in a column of text are codes, unless there are very many different ones."""
    form = _form(sample.cells[name], sought, allowance, epsilon)
    if form.many_values and name in sample.as_numbers:
        untyped = sought.model_copy(update={"stored_as": "untyped"})
        other = _form(sample.as_numbers[name], untyped, allowance, epsilon)
        return other if other.kind in ("numbers", "dates") else form
    return form
