"""A read-only map from 64-bit hashes to numbers: sorted keys, with an index on their top bits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.simd import U64, ZERO, Bits, Ints, kernel, lowest, prefetch

Slots = NDArray[np.int32]

MAX_ENTRIES = 2**31 - 1
_STEP = 128


class HashTable(NamedTuple):
    keys: Bits
    values: NDArray[np.float32]
    starts: NDArray[np.uint32]  # of each run of keys with the same top bits

    @staticmethod
    def of(keys: Bits, values: Any) -> "HashTable":
        order = np.argsort(keys)
        bits = index_bits(len(keys))
        edges = np.arange(2**bits, dtype=np.uint64) << U64(64 - bits)
        starts = np.append(np.searchsorted(keys[order], edges), len(keys)).astype(np.uint32)
        table = HashTable(keys[order], np.asarray(values, np.float32)[order], starts)
        for array in table:
            array.flags.writeable = False  # as a mapped one is, so that kernels compile once
        return table

    def find(self, keys: Bits) -> Slots:
        """The index of each key, or -1. Zero stands for "no key"."""
        return _find(self.keys, self.starts, keys.ravel()).reshape(keys.shape)

    def get(self, keys: Bits) -> NDArray[np.float32]:
        """The value of each key, or zero."""
        slots = self.find(keys)
        return self.values[slots] * (slots >= 0) if len(self.keys) else np.zeros(keys.shape, np.float32)


def index_bits(entries: int) -> int:
    return max(entries.bit_length() - 1, 1)


@kernel
def _find(keys: Bits, starts: Any, wanted: Bits) -> Slots:
    """In steps, each of which starts the memory reads of the next for many keys at once."""
    found, rows = np.full(len(wanted), -1, np.int32), np.empty(_STEP + 1, np.uint64)
    shift = U64(64 - lowest(U64(len(starts) - 1)))
    for base in range(0, len(wanted), _STEP):
        count = 0
        for row in range(base, min(base + _STEP, len(wanted))):
            prefetch(starts, (wanted[U64(row)] >> shift) * U64(4))
            rows[U64(count)] = row
            count += wanted[U64(row)] != ZERO
        for index in range(count):
            prefetch(keys, np.int64(starts[wanted[rows[U64(index)]] >> shift]) * 8)
        for index in range(count):
            key = wanted[rows[U64(index)]]
            at = np.int64(starts[key >> shift])
            if at + 4 < len(keys):  # nearly every run is this short, so count without a branch
                at += (
                    (keys[U64(at)] < key)
                    + (keys[U64(at + 1)] < key)
                    + (keys[U64(at + 2)] < key)
                    + (keys[U64(at + 3)] < key)
                )
            while at < len(keys) and keys[U64(at)] < key:
                at += 1
            if at < len(keys):
                found[rows[U64(index)]] = (at + 1) * (keys[U64(at)] == key) - 1
    return found


@kernel
def drop_repeats(slots: Slots, first: Ints) -> None:
    """In the rows of each document, first[d] to first[d + 1], set every repeat of a slot to -1."""
    flat, width, longest = slots.reshape(-1), slots.shape[1], 0
    for document in range(len(first) - 1):
        longest = max(longest, (first[document + 1] - first[document]) * width)
    seen, places = np.empty(8 * longest + 4, np.int32), np.empty(longest + 1, np.int64)
    for document in range(len(first) - 1):
        count = 0
        for at in range(first[document] * width, first[document + 1] * width):
            places[U64(count)] = at
            count += flat[U64(at)] >= 0
        size = 4
        while size < 4 * count:
            size *= 2
        for at in range(size):
            seen[U64(at)] = -1
        for index in range(count):
            slot = flat[U64(places[U64(index)])]
            at = (slot * 0x9E3779B1 >> 12) & (size - 1)
            while (seen[U64(at)] >= 0) & (seen[U64(at)] != slot):
                at = (at + 1) & (size - 1)
            flat[U64(places[U64(index)])] = -1 if seen[U64(at)] == slot else slot
            seen[U64(at)] = slot
