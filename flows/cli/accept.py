"""`dpw accept`."""

from typing import Annotated

import typer

from flows.cli.options import ConfigArgument, JsonOption, StoreOption
from flows.terminal.console import announce, print_json, say


def accept(
    config: ConfigArgument,
    window: Annotated[
        str, typer.Option(metavar="W", help="The new reference, or the first window of the change.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the ledger.")],
    release: Annotated[
        str | None,
        typer.Option(metavar="EPSILON", help="Pay this once for a noised summary of it, at the next audit."),
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Its rows need no protection.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say, on the record, that a change is right. It spends nothing.

    Under history, the change becomes usual from that window on. Otherwise the window becomes the reference.

    Example: dpw accept adults.yaml --window 2015-2016 --reason "The question was reworded"
    """
    from dpw_tasks.engine import Hooks, accept_window

    hooks = Hooks(announce=announce)
    monitor = accept_window(config, store, window, reason, public=public, release=release, hooks=hooks)
    reference = monitor.reference
    if reference.history and not as_json:
        say(f"{monitor.name} takes what changed in window {window} as usual from now on.")
        return
    if as_json:
        epsilon = reference.release and float(reference.release.epsilon)
        facts = {"window": reference.window or window, "public": reference.public, "release_epsilon": epsilon}
        print_json({"monitor": monitor.name, **facts})
        return
    say(f"{monitor.name} now compares with window {reference.window}. Earlier results stand.")
    if reference.public:
        say("You declared it public: its rows are neither protected nor charged as a reference.")
    elif reference.release:
        say(f"The next audit pays {reference.release.epsilon} once, for a noised summary of it.")
    else:
        say(f"It is private, so every audit charges its rows {monitor.test.epsilon}. --release pays once.")
