"""The DiAlign score (section 7.1 of the paper), the same for every reference.

A reference maps an n-gram's hash to log2 of its American frequency over its British one, and lacks the n-grams
for which either is zero. The divergence weight |a - b| / (a + b) follows from that ratio.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from audit.dialign.text import NAME, STOP, VARIANT, Words
from audit.errors import InputError
from audit.hashtable import HashTable, Slots, drop_repeats
from audit.simd import GOLDEN, ONE, U64, ZERO, Bits, Bytes, Floats, Ints, inline, kernel, mix

LONGEST = 5


@dataclass(frozen=True)
class Formula:
    """The paper's parameters. Its ablations are divergence=False and boost=1."""

    min_n: int = 2
    max_n: int = LONGEST
    boost: float = 1.5
    divergence: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.min_n <= self.max_n <= LONGEST:
            raise InputError(f"N-grams have 1 to {LONGEST} words, and --min-n cannot exceed --max-n.")
        if not 0 < self.boost < math.inf:
            raise InputError("--boost must be above 0.")

    @property
    def signature(self) -> str:
        return f"n:{self.min_n}-{self.max_n}|boost:{self.boost:g}|divergence:{'yes' if self.divergence else 'no'}"


class Evidence(NamedTuple):
    sums: Floats  # S_AmE and S_BrE, for each document
    slots: (
        Slots  # for each word and n: the reference's entry for the n-gram that starts there, where it counts
    )

    @property
    def score(self) -> Floats:
        """P_AmE, or NaN without evidence."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.sums[:, 0] / self.sums.sum(axis=1))


def ngram_keys(words: Words, formula: Formula) -> Bits:
    """For each word and n, the hash of the n-gram that starts there. Zero if it has a name or only stopwords."""
    return _keys(words.hashes, words.kinds, words.first, formula.min_n, formula.max_n)


def weigh(words: Words, reference: HashTable, formula: Formula) -> Evidence:
    slots = reference.find(ngram_keys(words, formula))
    drop_repeats(slots, words.first)
    options = formula.min_n, float(formula.boost), formula.divergence
    return Evidence(_sums(slots, words.kinds, words.first, reference.values, *options), slots)


def terms(words: Words, evidence: Evidence, reference: HashTable, formula: Formula) -> list[dict[str, Any]]:
    """What each n-gram added, largest first. Positive is American."""
    found = []
    for word, column in np.argwhere(evidence.slots >= 0).tolist():
        ratio, length = float(reference.values[evidence.slots[word, column]]), formula.min_n + column
        boosted = bool((words.kinds[word : word + length] & VARIANT).any())
        weight = _term.py_func(ratio, formula.boost if boosted else 1.0, formula.divergence)  # type: ignore[attr-defined]
        found.append(
            {"ngram": words.spell(word, length), "log_ratio": ratio, "boosted": boosted, "weight": weight}
        )
    return sorted(found, key=lambda term: -abs(term["weight"]))


@inline
def extend_key(key: Any, word_hash: Any) -> Any:
    return mix(key * GOLDEN + word_hash) | ONE


@kernel
def _keys(hashes: Bits, kinds: Bytes, first: Ints, min_n: int, max_n: int) -> Bits:
    keys = np.zeros((len(hashes), max_n - min_n + 1), np.uint64)
    for document in range(len(first) - 1):
        tail = first[document + 1]
        for word in range(first[document], tail):
            key, in_any, in_all = ZERO, 0, STOP
            for n in range(1, min(max_n, tail - word) + 1):
                at = U64(word + n - 1)
                key, in_any, in_all = extend_key(key, hashes[at]), in_any | kinds[at], in_all & kinds[at]
                if n >= min_n:
                    keys[U64(word), U64(n - min_n)] = key * U64((in_any & NAME | in_all) == 0)
    return keys


@inline
def _term(ratio: float, boost: float, divergence: bool) -> float:
    times = 2.0**ratio
    return float(ratio * boost * (abs(times - 1) / (times + 1) if divergence else 1.0))


@kernel
def _sums(
    slots: Slots, kinds: Bytes, first: Ints, ratios: Any, min_n: int, boost: float, divergence: bool
) -> Floats:
    sums, flat, width = np.zeros((len(first) - 1, 2)), slots.reshape(-1), slots.shape[1]
    found = np.empty(1025, np.int64)
    for document in range(len(first) - 1):
        end = first[document + 1] * width
        for base in range(first[document] * width, end, 1024):
            count = 0
            for at in range(base, min(base + 1024, end)):
                found[U64(count)] = at
                count += flat[U64(at)] >= 0
            for index in range(count):
                word, column = divmod(found[index], width)
                in_any = 0
                for step in range(LONGEST):
                    in_any |= kinds[U64(word + min(step, min_n + column - 1))]
                term = _term(
                    np.float64(ratios[flat[found[index]]]), boost if in_any & VARIANT else 1.0, divergence
                )
                sums[document, 0] += max(term, 0.0)
                sums[document, 1] += max(-term, 0.0)
    return sums
