"""Words in any script, and their character n-grams, as hashes.

A word is a run of letters and marks outside tags, URLs and e-mail addresses, read in lower case. A run is cut after
every LONGEST letters, so that scripts without spaces have words too. Text is valid UTF-8.
"""

import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from audit.corpus.batch import strings
from audit.lexicon.words import outside_markup
from audit.simd import GOLDEN, ONE, U64, ZERO, Bits, Bytes, Ints, buffers, extend_key, inline, kernel, mix

ORDER, LONGEST = 5, 24
_EDGE = U64(32)  # stands before and after a word


class Words(NamedTuple):
    data: Bytes
    keys: Bits
    spans: Ints  # the start and end of each word
    bounds: Ints  # text i has the words from bounds[i] to bounds[i + 1]


@cache
def _folding() -> NDArray[np.uint32]:
    """The lower case of each letter and mark of the basic plane, and zero for the rest."""
    found = [
        ord(character.lower()[0]) if unicodedata.category(character)[0] in "LM" else 0
        for character in map(chr, range(0x10000))
    ]
    return np.array(found, np.uint32)


@inline
def _letter(data: Bytes, at: int, fold: Any) -> tuple[int, int]:
    """The folded character at `at`, and where the next starts. Beyond the basic plane, all but symbols are letters."""
    first = np.int64(data[U64(at)])
    if first < 0x80:
        return int(np.int64(fold[U64(first)])), at + 1
    second = np.int64(data[U64(at + 1)] & 0x3F)
    if first < 0xE0:
        return int(np.int64(fold[U64((first & 0x1F) << 6 | second)])), at + 2
    third = np.int64(data[U64(at + 2)] & 0x3F)
    if first < 0xF0:
        return int(np.int64(fold[U64((first & 0x0F) << 12 | second << 6 | third)])), at + 3
    point = (first & 7) << 18 | second << 12 | third << 6 | np.int64(data[U64(at + 3)] & 0x3F)
    return int(0 if point >> 12 == 0x1F or point >= 0xE0000 else point), at + 4


@kernel
def _split(data: Bytes, offsets: Ints, text: Bits, fold: Any) -> tuple[Bits, Ints, Ints, bool]:
    """Keys, spans, bounds, and whether a letter was seen that NFC may join to the one before it."""
    room = len(data) // 2 + len(offsets)
    keys, spans = np.empty(room, np.uint64), np.empty((room, 2), np.int64)
    bounds, count, loose = np.zeros(len(offsets), np.int64), 0, False
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            start, key, letters = at, ZERO, 0
            while at < end and letters < LONGEST:
                point, after = _letter(data, at, fold)
                if not point or not text[U64(at >> 6)] >> U64(at & 63) & ONE:
                    break
                if point >= 0x300:
                    loose |= (
                        point < 0x370
                        or 0x1160 <= point < 0x1200
                        or point in (0x653, 0x654, 0x655, 0x3099, 0x309A)
                    )
                key, letters, at = (key + U64(point)) * GOLDEN, letters + 1, after
            if letters:
                keys[U64(count)], spans[U64(count), 0], spans[U64(count), 1] = mix(key) | ONE, start, at
                count += 1
            if at < end and letters < LONGEST:
                at = after
        bounds[row + 1] = count
    return keys[:count], spans[:count], bounds, loose


def split_words(data: Bytes, offsets: Ints) -> Words:
    keys, spans, bounds, loose = _split(data, offsets, outside_markup(data, offsets), _folding())
    if loose:
        data, offsets = buffers(pl.Series(strings(data, offsets)).str.normalize("NFC").to_arrow())
        keys, spans, bounds, _ = _split(data, offsets, outside_markup(data, offsets), _folding())
    return Words(data, keys, spans, bounds)


@kernel
def _spell(data: Bytes, spans: Ints, fold: Any) -> tuple[Bits, Ints]:
    grams = np.zeros(((spans[:, 1] - spans[:, 0]).sum() + 2 * len(spans), ORDER), np.uint64)
    bounds, row = np.zeros(len(spans) + 1, np.int64), 0
    for word in range(len(spans)):
        at, end = spans[word, 0], spans[word, 1]
        grams[row, 0] = extend_key(ZERO, _EDGE)
        while at <= end:
            point, at = _letter(data, at, fold) if at < end else (int(_EDGE), at + 1)
            row += 1
            grams[row, 0] = extend_key(ZERO, U64(point))
            for order in range(1, min(ORDER, row - bounds[word] + 1)):
                grams[row, order] = extend_key(grams[row - 1, order - 1], U64(point))
        row += 1
        bounds[word + 1] = row
    return grams[:row], bounds


def spell(words: Words, chosen: Ints) -> tuple[Bits, Ints]:
    """A row for each character of these words and for both their edges, and the bounds of each word's rows.

    Column n holds the n + 1 characters that end there, or zero where they would start before the first edge.
    """
    return _spell(words.data, words.spans[chosen], _folding())
