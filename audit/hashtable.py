"""A read-only map from 64-bit hashes to numbers: sorted keys, with an index on their top bits."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.simd import U64, Bits, Ints, equal4, kernel, lowest, prefetch

Slots = NDArray[np.int32]

MAX_ENTRIES = 2**31 - 1
_STEP = 256


class HashTable(NamedTuple):
    keys: Bits
    values: NDArray[np.float32]
    starts: NDArray[np.uint32]  # of each run of keys with the same top bits

    @staticmethod
    def of(keys: Bits, values: Any) -> "HashTable":
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.concatenate(list(run_starts([keys], len(keys))))
        table = HashTable(keys, np.asarray(values, np.float32)[order], starts)
        for array in table:
            array.flags.writeable = False  # as a mapped one is, so that kernels compile once
        return table

    def find(self, keys: Bits) -> Slots:
        """The index of each key, or -1. Zero stands for "no key"."""
        return _find(self.keys, self.starts, keys.ravel()).reshape(keys.shape)

    def get(self, keys: Bits) -> NDArray[np.float32]:
        """The value of each key, or zero."""
        return _values(self.values, self.find(keys))


def run_starts(pieces: Iterable[Bits], entries: int) -> Iterator[NDArray[np.uint32]]:
    """`HashTable.starts` for sorted keys that come in pieces, `entries` in all."""
    bits = max(entries.bit_length() - 1, 1)
    bucket = passed = 0
    for keys in filter(len, pieces):
        buckets = (keys >> U64(64 - bits)).astype(np.int64)
        yield (passed + np.searchsorted(buckets, np.arange(bucket, buckets[-1] + 1))).astype("<u4")
        bucket, passed = int(buckets[-1]) + 1, passed + len(keys)
    yield np.full(2**bits + 1 - bucket, passed, "<u4")


@kernel
def _find(keys: Bits, starts: Any, wanted: Bits) -> Slots:
    """Nearly every run has at most four keys, which one comparison covers.

    It goes in short steps with no branches, so that many memory reads are under way at once.
    """
    found, late = np.empty(len(wanted), np.int32), np.empty(_STEP + 1, np.uint64)
    shift, limit = U64(64 - lowest(U64(len(starts) - 1))), len(keys) - 4
    for base in range(0, len(wanted), _STEP):
        end, count = min(base + _STEP, len(wanted)), 0
        for row in range(base, end):
            at = np.int64(starts[wanted[U64(row)] >> shift])
            prefetch(keys, at * 8)
            prefetch(keys, at * 8 + 24)
            found[U64(row)] = at
        for row in range(base, end):
            key, at = wanted[U64(row)], np.int64(found[U64(row)])
            late[U64(count)] = row
            if at > limit:
                count += 1
                continue
            place = lowest(equal4(keys, at * 8, key))
            found[U64(row)] = (at + place) | -(place >> 6)  # -1 if none
            count += keys[U64(at + 3)] < key
        for index in range(count):
            key = wanted[late[index]]
            at = np.int64(starts[key >> shift])
            while at < len(keys) and keys[at] < key:
                at += 1
            found[late[index]] = at if at < len(keys) and keys[at] == key else -1
    return found


@kernel
def _values(values: NDArray[np.float32], slots: Slots) -> NDArray[np.float32]:
    found = np.zeros(len(slots), np.float32)
    for row in range(len(slots) if len(values) else 0):
        found[row] = values[U64(max(slots[row], 0))] * (slots[row] >= 0)
    return found


@kernel
def drop_repeats(slots: Slots, bounds: Ints, entries: int) -> None:
    """Within each slots[bounds[d] : bounds[d + 1]], set every repeat to -1. Slots lie below `entries`."""
    seen = np.zeros(entries // 8 + 65, np.uint8)
    for document in range(len(bounds) - 1):
        for at in range(bounds[document], bounds[document + 1]):
            slot = np.int64(slots[U64(at)])
            byte = U64(
                slot >> 3 if slot >= 0 else entries // 8 + 1 + (at & 63)
            )  # spare bytes, to save a branch
            flags = np.int64(seen[byte])
            slots[U64(at)], seen[byte] = slot | -(flags >> (slot & 7) & 1), flags | 1 << (slot & 7)
        for at in range(bounds[document], bounds[document + 1]):
            seen[U64(max(slots[U64(at)], 0) >> 3)] = 0
