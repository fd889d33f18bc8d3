"""Exact token counts per document, for several tokenizers in one pass."""

import threading
from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from audit.corpus.batch import Batch, strings
from audit.simd import Bytes, Flags, Ints
from audit.tokenizer.loading import Tokenizer
from audit.tokenizer.piece_cache import LANES, PieceCache

MARK = " September"  # a single token in most vocabularies


class TokenCounter:
    """Tokenizes each distinct piece of text once, where a tokenizer allows it, and whole documents otherwise."""

    def __init__(self, tokenizers: Mapping[str, Tokenizer]) -> None:
        self._tokenizers = tokenizers
        cutting = [name for name, tokenizer in tokenizers.items() if tokenizer.cuts_at_spaces]
        self._groups = [cutting[at : at + LANES] for at in range(0, len(cutting), LANES)]
        self._marks = {name: tokenizers[name].ids(MARK) for name in cutting}
        self._local = threading.local()

    def count(self, batch: Batch) -> dict[str, Ints]:
        if not hasattr(self._local, "caches"):
            self._local.caches = [PieceCache() for _ in self._groups]
        found = {}
        for names, cache in zip(self._groups, self._local.caches, strict=True):
            found |= dict(
                zip(names, cache.count(*batch.layout, partial(self._resolve, names)).T, strict=False)
            )
        if whole := self._tokenizers.keys() - found.keys():
            texts = batch.text.to_pylist()
            found |= {name: self._tokenizers[name].lengths(texts) for name in whole}
        return {name: found[name] * batch.is_document for name in self._tokenizers}

    def _resolve(self, names: list[str], data: Bytes, offsets: Ints, joinable: Flags) -> Ints:
        """Count new pieces. A call for each would cost more than tokenizing, so most go as one text, with marks between."""
        pieces = pl.Series(strings(data, offsets))
        joinable &= ~pieces.str.contains_any([MARK.strip()], ascii_case_insensitive=True).to_numpy()
        together, alone = pieces.filter(joinable), pieces.filter(~joinable).to_list()
        joined = together.str.join(MARK).item() + MARK
        counts = np.empty((len(pieces), len(names)), np.int64)
        for lane, name in enumerate(names):
            tokenizer, mark = self._tokenizers[name], self._marks[name]
            ends = (
                np.flatnonzero(tokenizer.ids(joined) == mark[0]) if len(mark) == 1 else np.empty(0, np.int64)
            )
            unmistaken = len(ends) == len(together)  # every mark is there, so no piece holds its token
            counts[joinable, lane] = (
                np.diff(ends, prepend=-1) - 1 if unmistaken else tokenizer.lengths(together.to_list())
            )
            counts[~joinable, lane] = tokenizer.lengths(alone)
        return counts
