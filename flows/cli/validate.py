"""`dpw validate`."""

import typer

from dpw_tasks.errors import InputError
from flows.cli.options import ConfigsArgument, JsonOption, StoreOption, config_files, names_many
from flows.terminal.attention import failure, print_attention
from flows.terminal.console import announce_error, print_json, say


def validate(configs: ConfigsArgument, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Check a config, and the data's schema against it.

    It reads no monitored value and spends nothing, so its output is safe to log.

    Example: dpw validate monitor.yaml
    """
    from dpw_tasks.config import load_monitor
    from dpw_tasks.engine import check
    from dpw_tasks.wording import counted

    many, valid, concerns = names_many(configs), True, []
    for path in config_files(configs):
        try:
            monitor = load_monitor(path)
            notes = check(monitor, store)
        except InputError as error:
            valid = False
            announce_error(error, path if many else None)
            concerns.append((str(path), [failure(error)]))
            if as_json:
                print_json({"config": str(path), "valid": False, "notes": str(error).splitlines()})
            continue
        concerns.append((monitor.name, notes))
        if as_json:
            print_json({"config": str(path), "valid": True, "notes": notes})
            continue
        say(f"{path} is valid.", "green")
        test = monitor.test
        spent = "an even share of the budget" if test.is_auto else f"epsilon {float(test.epsilon):g}"
        watched = [counted(len(monitor.columns), "column")] * bool(monitor.columns)
        watched += ["a model"] * bool(monitor.model)
        say(
            f"{monitor.name} tests {' and '.join(watched)} with {test.method}, "
            f"at {spent} a run and a false-alarm rate of {test.alpha:g}."
        )
        for note in notes:
            say(note, "yellow")
    if many and not as_json:
        say()
        print_attention(concerns)
    raise typer.Exit(0 if valid else 2)
