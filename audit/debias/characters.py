"""The default identifier's model: for each label, word counts that back off to a character 5-gram model.

Each word casts a bounded vote. So one name, loanword or topic word cannot outweigh the rest of a sentence, as it
does in a linear model.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audit.debias.words import ORDER, Words, spell, split_words
from audit.hashtable import HashTable, Slots
from audit.simd import U64, Bits, Bytes, Flags, Floats, Ints, kernel

Table = NDArray[np.float32]

DISCOUNT = 0.75  # of each word's count
NOVELTY = 2.0  # Witten-Bell's weight on a context's distinct continuations
TEMPER = 0.5  # on a word's log-likelihoods, whose characters are not independent
FOREIGN = 0.02  # the share of any text's words that say nothing of its label
BORROWED = 0.25  # the share of a dialect's words that are spelled as in the standard
_STEP = 1 << 16  # words spelled out at once


@kernel
def _spelling(slots: Slots, bounds: Ints, grams: Table) -> Floats:
    """The log-probability of each word's characters under each label. NaN if most of its letters are new.

    `grams` has, for each n-gram, the log-probability of its last character and the weight of backing off from it.
    """
    found = np.zeros((len(bounds) - 1, grams.shape[2]))
    for word in range(len(found)):
        new = 0
        for row in range(bounds[word] + 1, bounds[word + 1]):
            order = ORDER - 1
            while order >= 0 and slots[row, order] < 0:
                context = slots[row - 1, order - 1] if order else -1
                for label in range(grams.shape[2] if context >= 0 else 0):
                    found[word, label] += grams[context, 1, label]
                order -= 1
            new += order < 0
            for label in range(grams.shape[2] if order >= 0 else 0):
                found[word, label] += grams[slots[row, order], 0, label]
        if 2 * new > bounds[word + 1] - bounds[word] - 2:
            found[word] = np.nan
    return found


@kernel
def _distinct_unknown(keys: Bits, slots: Slots) -> Ints:
    """The first place of each word without a slot. Such a word's slot becomes -1 less its index in that list."""
    size, unknown = 4, (slots < 0).sum()
    while size < 2 * unknown:
        size *= 2
    index, first, count = np.full(size, -1, np.int32), np.empty(size // 2, np.int64), 0
    for word in range(len(keys)):
        if slots[word] < 0:
            at = np.int64(keys[word] >> U64(32)) & (size - 1)
            while index[at] >= 0 and keys[first[index[at]]] != keys[word]:
                at = (at + 1) & (size - 1)
            if index[at] < 0:
                index[at], first[count], count = count, word, count + 1
            slots[word] = -1 - index[at]
    return first[:count]


@kernel
def _add_votes(slots: Slots, bounds: Ints, known: Table, unknown: Table) -> tuple[Floats, Ints]:
    totals, voters = np.zeros((len(bounds) - 1, known.shape[1])), np.zeros(len(bounds) - 1, np.int64)
    for text in range(len(totals)):
        for word in range(bounds[text], bounds[text + 1]):
            slot = slots[word]
            if slot >= 0:
                for label in range(known.shape[1]):
                    totals[text, label] += known[slot, label]
            elif not np.isnan(unknown[-1 - slot, 0]):
                for label in range(known.shape[1]):
                    totals[text, label] += unknown[-1 - slot, label]
            else:
                continue
            voters[text] += 1
    return totals, voters


def _votes(likelihoods: Floats, standard: int | None) -> Table:
    by_label = np.ascontiguousarray(likelihoods.T)  # sums over a short last axis are slow
    shares = np.exp(TEMPER * (by_label - by_label.max(axis=0)))
    shares = (1 - FOREIGN) * shares + FOREIGN * shares.mean(axis=0)
    if standard is not None:
        shares = (1 - BORROWED) * shares + BORROWED * shares[standard]
    return np.ascontiguousarray(np.log(shares).T, np.float32)


def _sum_by(index: Ints, values: Any, size: int) -> Floats:
    return np.column_stack([np.bincount(index, column, size) for column in values.T]).astype(np.float64)


def _count_grams(spelled: Bits, bounds: Ints, used: Flags) -> tuple[Bits, Table]:
    """Interpolated Witten-Bell estimates. `used` says which labels have each word: it counts once, however common."""
    keys, inverse = np.unique(spelled, return_inverse=True)
    slots, owners = inverse.reshape(spelled.shape), np.repeat(np.arange(len(used)), np.diff(bounds))
    predicted = np.ones(len(spelled), np.bool_)
    predicted[bounds[:-1]] = False
    chance, backoff = np.ones((2, len(keys), used.shape[1]))
    for order in range(ORDER):
        rows = np.flatnonzero(predicted & (spelled[:, order] != 0))
        grams, first, which = np.unique(slots[rows, order], return_index=True, return_inverse=True)
        counts = _sum_by(which, used[owners[rows]], len(grams))
        contexts = slots[rows[first] - 1, order - 1] if order else np.zeros(len(grams), np.int64)
        shorter = chance[slots[rows[first], order - 1]] if order else 1 / (len(grams) + 1)
        seen, kinds = (
            _sum_by(contexts, part, len(keys))[contexts] for part in (counts, NOVELTY * (counts > 0))
        )
        weight = np.divide(kinds, seen + kinds, out=np.ones_like(seen), where=seen > 0)
        chance[grams] = counts / np.maximum(seen + kinds, 1) + weight * shorter
        if order:
            backoff[contexts] = weight
    return keys[keys != 0], np.log(np.stack([chance, backoff], axis=1)[keys != 0]).astype(np.float32)


@dataclass(frozen=True)
class CharacterModel:
    arrays: Mapping[str, NDArray[Any]]
    standard: int | None

    @staticmethod
    def train(words: Words, rows: Ints, codes: Ints, labels: int, standard: int | None) -> "CharacterModel":
        """From these rows of the texts. `codes` has a label for every text."""
        owners = np.repeat(np.arange(len(codes)), np.diff(words.bounds))
        chosen = np.flatnonzero(np.isin(owners, rows))
        keys, first, which = np.unique(words.keys[chosen], return_index=True, return_inverse=True)
        counts = np.bincount(which * labels + codes[owners[chosen]], minlength=len(keys) * labels).reshape(
            -1, labels
        )
        gram_keys, grams = _count_grams(*spell(words, chosen[first]), counts > 0)
        totals = counts.sum(axis=0)
        arrays = {
            "word_keys": keys,
            "gram_keys": gram_keys,
            "grams": grams,
            "new_word": np.log(DISCOUNT * (counts > 0).sum(axis=0) / totals),
        }
        with np.errstate(divide="ignore"):
            seen = np.log(np.maximum(counts - DISCOUNT, 0) / totals)
        spelled = CharacterModel(arrays, standard)._as_new(words, chosen[first])
        return CharacterModel(arrays | {"votes": _votes(np.logaddexp(seen, spelled), standard)}, standard)

    @cached_property
    def _tables(self) -> dict[str, HashTable]:
        keys = {name: self.arrays[f"{name}_keys"] for name in ("word", "gram")}
        return {name: HashTable.of(found, np.zeros(len(found))) for name, found in keys.items()}

    def _as_new(self, words: Words, chosen: Ints) -> Floats:
        grams = self.arrays["grams"].view()
        grams.flags.writeable = False  # as a mapped one is, so that the kernel compiles once
        parts = (spell(words, chosen[at : at + _STEP]) for at in range(0, len(chosen) + 1, _STEP))
        found = [_spelling(self._tables["gram"].find(spelled), bounds, grams) for spelled, bounds in parts]
        return np.asarray(np.concatenate(found) + self.arrays["new_word"])

    def scores_of(self, words: Words) -> tuple[Floats, Ints]:
        """Each text's summed votes, and how many of its words voted: those in a script that training had."""
        slots, known = self._tables["word"].find(words.keys), self.arrays["votes"].view()
        known.flags.writeable = False
        unknown = _votes(self._as_new(words, _distinct_unknown(words.keys, slots)), self.standard)
        return _add_votes(slots, words.bounds, known, unknown)

    def scores(self, data: Bytes, offsets: Ints) -> tuple[Floats, Ints, Ints]:
        """Also each text's words."""
        words = split_words(data, offsets)
        return *self.scores_of(words), np.diff(words.bounds)
