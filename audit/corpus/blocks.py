"""A sliding window over a stream, from which the text formats cut their records."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from audit.corpus import batch
from audit.corpus.batch import Spans, new_bytes
from audit.corpus.streams import MAGIC
from audit.errors import InputError
from audit.simd import ONE, Bytes, Ints, below, copy64, equal, inline, kernel, lowest, popcount

MAX_RECORD_BYTES = 256 << 20
SPARE = 128  # kernels read and write in 64-byte steps, past the end of the data

NEWLINE, RETURN = b"\n\r"


def refuse_other_content(head: bytes, name: str) -> None:
    """Name the cause when a file's first bytes show that it is not what its name says."""
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or (len(head) > 3 and head[0] and head[1:4:2] == b"\0\0"):
        raise InputError(f"{name} is UTF-16. Save it as UTF-8.")
    for magic, kind in {**MAGIC, b"PAR1\x15": "Parquet", b"PK\x03\x04": "zip or Excel"}.items():
        if head.startswith(magic):
            raise InputError(f"{name} holds {kind} data, which its name does not say. Rename or export it.")


class Window:
    """`data[:size]` holds the bytes that are read and not yet consumed."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.data = new_bytes(batch.BATCH_BYTES + SPARE)
        self.size, self.at_end = 0, False
        self._fill()

    @property
    def head(self) -> bytes:
        return self.data[: min(self.size, 1 << 16)].tobytes()

    def _fill(self) -> None:
        space = self.data[:-SPARE].data
        while not self.at_end and self.size < len(space):
            read = self._stream.readinto(space[self.size :])  # type: ignore[attr-defined]
            self.size, self.at_end = self.size + read, read == 0

    def consume(self, used: int) -> None:
        self.data[: self.size - used] = self.data[used : self.size]
        self.size -= used
        self._fill()

    def grow(self) -> bool:
        """Make room for a record that does not fit. False if it is past the limit."""
        if self.size > MAX_RECORD_BYTES:
            return False
        larger = new_bytes(min(4 * self.size, MAX_RECORD_BYTES + 2) + SPARE)
        larger[: self.size] = self.data[: self.size]
        self.data = larger
        self._fill()
        return True


class Lines(NamedTuple):
    """The lines of a block that are not blank. An empty span stands for a line that is too large."""

    spans: Spans
    numbers: Ints
    total: int  # blank ones too


def read_lines(window: Window) -> Iterator[Lines]:
    while window.size:
        used, starts, ends, numbers, total = _split_lines(window.data, window.size, window.at_end)
        if used:
            yield Lines(Spans(window.data, starts, ends), numbers, total)
            window.consume(used)
        elif not window.grow():
            while (end := find_byte(window.data, 0, window.size, NEWLINE)) == window.size > 0:
                window.consume(end)
            window.consume(min(end + 1, window.size))
            zero = np.zeros(1, np.int64)
            yield Lines(Spans(window.data, zero, zero), zero, 1)


@inline
def next_byte(data: Bytes, at: int, end: int, byte: int) -> int:
    """The first position of `byte` in [at, end), else `end`."""
    while at < end:
        found = equal(data, at, byte)
        if found:
            return int(min(at + lowest(found), end))
        at += 64
    return end


@kernel
def find_byte(data: Bytes, at: int, end: int, byte: int) -> int:
    return next_byte(data, at, end, byte)


@inline
def count_lines(data: Bytes, at: int, end: int) -> int:
    """The newlines in [at, end)."""
    count = 0
    while at + 64 <= end:
        count, at = count + popcount(equal(data, at, NEWLINE)), at + 64
    return int(count + popcount(equal(data, at, NEWLINE) & below(end - at)))


@inline
def skip_bom(data: Bytes, at: int, end: int) -> int:
    return (
        at + 3 if end - at >= 3 and data[at] == 0xEF and data[at + 1] == 0xBB and data[at + 2] == 0xBF else at
    )


@inline
def skip_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] <= 32 and (ONE << np.uint64(data[at])) & np.uint64(0x100002600):
        at += 1
    return at


@inline
def copy(data: Bytes, at: int, end: int, out: Bytes, to: int) -> int:
    """Copy [at, end) to `to`, and return where the copy ends. It may overwrite 63 bytes more."""
    for step in range(0, end - at, 64):
        copy64(data, at + step, out, to + step)
    return to + end - at


@kernel
def _split_lines(data: Bytes, size: int, at_end: bool) -> tuple[int, Ints, Ints, Ints, int]:
    """The bytes used, and each whole line's start, end and number. A line keeps its newline and loses its BOM."""
    found = np.empty((3, size // 2048 + 16), np.int64)
    count = total = at = 0
    while at < size:
        end = next_byte(data, at, size, NEWLINE)
        if end == size and not at_end:
            break
        start, at = skip_bom(data, at, end), min(end + 1, size)
        if skip_spaces(data, start, end) < end:
            if count == found.shape[1]:
                found = np.concatenate((found, found, found, found), axis=1)
            found[0, count], found[1, count], found[2, count] = start, at, total
            count += 1
        total += 1
    return at, found[0][:count], found[1][:count], found[2][:count], total


@kernel
def _gather(data: Bytes, starts: Ints, ends: Ints, trim: bool, out: Bytes) -> Ints:
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        for ending in (NEWLINE, RETURN):
            end -= trim and end > start and data[end - 1] == ending
        offsets[row + 1] = copy(data, start, end, out, offsets[row])
    return offsets


def room_for(spans: Spans) -> Bytes:
    return new_bytes(int((spans.ends - spans.starts).sum()) + SPARE)


def gather(spans: Spans, trim: bool = False) -> tuple[Bytes, Ints]:
    """The spans end to end, and their offsets. `trim` drops each one's line end."""
    out = room_for(spans)
    offsets = _gather(*spans, trim, out)
    return out[: offsets[-1]], offsets
