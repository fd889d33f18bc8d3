"""CSV and TSV corpora. Cells are text: nothing is inferred, and a bad row costs only itself."""

import contextlib
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from audit.corpus import blocks
from audit.corpus.batch import BAD_ROW, DOCUMENT, Batch, Fields, Spans, strings
from audit.corpus.blocks import NEWLINE, RETURN, Window, copy, count_lines, next_byte, room_for, skip_bom
from audit.errors import InputError, ReadError
from audit.simd import Bytes, Flags, Ints, equal, inline, kernel, lowest
from audit.tables import HEADER_LINES, Header, column_name, find_header

_QUOTE, _TAB, _SPACE = b'"\t '
_MALFORMED, _UNFINISHED = -1, -2


def read_delimited(window: Window, fields: Fields, name: str) -> Iterator[Batch]:
    top = window.head.splitlines(keepends=True)[:HEADER_LINES]
    if not window.head.strip():
        return
    lines = [line.decode("utf-8-sig", errors="replace") for line in top]
    text_name, header = _header(
        lines, [field for field in fields.text_names if field != "messages"] or ["messages"], name
    )
    window.consume(sum(map(len, top[: header.line + 1])))
    # With one column there is nothing to separate, so a comma in an unquoted line is text.
    separator = ord(header.separator) if len(header.names) > 1 else NEWLINE
    tabbed = header.separator == "\t" and (separator == _TAB or bool(re.search(r"\.tsv\b", name.lower())))
    wanted = [[text_name], *map(fields.names, fields.extra)]
    known = [
        [header.names.index(n) for n in map(column_name, names) if n in header.names] for names in wanted
    ]
    columns = np.array([found[0] if found else -1 for found in known])
    above = header.line + 1
    while window.size:
        used, total, status, rows, cells = _split(
            window.data, window.size, window.at_end, separator, tabbed, len(header.names), columns
        )
        if used:
            spans = [
                Spans(window.data, starts.copy(), ends.copy()) for starts, ends in cells.transpose(1, 2, 0)
            ]
            starts, ends, numbers = map(np.ascontiguousarray, rows.T)
            extra = {
                key: _column(values, trim=True) for key, values in zip(fields.extra, spans[1:], strict=True)
            }
            raw = Spans(window.data, starts, ends)
            text = _column(spans[0], trim=False)
            yield Batch(
                text,
                status,
                extra,
                numbers + above,
                total + above,
                raw,
                top[header.line],
                header.names,
                cells=spans[0],
            )
            above = 0
            window.consume(used)
        elif not window.grow():
            raise ReadError(f"a row is over {blocks.MAX_RECORD_BYTES >> 20} MiB, or a quote is never closed.")


def _header(lines: list[str], choices: list[str], name: str) -> tuple[str, Header]:
    for choice in choices:
        with contextlib.suppress(InputError):
            return choice, find_header(lines, [choice], name)
    return choices[0], find_header(lines, choices[:1], name, "Pass --text-field with one of them.")


def _column(cells: Spans, trim: bool) -> pa.Array:
    out = room_for(cells._replace(starts=np.abs(cells.starts)))
    offsets, filled = _unquote(*cells, trim, out)
    return strings(out, offsets, filled if trim else None)


@inline
def _bare_end(data: Bytes, at: int, size: int, separator: int) -> int:
    while at < size:
        found = equal(data, at, separator) | equal(data, at, NEWLINE) | equal(data, at, RETURN)
        if found:
            return int(min(at + lowest(found), size))
        at += 64
    return size


@inline
def _pass_spaces(data: Bytes, at: int, size: int) -> int:
    while at < size and data[at] == _SPACE:
        at += 1
    return at


