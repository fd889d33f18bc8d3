"""A bounded table from pieces of text (a space and a word, mostly) to their token counts under four tokenizers.

A row is a piece's key (two words) and four 32-bit counts (two words). The key of a piece under 16 bytes is the piece
itself, and that of a longer one is a 120-bit hash.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from audit.simd import (
    GOLDEN,
    ONE,
    U64,
    ZERO,
    Bits,
    Bytes,
    Flags,
    Ints,
    between,
    copy64,
    equal,
    inline,
    kernel,
    load8,
    lowest,
    mix,
    popcount,
    prefetch,
)

LANES = 4
SLOTS = 1 << 21  # 64 MiB
NEW_PER_ROUND = 1 << 16

_PAD = 64  # zeros on both sides of the text, so that no read needs a bounds check
_CHUNK = 256
_PENDING = ~ZERO
_KEEP = np.array([(1 << 8 * min(length, 8)) - 1 for length in range(17)], np.uint64)

# Takes new pieces as a buffer and offsets, and whether each can be joined to others. Gives a row of counts for each.
Resolve = Callable[[Bytes, Ints, Flags], Ints]


class PieceCache:
    """For one thread. It is emptied when it is half full."""

    def __init__(self) -> None:
        rows = np.zeros(SLOTS * 4 + 4, np.uint64)
        self._table = rows[-rows.ctypes.data % 32 // 8 :][: SLOTS * 4].reshape(
            SLOTS, 4
        )  # a row in one cache line
        self._filled = 0

    def count(self, data: Bytes, offsets: Ints, resolve: Resolve) -> Ints:
        """Each document's tokens, a column for each lane."""
        padding = np.zeros(2 * _PAD, np.uint8)
        text, bounds = np.concatenate([padding[:_PAD], data, padding]), offsets + _PAD
        cuts, totals = _find_cuts(text, bounds), np.zeros((len(offsets), 2), np.uint64)
        at = _PAD
        while at < bounds[-1]:
            if self._filled > len(self._table) // 2:
                self._table[:], self._filled = 0, 0
            at, new, waiting = _look_up(text, bounds, cuts, at, self._table, totals, NEW_PER_ROUND)
            self._filled += len(new)
            if len(new):
                counts = np.zeros((len(new), LANES), np.uint32)
                try:
                    found = resolve(*_collect(text, new))
                except BaseException:
                    self._filled = len(self._table)  # it holds pending rows, so empty it before its next use
                    raise
                counts[:, : found.shape[1]] = found
                _settle(self._table, new, counts.view(np.uint64), waiting, totals)
        return totals[:-1].view(np.uint32).astype(np.int64)


@inline
def _after_non_space(text: Bytes, at: int) -> Any:
    """Bit i is set where the character that ends before at + i is sure not to be white space or a control."""
    may_be_space = equal(text, at - 2, 0xC2) | (
        between(text, at - 3, 0xE1, 0xE3) & between(text, at - 2, 0x80, 0x9A)
    )
    closing_quote = equal(text, at - 2, 0x80) & between(text, at - 1, 0x90, 0xA7)
    return between(text, at - 1, 0x21, 0x7E) | (
        between(text, at - 1, 0x80, 0xBF) & (~may_be_space | closing_quote)
    )


