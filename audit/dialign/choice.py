"""From a command's options to the scorer that they describe."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from audit.corpus.batch import Fields
from audit.corpus.reader import read_unit
from audit.corpus.sources import Corpus
from audit.corpus.units import split
from audit.dialign.formula import Formula
from audit.dialign.formula import ngrams as ngram_levels
from audit.dialign.reference import Reference, builtin_reference, open_reference
from audit.dialign.scorer import Scorer, read
from audit.engine.options import CorpusOptions, PathLike, fields_for
from audit.engine.plan import digest
from audit.errors import InputError, ReadError
from audit.hashtable import HashTable
from audit.lexicon.pairs import BUILTIN, Lexicon, LexiconName, load_lexicon
from audit.simd import Bytes, Ints

GOOGLE = "google"
MAX_GOOGLE_NGRAMS = 1_000_000

Layouts = Callable[[], Iterable[tuple[Bytes, Ints]]]


class ScorerOptions(TypedDict, total=False):
    reference: PathLike  # builtin, google, or what `reference build` wrote
    lexicon: LexiconName | Lexicon
    names: str  # case, model or none
    min_n: int
    max_n: int
    boost: float
    divergence: bool
    google_corpora: Sequence[str] | None
    google_years: Sequence[int] | None
    google_pause: float | None
    google_cache: PathLike | None


class ScoringOptions(CorpusOptions, ScorerOptions, total=False):
    pass


def layouts_of(corpus: Corpus, options: CorpusOptions) -> Layouts:
    def batches() -> Iterable[tuple[Bytes, Ints]]:
        if corpus.read_once:
            raise InputError("--reference google reads its input twice. Save the stream to a file.")
        fields: Fields = fields_for(options)
        for unit in split(corpus.files):
            with contextlib.suppress(ReadError):  # the scoring pass will name it
                yield from (batch.layout for batch in read_unit(unit, fields))

    return batches


def _parts(options: ScorerOptions) -> tuple[Lexicon, Formula, str]:
    given: Any = {name: value for name, value in options.items() if name in Formula.__annotations__}
    return load_lexicon(options.get("lexicon", BUILTIN)), Formula(**given), options.get("names", "case")


def choose_scorer(options: ScorerOptions, texts: Layouts) -> Scorer:
    """`texts` is read only for Google, which has to be asked about each n-gram before any text is scored."""
    name = options.get("reference", BUILTIN)
    if name == GOOGLE:
        reference = _ask_google(options, texts)
    else:
        reference = builtin_reference() if name == BUILTIN else open_reference(Path(name).expanduser())
    return Scorer(reference, *_parts(options))


def _client(options: Mapping[str, Any]) -> Any:
    from audit.dialign.google import Google, GoogleOptions

    casts: dict[str, Any] = {
        "corpora": lambda pair: tuple(map(str, pair)),
        "years": tuple,
        "pause": float,
        "cache": Path,
    }
    given = {
        name: to(options[f"google_{name}"])
        for name, to in casts.items()
        if options.get(f"google_{name}") is not None
    }
    return Google(GoogleOptions(**given, retries=options.get("retries", GoogleOptions.retries)))


def _distinct_ngrams(options: ScorerOptions, texts: Layouts) -> dict[str, int]:
    lexicon, formula, names = _parts(options)
    found: dict[str, int] = {}
    for layout in texts():
        words = read(*layout, lexicon, names).words
        for level in ngram_levels(words, formula):
            distinct, places = np.unique(level.keys, return_index=True)
            if max(len(distinct), len(found)) > MAX_GOOGLE_NGRAMS:
                raise InputError(
                    f"That is over {MAX_GOOGLE_NGRAMS:,} n-grams, days of requests to Google. Use --reference builtin."
                )
            starts = level.at[places].tolist()
            found |= {
                words.spell(at, level.n): key
                for key, at in zip(distinct.tolist(), starts, strict=True)
                if key
            }
    return found


def google_plan(options: ScorerOptions, texts: Layouts) -> dict[str, Any]:
    """How many requests scoring would take. Nothing is sent."""
    with contextlib.closing(_client(options)) as google:
        return _plan(google, _distinct_ngrams(options, texts))


def _plan(google: Any, ngrams: Mapping[str, int]) -> dict[str, Any]:
    requests = google.requests_needed(ngrams)
    minutes = requests * google.options.pause / 60
    message = f"{len(ngrams):,} n-grams need at most {requests:,} requests to Google Books, about {minutes:.0f} min."
    return {"dry_run": True, "ngrams": len(ngrams), "requests": requests, "message": message}


def _ask_google(options: ScorerOptions, texts: Layouts) -> Reference:
    ngrams = _distinct_ngrams(options, texts)
    with contextlib.closing(_client(options)) as google:
        if (plan := _plan(google, ngrams))["requests"]:
            print(plan["message"], file=sys.stderr)
        ratios = google.log_ratios(ngrams, _report_requests)
    table = HashTable.of(np.array([ngrams[ngram] for ngram in ratios], np.uint64), list(ratios.values()))
    return Reference(f"{google.options.signature}:{digest(ratios)[:12]}", table)


def _report_requests(done: int, total: int) -> None:
    if done % 25 == 0:
        print(f"{done:,} of at most {total:,} requests", file=sys.stderr)
