"""Rows of Google's n-gram export files, versions 2 (2012) and 3 (2020), as average yearly frequencies."""

import re
from pathlib import Path

import numpy as np

from audit.dialign.text import Words
from audit.errors import InputError, ReadError
from audit.simd import ZERO, Bits, Bytes, Floats, Ints, extend_key, kernel
from audit.tables import read_text

SCALE = 1 << 58  # frequencies are summed as whole numbers, so that the order of adding cannot matter
YEARS = 2200

_TAB, _SPACE, _APOSTROPHE = b"\t '"


def year_weights(totals: Path, years: tuple[int, int]) -> Floats:
    """What one match in each year adds to the scaled average frequency, from a total-counts file."""
    words = {
        int(year): int(count) for year, count in re.findall(r"\b(\d{4}),(\d+),\d+,\d+", read_text(totals))
    }
    chosen = {
        year: count for year, count in words.items() if years[0] <= year <= min(years[1], YEARS - 1) and count
    }
    if not chosen:
        raise InputError(f"{totals} has no year,words,pages,volumes entry from {years[0]} to {years[1]}.")
    weights = np.zeros(YEARS)
    weights[list(chosen)] = [SCALE / count / len(chosen) for count in chosen.values()]
    return weights


def export_rows(words: Words, weights: Floats) -> tuple[Bits, Ints]:
    keys, counts, malformed = _rows(*words[:6], weights)
    if malformed:
        raise ReadError("it is not a Google n-gram export: a row lacks a tab, or its years and counts.")
    return keys[counts > 0], counts[counts > 0]


@kernel
def _rows(
    data: Bytes, offsets: Ints, first: Ints, start: Ints, end: Ints, hashes: Bits, weights: Floats
) -> tuple[Bits, Ints, bool]:
    """A row counts if it is words a space apart, so tagged rows, which recount the others, do not."""
    keys, counts, malformed = np.zeros(len(first) - 1, np.uint64), np.zeros(len(first) - 1, np.int64), False
    for row in range(len(keys)):
        at, stop, key, plain = offsets[row], offsets[row + 1], ZERO, True
        for word in range(first[row], first[row + 1]):
            at += at < stop and data[at] == _APOSTROPHE
            plain &= (
                start[word] == at
                and end[word] < stop
                and data[end[word]] == (_TAB if word + 1 == first[row + 1] else _SPACE)
            )
            at, key = end[word] + 1, extend_key(key, hashes[word])
        at = offsets[row]
        while at < stop and data[at] != _TAB:
            at += 1
        total, field, value, year = 0.0, 0, 0, 0
        for place in range(at + 1, stop + 1):  # year, matches, volumes; again and again in version 3
            if place < stop and 48 <= data[place] <= 57:
                value = value * 10 + data[place] - 48
                continue
            if field % 3 == 0:
                year = value
            elif field % 3 == 1 and 0 <= year < len(weights):
                total += value * weights[year]
            field, value = field + 1, 0
        malformed |= stop > offsets[row] and field < 3
        keys[row], counts[row] = key, round(total) if plain and key else 0
    return keys, counts, malformed