@kernel
def _find_cuts(text: Bytes, bounds: Ints) -> Bits:
    cuts = np.zeros(len(text) // 64, np.uint64)
    for block in range(1, len(cuts)):
        cuts[block] = equal(text, block * 64, 32) & _after_non_space(text, block * 64)
    for at in bounds:
        cuts[at >> 6] |= ONE << U64(at & 63)
    return cuts


@inline
def _key(text: Bytes, start: int, end: int) -> tuple[Any, Any]:
    length = end - start
    if length < 16:
        rest = load8(text, start + 8) & _KEEP[U64(max(length - 8, 0))]
        return load8(text, start) & _KEEP[U64(length)], rest | U64(length) << U64(56)
    low, high = U64(length), GOLDEN
    for at in range(start, end, 8):
        eight = load8(text, at) & _KEEP[U64(min(end - at, 8))]
        low, high = mix(low ^ eight), mix(high + eight * GOLDEN)
    return low, high | U64(0xFF) << U64(56)


@kernel
def _look_up(
    text: Bytes, bounds: Ints, cuts: Bits, at: int, table: Bits, totals: Bits, limit: int
) -> tuple[int, Ints, Ints]:
    """Add up known pieces from `at` on, until about `limit` new ones are found.

    Returns where it stopped, the new pieces (slot, start, end), and every use of one (slot, document).
    """
    new, waiting = (
        np.empty((limit + 2 * _CHUNK, 3), np.int64),
        np.empty((4 * limit + 2 * _CHUNK, 2), np.int64),
    )
    edges, keys = np.empty(_CHUNK + 80, np.int64), np.empty((_CHUNK + 80, 3), np.uint64)
    mask, shift = U64(len(table) - 1), U64(64 - lowest(U64(len(table))))
    fresh = used = document = 0
    block = at >> 6
    bits = cuts[block] & (~ONE << U64(at & 63))
    while at < bounds[-1] and fresh < limit and used < 4 * limit:
        edges[0], count = at, 1
        while count <= _CHUNK and block + 1 < len(cuts):
            total = count + popcount(bits)
            while count < total:
                for step in range(12):  # idle steps cost less than a mispredicted exit
                    edges[U64(count + step)] = block * 64 + lowest(bits)
                    bits &= bits - ONE
                count += 12
            count, block = total, block + 1
            bits = cuts[block]
        for piece in range(count - 1):
            low, high = _key(text, edges[U64(piece)], edges[U64(piece + 1)])
            slot = ((low + high * U64(0xD6E8FEB86659FD93)) ^ (low >> U64(29))) * GOLDEN >> shift
            keys[U64(piece), 0], keys[U64(piece), 1], keys[U64(piece), 2] = low, high, slot
            prefetch(table, slot * U64(32))
        first = second = ZERO
        end = bounds[document + 1]
        for piece in range(count - 1):
            if edges[U64(piece)] >= end:
                totals[document, 0] += first
                totals[document, 1] += second
                first = second = ZERO
                while bounds[document + 1] <= edges[piece]:
                    document += 1
                end = bounds[document + 1]
            low, high, slot = keys[U64(piece), 0], keys[U64(piece), 1], keys[U64(piece), 2]
            while (table[slot, 0] ^ low) | (table[slot, 1] ^ high):
                if table[slot, 1] == ZERO:
                    table[slot, 0], table[slot, 1], table[slot, 2] = low, high, _PENDING
                    new[fresh, 0], new[fresh, 1], new[fresh, 2] = slot, edges[piece], edges[piece + 1]
                    fresh += 1
                else:
                    slot = (slot + ONE) & mask
            if table[slot, 2] == _PENDING:
                waiting[used, 0], waiting[used, 1] = slot, document
                used += 1
            else:
                first, second = first + table[slot, 2], second + table[slot, 3]
        totals[document, 0] += first
        totals[document, 1] += second
        at = edges[count - 1]
    return at, new[:fresh], waiting[:used]


@kernel
def _collect(text: Bytes, new: Ints) -> tuple[Bytes, Ints, Flags]:
    offsets, joinable = np.zeros(len(new) + 1, np.int64), np.empty(len(new), np.bool_)
    for piece in range(len(new)):
        offsets[piece + 1] = offsets[piece] + new[piece, 2] - new[piece, 1]
    data = np.empty(offsets[-1] + 64, np.uint8)
    for piece in range(len(new)):
        start, end = new[piece, 1], new[piece, 2]
        for step in range(0, end - start, 64):
            copy64(text, start + step, data, offsets[piece] + step)
        joinable[piece] = text[start] == 32 and end - start > 1 and _after_non_space(text, end) & ONE != ZERO
    return data, offsets, joinable


@kernel
def _settle(table: Bits, new: Ints, counts: Bits, waiting: Ints, totals: Bits) -> None:
    for piece in range(len(new)):
        table[new[piece, 0], 2], table[new[piece, 0], 3] = counts[piece, 0], counts[piece, 1]
    for use in range(len(waiting)):
        totals[waiting[use, 1], 0] += table[waiting[use, 0], 2]
        totals[waiting[use, 1], 1] += table[waiting[use, 0], 3]
