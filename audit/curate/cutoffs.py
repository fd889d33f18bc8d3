"""Which documents to keep in order to reach a share, from their weights in hash buckets.

Each record has a fixed pseudo-random rank. A cut-off keeps the buckets below it, so what it keeps is known exactly
beforehand. Buckets narrow toward rank zero, which makes a keep rate of one in a million as precise as one in two.
"""

from typing import NamedTuple

import numpy as np

from audit.simd import Ints
from audit.stats.draws import row_ranks

OCTAVES, STEPS = 24, 256
BUCKETS = OCTAVES * STEPS
TOLERANCES = (0.001, 0.002, 0.005, 0.01)


def buckets(seed: int, path: str, first_row: int, rows: int) -> Ints:
    fraction, exponent = np.frexp(row_ranks(seed, path, first_row, rows))
    return np.asarray(
        np.maximum((exponent + OCTAVES - 1) * STEPS + ((2 * fraction - 1) * STEPS).astype(np.int64), 0)
    )


def copies(bucket: Ints, cutoff: Ints) -> Ints:
    """A cut-off past the last bucket goes round again, and so repeats documents."""
    return cutoff // BUCKETS + (bucket < cutoff % BUCKETS)


def kept_by_cutoff(weights: Ints, repeats: int = 1) -> Ints:
    """The weight that each cut-off keeps."""
    return np.concatenate([[0], np.tile(weights, repeats).cumsum()])


class Solution(NamedTuple):
    cutoffs: tuple[int, int]
    kept: tuple[int, int]
    reached: bool

    @property
    def share(self) -> float | None:
        return self.kept[1] / sum(self.kept) if sum(self.kept) else None


def solve(others: Ints, target: Ints, share: float, budget: float, max_repeats: int) -> Solution:
    """The cut-offs that keep most while giving `target` that share, or failing that the nearest share."""
    short = share * others.sum() > (1 - share) * target.sum()
    first, second = (
        kept_by_cutoff(others, 1 if short else max_repeats),
        kept_by_cutoff(target, max_repeats if short else 1),
    )
    # Every cut-off on one side, with the two on the other side that come closest to the share.
    odds = share / (1 - share) if share < 1 else 2.0**64
    near_second, near_first = (
        np.searchsorted(second, first * odds, "right"),
        np.searchsorted(first, second / (odds or 2.0**-64), "right"),
    )
    every_first, every_second = np.arange(len(first)), np.arange(len(second))
    i = np.concatenate([every_first, every_first, near_first - 1, near_first]).clip(0, len(first) - 1)
    j = np.concatenate([near_second - 1, near_second, every_second, every_second]).clip(0, len(second) - 1)
    total = first[i] + second[j]
    miss = np.where((total > 0) & (total <= budget), np.abs(second[j] / np.maximum(total, 1) - share), np.inf)
    tolerances = [0.0] if share in (0, 1) else TOLERANCES
    sizes = [int(total[miss <= tolerance].max(initial=0)) for tolerance in tolerances]
    if not sizes[-1]:
        best = int(miss.argmin()) if np.isfinite(miss).any() else 0
    else:  # the closest share that does not cost more than a twentieth of the text
        tolerance, size = next(
            pair for pair in zip(tolerances, sizes, strict=True) if pair[1] >= 0.95 * sizes[-1]
        )
        best = int(np.lexsort((-i - j, miss, (total != size) | (miss > tolerance)))[0])
    return Solution((int(i[best]), int(j[best])), (int(first[i[best]]), int(second[j[best]])), sizes[-1] > 0)
