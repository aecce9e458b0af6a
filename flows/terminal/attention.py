"""How a command on many monitors ends: with those that someone should look at."""

from collections.abc import Sequence

from dpw_tasks.errors import InputError
from dpw_tasks.wording import counted
from flows.terminal.console import out, plain, say

_MOST_REASONS = 3  # for one monitor

Concerns = Sequence[tuple[str, Sequence[str]]]  # every monitor's name or file, with its reasons if it has any


def failure(error: BaseException) -> str:
    """An error that was made safe to show, in one line. Its whole text has been printed above."""
    first, *rest = [line.strip() for line in str(error).splitlines()]
    cause = rest[0] if rest and first.endswith(":") else first  # past a heading such as "x has problems:"
    return f"failed: {cause}" if isinstance(error, InputError) else f"failed, by a fault in dpw: {cause}"


def print_attention(concerns: Concerns) -> None:
    troubled = [(name, reasons) for name, reasons in concerns if reasons]
    total = counted(len(concerns), "monitor")
    if not troubled:
        say(f"{total}: nothing needs attention.", "green")
        return
    say(f"{len(troubled):,} of {total} {'needs' if len(troubled) == 1 else 'need'} attention:", "bold")
    for name, reasons in troubled:
        more = len(reasons) - _MOST_REASONS
        shown = [*reasons[:_MOST_REASONS], *[f"And {more:,} more."] * (more > 0)]
        out.print(plain(f"  {name}: ", "bold") + plain(" ".join(shown)), soft_wrap=True)
