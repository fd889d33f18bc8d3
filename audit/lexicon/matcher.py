"""Find a lexicon's forms in text: whole words, any letter case, longest match first.

Nearly every word is turned away by one look-up of its head, its first eight bytes, in a small filter.
A second filter sees the head together with the word's next eight bytes, or with the next word's head.
The few that remain are hashed in full and looked up in a table of the forms and their prefixes.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from audit.lexicon.words import LOWER, WORD, chunk, find_words, hash_word, list_words, next_bit, word_end
from audit.simd import GOLDEN, U64, ZERO, Bits, Bytes, Flags, Ints, inline, kernel

_FILTER_BITS = 18
_OPENS, _CONTINUES = 1, 2  # the two filters share one table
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
def _slot(keys: Bits, key: Any) -> int:
    """Where a key is, or the empty slot where it belongs."""
    slot = np.int64(key >> U64(32)) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] != ZERO:
        slot = (slot + 1) & (len(keys) - 1)
    return int(slot)


@kernel
def _build(text: Bytes, offsets: Ints, openings: Bits, size: int) -> tuple[Bytes, Bits, Ints, Flags]:
    passes = np.zeros(1 << _FILTER_BITS, np.uint8)
    for head, following in openings:
        passes[_filter_slot(head)] |= _OPENS
        passes[_pair_slot(head, following)] |= _CONTINUES
    keys, forms, extends = np.zeros(size, np.uint64), np.full(size, -1, np.int64), np.zeros(size, np.bool_)
    for form in range(len(offsets) - 1):
        start, key = offsets[form], ZERO
        for end in range(offsets[form], offsets[form + 1]):
            if text[end] == 32:
                key = key * GOLDEN + hash_word(text, start, end)
                slot = _slot(keys, key)
                keys[slot], start = key, end + 1
                if start == offsets[form + 1]:
                    forms[slot] = form
                else:
                    extends[slot] = True
    return passes, keys, forms, extends


@inline
def _sift(data: Bytes, inside: Bits, words: Bits, listed: int, passes: Bytes, slots: Any, queue: Any) -> int:
    """Queue the listed words that may start a form, without a branch. The last word has no next head to check."""
    for word in range(listed):
        slots[U64(word)] = _filter_slot(words[0, U64(word)])
    passed = 0
    for word in range(listed):
        queue[U64(passed)] = word
        passed += passes[slots[U64(word)]] & _OPENS
    kept = 0
    for index in range(passed):
        word = queue[U64(index)]
        head, at = words[0, word], np.int64(words[1, word])
        rest = chunk(data, at + 8, word_end(inside, at))
        both = passes[_pair_slot(head, rest)] | passes[_pair_slot(head, words[0, U64(word + 1)])]
        queue[U64(kept)] = word
        kept += (both >= _CONTINUES) | (word == listed - 1)
    return kept


@inline
def _longest(
    data: Bytes, at: int, limit: int, starts: Bits, inside: Bits, keys: Bits, forms: Ints, extends: Flags
) -> tuple[int, int]:
    """The longest form that starts at `at` and where it ends, or -1."""
    best, best_end, key = -1, at, ZERO
    while at < limit:
        end = word_end(inside, at)
        key = key * GOLDEN + hash_word(data, at, end)
        slot = _slot(keys, key)
        if forms[slot] >= 0:
            best, best_end = forms[slot], end
        if not extends[slot]:
            break
        at = next_bit(starts, end, limit, ZERO)
    return best, best_end


@kernel
def _match(
    data: Bytes,
    offsets: Ints,
    starts: Bits,
    inside: Bits,
    passes: Bytes,
    keys: Bits,
    forms: Ints,
    extends: Flags,
) -> tuple[Ints, Ints, Ints, Ints]:
    """Leftmost-longest matches that do not overlap and stay inside one document."""
    words = np.zeros((2, _CHUNK_WORDS), np.uint64)
    slots, queue = np.empty(_CHUNK_WORDS, np.uint32), np.empty(_CHUNK_WORDS, np.uint32)
    hits = np.empty((4, len(data) // 256 + _CHUNK_WORDS), np.int64)
    count = block = document = taken = 0
    while block * 64 < len(data):
        listed, block = list_words(data, starts, inside, block, words, 0)
        queued = _sift(data, inside, words, listed, passes, slots, queue)
        if count + queued > hits.shape[1]:
            hits = np.concatenate((hits, hits), axis=1)
        for index in range(queued):
            at = np.int64(words[1, queue[index]])
            if at < taken:
                continue
            while offsets[document + 1] <= at:
                document += 1
            form, taken = _longest(data, at, offsets[document + 1], starts, inside, keys, forms, extends)
            hits[0, count], hits[1, count], hits[2, count], hits[3, count] = document, form, at, taken
            count += form >= 0
    return hits[0][:count], hits[1][:count], hits[2][:count], hits[3][:count]
