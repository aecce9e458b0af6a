"""`dpw init`."""

from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dpw_tasks.errors import InputError
from flows.cli.budget import amount_of
from flows.cli.init_discovery import discover_each, next_argument
from flows.cli.options import DryRunOption, StoreOption
from flows.terminal.console import say

if TYPE_CHECKING:
    from dpw_tasks.starter import Request
    from dpw_tasks.starter.discovered import Spend


class Reference(StrEnum):
    HISTORY = "history"
    FIXED = "fixed"


class Period(StrEnum):
    MONTH = "1mo"
    QUARTER = "1q"
    YEAR = "1y"


def _windows(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel="Windows")


def _privacy(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel="Privacy")


def _model(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel="A model")


def init(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="A file, glob or folder, here or under s3://, gs:// or az://, or iceberg://CATALOG/TABLE. "
            "With --table, a database's URL, or '${NAME}'.",
        ),
    ],
    tables: Annotated[
        list[str] | None,
        typer.Option(
            "--table", metavar="TABLE", help="A table of that database. Repeat it for a monitor each."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The monitor to write, or a folder for it. By default, it is named after its table.",
        ),
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that says which period a row lies in.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--column", "-c", metavar="COLUMN", help="Watch only this column. May be repeated."),
    ] = None,
    public: Annotated[
        bool,
        typer.Option(
            "--public",
            help="Declare that DATA needs no protection, and fill in bounds and categories from its values.",
        ),
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="A text file's encoding, if not UTF-8.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="An Excel file's sheet.")] = None,
    header: Annotated[
        bool,
        typer.Option("--header", help="Declare that a text file's first line holds names, and is no row."),
    ] = False,
    title_lines: Annotated[
        int, typer.Option(min=0, metavar="N", help="Lines above the header, not counting blank ones.")
    ] = 0,
    every: Annotated[
        str | None,
        _windows("LENGTH", "A window's length, such as 1d, 1mo or 100. By default, as in --discover."),
    ] = None,
    start: Annotated[str | None, _windows("WINDOW", "The first window. Earlier rows are left out.")] = None,
    labels: Annotated[
        list[str] | None, _windows("A,B", "The only windows, oldest first. May be repeated.")
    ] = None,
    window_format: Annotated[
        str | None, _windows("FORMAT", "How dates are written, such as %d/%m/%Y. ISO dates need none.")
    ] = None,
    reference: Annotated[
        Reference | None,
        typer.Option(
            help="Compare windows with their history, or with a fixed one. By default, init chooses.",
            rich_help_panel="Windows",
        ),
    ] = None,
    hide_membership: Annotated[
        bool,
        typer.Option(
            "--hide-membership",
            help="Also protect who is in the table. Windows then come from --start or --labels.",
            rich_help_panel="Privacy",
        ),
    ] = False,
    unit: Annotated[
        str | None,
        _privacy("COLUMN", "Protect each person that it names. With `none`, each row is another person."),
    ] = None,
    discover: Annotated[
        str | None,
        _privacy("WINDOW", "Learn the columns from this window and the next ones. `auto` picks the start."),
    ] = None,
    epsilon: Annotated[
        str | None, _privacy("E", "What discovery costs a row, and what each audit will.")
    ] = None,
    budget: Annotated[str | None, _privacy("CAP", "The cap on epsilon, if the dataset is new.")] = None,
    delta: Annotated[
        str | None,
        _privacy("D", "Such as 1e-6. It names frequent categories, and with --per cuts the noise."),
    ] = None,
    per: Annotated[
        Period | None,
        typer.Option(
            help="The cap holds for each period of the data. With no --epsilon, the audits share it evenly.",
            rich_help_panel="Privacy",
        ),
    ] = None,
    dataset: Annotated[
        str | None, _privacy("NAME", "The budget to charge. By default, the table's name.")
    ] = None,
    score: Annotated[str | None, _model("COLUMN", "Its predicted probabilities. Goes with --label.")] = None,
    label: Annotated[str | None, _model("COLUMN", "The outcomes, such as 1 and 0.")] = None,
    threshold: Annotated[float | None, _model("T", "The score from which it predicts a positive.")] = None,
    prediction: Annotated[
        str | None, _model("COLUMN", "Its predictions of a number. Goes with --actual.")
    ] = None,
    actual: Annotated[str | None, _model("COLUMN", "The numbers that came true.")] = None,
    label_delay: Annotated[
        str | None, _model("TIME", "How long outcomes take to be known, such as 30d.")
    ] = None,
    store: StoreOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Write a monitor. With --discover, dpw learns its columns privately, and charges for that.

    Without it, init reads column names and types alone, and TODO marks what you must declare.

    Example: dpw init visits.parquet --window month --discover 2024-01 --epsilon 1 --budget 10
    """
    from dpw_tasks.starter import Origin, Request
    from dpw_tasks.starter.request import NO_UNIT

    if discover is None and (epsilon or budget or delta or per or dry_run):
        raise InputError("--epsilon, --budget, --delta, --per and --dry-run go with --discover WINDOW.")
    if public and (discover is not None or hide_membership):
        raise InputError(
            "--public reads the rows exactly, so it cannot go with --discover or --hide-membership."
        )
    spend = None if discover is None else _spend(discover, epsilon, budget, delta, per)
    model = {"score": score, "label": label, "threshold": threshold, "prediction": prediction}
    model |= {"actual": actual, "label_delay": label_delay}
    shared = Request(
        origin=Origin(data),
        output=Path(),
        columns=columns or (),
        window=window,
        every=every,
        start=start,
        labels=[label.strip() for listed in labels or () for label in listed.split(",")],
        window_format=window_format,
        unit=None if unit == NO_UNIT else unit,
        one_row_each=unit == NO_UNIT,
        hide_membership=hide_membership,
        public=public,
        dataset=dataset,
        history=None if reference is None else reference is Reference.HISTORY,
        dialect={
            key: value for key, value in (("encoding", encoding), ("sheet", sheet)) if value is not None
        },
        title_lines=title_lines,
        header=header,
        model={key: value for key, value in model.items() if value is not None},
    )
    requests = _requests(shared, list(dict.fromkeys(tables or ())), output)
    if spend:
        discover_each(requests, spend, store, dry_run)
    else:
        _draft(requests, store)


def _requests(shared: "Request", tables: list[str], output: Path | None) -> list["Request"]:
    """One for each table. All of them are checked before any is charged."""
    from dpw_tasks.starter import Origin
    from dpw_tasks.starter.naming import free_file

    if not tables and shared.origin.is_a_url:
        raise InputError("DATA is a database, so name its table with --table.")
    folder = Path() if output is None else output if output.is_dir() else None
    if output and len(tables) > 1:
        if output.suffix in (".yaml", ".yml"):
            raise InputError("Each --table gets a monitor of its own, so --output must be a folder.")
        with suppress(OSError):  # the request then says that its folder is absent
            output.mkdir(parents=True, exist_ok=True)
        folder = output
    requests: list[Request] = []
    for origin in [Origin(shared.origin.data, table) for table in tables] or [shared.origin]:
        file = free_file(origin, folder, {each.output for each in requests}) if folder else output
        try:
            requests.append(replace(shared, origin=origin, output=file or Path()).described())
        except InputError as error:
            raise InputError(f"{origin.table}: {error}" if len(tables) > 1 else str(error)) from None
    return requests


def _draft(requests: list["Request"], url: str | None) -> None:
    from dpw_tasks.starter import write_starter
    from dpw_tasks.starter.naming import with_free_names
    from dpw_tasks.store import Store, address

    for asked in requests:
        if address.exists(url):
            with Store.open(url) as store, store.reading() as db:
                asked = replace(asked, name=with_free_names(asked, db).name)
        write_starter(asked)
        source = (
            "the values of a table that you declared public"
            if asked.public
            else "column names and types alone"
        )
        say(f"Wrote {asked.output}, from {source}.")
        if len(asked.kinds) == 1:
            say(
                "It found one column. If that name is really a title, start again with --title-lines.",
                "yellow",
            )
    if not asked.hide_membership:
        say("Row counts and window labels are public. To hide who is in the table, set data.hide_membership.")
    if not asked.public:
        say("With no codebook at hand, --discover fills in the columns privately: see dpw init --help.")
    say(f"Replace each TODO, then run: dpw validate {next_argument(requests)}")


def _spend(
    window: str, epsilon: str | None, cap: str | None, delta: str | None, per: Period | None
) -> "Spend":
    from dpw_tasks.config.base import Epsilon
    from dpw_tasks.config.testing import Delta
    from dpw_tasks.starter.discovered import Spend

    return Spend(
        window,
        None if epsilon is None else amount_of("--epsilon", epsilon, Epsilon),
        None if cap is None else amount_of("--budget", cap, Epsilon),
        amount_of("--delta", delta or "0", Delta),
        None if per is None else per.value,
    )
