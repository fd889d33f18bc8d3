"""What every reader yields: a run of records, each with its text and its fate."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from audit.corpus.units import Unit
from audit.corpus.utf8 import invalid_rows
from audit.errors import InputError
from audit.simd import Bytes, Flags, Ints, buffers, kernel

DOCUMENT, EMPTY, BAD_JSON, NOT_OBJECT, NO_TEXT, NOT_TEXT, BAD_ROW, TOO_LARGE = range(8)
REASONS = {
    BAD_JSON: "invalid JSON",
    NOT_OBJECT: "not a JSON object",
    NO_TEXT: "no text field",
    NOT_TEXT: "text is not a string",
    BAD_ROW: "cells do not match the header",
    TOO_LARGE: "record is too large",
}
URL = "url"
BATCH_BYTES = 4 << 20

_IS_SPACE = np.array([chr(point).isspace() for point in range(0x3001)])


@dataclass(frozen=True)
class Fields:
    """Which parts of a record to read. Dots in a name reach into nested objects."""

    text: str | None = None
    url: str | None = None
    extra: tuple[str, ...] = ()  # read as strings; URL stands for the URL field
    roles: tuple[str, ...] = ("assistant",)
    whole: bool = False  # also keep the records as they are, to copy them
    usual: tuple[str, ...] = ("text", "messages")  # where the text is, if no field is named

    @property
    def text_names(self) -> tuple[str, ...]:
        return (self.text,) if self.text else self.usual

    def names(self, extra: str) -> tuple[str, ...]:
        """The fields that can stand for an extra column, best first."""
        if extra != URL:
            return (extra,)
        return (self.url,) if self.url else ("url", "metadata.url", "meta.url")

    def missing_text(self, file: str, found: Sequence[str]) -> InputError:
        likely = [name for name in found if any(cue in name.lower() for cue in ("text", "content", "body"))]
        return InputError(
            f'{file} has no field "{self.text_names[0]}". It has: {", ".join(found[:40]) or "no fields"}. '
            f"Pass --text-field {likely[0] if likely else 'with one of them'}."
        )


class Spans(NamedTuple):
    """Byte ranges of a buffer that has 128 spare bytes at its end. An empty range means "absent"."""

    data: Bytes
    starts: Ints
    ends: Ints

    def take(self, rows: Flags | Ints) -> "Spans":
        return Spans(self.data, self.starts[rows], self.ends[rows])

    def item(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.ends[row]].tobytes()


@dataclass
class Batch:
    """Every record has a row here, so that positions stay aligned. Only documents have text to count.

    `raw` may point into the read buffer, so it is valid only until the next batch.
    """

    text: pa.Array
    status: Bytes
    columns: dict[str, pa.Array]
    lines: Ints  # the line on which each record starts, from the start of the batch; rows for columnar data
    line_count: int
    raw: Spans | pa.RecordBatch | None = None
    header: bytes = b""  # what a copy of these records must start with
    field_names: Sequence[str] = ()
    storage: Mapping[str, Any] = field(default_factory=dict)  # how to store a copy of columnar records
    cells: Spans | None = None  # where each text lies in `raw`, if it is not the whole record
    unit: Unit | None = None
    first_row: int = 0
    repaired: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        self.text, self.repaired = _as_utf8(self.text)
        self.columns = {name: _as_utf8(column)[0] for name, column in self.columns.items()}
        _mark_empty(*self.layout, self.status)

    def __len__(self) -> int:
        return len(self.status)

    @cached_property
    def layout(self) -> tuple[Bytes, Ints]:
        """The text as one buffer and the offsets of each record in it."""
        return buffers(self.text)

    def slices(self, size: int) -> Iterator[tuple[slice, Bytes, Ints]]:
        """The rows and layout of runs of whole records, of about `size` bytes. There is always at least one."""
        data, offsets = self.layout
        cuts = {*np.searchsorted(offsets, np.arange(size, len(data), size)).tolist()} - {len(self)}
        for head, tail in itertools.pairwise([0, *sorted(cuts), len(self)]):
            yield (
                slice(head, tail),
                data[offsets[head] : offsets[tail]],
                offsets[head : tail + 1] - offsets[head],
            )

    @property
    def is_document(self) -> Flags:
        return np.equal(self.status, DOCUMENT)

    @property
    def is_rejected(self) -> Flags:
        return self.status > EMPTY


def new_bytes(size: int) -> Bytes:
    """Uninitialized bytes from Arrow's pool, which reuses pages that the system allocator would give back."""
    return np.frombuffer(pa.allocate_buffer(size), np.uint8)


def strings(data: Bytes, offsets: Ints, valid: Flags | None = None) -> pa.Array:
    """An Arrow string array over these buffers. Nothing is copied or checked."""
    nulls = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(
        pa.large_string(), len(offsets) - 1, [nulls, pa.py_buffer(offsets), pa.py_buffer(data)]
    )


def _as_utf8(column: pa.Array) -> tuple[pa.Array, int]:
    """The column with U+FFFD in place of invalid bytes, and the number of rows that needed it."""
    data, offsets = buffers(column)
    if not len(suspects := invalid_rows(data, offsets)):
        return column, 0
    pieces, growth, done = [], np.zeros(len(offsets), np.int64), 0
    for row in suspects.tolist():
        start, end = offsets[row : row + 2]
        mended = data[start:end].tobytes().decode(errors="replace").encode()
        if mended != data[start:end].data:
            pieces += [data[done:start], np.frombuffer(mended, np.uint8)]
            growth[row + 1], done = len(mended) - (end - start), end
    valid = np.asarray(column.is_valid()) if column.null_count else None
    return strings(np.concatenate([*pieces, data[done:]]), offsets + growth.cumsum(), valid), len(pieces) // 2


@kernel
def _mark_empty(data: Bytes, offsets: Ints, status: Bytes) -> None:
    """Documents that hold nothing but white space, as `str.isspace` has it, become empty."""
    for row in range(len(status)):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            point, width = np.int64(data[at]), 1
            if point >= 0xF0:
                break
            if point >= 0xE0:
                point, width = (point & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | (data[at + 2] & 0x3F), 3
            elif point >= 0x80:
                point, width = (point & 0x1F) << 6 | (data[at + 1] & 0x3F), 2
            if point >= len(_IS_SPACE) or not _IS_SPACE[point]:
                break
            at += width
        if at == end and status[row] == DOCUMENT:
            status[row] = EMPTY
