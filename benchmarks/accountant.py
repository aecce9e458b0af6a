"""Google's accountant against the ledger: `python -m benchmarks.accountant [DAYS]`.

It needs `pip install dp-accounting`, in an environment of its own. The same people are audited every day
under (8, 1e-6) a year. The accountant is given the ledger's charges, and apart from those, the scale and
sensitivity of every real draw. It exits with 1 if either gives a larger epsilon than dpw reports.
"""

import math
import sys
from collections import Counter, defaultdict
from datetime import date
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from dp_accounting import ZCDpEvent
from dp_accounting.pld import common
from dp_accounting.pld import privacy_loss_distribution as pld
from dp_accounting.rdp import RdpAccountant

from dpw_tasks.engine import backfill
from dpw_tasks.privacy import mechanisms
from dpw_tasks.store import Store, journal
from dpw_tasks.store.address import resolve
from testkit.sites import DAILY, NORMAL, table, write_monitor

DELTA, PEOPLE = 1e-6, 2000
# The loss of each kind of draw, from its sensitivity in scales of its noise.
LOSSES = {
    mechanisms.gaussian_measurement: lambda moved: pld.from_gaussian_mechanism(1 / moved),
    mechanisms.laplace_measurement: lambda moved: pld.from_laplace_mechanism(1 / moved),
    mechanisms.noisy_max_measurement: lambda moved: pld.from_privacy_parameters(
        common.DifferentialPrivacyParameters(2 * moved, 0)
    ),
}


def audit(folder, days):
    """The draws of each year, the ledger's entries, and its budget. Every sixth day has drifted."""
    table([2 * (day % 6 == 5) for day in range(days)], PEOPLE, date(2023, 1, 1)).write_parquet(
        folder / "table.parquet"
    )
    budget = {"epsilon": 8, "delta": DELTA, "per": "1y", "accounting": "zcdp"}
    data = DAILY | {"unit": {"column": "person"}}
    config = write_monitor(folder, data=data, reference=NORMAL, test={"epsilon": "auto"}, budget=budget)
    drawn, by_year, real = [], defaultdict(Counter), mechanisms._costed

    def costed(build, scale, sensitivity, *options):
        drawn.append((build, math.ceil(1e4 * sensitivity / scale) / 1e4))
        return real(build, scale, sensitivity, *options)

    with Store.open(f"sqlite:///{folder}/store.db") as store, patch.object(mechanisms, "_costed", costed):
        statuses = Counter()
        for result in backfill(config, store):
            by_year[result.window[:4]].update(drawn)
            statuses[str(result.status)] += 1
            drawn.clear()
        print(f"{days} days: {dict(statuses)}")
        journal.forget(resolve(store.url))
        return by_year, [entry for entry in store.entries() if entry.rho], store.budgets()[0]


def of_draws(draws):
    losses = (LOSSES[build](moved).self_compose(count) for (build, moved), count in draws.items())
    return reduce(pld.PrivacyLossDistribution.compose, losses).get_epsilon_for_delta(DELTA)


def of_charges(entries):
    accountant = RdpAccountant()
    for entry in entries:
        accountant.compose(ZCDpEvent(float(entry.rho)))
    return accountant.get_epsilon(DELTA)


def main(days=400):
    with TemporaryDirectory() as folder:
        by_year, entries, budget = audit(Path(folder), days)
    rows = {"the first day": (entries[0].spent, of_charges(entries[:1]), 0.0)}
    for year, spent in budget.periods.items():
        rows[year] = spent, of_charges(e for e in entries if year in e.periods), of_draws(by_year[year])
    rows["all years"] = budget.total, of_charges(entries), of_draws(sum(by_year.values(), Counter()))
    print("| | dpw | from the charges | from the draws |\n|---|---|---|---|")
    for name, (reported, charges, draws) in rows.items():
        print(f"| {name} | {reported} | {charges:.4f} | {f'{draws:.4f}' if draws else ''} |")
    return any(max(found) > reported for reported, *found in rows.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
