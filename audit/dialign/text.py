"""A batch as a sequence of words, each with its hash and what kind of word it is."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audit.hashtable import HashTable
from audit.lexicon.matcher import Hits
from audit.lexicon.pairs import Lexicon
from audit.lexicon.words import find_words, hash_word, list_words, word_end
from audit.simd import I64, U64, Bits, Bytes, Ints, kernel

DATA = Path(__file__).with_name("data")

STOP, COMMON, WEEKDAY, MONTH, TITLE, NAME, VARIANT, FIRST = (1 << bit for bit in range(8))

# NLTK's English stopwords, which the paper uses. Contractions come apart at the apostrophe, as there.
STOPWORDS = """a about above after again against ain all am an and any are aren as at be because been before being below
between both but by can couldn d did didn do does doesn doing don down during each few for from further had hadn has
hasn have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m ma me
mightn more most mustn my myself needn no nor not now o of off on once only or other our ours ourselves out over own re
s same shan she should shouldn so some such t than that the their theirs them themselves then there these they this
those through to too under until up ve very was wasn we were weren what when where which while who whom why will with
won wouldn y you your yours yourself yourselves"""
_KINDS = {
    STOP: STOPWORDS,
    WEEKDAY: "monday tuesday wednesday thursday friday saturday sunday",
    MONTH: "january february march april may june july august september october november december"
    " feb aug sept oct nov dec",
    TITLE: "mr mrs ms dr st prof rev gov sen rep gen lt col sgt capt cllr jr",
}


class Words(NamedTuple):
    data: Bytes
    offsets: Ints  # of each document, in bytes
    first: Ints  # of each document, in words
    start: Ints
    end: Ints
    hashes: Bits
    kinds: Bytes

    def spell(self, first: int, count: int = 1) -> str:
        """Some words in lower case, a space apart."""
        spans = zip(self.start[first : first + count], self.end[first : first + count], strict=True)
        return " ".join(self.data[start:end].tobytes().decode().lower() for start, end in spans)

    def document_of(self, words: Ints) -> Ints:
        return np.searchsorted(self.first, words, "right") - 1


def layout_of(text: str) -> tuple[Bytes, Ints]:
    """One document, as `Batch.layout` gives many."""
    data = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return data, np.array([0, len(data)])


def hashes_of(words: Sequence[str]) -> Bits:
    """The hashes of all the words in these strings."""
    data, offsets = layout_of(" ".join(words))
    starts, inside, counts = find_words(data, offsets)
    return _locate(data, starts, inside, counts[0])[2]


@cache
def builtin_kinds() -> HashTable:
    """COMMON marks English words that are usually written in lower case."""
    kinds = dict.fromkeys((DATA / "common_words.txt").read_text(encoding="utf-8").split(), COMMON)
    for kind, listed in _KINDS.items():
        for word in listed.split():
            kinds[word] = kinds.get(word, 0) | kind
    return HashTable.of(hashes_of(list(kinds)), list(kinds.values()))


def read_words(data: Bytes, offsets: Ints, lexicon: Lexicon) -> tuple[Words, Hits]:
    """The words, and the lexicon's hits with positions counted in words."""
    starts, inside, counts = find_words(data, offsets)
    first = np.zeros(len(offsets), np.int64)
    np.cumsum(counts, out=first[1:])
    start, end, hashes = _locate(data, starts, inside, first[-1])
    words = Words(data, offsets, first, start, end, hashes, builtin_kinds().get(hashes).astype(np.uint8))
    words.kinds[first[:-1][counts > 0]] |= FIRST
    hits = lexicon.matcher.match(data, offsets, starts, inside)
    return words, hits._replace(
        start=np.searchsorted(start, hits.start), end=np.searchsorted(start, hits.end)
    )


@kernel
def _locate(data: Bytes, starts: Bits, inside: Bits, count: int) -> tuple[Ints, Ints, Bits]:
    start, end, hashes = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.uint64)
    listed = np.empty((2, 1024), np.uint64)
    word = block = 0
    while block * 64 < len(data):
        some, block = list_words(data, starts, inside, block, listed, 0)
        for index in range(some):
            at = I64(listed[1, U64(index)])
            stop = word_end(inside, at)
            start[U64(word)], end[U64(word)], hashes[U64(word)] = at, stop, hash_word(data, at, stop)
            word += 1
    return start, end, hashes
