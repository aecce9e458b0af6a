"""The part of `dpw init` that spends: discovery of each table, and what it tells of the monitor."""

import shlex
from typing import TYPE_CHECKING

import typer

from dpw_tasks.errors import Fault, InputError
from flows.terminal.console import announce, announce_error, say

if TYPE_CHECKING:
    from dpw_tasks.starter import Request
    from dpw_tasks.starter.discovered import Spend, Written
    from dpw_tasks.store import Store


def next_argument(requests: list["Request"]) -> str:
    """Names the monitors for the next command, once the user has been told what it needs."""
    from dpw_tasks.starter.origin import URL_VARIABLE

    first = requests[0]
    if first.origin.holds_a_secret:
        say(f"No config may hold a password, so set the variable {URL_VARIABLE} to the URL.", "yellow")
    return shlex.quote(str(first.output if len(requests) == 1 else first.output.parent))


def discover_each(requests: list["Request"], spend: "Spend", url: str | None, dry_run: bool) -> None:
    """A table that is refused does not stop the others."""
    from dpw_tasks.engine import Hooks
    from dpw_tasks.starter.discovered import write_discovered
    from dpw_tasks.store import Store

    if not all(asked.window for asked in requests):
        raise InputError("--discover needs --window, for the column that says which period a row lies in.")
    failed, several = list[str](), len(requests) > 1
    with Store.open(url, announce) as store:
        for asked in requests:
            try:
                if written := write_discovered(asked, spend, store, Hooks(announce=say), dry_run):
                    _tell(written, briefly=several)
                    if written.paced and not several:
                        _tell_what_it_sees(written, store)
            except (InputError, Fault) as error:
                # The readers' advice names a key, and there is no config to put it in yet.
                worded = type(error)(str(error).replace("data.window.format", "--window-format"))
                if not several:
                    raise worded from None
                announce_error(worded, asked.output)
                failed.append(str(asked.origin.table))
    if dry_run:
        say("This was a dry run: nothing was spent or written.")
    if not asked.hide_membership:
        say(
            "Row counts and window labels are public. A dataset opened with --hide-membership hides them too."
        )
    if not dry_run and len(failed) < len(requests):
        where = " --store URL" * bool(url)
        say(f"Next: dpw backfill {next_argument(requests)}{where}, and then: dpw report{where}")
    if failed:
        announce(f"No monitor was written for {', '.join(failed)}. The reasons are above.", "red")
        raise typer.Exit(1)


def _tell(written: "Written", briefly: bool) -> None:
    from dpw_tasks.store.amounts import as_text
    from dpw_tasks.store.terms import PERIOD_NAMES
    from dpw_tasks.wording import counted

    asked, costs = written.asked, written.found.costs
    audit = as_text(costs.audit)
    left_out = [entry.name for entry in written.entries if entry.left_out]
    watched = counted(len(written.entries) - len(left_out), "column")
    against = " against their history" if written.history else f" against window {written.first}"
    say(f"Wrote {asked.output}, which watches {watched}{against * briefly}.")
    if asked.name != asked.output.stem:
        say(f"Another table has a monitor {asked.output.stem}, so this one is named {asked.name}.")
    if left_out:
        say(f"Left out, each with its reason there: {', '.join(left_out)}.")
    if briefly:
        return
    if written.history:
        say(
            "Its reference is the history: each window is compared with what earlier ones make usual. "
            "For one fixed window instead, use --reference fixed."
        )
    else:
        say(
            f"Its reference is fixed: the first audit releases window {written.first}, once, for epsilon "
            f"{as_text(costs.release)}. To learn what is usual instead, use --reference history."
        )
    period = written.per and PERIOD_NAMES[written.per]
    if written.paced:
        say(f"Its audits share each {period}'s cap, at about epsilon {audit} each, so it runs for ever.")
    elif costs.audits is None:
        say(f"Each audit costs its own window's rows epsilon {audit}, so the budget never runs out.")
    else:
        say(
            f"Each audit costs every person epsilon {audit}, so the cap pays for {costs.audits:,} "
            + (f"a {period}." if period else "in all. For a monitor that runs for ever, see --per.")
        )
    if asked.hide_membership and not asked.labels:
        say(f"Its windows run from {asked.start} to today. If the table has ended, set window.labels.")


def _tell_what_it_sees(written: "Written", store: "Store") -> None:
    """By simulation, from the config and the first window's public count."""
    from dpw_tasks.config import load_monitor
    from dpw_tasks.plan.forecast import forecast

    planned = forecast(load_monitor(written.asked.output), store, written.found.rows, {})
    who = "people" if written.asked.unit else "rows"
    say(f"In one window of {planned.rows:,} {who}, it sees these faults {planned.power:.0%} of the time:")
    for column in planned.columns:
        size, unit = column.detectable, f" {column.measured_in}" if column.measured_in else ""
        if size is None:
            say(f"  {column.column}: none, so use longer windows or fewer columns", "yellow")
        elif column.measure == "share":
            say(f"  {column.column}: {size:.0%} of {who} changing category")
        else:
            say(f"  {column.column}: every value moving by {float(f'{size:.2g}'):g}{unit}")
