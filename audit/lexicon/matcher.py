"""Find a lexicon's forms in text: whole words, any letter case, longest match first.

Nearly every word is turned away by one look-up of its head, its first eight bytes, in a small filter.
A second filter sees the head together with the word's next eight bytes, or with the next word's head.
The few that remain are hashed in full and looked up in a table of the forms and their prefixes.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from audit.lexicon.words import LOWER, WORD, chunk, find_words, hash_word, list_words, next_bit, word_end
from audit.simd import GOLDEN, I64, U64, ZERO, Bits, Bytes, Ints, inline, kernel, prefetch

_FILTER_BITS = 18
_OPENS, _CONTINUES = 1, 2  # the two filters share one table
_EXTENDS = 1
_CHUNK_WORDS = 1024  # a chunk's lists stay in the first-level cache


class Hits(NamedTuple):
    """Matches in text order. Positions are byte offsets into the batch's buffer."""

    document: Ints
    form: Ints
    start: Ints
    end: Ints


class Matcher:
    """Matches forms given in `normal_form`, and reports them by their index."""

    def __init__(self, forms: Sequence[str]) -> None:
        openings = [opening for form in forms for opening in _openings(form)]
        encoded = [form.encode() + b" " for form in forms]
        text = b"".join(encoded)
        self._table = _build(
            np.frombuffer(text, np.uint8),
            np.cumsum([0, *map(len, encoded)]),
            np.array(openings, np.uint64),
            1 << (3 * text.count(b" ")).bit_length(),
        )

    def find(self, data: Bytes, offsets: Ints) -> tuple[Hits, Ints]:
        """The hits in a batch, and the number of words in each document."""
        starts, inside, words = find_words(data, offsets)
        return self.match(data, offsets, starts, inside), words

    def match(self, data: Bytes, offsets: Ints, starts: Bits, inside: Bits) -> Hits:
        """The hits among words that `find_words` has located."""
        return Hits(*_match(data, offsets, starts, inside, *self._table))


def _openings(form: str) -> list[tuple[int, int]]:
    """What the filters see of a form: its head, and the eight bytes or the head that follow."""
    if form.isascii() and form.isalpha():
        return [(int.from_bytes(form[:8].encode(), "little"), int.from_bytes(form[8:16].encode(), "little"))]
    first, *others = map(_spellings, form.split()[:2])
    if others:
        pieces = [(word[:8], following[:8]) for word in first for following in others[0]]
    else:
        pieces = [(word[:8], word[8:16]) for word in first]
    return [(int.from_bytes(head, "little"), int.from_bytes(rest, "little")) for head, rest in pieces]


def _spellings(word: str) -> Collection[bytes]:
    """A word's first 16 bytes with bit 0x20 set. That folds ASCII, so only accented letters give several."""
    if word.isascii():
        return [word.encode()]
    found = {b""}
    for letter in word[:16]:
        cases = [
            chr(point).encode() for point in np.flatnonzero(ord(letter) == LOWER) if WORD.match(chr(point))
        ]
        found = {(start + bytes(byte | 0x20 for byte in case))[:16] for start in found for case in cases}
    return found


@inline
def _filter_slot(head: Any) -> Any:
    return (head * GOLDEN) >> U64(64 - _FILTER_BITS)


@inline
def _pair_slot(head: Any, following: Any) -> Any:
    return _filter_slot(head * GOLDEN + following)


@inline
def _home(table: Bits, key: Any) -> Any:
    return I64(key >> U64(32)) & (len(table) - 1)


