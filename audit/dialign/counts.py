"""N-gram counts that outgrow memory: sorted runs on disk, merged one range of hashes at a time."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from audit.corpus.store import Store
from audit.dialign.reference import KIND
from audit.errors import InputError
from audit.hashtable import MAX_ENTRIES, run_starts
from audit.saved import write_arrays
from audit.simd import U64, Bits, Floats, Ints

PARTITION_BITS = 12
PARTITIONS = 1 << PARTITION_BITS
ENTRY = np.dtype([("key", "<u8"), ("count", "<i8")])
WORKING_BYTES = 80  # that sorting and adding up take for each entry

_EDGES = np.arange(PARTITIONS, dtype=np.uint64) << U64(64 - PARTITION_BITS)
_DIRECTORY_BYTES = 8 * (PARTITIONS + 1)
_PIECE = 1 << 18

Entries = NDArray[Any]


def add_up(keys: Bits, counts: Ints | None = None) -> Entries:
    """Each distinct key with its total, in order. Without counts, each occurrence counts 1."""
    if counts is None:
        keys = np.sort(keys)
    else:
        order = np.argsort(keys)
        keys, counts = keys[order], counts[order]
    starts = np.flatnonzero(np.concatenate([[len(keys) > 0], keys[1:] != keys[:-1]]))
    entries = np.empty(len(starts), ENTRY)
    entries["key"] = keys[starts]
    entries["count"] = (
        np.diff(starts, append=len(keys)) if counts is None else np.add.reduceat(counts, starts)
    )
    return entries


def write_run(store: Store, name: str, entries: Entries) -> Ints:
    """Save sorted entries behind a directory of their partitions. Returns the size of each partition."""
    directory = np.append(np.searchsorted(entries["key"], _EDGES), len(entries)).astype("<i8")
    with store.create(name) as target:
        target.write(directory.data)
        target.write(entries.view(np.uint8).data)
    return np.diff(directory)


def _merged(store: Store, runs: list[str], low: int, high: int, limit: int) -> Entries:
    held, size = [np.empty(0, ENTRY)], 0

    def combined() -> Entries:
        every = np.concatenate(held)
        held.clear()
        return add_up(every["key"], every["count"])

    for name in runs:
        start, *_, end = np.frombuffer(store.read(name, 8 * low, 8 * high + 8) or b"", "<i8").tolist()
        if start < end:
            span = (_DIRECTORY_BYTES + ENTRY.itemsize * edge for edge in (start, end))
            held.append(np.frombuffer(store.read(name, *span) or b"", ENTRY))
            if (size := size + end - start) > limit:  # only where one partition alone is over the limit
                held.append(combined())
                size = 0
    return combined()


def merge_runs(
    store: Store, runs: tuple[list[str], list[str]], sizes: Ints, memory: int
) -> Iterator[tuple[Entries, Entries]]:
    """Both sides' totals, for one range of partitions after another, each range small enough for `memory`."""
    limit, before, low = max(memory // WORKING_BYTES, 1), np.concatenate([[0], sizes.cumsum()]), 0
    while low < PARTITIONS:
        high = max(int(np.searchsorted(before, before[low] + limit, "right")) - 1, low + 1)
        yield _merged(store, runs[0], low, high, limit), _merged(store, runs[1], low, high, limit)
        low = high


def log_ratios(ame: Entries, bre: Entries, totals: Iterable[int], min_count: int) -> tuple[Bits, Floats]:
    """The n-grams that both sides have, and often enough in all, with log2 of their frequencies' ratio."""
    keys, in_ame, in_bre = np.intersect1d(ame["key"], bre["key"], assume_unique=True, return_indices=True)
    a, b = ame["count"][in_ame], bre["count"][in_bre]
    kept, (ame_total, bre_total) = (a + b >= min_count) & (a > 0) & (b > 0), totals
    return keys[kept], np.log2(a[kept] / b[kept] * (bre_total / ame_total))


def write_reference(
    target: BinaryIO, parts: Iterable[tuple[Bits, Floats]], about: Mapping[str, Any]
) -> tuple[int, str]:
    """Save parts that come in key order, without holding more than one. Returns the entries and the digest."""
    with tempfile.TemporaryDirectory(prefix="dialect-audit-") as scratch:
        keys, values = Path(scratch, "keys"), Path(scratch, "values")
        with keys.open("wb") as key_file, values.open("wb") as value_file:
            for some_keys, ratios in parts:
                key_file.write(some_keys.astype("<u8").data)
                value_file.write(ratios.astype("<f4").data)
        entries = keys.stat().st_size // 8
        if not 0 < entries <= MAX_ENTRIES:
            what, fix = ("over 2 billion", "Raise") if entries else ("no", "Add text, or lower")
            raise InputError(f"The two sides have {what} n-grams in common. {fix} --min-count.")
        arrays = {
            "ngrams.keys": _pieces(keys, "<u8"),
            "ngrams.values": _pieces(values, "<f4"),
            "ngrams.starts": run_starts(_pieces(keys, "<u8"), entries),
        }
        return entries, write_arrays(target, KIND, arrays, about)


def _pieces(path: Path, kind: str) -> Iterator[NDArray[Any]]:
    with path.open("rb") as source:
        while len(piece := np.fromfile(source, kind, _PIECE)):
            yield piece
