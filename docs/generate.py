"""Write the reference of settings and of commands from the code: python docs/generate.py"""

import json
import re
from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from typer.main import get_command

from dpw_tasks.config.json_schema import monitor_schema
from flows.cli import app

NOTICE = "<!-- Written by docs/generate.py. Edit the descriptions in {}, then run `make docs`. -->"

# The page that gives the rules of a section or a command.
RULES = {
    "data": "[Reading data](data.md)",
    "data.window": "[Windows](config.md#windows)",
    "data.unit": "[People](ledger.md#people)",
    "data.storage": "[Object stores](data.md#object-stores)",
    "columns.NAME": "[Columns](columns.md)",
    "columns.NAME.derive": "[Derived columns](columns.md#derived-columns)",
    "model": "[Watch a model](../guides/model.md)",
    "volume": "[Volume](over-time.md#volume)",
    "reference": "[References](references.md)",
    "budget": "[The ledger](ledger.md)",
    "schedule": "[Schedules](operations.md#schedules)",
    "alerts[]": "[Alerts](alerts.md)",
    "dask": "[Scaling out on Dask](../methods/speed.md#scaling-out-on-dask)",
    "dpw init": "[Writing a monitor with init](discovery.md)",
    "dpw plan": "[Planning](output.md#a-plan)",
    "dpw run": "[Statuses and exit codes](output.md#statuses-and-exit-codes)",
    "dpw backfill": "[Statuses and exit codes](output.md#statuses-and-exit-codes)",
    "dpw serve": "[Serving](operations.md#serving)",
    "dpw accept": "[Accepting a change](references.md#accepting-a-change)",
    "dpw history": "[CSV exports](output.md#csv)",
    "dpw report": "[The report](report.md)",
    "dpw metrics": "[Metrics](operations.md#metrics)",
    "dpw budget link": "[Moving a table](ledger.md#moving-a-table)",
    "dpw budget reconcile": "[A restored store](ledger.md#a-restored-store)",
}
_NOUNS = {"string": "text", "number": "a number", "integer": "a whole number", "boolean": "true or false"}
_LIMITS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"}

Schema = dict[str, Any]


def _text(words: str) -> str:
    """On one line, with what a user would type set as code."""
    typed = r"(`[^`]*`)|('?\$?\{[^}]*\}'?|\[[^]]*\]|--[a-z-]+|\w+://[\w/.]*(?<!\.)|\"[^\"]*\")"
    return re.sub(typed, lambda found: found[1] or f"`{found[2]}`", " ".join(words.split()))


def _table(heading: list[str], rows: list[list[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines)


def _rules(name: str) -> list[str]:
    return [f"See also: {RULES[name]}."] if name in RULES else []


def _takes(schema: Schema) -> str:
    if "anyOf" in schema:
        choices = (_takes(choice) for choice in schema["anyOf"] if choice.get("type") != "null")
        return ", or ".join(dict.fromkeys(choices))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if "[smhdw]" in schema.get("pattern", ""):
        return "a duration"
    kind = schema.get("type", "object")
    if kind == "array":
        listed = "enum" in schema.get("items", {})
        return f"a list of {_takes(schema['items'])}" if listed else "a list"
    if kind == "object":
        return "keys"
    shown = {word: schema[key] for key, word in _LIMITS.items() if abs(schema.get(key, 1e100)) < 1e100}
    limits = [f"{word} {limit:,.12g}" for word, limit in shown.items()]
    return " ".join([_NOUNS[kind[0] if isinstance(kind, list) else kind], *limits])


def _default(schema: Schema) -> str:
    default = schema.get("default")
    if default in (None, "PT0S", []) or isinstance(default, dict):
        return ""
    if isinstance(default, list):
        return ", ".join(f"`{value}`" for value in default)
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _sections(path: str, field: Any, schema: Schema) -> Iterator[tuple[str, Schema]]:
    """The section that a field holds, if any, with the path of its keys."""
    if "$ref" in field:
        yield path, schema["$defs"][field["$ref"].rpartition("/")[2]]
    for choice in field.get("anyOf", ()):
        yield from _sections(path, choice, schema)
    for value in field.get("patternProperties", {}).values():
        yield from _sections(f"{path}.NAME", value, schema)
    if isinstance(field.get("items"), dict):
        yield from _sections(f"{path}[]", field["items"], schema)


def _settings(path: str, section: Schema, schema: Schema) -> Iterator[str]:
    rows, inner = [], []
    for key, field in section["properties"].items():
        own = list(_sections(f"{path}.{key}".lstrip("."), field, schema))
        name = f"[`{key}`](#{re.sub(r'[].[]', '', own[0][0]).lower()})" if own else f"`{key}`"
        default = "required" if key in section.get("required", ()) else _default(field)
        rows.append([name, _text(field["description"]), _takes(field), default])
        inner += own
    if path:
        yield f"{'###' if '.' in path.removesuffix('.NAME') else '##'} `{path}`"
    yield _table(["key", "meaning", "takes", "default"], rows)
    yield from _rules(path)
    for place, other in inner:
        yield from _settings(place, other, schema)


def settings() -> Iterator[str]:
    yield "# Settings"
    yield NOTICE.format("dpw_tasks/config/")
    yield (
        "These are the keys of [a monitor's file](config.md). "
        "A duration is a whole number and one of `s`, `m`, `h`, `d` and `w`, such as `36h`."
    )
    schema = monitor_schema()
    yield from _settings("", schema, schema)


def _choices(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    if isinstance(hint, EnumType):
        return list(hint)
    return [choice for inner in get_args(hint) for choice in _choices(inner)]


def _parameter(parameter: Any, hint: Any) -> list[str]:
    value = " or ".join(_choices(hint)) or parameter.metavar
    if parameter.param_type_name == "argument":
        name = f"`{value or parameter.name.upper()}`"
    else:
        name = ", ".join(f"`{flag}`" for flag in parameter.opts)
        name += "" if parameter.is_flag else f" {value or 'N'}"
    shown = parameter.default and parameter.show_default
    default = "required" if parameter.required else f"`{parameter.default}`" if shown else ""
    variable = f" Or set `{parameter.envvar}`." if parameter.envvar else ""
    return [name, _text(parameter.help) + variable, default]


def _commands(name: str, command: Any) -> Iterator[str]:
    yield f"{'##' if name.count(' ') < 2 else '###'} `{name}`"
    words, _, example = command.help.partition("Example: ")
    yield from map(_text, words.strip().split("\n\n"))
    if example:
        yield f"```sh\n{example.strip()}\n```"
    hints = get_type_hints(command.callback) if command.params else {}
    for panel in dict.fromkeys(parameter.rich_help_panel for parameter in command.params):
        rows = [
            _parameter(each, hints[each.name]) for each in command.params if each.rich_help_panel == panel
        ]
        yield _table([f"for {panel.lower()}" if panel else "argument", "meaning", "default"], rows)
    yield from _rules(name)
    for own, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {own}", subcommand)


def commands() -> Iterator[str]:
    yield "# Commands"
    yield NOTICE.format("flows/cli/")
    yield (
        "Every command takes `--help`. Only `run`, `backfill`, `serve` and `init --discover` spend budget. "
        "So does `demo`, in a store of its own. [Output](output.md) gives the exit codes and the JSON."
    )
    yield from _commands("dpw", get_command(app))


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent / "reference"
    return {folder / f"{write.__name__}.md": "\n\n".join(write()) + "\n" for write in (settings, commands)}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
