"""The DiAlign score (section 7.1 of the paper), the same for every reference.

A reference maps an n-gram's hash to log2 of its American frequency over its British one, and lacks the n-grams
for which either is zero. The divergence weight |a - b| / (a + b) follows from that ratio.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from audit.dialign.text import FIRST, NAME, STOP, VARIANT, Words
from audit.errors import InputError
from audit.hashtable import HashTable, Slots, drop_repeats
from audit.simd import U64, ZERO, Bits, Bytes, Floats, Ints, extend_key, kernel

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


class Ngrams(NamedTuple):
    """The n-grams of one length that hold no name, in text order."""

    n: int
    at: Slots  # the word that each starts with
    keys: Bits  # zero for one of stopwords only, which does not count
    kinds: Bytes  # STOP if all its words have it, VARIANT if any has
    slots: Slots  # its entry in the reference where it counts, else -1


class Evidence(NamedTuple):
    sums: Floats  # S_AmE and S_BrE, for each document
    ngrams: list[Ngrams]

    @property
    def score(self) -> Floats:
        """P_AmE, or NaN without evidence."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.sums[:, 0] / self.sums.sum(axis=1))


def ngrams(
    words: Words, formula: Formula, reference: HashTable | None = None, nested: bool = False
) -> Iterator[Ngrams]:
    """Each length in turn. A `nested` reference has every n-gram's prefix too, so what it lacks is not extended."""
    at, chain, kinds, keys = _start(words.hashes, words.kinds)
    slots = np.zeros(0, np.int32)
    for n in range(1, formula.max_n + 1):
        if n > 1:
            known = slots if nested else slots[:0]
            at, chain, kinds, keys = _extend(words.hashes, words.kinds, at, chain, kinds, known, n)
        if n >= formula.min_n:
            slots = reference.find(keys) if reference else slots
            yield Ngrams(n, at, keys, kinds, slots.copy())


def ngram_keys(words: Words, formula: Formula) -> tuple[Bits, Slots]:
    """The hash of every n-gram that counts, and the word that it starts with."""
    levels = list(ngrams(words, formula))
    keys, at = (
        np.concatenate([level.keys for level in levels]),
        np.concatenate([level.at for level in levels]),
    )
    return keys[keys != 0], at[keys != 0]


def weigh(words: Words, reference: HashTable, formula: Formula, nested: bool = False) -> Evidence:
    evidence = Evidence(np.zeros((len(words.first) - 1, 2)), list(ngrams(words, formula, reference, nested)))
    for level in evidence.ngrams:
        bounds = np.searchsorted(level.at, words.first.astype(np.int32))
        drop_repeats(level.slots, bounds, len(reference.keys))
        ratios, boosts, ends = _found(
            level.slots, level.kinds, bounds, reference.values, float(formula.boost)
        )
        _add(evidence.sums, _weights(ratios, boosts, formula), ends)
    return evidence


def _weights(ratios: Any, boosts: Any, formula: Formula) -> Any:
    """|a - b| / (a + b) is the hyperbolic tangent of half of ln(a / b)."""
    return ratios * boosts * (np.tanh(np.abs(ratios) * (math.log(2) / 2)) if formula.divergence else 1)


def terms(words: Words, evidence: Evidence, reference: HashTable, formula: Formula) -> list[dict[str, Any]]:
    """What each n-gram added, largest first. Positive is American."""
    found = []
    for level in evidence.ngrams:
        bounds = np.array([0, len(level.slots)])
        ratios, boosts, _ = _found(level.slots, level.kinds, bounds, reference.values, float(formula.boost))
        columns = level.at[level.slots >= 0], ratios, boosts, _weights(ratios, boosts, formula)
        for at, ratio, boost, weight in zip(*(column.tolist() for column in columns), strict=True):
            found.append(
                {"ngram": words.spell(at, level.n), "log_ratio": ratio, "boost": boost, "weight": weight}
            )
    return sorted(found, key=lambda term: -abs(term["weight"]))


@kernel
def _start(hashes: Bits, word_kinds: Bytes) -> tuple[Slots, Bits, Bytes, Bits]:
    at, kinds, count = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.uint8), 0
    chain, keys = np.empty(len(hashes), np.uint64), np.empty(len(hashes), np.uint64)
    for word in range(len(hashes)):
        to, kind, key = U64(count), word_kinds[word], extend_key(ZERO, hashes[word])
        at[to], chain[to], kinds[to], keys[to] = (
            word,
            key,
            kind & (STOP | VARIANT),
            key * U64(kind & STOP == 0),
        )
        count += kind & NAME == 0
    return at[:count], chain[:count], kinds[:count], keys[:count]


@kernel
def _extend(
    hashes: Bits, word_kinds: Bytes, before: Slots, prefixes: Bits, prefix_kinds: Bytes, known: Slots, n: int
) -> tuple[Slots, Bits, Bytes, Bits]:
    """Add a word to each n-gram, unless it is a name or opens a document, or `known` says that the prefix is absent."""
    at, kinds, count = np.empty(len(before), np.int32), np.empty(len(before), np.uint8), 0
    chain, keys = np.empty(len(before), np.uint64), np.empty(len(before), np.uint64)
    for index in range(len(before)):
        if before[index] + n > len(hashes):
            break
        to, last, prefix = U64(count), U64(before[index] + n - 1), prefix_kinds[index]
        kind = (prefix & word_kinds[last] & STOP) | ((prefix | word_kinds[last]) & VARIANT)
        key = extend_key(prefixes[index], hashes[last])
        at[to], chain[to], kinds[to], keys[to] = before[index], key, kind, key * U64(kind & STOP == 0)
        alive = (known[index] >= 0) | (prefix & STOP != 0) if len(known) else True
        count += alive & (word_kinds[last] & (NAME | FIRST) == 0)
    return at[:count], chain[:count], kinds[:count], keys[:count]


@kernel
def _found(slots: Slots, kinds: Bytes, bounds: Ints, values: Any, boost: float) -> tuple[Any, Any, Ints]:
    """The log-ratio and the boost of each n-gram that counts, and where each document's lie among them."""
    places, ends, count = np.empty(len(slots) + 1, np.uint32), np.zeros(len(bounds), np.int64), 0
    for document in range(len(bounds) - 1):
        for index in range(bounds[document], bounds[document + 1]):
            places[U64(count)] = index
            count += slots[U64(index)] >= 0
        ends[document + 1] = count
    ratios, boosts = np.empty(count, np.float32), np.empty(count, np.float32)
    for each in range(count):
        ratios[each], boosts[each] = (
            values[U64(slots[places[each]])],
            boost if kinds[places[each]] & VARIANT else 1,
        )
    return ratios, boosts, ends


@kernel
def _add(sums: Floats, weights: Any, ends: Ints) -> None:
    for document in range(len(sums)):
        american = british = 0.0
        for each in range(ends[document], ends[document + 1]):
            american, british = (
                american + max(weights[U64(each)], 0.0),
                british + max(-weights[U64(each)], 0.0),
            )
        sums[document, 0] += american
        sums[document, 1] += british