@inline
def _quoted_end(data: Bytes, at: int, size: int, at_end: bool, separator: int) -> int:
    """The position after the quote that closes the cell opened at `at`."""
    while at < size and data[at] == _QUOTE:
        at = next_byte(data, at + 1, size, _QUOTE) + 1
    after = _pass_spaces(data, at, size)
    if after >= size:
        return _UNFINISHED if not at_end else at if at <= size else _MALFORMED
    return at if data[after] == separator or data[after] == NEWLINE or data[after] == RETURN else _MALFORMED


@inline
def _row(
    data: Bytes,
    at: int,
    size: int,
    at_end: bool,
    separator: int,
    tabbed: bool,
    columns: Ints,
    cells: Ints,
    row: int,
) -> tuple[int, int, int]:
    """Where the row at `at` ends, how many cells it has, and how many up to the last one that is filled.

    A quoted cell is noted with its start negated. In a TSV, a quote that does not wrap its cell is text.
    """
    count = filled = 0
    while True:
        first = _pass_spaces(data, at, size)
        end = (
            _quoted_end(data, first, size, at_end, separator) if first < size and data[first] == _QUOTE else 0
        )
        if end == _UNFINISHED or (end == _MALFORMED and not tabbed):
            return end, 0, 0
        if end > 0:
            start, stop, at = -first - 1, end - 1, _pass_spaces(data, end, size)
        else:
            start, stop = at, _bare_end(data, at, size, separator)
            at = stop
        for column in range(len(columns)):
            if columns[column] == count:
                cells[row, column, 0], cells[row, column, 1] = start, stop
        count += 1
        filled = count if stop > first else filled
        if at >= size or data[at] == NEWLINE or data[at] == RETURN:
            return at, count, filled
        at += 1


@kernel
def _split(
    data: Bytes, size: int, at_end: bool, separator: int, tabbed: bool, width: int, columns: Ints
) -> tuple[int, int, Bytes, Ints, Ints]:
    """Bytes and lines used; each row's status, start, end and line; the spans of the wanted cells."""
    status, rows = np.empty(1024, np.uint8), np.empty((1024, 3), np.int64)
    cells = np.empty((1024, len(columns), 2), np.int64)
    at = count = line = 0
    while at < size:
        if count == len(status):
            status, rows = np.concatenate((status, status)), np.concatenate((rows, rows))
            cells = np.concatenate((cells, cells))
        cells[count] = 0
        start = skip_bom(data, at, size)
        end, found, filled = _row(data, start, size, at_end, separator, tabbed, columns, cells, count)
        bad = end == _MALFORMED or filled > width or (filled > 0 and found < width)
        if bad and (end == _MALFORMED or end < size or at_end):
            end = _bare_end(data, start, size, NEWLINE)
            cells[count] = 0
        if end == _UNFINISHED or (end + 1 >= size and not at_end):
            break
        crlf = end + 1 < size and data[end] == RETURN and data[end + 1] == NEWLINE
        at = min(end + 1 + crlf, size)
        if bad or filled:
            status[count] = BAD_ROW if bad else DOCUMENT
            rows[count, 0], rows[count, 1], rows[count, 2] = start, at, line
            count += 1
        line += count_lines(data, start, end) + 1
    return at, line, status[:count], rows[:count], cells[:count]


@kernel
def _unquote(data: Bytes, starts: Ints, ends: Ints, trim: bool, out: Bytes) -> tuple[Ints, Flags]:
    offsets, filled = np.zeros(len(starts) + 1, np.int64), np.empty(len(starts), np.bool_)
    for row in range(len(starts)):
        at, end, to = abs(starts[row]), ends[row], offsets[row]
        if trim:
            at = _pass_spaces(data, at, end)
            while end > at and data[end - 1] == _SPACE:
                end -= 1
        while at < end:
            stop = min(next_byte(data, at, end, _QUOTE) + 1, end) if starts[row] < 0 else end
            to, at = copy(data, at, stop, out, to), stop + 1
        offsets[row + 1], filled[row] = to, to > offsets[row]
    return offsets, filled
