"""Evidence that needs no statistics: variant spellings and words, and how titles, dates and times are written."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from audit.dialign.text import COMMON, MONTH, NAME, TITLE, VARIANT, Words
from audit.lexicon.groups import ORTHOGRAPHIC, VOCABULARY
from audit.lexicon.matcher import Hits
from audit.lexicon.pairs import Lexicon
from audit.simd import U64, Bytes, Ints, byte_set, inline, kernel

# A marker's number is twice its kind's, plus 1 if it is British.
KINDS = ("spelling", "-ize/-ise", "vocabulary", "title", "date", "abbreviation")
SPELLING, IZE, WORD, _TITLE, _DATE, _ABBREVIATION = range(0, 2 * len(KINDS), 2)

_DIGIT = byte_set(b"0123456789")
_SPACE, _DOT, _M, _U = b" .mU"
_COUNTRY, _HALF_DAY, _OPENS_ABBREVIATION = byte_set(b"SKN"), byte_set(b"ap"), byte_set(b"Uap")


class Markers(NamedTuple):
    marker: Ints
    start: Ints  # in words
    end: Ints
    counts: Ints  # for each document and marker

    @property
    def hits(self) -> Ints:
        """The lexicon's American and British hits in each document."""
        return (
            self.counts[:, SPELLING : SPELLING + 2]
            + self.counts[:, IZE : IZE + 2]
            + self.counts[:, WORD : WORD + 2]
        )

    @property
    def mixed(self) -> np.typing.NDArray[np.bool_]:
        """Whether a document spells both ways. -ize is also Oxford British, so it clashes only with -ise."""
        american, british, ize, ise = self.counts[:, :WORD].T > 0
        return np.asarray((american & (british | ise)) | (ize & ise))


@lru_cache(maxsize=8)
def _form_markers(lexicon: Lexicon) -> Ints:
    """The marker of each form, or -1 for one that is ambiguous."""
    markers = np.full(len(lexicon.forms), -1)
    for kind, name in ((WORD, VOCABULARY), (SPELLING, ORTHOGRAPHIC), (IZE, "-ize/-ise")):
        forms, sides = np.nonzero(lexicon.sides(lexicon.headline(name)))
        markers[forms] = kind + sides
    markers[lexicon.sides(lexicon.headline()).all(axis=1)] = -1
    return markers


def find_markers(words: Words, hits: Hits, lexicon: Lexicon) -> Markers:
    """The markers outside names. It also flags the lexicon's words as VARIANT, for the formula's boost."""
    found = _find(*words[:5], words.kinds, _form_markers(lexicon)[hits.form], hits.start, hits.end)
    documents, width = len(words.first) - 1, 2 * len(KINDS)
    counts = np.bincount(words.document_of(found[1]) * width + found[0], minlength=documents * width)
    return Markers(*found, counts.reshape(documents, width))


@inline
def _is_day(data: Bytes, start: int, end: int) -> bool:
    return 0 < end - start <= 2 and 0 < (data[start] - 48) * (end - start - 1) * 10 + data[end - 1] - 48 <= 31


@inline
def _date(data: Bytes, at: int, end: int, head: int, tail: int) -> int:
    """0 for "May 5", 1 for "5 May" and "5th May", -1 for neither or both."""
    after = end + 1 + (end < tail and data[end] == _DOT)
    stop = after
    while stop < tail and _DIGIT[data[stop]]:
        stop += 1
    month_first = stop > after and data[after - 1] == _SPACE and _is_day(data, after, stop)
    before = at - 1 - 2 * (at - 4 >= head and data[at - 2] > 0x60 and _DIGIT[data[at - 4]])
    start = before
    while start > head and _DIGIT[data[start - 1]]:
        start -= 1
    day_first = start < before and data[at - 1] == _SPACE and _is_day(data, start, before)
    return -1 if month_first == day_first else 1 if day_first else 0


@inline
def _convention(data: Bytes, at: int, end: int, head: int, tail: int, kind: int) -> int:
    """The marker that the word at [at, end) makes in the document at [head, tail), or -1."""
    dotted = end + 2 < tail and data[end] == _DOT
    if kind & TITLE and data[at] <= 0x5A and data[at + 1] > 0x60:  # Mr. Smith, Mr Smith
        name = end + 1 + dotted
        return (
            _TITLE + 1 - dotted
            if name < tail and data[name - 1] == _SPACE and 0x41 <= data[name] <= 0x5A
            else -1
        )
    if kind & MONTH and (data[at] <= 0x5A or not kind & COMMON):
        side = _date(data, at, end, head, tail)
        return _DATE + side if side >= 0 else -1
    timed = at - 2 >= head and _HALF_DAY[data[at]] and (_DIGIT[data[at - 1]] or _DIGIT[data[at - 2]])
    if end - at == 2:  # US, 5pm
        bare = (data[at] == _U and _COUNTRY[data[at + 1]]) or (
            timed and data[at + 1] == _M and _DIGIT[data[at - 1]]
        )
        return _ABBREVIATION + 1 if bare else -1
    if end - at == 1 and dotted and data[end + 2] == _DOT:  # U.S., 5 p.m.
        return (
            _ABBREVIATION
            if (data[at] == _U and _COUNTRY[data[end + 1]]) or (timed and data[end + 1] == _M)
            else -1
        )
    return -1


@kernel
def _find(
    data: Bytes,
    offsets: Ints,
    first: Ints,
    start: Ints,
    end: Ints,
    kinds: Bytes,
    marker: Ints,
    head: Ints,
    tail: Ints,
) -> tuple[Ints, Ints, Ints]:
    found, count = np.empty((3, len(marker) + len(start)), np.int64), 0
    for hit in range(len(marker)):
        if marker[hit] >= 0 and not (kinds[head[hit]] | kinds[tail[hit] - 1]) & NAME:
            for word in range(head[hit], tail[hit]):
                kinds[word] |= VARIANT
            found[0, count], found[1, count], found[2, count] = marker[hit], head[hit], tail[hit]
            count += 1
    for document in range(len(first) - 1):
        for word in range(first[document], first[document + 1]):
            at, stop, kind = start[U64(word)], end[U64(word)], kinds[U64(word)]
            if (kind & (TITLE | MONTH) != 0) | ((stop - at <= 2) & _OPENS_ABBREVIATION[data[U64(at)]]):
                which = _convention(data, at, stop, offsets[document], offsets[document + 1], kind)
                found[0, count], found[1, count], found[2, count] = which, word, word + 1 + (stop - at == 1)
                count += which >= 0
    return found[0][:count], found[1][:count], found[2][:count]
