"""Split delimited text into rows and fields, so that a stray quote stays inside its own row.

polars gives up on a stray quote, or reads the rest of the file as one cell. Here a quote opens a cell only
at the start of a field, and only if it is closed as the standard asks. Any other quote is an ordinary
character. The wanted fields are written out again with no quoting, for polars to read.

Text is plain if polars would find the very same cells in it, so that it need not be split here again: every
row is whole, and it has no stray or escaped quote, no control character, and no blank around a cell.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from dpw_tasks.compiled import compiled, leading_zeros, trailing_zeros
from dpw_tasks.limits import LINE_BYTES
from dpw_tasks.sources.rows import LONG, SHORT, WHOLE

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]  # the eight bytes that begin at each place in the text

FIELD_END = 0x1F  # in the output; a cell that holds it gets a space instead
_QUOTE, _SPACE, _TAB, _LF, _CR = b'" \t\n\r'
# The shape of a row with surplus fields that are all empty: padding, or a slip that pushed out an empty cell.
PADDED = 4
_WHOLE, _LONG, _SHORT, _PADDED = (ord(str(shape)) for shape in (WHOLE, LONG, SHORT, PADDED))
_BOM_START = 0xEF
_STRAY, _UNFINISHED = -1, -2
TOO_LONG = -1
_ONES, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)

_inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)  # type: ignore[call-overload]


class Dialect(NamedTuple):
    separator: int
    line_end: int
    escape: int
    multiline: bool
    skip_empty: bool


@_inlined
def _at(text: Bytes, place: int) -> int:
    return text[np.uint64(place)]  # unsigned, to spare the check for a negative index


@_inlined
def _below(word: np.uint64, bound: int) -> np.uint64:
    """The high bit of each byte that is less than `bound`: adding to the others carries into theirs."""
    return ~(((word & ~_HIGH_BITS) + _ONES * np.uint64(0x80 - bound)) | word) & _HIGH_BITS


@_inlined
def _equal(word: np.uint64, byte: int) -> np.uint64:
    return _below(word ^ (_ONES * np.uint64(byte & 0xFF)), 1)


@_inlined
def _past_ordinary(words: Words, place: int, mark: int) -> int:
    """Skip, eight at a time, bytes that are above a quote and are not `mark`."""
    while place < len(words):
        word = words[np.uint64(place)]
        found = _below(word, _QUOTE + 1) | _equal(word, mark)
        if found:
            return place + np.int64(trailing_zeros(found) >> np.uint64(3))  # type: ignore[return-value]
        place += 8
    return place


@_inlined
def _past_fields(words: Words, place: int, separator: int, most: int) -> tuple[int, int]:
    """Skip up to `most` fields of ordinary bytes. Gives where the next field begins, and how many."""
    start, skipped = place, 0
    while place < len(words) and skipped < most:
        word = words[np.uint64(place)]
        ends = _equal(word, separator)
        odd = _below(word, _QUOTE + 1) & ~ends
        ends &= (odd - np.uint64(1)) & ~odd  # those before the first odd byte
        count = np.int64(((ends >> np.uint64(7)) * _ONES) >> np.uint64(56))
        if skipped + count > most:
            break
        skipped += count  # type: ignore[assignment]
        after = place + 8 - np.int64(leading_zeros(ends) >> np.uint64(3))
        start = after if count else start  # type: ignore[assignment]
        if odd:
            break
        place += 8
    return start, skipped


@_inlined
def _past_blanks(text: Bytes, place: int, dialect: Dialect) -> int:
    while place < len(text):
        byte = _at(text, place)
        if byte > _SPACE or byte in (dialect.separator, dialect.line_end) or byte not in (_SPACE, _TAB, _CR):
            break
        place += 1
    return place


@_inlined
def _is_crlf(text: Bytes, place: int) -> bool:
    return _at(text, place) == _CR and place + 1 < len(text) and _at(text, place + 1) == _LF


@_inlined
def _escapes(text: Bytes, place: int, dialect: Dialect) -> bool:
    if _at(text, place) != dialect.escape or place + 1 == len(text):
        return False
    return _at(text, place + 1) == _QUOTE or _at(text, place + 1) == dialect.escape


@_inlined
def _closing_quote(
    text: Bytes, words: Words, opening: int, dialect: Dialect, multiline: bool, final: bool
) -> tuple[int, bool, bool]:
    """Its place, whether the cell is plain, and whether it spans lines."""
    limit, plain, spans_lines = opening + LINE_BYTES, True, False
    place = _past_ordinary(words, opening + 1, dialect.escape)
    while place < min(len(text), limit):
        byte = _at(text, place)
        if _escapes(text, place, dialect):
            plain &= byte == _QUOTE
            place += 1
        elif byte == _QUOTE:
            after = _past_blanks(text, place + 1, dialect)
            if after == len(text):
                return place if final else _UNFINISHED, False, spans_lines
            if _at(text, after) != dialect.separator and _at(text, after) != dialect.line_end:
                return _STRAY, False, False
            plain &= _at(text, place - 1) != _SPACE and (after == place + 1 or _is_crlf(text, place + 1))
            return place, plain, spans_lines
        elif byte < _SPACE:
            if byte == dialect.line_end and not multiline:
                return _STRAY, False, False
            plain, spans_lines = False, spans_lines or byte == dialect.line_end
        place = _past_ordinary(words, place + 1, dialect.escape)
    return _STRAY if final or place >= limit else _UNFINISHED, False, False


@_inlined
def _put(out: Bytes, filled: int, byte: int) -> int:
    out[np.uint64(filled)] = byte if byte >= _SPACE else _SPACE if byte else 0x7F
    return filled + 1


@_inlined
def _row(
    text: Bytes,
    words: Words,
    place: int,
    dialect: Dialect,
    multiline: bool,
    final: bool,
    wanted: NDArray[np.bool_],
    idle: NDArray[np.int64],
    out: Bytes,
    filled: int,
) -> tuple[int, int, bool, bool]:
    """Copy a row. Gives the next places in `text` and `out`, and if its quotes look wrong or it is plain."""
    flag, field = filled, 0
    out[flag] = _WHOLE
    filled += 1
    blank, stray, spans_lines, plain = True, False, False, True
    while True:
        if field < len(idle) and idle[np.uint64(field)]:
            start, skipped = _past_fields(words, place, dialect.separator, idle[np.uint64(field)])
            blank &= start - place == skipped
            place, field = start, field + skipped
        keep = field < len(wanted) and wanted[np.uint64(field)]
        if keep:
            out[np.uint64(filled)] = FIELD_END
            filled += 1
        first, closing = place, _STRAY
        if place < len(text) and _at(text, place) <= _QUOTE:
            first = _past_blanks(text, place, dialect)
            plain &= first == place or _is_crlf(text, place)
            place = first
            if place < len(text) and _at(text, place) == _QUOTE:
                closing, plain_cell, tall = _closing_quote(text, words, place, dialect, multiline, final)
                plain, spans_lines = plain and plain_cell, spans_lines or tall
        if closing == _UNFINISHED:
            return _UNFINISHED, flag, False, False
        if closing == _STRAY:
            place = _past_ordinary(words, place, dialect.separator)
            while place < len(text):
                byte = _at(text, place)
                if byte == dialect.separator or byte == dialect.line_end:
                    break
                stray |= byte == _QUOTE
                if byte == _SPACE:
                    following = _at(text, min(place + 1, len(text) - 1))
                    plain &= following != dialect.separator and following >= _SPACE and place + 1 < len(text)
                elif byte < _SPACE:
                    plain &= _is_crlf(text, place)
                place = _past_ordinary(words, place + 1, dialect.separator)
            if keep:
                for source in range(first, place):
                    filled = _put(out, filled, _at(text, source))
        else:
            place += 1
            while keep and place < closing:
                place += _escapes(text, place, dialect)
                filled = _put(out, filled, _at(text, place))
                place += 1
            place = _past_blanks(text, closing + 1, dialect)
        while keep and out[np.uint64(filled - 1)] == _SPACE:
            filled -= 1
        if place > first:
            blank = False
            if field >= len(wanted):
                out[flag] = _LONG
        field += 1
        if place == len(text) and not final:
            return _UNFINISHED, flag, False, False
        place += 1
        if place > len(text) or _at(text, place - 1) == dialect.line_end:
            break
    plain &= not (blank or stray) and field == len(wanted)
    place = min(place, len(text))
    # With one column, an empty line is how a missing value is written.
    if blank and len(wanted) > 1 and (dialect.skip_empty or field == 1):
        return place, flag, False, False
    if field < len(wanted):
        out[flag] = _SHORT
    elif field > len(wanted) and out[flag] == _WHOLE:
        out[flag] = _PADDED
    for absent in range(field, len(wanted)):
        if wanted[absent]:
            out[filled] = FIELD_END
            filled += 1
    out[filled] = _LF
    return place, filled + 1, spans_lines and stray and field != len(wanted), plain


@compiled(_nrt=False)  # it allocates nothing, and counting references is slow
def _rows(
    text: Bytes,
    words: Words,
    dialect: Dialect,
    final: bool,
    wanted: NDArray[np.bool_],
    idle: NDArray[np.int64],
    out: Bytes,
) -> tuple[int, int, bool]:
    place = filled = 0
    spanning, all_plain = dialect.multiline, dialect.line_end == _LF
    while place < len(text) and len(out) - filled >= len(text) - place + len(wanted) + 3:
        end, written, suspect, plain = _row(
            text, words, place, dialect, spanning, final, wanted, idle, out, filled
        )
        if end == _UNFINISHED:
            break
        all_plain &= plain and _at(text, place) != _BOM_START  # polars drops a BOM that leads its text
        if suspect:  # a stray quote was closed by a later row's opening one: read this line alone
            spanning = False
        elif end - place > LINE_BYTES:
            return TOO_LONG, 0, False
        else:
            place, filled, spanning = end, written, dialect.multiline
    return place, filled, all_plain


def split_rows(
    text: bytes, dialect: Dialect, final: bool, wanted: NDArray[np.bool_]
) -> tuple[int, Bytes, bool]:
    """How many bytes of `text` were used, or TOO_LONG; a line for each row among them; and if they are plain.

    A line is the row's shape, and then the wanted fields. A row is long if it has text past the last column.
    `final` says that no text follows. The caller passes what was not used again, with more after it.
    """
    out = np.empty(len(text) + len(text) // 2 + len(wanted) + 3, np.uint8)
    words: Words = np.ndarray(max(len(text) - 7, 2), "<u8", text.ljust(9, b"\0"), strides=(1,))
    # From each field, how many may be skipped: those before the next that is wanted, or the last.
    fields, stops = np.arange(len(wanted)), np.append(np.flatnonzero(wanted), len(wanted) - 1)
    idle = stops[np.searchsorted(stops, fields)] - fields
    used, filled, plain = _rows(np.frombuffer(text, np.uint8), words, dialect, final, wanted, idle, out)
    return used, out[:filled], plain
