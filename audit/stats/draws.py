"""Pseudo-random numbers that belong to a record's place, so that no split or worker count changes them."""

import hashlib

import numpy as np

from audit.simd import GOLDEN, U64, Floats, kernel, mix


def row_ranks(seed: int, path: str, first_row: int, rows: int) -> Floats:
    """Uniform between 0 and 1. By place and not by text, or copies of one document would stand and fall together."""
    salt = int.from_bytes(hashlib.blake2b(f"{seed}:{path}".encode(errors="replace"), digest_size=8).digest())
    return _ranks(U64(salt), first_row, rows)


@kernel
def _ranks(salt: np.uint64, first_row: int, rows: int) -> Floats:
    ranks = np.empty(rows)
    for row in range(rows):
        ranks[row] = ((mix(salt + U64(first_row + row) * GOLDEN) >> U64(12)) + 0.5) / 2.0**52
    return ranks
