"""A starter monitor with TODO for what its user must declare."""

from dataclasses import replace

from dpw_tasks.starter import lengths, names
from dpw_tasks.starter.entries import NAMED_IDENTIFIER, from_type
from dpw_tasks.starter.public import from_public_cells
from dpw_tasks.starter.request import Request


def write_starter(asked: Request) -> None:
    """`asked` has been `described`."""
    kinds, window = asked.kinds, asked.window
    entries = [from_type(name, kinds[name]) for name in asked.candidates]
    length = lengths.from_type(kinds.get(window or ""))
    if asked.public:
        looked_at = [entry.name for entry in entries if not entry.left_out] + ([window] if window else [])
        if looked_at:
            filled, found = from_public_cells(
                asked.table_alone, {name: kinds[name] for name in looked_at}, window, bool(asked.columns)
            )
            entries, length = [filled.get(entry.name, entry) for entry in entries], found or length
    elif not asked.columns:
        entries = [
            replace(entry, left_out=NAMED_IDENTIFIER) if names.is_identifier(entry.name) else entry
            for entry in entries
        ]
    length = lengths.given(asked.every) if asked.every else length
    history = bool(asked.history)
    cumulative = length.of_time and not (asked.unit or history)
    asked.write(entries, length=length, history=history, cumulative=cumulative)
