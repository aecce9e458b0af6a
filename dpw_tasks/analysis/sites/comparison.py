"""Which sites differ, in which columns.

A site differs when one function's mean is higher there, by more than the tolerance, than at half of all sites
or more. So it is held against the median site, which one odd site cannot move. Every pair of sites, in every
column and function, has its share of alpha. With no two sites further apart than the tolerance, any site is
named with a chance of at most alpha.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high

from dpw_tasks.analysis.counts import INVALID, MISSING, OUTSIDE, Counts
from dpw_tasks.analysis.estimates import Figure, direction
from dpw_tasks.analysis.sites.brackets import Sample
from dpw_tasks.analysis.sites.categories import CategoriesAtSites
from dpw_tasks.analysis.sites.lines import added, lines_in
from dpw_tasks.analysis.sites.matching import matched_columns
from dpw_tasks.analysis.sites.numbers import NumbersAtSites
from dpw_tasks.analysis.sites.outcome import ComparedColumn, Comparison, SiteReading, Values
from dpw_tasks.errors import InputError
from dpw_tasks.export import FOLDED, Export, ExportedColumn
from dpw_tasks.results import CONFIDENCE, Estimate
from dpw_tasks.wording import amount

_VALUES_SHARE, _EACH_SHARE = 0.85, 0.05  # of a column's false alarms: for its values, and for each of _SHARES
_SHARES = {"missing": MISSING, "invalid": INVALID, "outside its bounds": OUTSIDE}
_MOST_NOTES = 10


@dataclass(frozen=True)
class _Excess:
    """How far a site lies above half of the sites, and those that it is surely past the tolerance from."""

    least: float
    value: float
    peers: list[str]


def _excess(gaps: Mapping[str, Figure], tolerance: float, rate: float) -> _Excess | None:
    """`gaps` has the site less each other one. Each is tested at this rate."""
    needed, figures = math.ceil((len(gaps) + 1) / 2), (1 - CONFIDENCE) / (2 * rate)
    least = {peer: gap.value - gap.half_width(figures) for peer, gap in gaps.items()}
    peers = sorted((peer for peer in gaps if least[peer] > tolerance), key=lambda peer: -least[peer])
    if len(peers) < needed:
        return None
    return _Excess(least[peers[needed - 1]], gaps[peers[needed - 1]].value, peers)


def _values_excess(values: Values, tolerance: float, rate: float) -> dict[str, _Excess]:
    """For each site that differs, by the function that shows it best."""
    mean, found = functools.cache(Sample.mean), dict[str, _Excess]()
    for site, sample in values.samples.items():
        for contrast in values.contrasts(site):
            ours = mean(sample, contrast.function)
            gaps = {
                peer: (ours.least - mean(other, contrast.function).most) * values.scale(site, peer)
                for peer, other in values.samples.items()
                if peer != site
            }
            excess = _excess(gaps, tolerance, rate / contrast.choices)
            if excess and (site not in found or excess.least > found[site].least):
                found[site] = excess
    return found


def _share_findings(
    counts: Mapping[str, Counts], site: str, what: str, tolerance: float, rate: float, there: str
) -> Iterator[tuple[str | None, str]]:
    shares = {each: line.share(_SHARES[what]) for each, line in counts.items()}
    for sign in (1, -1):
        gaps = {peer: (shares[site] - share) * sign for peer, share in shares.items() if peer != site}
        if excess := _excess(gaps, tolerance, rate / 2):
            typical = shares[excess.peers[len(excess.peers) // 2]]
            here, elsewhere = (amount(each.estimate(0, 1), 100, "%") for each in (shares[site], typical))
            yield direction(sign), f"is {what} in {here} of rows, against {elsewhere} {there}"


def _typical(
    columns: Mapping[str, ExportedColumn], setting: Callable[[ExportedColumn], float | None]
) -> float:
    """The middle one of the sites that have the setting."""
    return median_high([value for each in columns.values() if (value := setting(each))] or [0.0])


def _grid_error(columns: Mapping[str, ExportedColumn], samples: Mapping[str, Sample]) -> float:
    """Before they are summarised, values are rounded to a fine grid, which depends on the bounds."""
    errors = [0.0]
    for site, sample in samples.items():
        low, high = columns[site].bounds or (0, 0)
        reach = max(abs(end - min(max(0, low), high)) for line in sample.lines for end in line.bulk)
        errors.append((reach + (high - low) / 255) / 128)
    return max(errors)


def _values_of(
    name: str, columns: Mapping[str, ExportedColumn], lines: Mapping[str, list[Counts]], notes: list[str]
) -> tuple[Values | None, float]:
    """The sites whose values can be compared, and the tolerance."""
    column, tolerance = next(iter(columns.values())), _typical(columns, lambda each: each.tolerance)
    if column.kind == "presence":
        return None, tolerance
    named = column.kind == "categories"
    if column.kind != "numbers":
        folded = [
            site for site in lines if any(len(own.counts) - 3 < columns[site].listed for own in lines[site])
        ]
        if folded:
            listed, named = columns[folded[0]].categories, False
            lines = {site: own for site, own in lines.items() if columns[site].categories == listed}
            notes.append(
                f"{name} has too many categories for the rows of {folded[0]}, so it is compared in "
                f"{FOLDED} groups of them, among the sites that have the same list."
            )
        lines = {
            site: [added([line.onto(FOLDED) if folded else line for line in own])]
            for site, own in lines.items()
        }
    samples = {site: Sample(own) for site, own in lines.items()}
    if few := [site for site, sample in samples.items() if not sample.has_values]:
        notes.append(f"{name} has too few values to compare at {', '.join(few)}, given the noise.")
    samples = {site: sample for site, sample in samples.items() if site not in few}
    if len(samples) < 2:
        return None, tolerance
    if column.kind == "numbers":
        tolerance = tolerance or _grid_error(columns, samples)
        return NumbersAtSites(samples, tolerance, _unit_of(columns)), tolerance
    lists = {
        site: (named and columns[site].categories) or list(map(str, range(len(sample.counts.counts) - 3)))
        for site, sample in samples.items()
    }
    return CategoriesAtSites(samples, lists, named), tolerance


def _unit_of(columns: Mapping[str, ExportedColumn]) -> str:
    if any(column.kind != "numbers" for column in columns.values()):
        return "%"
    if any(column.transform for column in columns.values()):
        return " on the log1p scale"
    return next((f" {column.measured_in}" for column in columns.values() if column.measured_in), "")


def _compared(holders: Sequence[tuple[Export, str]], alpha: float, notes: list[str]) -> ComparedColumn:
    name, sites = holders[0][1], [export.site for export, _ in holders]
    columns = {export.site: export.columns[own] for export, own in holders}
    lines = {export.site: lines_in(export, own) for export, own in holders}
    rate = alpha / (len(sites) * (len(sites) - 1))
    values, tolerance = _values_of(name, columns, lines, notes)
    differing = _values_excess(values, tolerance, rate * _VALUES_SHARE) if values else {}

    whole = {site: Sample(own).counts for site, own in lines.items()}
    allowed = _typical(columns, lambda each: each.missing_tolerance)
    shares = [("missing", whole, allowed), ("invalid", whole, allowed)]
    if isinstance(values, NumbersAtSites) and len({each.bounds for each in columns.values()}) == 1:
        shares.append(
            ("outside its bounds", values.counts, _typical(columns, lambda each: each.outside_tolerance))
        )

    readings = []
    for site in sites:
        there = f"at {sites[site == sites[0]]}" if len(sites) == 2 else "at the typical site"
        distance, found = None, list[tuple[str | None, str]]()
        if values and site in values.samples:
            others, excess = [peer for peer in values.samples if peer != site], differing.get(site)
            peers = excess.peers if excess else [peer for peer in others if peer not in differing] or others
            distance = values.distance(site, peers)
            if excess:
                low = max(distance.low, excess.least)
                value = distance.value if distance.value > low else max(excess.value, low)
                most = math.inf if isinstance(values, NumbersAtSites) else 1
                high = min(max(distance.high, 2 * value - low), most)
                distance = Estimate(value=min(value, high), low=low, high=high)
                found.append(values.words(site, peers, distance, there))
        for what, counts, limit in shares:
            if site in counts:
                found += _share_findings(counts, site, what, limit, rate * _EACH_SHARE, there)
        readings.append(
            SiteReading(
                site=site, column=name, distance=distance, differs=bool(found), tolerance=tolerance,
                direction=found[0][0] if found else None,
                findings=[f"At {site}, {name} {words}." for _, words in found],
            )
        )  # fmt: skip
    missing = {site: counts.share(MISSING).estimate(0, 1) for site, counts in whole.items()}
    return ComparedColumn(name, _unit_of(columns), tolerance, values, missing, readings)


def compare_sites(exports: Sequence[Export], alpha: float) -> Comparison:
    """Raises InputError if no two of them have a column in common."""
    matched, notes = matched_columns(exports)
    if not matched:
        reasons = sorted(notes, key=lambda note: "is not compared" not in note)[:_MOST_NOTES]
        raise InputError(
            "\n  ".join(["These exports have no column in common that can be compared.", *reasons])
        )
    people = [export.site for export in exports if export.promise.protects == "person"]
    if 0 < len(people) < len(exports):
        notes.append(
            f"A window holds one row for each person at {', '.join(people)}, and every row at the other "
            "sites. That alone can make them differ."
        )
    return Comparison(
        exports, alpha, [_compared(each, alpha / len(matched), notes) for each in matched], notes
    )
