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


class TokenCounter:
    """Tokenizes each distinct piece of text once, where a tokenizer allows it, and whole documents otherwise."""

    def __init__(self, tokenizers: Mapping[str, Tokenizer]) -> None:
        self._tokenizers = tokenizers
        cutting = [name for name, tokenizer in tokenizers.items() if tokenizer.cuts_at_spaces]
        self._groups = [cutting[at : at + LANES] for at in range(0, len(cutting), LANES)]
        for name in cutting:  # build each one now, and not in every thread at once
            tokenizers[name].piece_lengths(pl.Series([" a"]))
        self._local = threading.local()

    def count(self, batch: Batch) -> dict[str, Ints]:
        if not hasattr(self._local, "caches"):
            self._local.caches = [PieceCache() for _ in self._groups]
        found: dict[str, Ints] = {}
        for names, cache in zip(self._groups, self._local.caches, strict=True):
            found |= dict(
                zip(names, cache.count(*batch.layout, partial(self._resolve, names)).T, strict=False)
            )
        if whole := self._tokenizers.keys() - found.keys():
            texts = batch.text.to_pylist()
            found |= {name: self._tokenizers[name].lengths(texts) for name in whole}
        return {name: found[name] * batch.is_document for name in self._tokenizers}

    def _resolve(self, names: list[str], data: Bytes, offsets: Ints, joinable: Flags) -> Ints:
        """Count new pieces. A call for each would cost more than the tokenizing, so most go as one text."""
        pieces = pl.Series(strings(data, offsets))
        together, alone = pieces.filter(joinable), pieces.filter(~joinable).to_list()
        counts = np.empty((len(pieces), len(names)), np.int64)
        for lane, name in enumerate(names):
            counts[joinable, lane] = self._tokenizers[name].piece_lengths(together)
            counts[~joinable, lane] = self._tokenizers[name].lengths(alone)
        return counts
