"""One window's result, from its own test, a pooled look that ended with it, and its number of rows."""

from dataclasses import dataclass
from typing import Any

from dpw_tasks.analysis.finding import Finding
from dpw_tasks.results import CONFIDENCE, Change, Explanation, Status

_FIELDS = ("status", "margin", "explanation", "readings", "invalid_columns", "failed_checks")


@dataclass(frozen=True)
class PooledLook:
    finding: Finding
    since: str | None
    windows: int


@dataclass(frozen=True)
class Outcome:
    own: Finding
    look: PooledLook | None = None

    @property
    def finding(self) -> Finding:
        """The pooled look's finding if it raised an alarm, and otherwise the window's own."""
        found = self.look and self.look.finding
        return found if found and found.status in (Status.DRIFT, Status.INVALID) else self.own

    @property
    def quiet_pool(self) -> bool:
        return self.look is not None and self.look.finding.status is Status.OK

    def fields(self, volume: Change | None, alpha: float) -> dict[str, Any]:
        """The fields of a `Result`. `alpha` is the false-alarm rate of the check of volume."""
        look, finding = self.look, self.finding
        fields: dict[str, Any] = {name: getattr(finding, name) for name in _FIELDS} | {"notes": []}
        if look:
            together = f"the {look.windows} windows since {look.since} together"
            if self.quiet_pool:
                fields["notes"] = [f"There is no evidence of drift in {together}."]
            elif finding is self.own:
                fields["notes"] = [f"By a new noised count, {together} now have too few rows to test."]
            else:
                fields |= {"since": look.since, "notes": [f"This was found in {together}."]}
                fields["readings"] = self.own.readings if finding.status is Status.DRIFT else []
        fields |= {"model": self.own.model, "notes": [*fields["notes"], *self.own.notes]}
        if volume and fields["status"] in (Status.INVALID, Status.REFUSED):
            fields["notes"].append(volume.summary)
        elif volume:
            alone = Explanation(changes=[], confidence=CONFIDENCE, wrong_name_rate=alpha, epsilon=0)
            explanation = fields["explanation"] or alone
            changes = [*explanation.changes, volume]
            fields |= {
                "status": Status.DRIFT,
                "explanation": explanation.model_copy(update={"changes": changes}),
            }
        return fields
