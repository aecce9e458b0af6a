"""Which columns of different sites are the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dpw_tasks.config.base import fold
from dpw_tasks.export import Export, ExportedColumn

_KINDS = {
    "numbers": "holds numbers",
    "categories": "has listed categories",
    "buckets": "has `categories: any`",
    "presence": "is watched for missing cells alone",
}


@dataclass(frozen=True)
class Meaning:
    """What must agree before two sites' counts can be compared."""

    kind: str
    transform: str | None
    derive: str | None
    measured_in: str | None

    def mismatch(self, here: str, other: "Meaning", there: str) -> str | None:
        """A site that names no unit is taken to use the other's."""
        units = self.measured_in, other.measured_in
        if self.kind != other.kind:
            return f"it {_KINDS[self.kind]} {here}, and {_KINDS[other.kind]} {there}"
        if units[0] and units[1] and fold(units[0]) != fold(units[1]):
            return f"its units differ: {units[0]} {here}, and {units[1]} {there}"
        if self.transform != other.transform:
            return f"its units differ: it is on the log1p scale {here if self.transform else there} alone"
        return (
            f"it is derived in one way {here}, and in another {there}"
            if self.derive != other.derive
            else None
        )


def meaning_of(column: ExportedColumn) -> Meaning:
    return Meaning(column.kind, column.transform, column.derive, column.measured_in)


def _commonest(meanings: Sequence[Meaning]) -> Meaning:
    """The one that the most sites fit. One with no unit would fit sites that do not fit each other."""
    with_units = {replace(each, measured_in=None) for each in meanings if each.measured_in}
    candidates = [each for each in meanings if each not in with_units]
    return max(candidates, key=lambda each: sum(not each.mismatch("", other, "") for other in meanings))


def matched_columns(exports: Sequence[Export]) -> tuple[list[list[tuple[Export, str]]], list[str]]:
    """For each column, the sites that agree on what it is, with their names for it. And what was left out."""
    holders: dict[str, dict[str, tuple[Export, str]]] = {}
    for export in exports:
        for name in export.columns:
            holders.setdefault(fold(name), {}).setdefault(export.site, (export, name))
    matched, notes = [], []
    for sites in holders.values():
        meanings = {site: meaning_of(export.columns[name]) for site, (export, name) in sites.items()}
        name, common = next(iter(sites.values()))[1], _commonest(list(meanings.values()))
        example = next(site for site, meaning in meanings.items() if meaning == common)
        reasons = {
            site: each.mismatch(f"at {site}", common, f"at {example}") for site, each in meanings.items()
        }
        notes += [f"{name} is not compared at {site}: {why}." for site, why in reasons.items() if why]
        if lacking := [export.site for export in exports if export.site not in sites]:
            notes.append(f"{name} is not in the export of {', '.join(lacking)}.")
        if len(agreeing := [sites[site] for site, why in reasons.items() if not why]) > 1:
            matched.append(agreeing)
    return matched, notes
