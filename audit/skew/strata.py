"""Hits per document, summed for each slice of the lexicon that the results report on."""

import numpy as np

from audit.lexicon.groups import CATEGORIES
from audit.lexicon.matcher import Hits
from audit.lexicon.pairs import Lexicon
from audit.simd import ONE, U64, Bits, Ints, kernel, lowest

OVERALL = None


def strata(lexicon: Lexicon) -> list[str | None]:
    return [OVERALL, *CATEGORIES, *lexicon.groups]


def membership(lexicon: Lexicon) -> Bits:
    """For each form and side, a bit for each stratum in which it counts. A form in two pairs counts once."""
    bits = np.zeros((len(lexicon.forms), 2), np.uint64)
    for stratum, name in enumerate(strata(lexicon)):
        bits[lexicon.sides(lexicon.headline(name))] |= U64(1 << stratum)
    return bits


def tally(hits: Hits, bits: Bits, strata_count: int, documents: int) -> tuple[Ints, Ints, Ints]:
    """Hits per form; `Moments` per stratum, over the documents that have a hit in it; AmE and BrE hits per document."""
    return _tally(hits.document, hits.form, bits, strata_count, documents)


@kernel
def _tally(documents: Ints, forms: Ints, bits: Bits, strata_count: int, rows: int) -> tuple[Ints, Ints, Ints]:
    by_form, by_document = np.zeros(len(bits), np.int64), np.zeros((2, rows), np.int64)
    moments, current = np.zeros((strata_count, 6), np.int64), np.zeros((strata_count, 2), np.int64)
    touched = U64(0)
    for hit in range(len(forms)):
        by_form[forms[hit]] += 1
        for side in range(2):
            member = bits[forms[hit], side]
            touched |= member
            while member:
                current[lowest(member), side] += 1
                member &= member - ONE
        if hit + 1 < len(forms) and documents[hit + 1] == documents[hit]:
            continue
        by_document[0, documents[hit]], by_document[1, documents[hit]] = current[0, 0], current[0, 1]
        while touched:
            stratum = lowest(touched)
            a, b = current[stratum, 0], current[stratum, 1]
            for column, value in enumerate((1, a, b, a * a, a * b, b * b)):
                moments[stratum, column] += value
            current[stratum, 0] = current[stratum, 1] = 0
            touched &= touched - ONE
    return by_form, moments, by_document
