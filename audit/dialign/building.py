"""`reference build`: count n-grams on both sides, on the engine, and save their log-ratios."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from audit.corpus.batch import URL, Batch
from audit.corpus.domains import url_variety
from audit.corpus.sources import Corpus
from audit.corpus.store import Store
from audit.corpus.units import MEMORY, Unit
from audit.dialign import counts as counting
from audit.dialign import exports
from audit.dialign.formula import Formula, ngram_keys
from audit.dialign.reference import FILE_NAME
from audit.dialign.scorer import read
from audit.engine.folder import open_run
from audit.engine.options import CorpusOptions, PathLike, fields_for, open_corpus, parse_size
from audit.engine.plan import digest, make_plan
from audit.engine.process import Counts, Measure
from audit.engine.run import execute
from audit.engine.threads import usable_cores
from audit.errors import InputError
from audit.lexicon.pairs import Lexicon, load_lexicon
from audit.simd import Bits, Floats, Ints
from audit.version import __version__

SPLITS = ("url", "spelling")
RUNS = "counts"
SIDES = ("ame", "bre")
_TEXT_BYTES_HELD = 60  # of working memory for each byte of text that is turned into n-grams


@dataclass(frozen=True)
class Built:
    summary: dict[str, Any]  # what --json prints


@dataclass(frozen=True)
class _CountMeasure(Measure):
    store: Store
    memory: int  # for one worker
    split_by: str | None
    sides: Mapping[str, int]  # by file, without `split_by`
    year_weights: tuple[Floats, Floats] | None
    lexicon: Lexicon

    @property
    def settings(self) -> Mapping[str, Any]:
        years = self.year_weights and digest([weights.tolist() for weights in self.year_weights])
        return {"split_by": self.split_by, "years": years, "lexicon": self.lexicon.signature}

    def identity(self, unit: Unit) -> Any:
        return self.sides.get(unit.file.uri)

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, stem = Counts(), digest([unit.file.uri, unit.start])
        held: tuple[list[tuple[Bits, Any]], ...] = ([], [])

        def spill() -> None:
            for side, parts in zip(SIDES, held, strict=True):
                if parts:
                    keys, weights = zip(*parts, strict=True)
                    parts.clear()
                    entries = counting.add_up(
                        np.concatenate(keys), np.concatenate(weights) if self.year_weights else None
                    )
                    counts.outputs.append(f"{RUNS}/{side}-{stem}-{len(counts.outputs)}")
                    counts.add({"sizes": counting.write_run(self.store, counts.outputs[-1], entries)})

        for batch in batches:
            for side, keys, weights in self._ngrams(unit, batch, counts):
                held[side].append((keys, weights))
                if (
                    sum(len(part[0]) for parts in held for part in parts) * counting.WORKING_BYTES
                    > self.memory * 3 // 4
                ):
                    spill()
        spill()
        return counts

    def _ngrams(self, unit: Unit, batch: Batch, counts: Counts) -> Iterator[tuple[int, Bits, Ints | None]]:
        sides = (
            url_variety(batch)
            if self.split_by == "url"
            else np.full(len(batch), self.sides.get(unit.file.uri, 2))
        )
        for rows, data, offsets in batch.slices(max(self.memory // 4 // _TEXT_BYTES_HELD, 1)):
            words, markers = read(data, offsets, self.lexicon, "case")
            if self.year_weights:
                code = self.sides[unit.file.uri]
                yield code, *exports.export_rows(words, self.year_weights[code])
                continue
            side = sides[rows]
            if self.split_by == "spelling":  # -ize alone is not American, as Oxford spelling has it too
                american, british = markers.counts[:, 0] > 0, markers.hits[:, 1] > 0
                side = np.where(american == british, 2, british)
            (keys, starts), lengths = ngram_keys(words, Formula()), np.diff(words.first)
            for code, name in enumerate(SIDES):
                chosen = (side == code) & batch.is_document[rows]
                counts.add({f"{name}.documents": chosen.sum(), f"{name}.words": lengths[chosen].sum()})
                if chosen.any():
                    yield code, keys[np.repeat(chosen, lengths)[starts]], None


def reference_build(
    sources: Any = None,
    output: PathLike = "reference",
    *,
    ame: Any = None,
    bre: Any = None,
    split_by: str | None = None,
    google_totals: Sequence[PathLike] | None = None,
    years: Sequence[int] = (1950, 2019),
    min_count: int = 5,
    memory: int | str = "2GB",
    **options: Unpack[CorpusOptions],
) -> Built:
    """Build a reference from `ame` and `bre`, or from `sources` split by "url" or "spelling".

    With `google_totals`, the American and the British total-counts file, `ame` and `bre` are Google's exports.
    `memory` bounds the counts held at once, on this machine or on each Ray worker.
    """
    if google_totals:
        options["format"] = "text"
    corpus, sides = _corpus(sources, ame, bre, split_by, output, options)
    weights = None
    if google_totals:
        if len(google_totals) != 2 or split_by:
            raise InputError(
                "--google-totals takes the American file and the British one, and goes with --ame and --bre."
            )
        american, british = (exports.year_weights(Path(path), (years[0], years[1])) for path in google_totals)
        weights = american, british
    budget, store = parse_size(memory, "--memory"), Store.at(output, options.get("storage_options"))
    share = budget // (1 if options.get("ray") else options.get("workers") or usable_cores())
    fields = fields_for(options, [URL] if split_by == "url" else [])
    measure, totals = _CountMeasure(fields, store, share, split_by, sides, weights, load_lexicon()), Counts()

    def collect(_: int, counts: Counts) -> None:
        totals.add(counts.sums)
        totals.outputs += counts.outputs

    with open_run(store, "reference build") as folder:
        assert folder
        plan = make_plan("reference build", corpus, measure, split_bytes=options.get("split_bytes"))
        store.remove(FILE_NAME)
        ledger, _ = execute(plan, measure, collect, options, folder, [RUNS])
        about = {
            side: {unit: int(totals.sums.get(f"{side}.{unit}", 0)) for unit in ("documents", "words")}
            for side in SIDES
        }
        summary = {**ledger.summary, **about, "ngrams": None, "signature": f"version:{__version__}"}
        if not ledger.summary["failed_units"]:  # else the counts stay, for the run that completes them
            word_totals = [1, 1] if weights else [about[side]["words"] for side in SIDES]
            summary |= _merge(store, totals, word_totals, 0 if weights else min_count, budget, about)
        folder.finish(summary, ledger)
    return Built(summary)


def _merge(
    store: Store, totals: Counts, words: list[int], min_count: int, memory: int, about: Any
) -> dict[str, Any]:
    american, british = (
        [name for name in totals.outputs if name.startswith(f"{RUNS}/{side}")] for side in SIDES
    )
    if not (american and british):
        raise InputError(
            f"No {'British' if american else 'American'} text was found. Check the sources and --url-field."
        )
    merged = counting.merge_runs(store, (american, british), totals.sums["sizes"], memory)
    with store.create(FILE_NAME) as target:
        parts = (counting.log_ratios(*sides, words, min_count) for sides in merged)
        entries, content = counting.write_reference(target, parts, {**about, "min_count": min_count})
    store.remove(*store.names(RUNS))
    return {
        "ngrams": entries,
        "reference": f"{store}/{FILE_NAME}",
        "signature": f"version:{__version__}|reference:{content}",
    }


def _corpus(
    sources: Any, ame: Any, bre: Any, split_by: str | None, output: PathLike, options: CorpusOptions
) -> tuple[Corpus, dict[str, int]]:
    if sources is not None and ame is None and bre is None and split_by in SPLITS:
        return open_corpus(sources, options, output), {}
    if sources is not None or ame is None or bre is None or split_by:
        raise InputError("Pass --ame and --bre, or one corpus with --split-by url or --split-by spelling.")
    corpora = [open_corpus(side, options, output) for side in (ame, bre)]
    files = [
        [
            dataclasses.replace(file, uri=f"{file.uri}:{side}") if file.uri == MEMORY else file
            for file in corpus.files
        ]
        for side, corpus in zip(SIDES, corpora, strict=True)
    ]
    if shared := {file.uri for file in files[0]} & {file.uri for file in files[1]}:
        raise InputError(f"{min(shared)} is on both sides.")
    both = Corpus(
        files[0] + files[1], corpora[0].sources + corpora[1].sources, corpora[0].skipped + corpora[1].skipped
    )
    return both, {file.uri: code for code, side in enumerate(files) for file in side}