@inline
def _slot(table: Bits, key: Any) -> Any:
    """Where a key is, or the empty slot where it belongs."""
    slot = _home(table, key)
    while table[slot, 0] != key and table[slot, 0] != ZERO:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _build(text: Bytes, offsets: Ints, openings: Bits, size: int) -> tuple[Bytes, Bits]:
    """The filters, and a table from a key to twice its form's number (from 1), plus 1 if a phrase extends it."""
    passes = np.zeros(1 << _FILTER_BITS, np.uint8)
    for index in range(len(openings)):
        passes[_filter_slot(openings[index, 0])] |= _OPENS
        passes[_pair_slot(openings[index, 0], openings[index, 1])] |= _CONTINUES
    table = np.zeros((size, 2), np.uint64)
    for form in range(len(offsets) - 1):
        start, key = offsets[form], ZERO
        for end in range(offsets[form], offsets[form + 1]):
            if text[end] == 32:
                key, start = key * GOLDEN + hash_word(text, start, end), end + 1
                slot = _slot(table, key)
                table[slot, 0] = key
                table[slot, 1] |= U64(2 * form + 2 if start == offsets[form + 1] else _EXTENDS)
    return passes, table


@inline
def _sift(
    data: Bytes, inside: Bits, words: Bits, listed: int, passes: Bytes, scratch: Any, queue: Ints
) -> int:
    """Queue the start and end of each listed word that may open a form. No branch depends on the text."""
    slots, opening = scratch[0], scratch[1]
    for word in range(listed):
        slots[U64(word)] = _filter_slot(words[0, U64(word)])
    passed = 0
    for eight in range(0, listed, 8):
        for step in range(8):
            opening[U64(passed)] = eight + step
            passed += passes[slots[U64(eight + step)]] & _OPENS
    while passed and opening[passed - 1] >= listed:
        passed -= 1
    kept = 0
    for index in range(passed):
        word = opening[U64(index)]
        head, at = words[0, word], I64(words[1, word])
        end = word_end(inside, at)
        alone, paired = _pair_slot(head, chunk(data, at + 8, end)), _pair_slot(head, words[0, U64(word + 1)])
        queue[0, U64(kept)], queue[1, U64(kept)] = at, end
        kept += (passes[alone] | passes[paired] >= _CONTINUES) | (word == listed - 1)  # the last has no next
    return kept


@inline
def _longest(
    data: Bytes, end: int, limit: int, key: Any, starts: Bits, inside: Bits, table: Bits
) -> tuple[int, int]:
    """The longest form that opens with the word that has this key and end, and where it ends; or -1."""
    best, best_end = -1, 0
    while True:
        entry = I64(table[_slot(table, key), 1])
        if entry > _EXTENDS:
            best, best_end = (entry >> 1) - 1, end
        at = next_bit(starts, end, limit, ZERO) if entry & _EXTENDS else limit
        if at == limit:
            return best, best_end
        end = word_end(inside, at)
        key = key * GOLDEN + hash_word(data, at, end)


@kernel
def _match(
    data: Bytes, offsets: Ints, starts: Bits, inside: Bits, passes: Bytes, table: Bits
) -> tuple[Ints, Ints, Ints, Ints]:
    """Leftmost-longest matches that do not overlap and stay inside one document."""
    words, keys = np.zeros((2, _CHUNK_WORDS), np.uint64), np.empty(_CHUNK_WORDS, np.uint64)
    scratch, queue = np.zeros((2, _CHUNK_WORDS + 8), np.uint32), np.empty((2, _CHUNK_WORDS), np.int64)
    hits = np.empty((4, len(data) // 256 + _CHUNK_WORDS), np.int64)
    count = block = document = taken = 0
    while block * 64 < len(data):
        listed, block = list_words(data, starts, inside, block, words, 0)
        queued = _sift(data, inside, words, listed, passes, scratch, queue)
        if count + queued > hits.shape[1]:
            hits = np.concatenate((hits, hits), axis=1)
        for index in range(queued):  # apart from the look-ups, so that their cache misses overlap
            keys[index] = hash_word(data, queue[0, index], queue[1, index])
            prefetch(table, 16 * _home(table, keys[index]))
        for index in range(queued):
            at = queue[0, index]
            if at < taken:
                continue
            while offsets[document + 1] <= at:
                document += 1
            form, taken = _longest(
                data, queue[1, index], offsets[document + 1], keys[index], starts, inside, table
            )
            hits[0, count], hits[1, count], hits[2, count], hits[3, count] = document, form, at, taken
            count += form >= 0
    return hits[0][:count], hits[1][:count], hits[2][:count], hits[3][:count]
