"""What a comparison of sites found, in figures and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dpw_tasks.analysis.sites.categories import CategoriesAtSites
from dpw_tasks.analysis.sites.numbers import NumbersAtSites
from dpw_tasks.export import Export
from dpw_tasks.results import CONFIDENCE, Estimate, Released
from dpw_tasks.wording import amount

Values = NumbersAtSites | CategoriesAtSites


class SiteReading(Released):
    """One column at one site, beside the typical site."""

    site: str
    column: str
    distance: Estimate | None  # W1, or the share of rows in other categories; None if no values are compared
    differs: bool
    direction: str | None  # of the mean, or of the category or the share that `findings` names first
    tolerance: float
    findings: list[str]


@dataclass(frozen=True)
class ComparedColumn:
    name: str
    unit: str  # as it follows a distance
    tolerance: float
    values: Values | None
    missing: Mapping[str, Estimate]
    readings: list[SiteReading]

    def size(self, estimate: Estimate | None) -> str:
        scale = 1 if isinstance(self.values, NumbersAtSites) else 100
        return amount(estimate, scale, self.unit).removeprefix("about ") if estimate else "not compared"

    @property
    def tolerance_words(self) -> str:
        return f"{self.tolerance * (1 if isinstance(self.values, NumbersAtSites) else 100):.3g}{self.unit}"


@dataclass(frozen=True)
class Comparison:
    exports: Sequence[Export]
    alpha: float
    columns: list[ComparedColumn]
    notes: list[str]

    @property
    def readings(self) -> list[SiteReading]:
        return [reading for column in self.columns for reading in column.readings]

    @property
    def headline(self) -> str:
        named = list(dict.fromkeys(reading.site for reading in self.readings if reading.differs))
        compared = len({reading.site for reading in self.readings})
        if not named:
            return f"None of the {compared} compared sites is shown to differ"
        listed = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
        against = "each other" if len(named) == compared == 2 else "the typical site"
        return f"{listed} {'differ' if named[1:] else 'differs'} from {against}"

    @property
    def caveat(self) -> str:
        return (
            f"Figures are noised estimates, with {CONFIDENCE:.0%} intervals. If all sites are within "
            f"tolerance of each other, one is named in at most {100 * self.alpha:g}% of comparisons. A site "
            "that is not named may still differ, as far as its interval reaches."
        )
