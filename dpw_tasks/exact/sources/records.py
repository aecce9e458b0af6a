"""Split delimited text into rows and fields, so that a stray quote stays inside its own row.

polars gives up on a stray quote, or reads the rest of the file as one cell. Here a quote opens a cell only
at the start of a field, and only if it is closed as the standard asks. Any other quote is an ordinary
character. The wanted fields are written out again with no quoting, for polars to read.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from dpw_tasks.exact.rows import LONG, SHORT, WHOLE
from dpw_tasks.limits import LINE_BYTES

Bytes = NDArray[np.uint8]

FIELD_END = 0x1F  # in the output; a cell that holds it gets a space instead
_QUOTE, _SPACE, _TAB, _LF, _CR = b'" \t\n\r'
# The shape of a row with surplus fields that are all empty: padding, or a slip that pushed out an empty cell.
PADDED = 4
_WHOLE, _LONG, _SHORT, _PADDED = (ord(str(shape)) for shape in (WHOLE, LONG, SHORT, PADDED))
_STRAY, _UNFINISHED = -1, -2
TOO_LONG = -1

_compiled = numba.njit(inline="always")


@_compiled
def _at(text: Bytes, place: int) -> int:
    return text[np.uint64(place)]  # unsigned, to spare the check for a negative index


@_compiled
def _past_blanks(text: Bytes, place: int, separator: int, line_end: int) -> int:
    while place < len(text):
        byte = _at(text, place)
        if byte > _SPACE or byte in (separator, line_end) or byte not in (_SPACE, _TAB, _CR):
            break
        place += 1
    return place


@_compiled
def _closing_quote(
    text: Bytes, opening: int, separator: int, line_end: int, multiline: bool, final: bool
) -> int:
    place, limit = opening + 1, opening + LINE_BYTES
    while place < min(len(text), limit):
        byte = _at(text, place)
        if byte == _QUOTE:
            if place + 1 < len(text) and _at(text, place + 1) == _QUOTE:
                place += 1
            else:
                after = _past_blanks(text, place + 1, separator, line_end)
                if after == len(text):
                    return place if final else _UNFINISHED
                return place if _at(text, after) == separator or _at(text, after) == line_end else _STRAY
        elif byte == line_end and not multiline:
            return _STRAY
        place += 1
    return _STRAY if final or place >= limit else _UNFINISHED


@_compiled
def _put(out: Bytes, filled: int, byte: int) -> int:
    out[np.uint64(filled)] = byte if byte >= _SPACE else _SPACE if byte else 0x7F
    return filled + 1


@_compiled
def _row(
    text: Bytes,
    place: int,
    separator: int,
    line_end: int,
    multiline: bool,
    skip_empty: bool,
    final: bool,
    wanted: NDArray[np.bool_],
    out: Bytes,
    filled: int,
) -> tuple[int, int, bool]:
    """Copy one row. Gives the next place in `text`, the next in `out`, and whether its quotes look wrong."""
    flag, field = filled, 0
    out[flag] = _WHOLE
    filled += 1
    blank, stray, spans_lines = True, False, False
    while True:
        keep = field < len(wanted) and wanted[np.uint64(field)]
        if keep:
            out[np.uint64(filled)] = FIELD_END
            filled += 1
        place = first = _past_blanks(text, place, separator, line_end)
        closing = _STRAY
        if place < len(text) and _at(text, place) == _QUOTE:
            closing = _closing_quote(text, place, separator, line_end, multiline, final)
        if closing == _UNFINISHED:
            return _UNFINISHED, flag, False
        if closing == _STRAY:
            while place < len(text):
                byte = _at(text, place)
                if byte == separator or byte == line_end:  # noqa: SIM109
                    break
                stray |= byte == _QUOTE
                if keep:
                    filled = _put(out, filled, byte)
                place += 1
        else:
            place += 1
            while place < closing:
                byte = _at(text, place)
                spans_lines |= byte == line_end
                if keep:
                    filled = _put(out, filled, byte)
                place += 2 if byte == _QUOTE else 1
            place = _past_blanks(text, closing + 1, separator, line_end)
        while keep and out[np.uint64(filled - 1)] == _SPACE:
            filled -= 1
        if place > first:
            blank = False
            if field >= len(wanted):
                out[flag] = _LONG
        field += 1
        if place == len(text) and not final:
            return _UNFINISHED, flag, False
        place += 1
        if place > len(text) or _at(text, place - 1) == line_end:
            break
    place = min(place, len(text))
    # With one column, an empty line is how a missing value is written.
    if blank and len(wanted) > 1 and (skip_empty or field == 1):
        return place, flag, False
    if field < len(wanted):
        out[flag] = _SHORT
    elif field > len(wanted) and out[flag] == _WHOLE:
        out[flag] = _PADDED
    for absent in range(field, len(wanted)):
        if wanted[absent]:
            out[filled] = FIELD_END
            filled += 1
    out[filled] = _LF
    return place, filled + 1, spans_lines and stray and field != len(wanted)


# It allocates nothing, and counting references is slow.
@numba.njit(cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload]
def _rows(
    text: Bytes,
    separator: int,
    line_end: int,
    multiline: bool,
    skip_empty: bool,
    final: bool,
    wanted: NDArray[np.bool_],
    out: Bytes,
) -> tuple[int, int]:
    place = filled = 0
    spanning = multiline
    while place < len(text) and len(out) - filled >= len(text) - place + len(wanted) + 3:
        end, written, suspect = _row(
            text, place, separator, line_end, spanning, skip_empty, final, wanted, out, filled
        )
        if end == _UNFINISHED:
            break
        if suspect:  # a stray quote was closed by a later row's opening one: read this line alone
            spanning = False
        elif end - place > LINE_BYTES:
            return TOO_LONG, 0
        else:
            place, filled, spanning = end, written, multiline
    return place, filled


def split_rows(
    text: Bytes,
    separator: int,
    line_end: int,
    multiline: bool,
    skip_empty: bool,
    final: bool,
    wanted: NDArray[np.bool_],
) -> tuple[int, Bytes]:
    """How many bytes of `text` were used, or TOO_LONG, and a line for each row among them.

    A line is the row's shape, and then the wanted fields. A row is long if it has text past the last column.
    `final` says that no text follows. The caller passes what was not used again, with more after it.
    """
    out = np.empty(len(text) + len(text) // 2 + len(wanted) + 3, np.uint8)
    used, filled = _rows(text, separator, line_end, multiline, skip_empty, final, wanted, out)
    return used, out[:filled]
