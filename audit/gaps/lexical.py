"""`similarity`: how alike two corpora rank their commonest words (appendix B of the paper), in any script.

Documents fall at random into blocks, and a half is half of the blocks. So two passes over a corpus and a table of
fixed size serve any number of halves: the first finds the words that could reach the top, the second counts them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.listing import stem_names
from audit.corpus.sources import are_locations
from audit.corpus.units import Unit
from audit.engine.cluster import connected
from audit.engine.findings import Findings, saved_findings
from audit.engine.options import CorpusOptions, PathLike, fields_for, open_corpus
from audit.engine.plan import make_plan
from audit.engine.process import Counts, Measure
from audit.engine.rows import numbered
from audit.engine.run import execute
from audit.engine.spill import KeyedSums
from audit.errors import InputError
from audit.simd import Ints
from audit.stats.draws import row_ranks
from audit.version import __version__

BLOCKS = 256
CANDIDATES = 10  # for each word in a list
MAX_TOP = 2000
UNIT_WORDS = 200_000

# In scripts without spaces, each character stands for a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = rf"[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+"


def _words(batch: Batch) -> pl.Series:
    return pl.Series("word", batch.text).str.normalize("NFC").str.to_lowercase().str.extract_all(WORD)


@dataclass(frozen=True)
class _CountWords(Measure):
    seed: int
    candidates: tuple[str, ...] = ()

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        return self._by_block(unit, batches) if self.candidates else self._in_all(batches)

    def _in_all(self, batches: Iterator[Batch]) -> Counts:
        sums = KeyedSums("word", 64 << 20)
        for batch in batches:
            sums.add(_words(batch).explode().drop_nulls().value_counts().cast({"count": pl.Int64}))
        return Counts(tables={"words": _commonest(sums, UNIT_WORDS)})

    def _by_block(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, width = Counts(), len(self.candidates)
        for batch in batches:
            ranks = row_ranks(self.seed, unit.file.relative, batch.first_row, len(batch))
            rows = pl.DataFrame([_words(batch), pl.Series("block", ranks * BLOCKS)])
            index = pl.col("word").cast(pl.Enum(self.candidates), strict=False).to_physical()
            cells = (
                rows.explode("word")
                .select(pl.col("block").cast(pl.Int64) * width + index)
                .drop_nulls()
                .to_series()
            )
            counts.add(
                {"blocks": np.bincount(cells.to_numpy(), minlength=BLOCKS * width).reshape(BLOCKS, width)}
            )
        return counts


def _commonest(sums: KeyedSums, limit: int) -> pl.DataFrame:
    top = pl.DataFrame(schema={"word": pl.String, "count": pl.Int64})
    for part in sums.parts():
        top = pl.concat([top, part]).top_k(limit, by=["count", "word"], reverse=[False, True])
    return top


def _count(
    source: Any, top: int, seed: int, options: CorpusOptions
) -> tuple[list[str], Ints, dict[str, Any]]:
    """The candidate words in order, their counts in each block that has any, and the ledger."""
    corpus, sums, totals = open_corpus(source, options), KeyedSums("word", 128 << 20), Counts()
    if corpus.read_once:
        raise InputError("Similarity reads its input twice. Save the stream to a file.")
    units, first = numbered(corpus, options), _CountWords(fields_for(options), seed)
    execute(
        make_plan("words", corpus, first, units=units),
        first,
        lambda _, counts: sums.add(counts.tables["words"]),
        options,
    )
    words = sorted(_commonest(sums, CANDIDATES * top)["word"])
    second = _CountWords(first.fields, seed, tuple(words) or ("",))
    ledger, _ = execute(
        make_plan("blocks", corpus, second, units=units),
        second,
        lambda _, counts: totals.add(counts.sums),
        options,
    )
    blocks = totals.sums.get("blocks", np.zeros((0, 1), np.int64))
    if len(blocks := blocks[blocks.any(axis=1)]) < 2:
        causes = "".join(f" {failure['error']}" for failure in ledger.summary["failures"][:1])
        raise InputError(
            f"{corpus.sources[0]} has too few documents with words to split into halves.{causes}"
        )
    return words, blocks, ledger.summary


def halves(words: Sequence[str], blocks: Ints, top: int, count: int, rng: Any) -> list[list[list[str]]]:
    """For each random split, the top words of both halves. Ties go by alphabet."""
    found = []
    for _ in range(count):
        sums = [blocks[half].sum(axis=0) for half in np.array_split(rng.permutation(len(blocks)), 2)]
        found.append(
            [[words[at] for at in np.argsort(-half, kind="stable")[:top] if half[at]] for half in sums]
        )
    return found


def spearman(first: Sequence[str], second: Sequence[str]) -> float:
    """The paper's formula, over the words of either list. Missing words can take it below -1, where it is cut off."""
    n = min(len(first), len(second))
    ranks = [{word: rank for rank, word in enumerate(words[:n], 1)} for words in (first, second)]
    squares = sum(
        (ranks[0].get(word, n + 1) - ranks[1].get(word, n + 1)) ** 2 for word in ranks[0].keys() | ranks[1]
    )
    return max(1 - 6 * squares / max(n * (n * n - 1), 6), -1.0)


def similarity(
    first: Any,
    others: Any,
    output: PathLike | None = None,
    *,
    names: Sequence[str] = (),
    top: int = 100,
    splits: int = 100,
    seed: int = 0,
    **options: Unpack[CorpusOptions],
) -> Findings:
    """Compare `first` with another corpus, or with each in a list of paths. `names` are their varieties, in order."""
    if not 2 <= top <= MAX_TOP or splits < 1 or seed < 0:
        raise InputError(f"--top lies from 2 to {MAX_TOP:,}, --splits from 1 and --seed from 0.")
    corpora = [first, *(others if isinstance(others, list | tuple) and are_locations(others) else [others])]
    given = [
        str(corpus) if are_locations([corpus]) else f"corpus {at + 1}" for at, corpus in enumerate(corpora)
    ]
    labels = list(names) or stem_names(given)
    if len(labels) != len(corpora):
        raise InputError(f"There are {len(corpora)} corpora and {len(labels)} names.")
    with connected(options.get("ray")):
        counted = [_count(corpus, top, seed, options) for corpus in corpora]
    lists = [
        halves(words, blocks, top, splits, np.random.default_rng([seed, at]))
        for at, (words, blocks, _) in enumerate(counted)
    ]
    rows = []
    for label, own, (_, _, ledger) in zip(labels, lists, counted, strict=True):
        within = [spearman(*split) for split in own]
        between = (
            within
            if own is lists[0]
            else [spearman(ours[0], theirs[0]) for ours, theirs in zip(own, lists[0], strict=True)]
        )
        figures = {
            "similarity": np.mean(between),
            "similarity_sd": np.std(between),
            "homogeneity": np.mean(within),
        }
        rows.append(
            {
                "variety": label,
                **{key: float(value) for key, value in figures.items()},
                "documents": ledger["documents"],
            }
        )
    summary = {
        "complete": all(ledger["complete"] for *_, ledger in counted),
        "similarity": rows[1]["similarity"],
        "rows": rows,
        "factors": {"lexical_similarity": {row["variety"]: row["similarity"] for row in rows}},
        "ledgers": [ledger for *_, ledger in counted],
        "signature": f"version:{__version__}|top:{top}|splits:{splits}|seed:{seed}",
    }
    return saved_findings(summary, "similarity", output)
