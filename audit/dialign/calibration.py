"""From all the evidence in a text to the probability that it is American, and to a label."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from audit.dialign.formula import Evidence
from audit.dialign.markers import KINDS, Markers
from audit.dialign.text import COMMON, MONTH, NAME, STOP, VARIANT, WEEKDAY, Words
from audit.hashtable import HashTable, Slots, drop_repeats
from audit.simd import U64, ZERO, Bits, Bytes, Flags, Floats, Ints, between, extend_key, kernel, popcount

AME, BRE, UNCLEAR = range(3)
FEATURES = ("usage", "dialign", *(f"{kind}, {side}" for kind in KINDS for side in ("AmE", "BrE")))

PASSAGE_WORDS = 30
USAGE_LIMIT = 5.0  # in log-odds, so that usage cannot outvote a few clear spellings
LIKELY = 0.6  # with two variants and no marker against them
SURE = 0.9
SURE_WITHOUT_MARKERS = 0.95
WORDS_WITHOUT_MARKERS = 100
KNOWN_WORDS = 0.55

_START, _OTHER, _DAY, _MONTH = map(U64, range(1, 5))


@dataclass(frozen=True)
class Calibration:
    usage: HashTable  # the log-odds of single words and of word pairs
    weights: Floats  # one for each of FEATURES

    def usage_slots(self, words: Words) -> Slots:
        slots = self.usage.find(usage_keys(words))
        drop_repeats(slots.reshape(-1), 2 * words.first, len(self.usage.keys))
        return slots

    def features(self, words: Words, markers: Markers, evidence: Evidence) -> Floats:
        """A row for each document. Evidence grows more slowly than its count, since a text repeats its habits."""
        total = _row_sums(self.usage_slots(words), self.usage.values, words.first)
        usage = total / np.sqrt(np.maximum(np.diff(words.first) / PASSAGE_WORDS, 1))
        lean = (evidence.sums[:, 0] - evidence.sums[:, 1]) / (evidence.sums.sum(axis=1) + 10)
        return np.column_stack([USAGE_LIMIT * np.tanh(usage / USAGE_LIMIT), lean, marker_features(markers)])

    def probability(self, features: Floats) -> Floats:
        return np.asarray(0.5 + 0.5 * np.tanh((features * self.weights).sum(axis=1) / 2))


def marker_features(markers: Markers) -> Floats:
    return np.asarray(np.log1p(markers.counts) * np.tile([1, -1], len(KINDS)))


def usage_keys(words: Words) -> Bits:
    """For each word, its own key and that of its pair with the word before.

    Names, rare words and the lexicon's variants all read as one blank, and days and months as their kind.
    """
    return _usage_keys(words.hashes, words.kinds, words.first)


def is_english(words: Words) -> Flags:
    """Whether most of a text is in Latin letters, and most of its words outside names are common English ones."""
    return _is_english(words.data, words.offsets, words.first, words.kinds)


def decide(p_ame: Floats, markers: Markers, word_counts: Ints) -> Ints:
    """The less a text has in markers, the surer the probability must be. Usage alone labels only a long passage."""
    by_usage = np.where(word_counts >= WORDS_WITHOUT_MARKERS, SURE_WITHOUT_MARKERS, np.inf)
    found = [markers.counts[:, side::2].sum(axis=1) for side in (0, 1)]
    american, british = (
        np.where(
            (markers.hits[:, side] >= 2) & (found[1 - side] == 0),
            LIKELY,
            np.where(found[side], SURE, by_usage),
        )
        for side in (0, 1)
    )
    return np.where(p_ame >= american, AME, np.where(1 - p_ame >= british, BRE, UNCLEAR))


@kernel
def _usage_keys(hashes: Bits, kinds: Bytes, first: Ints) -> Bits:
    keys = np.empty((len(hashes), 2), np.uint64)
    for document in range(len(first) - 1):
        before = extend_key(ZERO, _START)
        for word in range(first[document], first[document + 1]):
            kind = kinds[U64(word)]
            plain = (kind & COMMON != 0) & (kind & (NAME | VARIANT) == 0)
            token = hashes[U64(word)] if plain else _OTHER
            if kind & (WEEKDAY | MONTH) and not kind & (NAME | COMMON):
                token = _DAY if kind & WEEKDAY else _MONTH
            alone = extend_key(ZERO, token)
            keys[U64(word), 0], keys[U64(word), 1] = alone * U64(plain), extend_key(before, token)
            before = alone
    return keys


@kernel
def _row_sums(slots: Slots, values: Any, first: Ints) -> Floats:
    sums, flat = np.zeros(len(first) - 1), slots.reshape(-1)
    for document in range(len(sums)):
        alone = paired = 0.0
        for word in range(first[document], first[document + 1]):
            one, two = flat[U64(2 * word)], flat[U64(2 * word + 1)]
            alone += values[U64(one & ~(one >> 31))] * np.float32(
                1 + (one >> 31)
            )  # zero for -1, with no branch
            paired += values[U64(two & ~(two >> 31))] * np.float32(1 + (two >> 31))
        sums[document] = alone + paired
    return sums


@kernel
def _is_english(data: Bytes, offsets: Ints, first: Ints, kinds: Bytes) -> Flags:
    english = np.empty(len(first) - 1, np.bool_)
    for document in range(len(english)):
        known = unmasked = foreign = 0
        for word in range(first[document], first[document + 1]):
            kind = kinds[U64(word)]
            unmasked += kind & NAME == 0
            known += (kind & NAME == 0) & (kind & (COMMON | STOP | VARIANT | WEEKDAY | MONTH) != 0)
        at, end = offsets[document], offsets[document + 1]
        while at + 64 <= end:  # lead bytes of letters from Greek on; E2 leads punctuation
            foreign, at = (
                foreign + popcount(between(data, at, 0xCE, 0xE0) | between(data, at, 0xE3, 0xED)),
                at + 64,
            )
        for rest in range(at, end):
            foreign += 0xCE <= data[rest] <= 0xED and data[rest] != 0xE1 and data[rest] != 0xE2
        english[document] = known > 0 and known >= KNOWN_WORDS * unmasked and foreign <= known
    return english
