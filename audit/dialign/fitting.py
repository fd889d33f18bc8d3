"""Rebuild the built-in reference from the public English data: python -m audit.dialign.fitting FOLDER

A test split is set aside before anything is counted: three in ten documents, and whole American outlets.
GOV.UK is never fitted on. The final weights come from out-of-fold predictions on the rest.
"""

import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from audit.dialign import counts, evaluation, text
from audit.dialign.calibration import FEATURES, Calibration, marker_features, usage_keys
from audit.dialign.formula import Formula, ngram_keys, weigh
from audit.dialign.reference import KIND, Reference
from audit.dialign.scorer import Reading, Scorer, read
from audit.hashtable import HashTable
from audit.lexicon.pairs import load_lexicon
from audit.saved import write_arrays
from audit.simd import Floats, buffers
from audit.stats.logistic import fit_logistic

GENRES = {
    "us_news": "articles",
    "uk_news_bbc": "articles",
    "bbc_2004_articles": "articles 2004",
    "dsl_tl_train": "passages",
    "huffpost_summaries": "summaries",
    "bbc_summaries_lowercased": "summaries",
    "us_speeches_presidents": "speeches",
    "uk_speeches": "speeches",
    "uk_govuk_early_years": "GOV.UK",
}
FOLDS, TEST = 5, -1
# How much each genre counts in the usage model. Speeches differ by era and subject as well as by dialect.
USAGE_WEIGHTS = {"articles": 1.0, "passages": 0.35, "summaries": 1.0, "speeches": 0.15}
MAX_PASSAGES = 60_000
PENALTY = 1e-4

_BOILERPLATE = re.compile(
    r"(?i)click here|sign up|subscribe|newsletter|follow (him|her|us|@)|contributed to this|all rights reserved|copyright"
    r"|advertisement|read more|getty|\bbbc\b.*(app|website)|media (caption|playback)|hide caption"
)
_NOT_FEATURES = "de la le les el en et des du un une der die das und den von van di da del los las il al se es que y o e n u"


def load(folder: Path) -> pl.DataFrame:
    """Every labelled text with its genre and fold. The split depends on the text or its outlet alone."""
    frames = []
    for name, genre in GENRES.items():
        frame = pl.read_ndjson(
            folder / f"{name}.jsonl.gz", schema=dict.fromkeys(["text", "label", "source"], pl.String)
        )
        hashes = np.array(
            [zlib.crc32(item.encode()) for item in frame["source" if name == "us_news" else "text"]]
        )
        folds = np.where((hashes % 10 < 3) | (genre == "GOV.UK"), TEST, hashes // 10 % FOLDS)
        frames.append(frame.with_columns(genre=pl.lit(genre), fold=folds))
    rows = (
        pl.concat(frames).filter(pl.col("label") != "both").unique("text", keep="first", maintain_order=True)
    )
    # One side of the summaries is lower-cased and tokenized. Neither may give the label away.
    alike = pl.col("text").str.to_lowercase().str.replace_all("[‘’]", "'").str.replace_all(" n't", "n't")
    alike = alike.str.replace_all(r"-[lr][rs]b-|[^\w']+", " ").str.replace_all(" '", "'")
    return rows.with_columns(
        text=pl.when(pl.col("genre") == "summaries").then(alike).otherwise("text"),
        american=pl.col("label") == "AmE",
    )


def passages(rows: pl.DataFrame) -> pl.DataFrame:
    """Documents cut into runs of a few sentences, without boilerplate or anything that is repeated."""

    def cut(document: str) -> Iterator[str]:
        held = ""
        for sentence in re.split(r"\s*\n\s*|(?<=[a-z]{3}[.?!]) (?=[A-Z])", document):
            held += "" if _BOILERPLATE.search(sentence) else f"{sentence}\n"
            if held.count(" ") >= 20:
                yield held
                held = ""

    short = pl.col("genre").is_in(["passages", "summaries"])
    long = rows.filter(~short).with_columns(pl.col("genre").replace("articles 2004", "articles"))
    pieces = long.with_columns(text=pl.Series([list(cut(item)) for item in long["text"]])).explode(
        "text", empty_as_null=False
    )
    pieces = pieces.filter(pl.col("text").is_unique())
    shuffled = pieces[np.random.default_rng(0).permutation(len(pieces))]
    return pl.concat(
        [rows.filter(short), shuffled.filter(pl.int_range(pl.len()).over("genre", "american") < MAX_PASSAGES)]
    )


def common_words(rows: pl.DataFrame) -> list[str]:
    """Words that cased text has in lower case at least three times, and more often than capitalized mid-sentence."""
    cased = rows.filter(pl.col("genre") != "summaries")["text"]

    def count(pattern: str, name: str) -> pl.DataFrame:
        found = (
            cased.str.extract_all(pattern)
            .explode(empty_as_null=False)
            .str.extract("([A-Za-z]+)$")
            .str.to_lowercase()
        )
        return found.value_counts(name=name)

    table = (
        count(r"[ '’\-][a-z]+\b", "lower")
        .join(count(r"[a-z,] [A-Z][A-Za-z]*\b", "upper"), "text", "left")
        .fill_null(0)
    )
    kept = table.filter(pl.col("lower") >= 3, pl.col("lower") > pl.col("upper"))["text"]
    return sorted(set(kept) - set(_NOT_FEATURES.split()) | {"i"})


def reading(texts: pl.Series) -> Reading:
    return read(*buffers(texts.rechunk().to_arrow()), load_lexicon(), "case")


def balanced(rows: pl.DataFrame, genres: dict[str, float]) -> Floats:
    """Row weights under which each genre has its given weight, half on each side.

    The BBC's articles on American subjects get half of their side, since they alone share the other side's topics.
    """
    cell = ("genre", "american")
    share = (
        pl.col("genre").replace_strict(genres)
        / pl.len().over(*cell, "matched")
        / pl.col("matched").n_unique().over(cell)
    )
    weights = (
        rows.with_columns(matched=pl.col("source") == "www.bbc.com").select(share).to_series().to_numpy()
    )
    return np.asarray(weights / weights.sum())


def fit_ngrams(pieces: pl.DataFrame) -> HashTable:
    """Counted on equal amounts of each genre from each side, so that genre cannot pass for dialect."""
    sized = pieces.with_columns(size=pl.col("text").str.len_bytes())
    limit = pl.col("size").sum().over("genre", "american").min().over("genre")
    even = sized.filter(pl.col("size").cum_sum().over("genre", "american") <= limit)
    sides = [reading(even.filter(american=side)["text"]).words for side in (True, False)]
    entries = [counts.add_up(ngram_keys(words, Formula())[0]) for words in sides]
    return HashTable.of(*counts.log_ratios(entries[0], entries[1], [len(words.hashes) for words in sides], 4))


def fit_usage(pieces: pl.DataFrame) -> HashTable:
    """Logistic regression on words and word pairs, scaled by their log count ratios (Wang and Manning, 2012)."""
    words, markers = reading(pieces["text"])
    keys, american, weights = (
        usage_keys(words),
        pieces["american"].to_numpy(),
        balanced(pieces, USAGE_WEIGHTS),
    )
    entries = counts.add_up(keys[keys != 0])
    known = HashTable.of(entries["key"][entries["count"] >= 5], np.zeros((entries["count"] >= 5).sum()))
    slots = Calibration(known, np.zeros(0)).usage_slots(words)
    rows = words.document_of(np.nonzero(slots >= 0)[0])
    matrix = scipy.sparse.csr_array(
        (np.ones(len(rows)), (rows, slots[slots >= 0])), (len(pieces), len(known.keys))
    )
    rates = [matrix.T @ (weights * (american == side)) + 3e-5 for side in (True, False)]
    scale = np.abs(np.log(rates[0] / rates[0].sum() / (rates[1] / rates[1].sum()))) ** 0.5
    design = scipy.sparse.hstack([matrix * scale, marker_features(markers) * 10], format="csr")
    return HashTable.of(known.keys, fit_logistic(design, american, weights, PENALTY)[: len(scale)] * scale)


def fit(rows: pl.DataFrame) -> Reference:
    """The final weights are fitted on out-of-fold features."""
    pieces = passages(rows)
    rows = rows.filter(pl.col("genre").is_in(["articles", "passages", "summaries"]))
    features = np.empty((len(rows), len(FEATURES)))
    for fold in range(FOLDS):
        others, held = pieces.filter(pl.col("fold") != fold), (rows["fold"] == fold).to_numpy()
        words, markers = reading(rows["text"].filter(held))
        model = Calibration(fit_usage(others), np.zeros(0))
        features[held] = model.features(words, markers, weigh(words, fit_ngrams(others), Formula()))
    weights = balanced(rows, {"articles": 1.0, "passages": 1.0, "summaries": 1.0})
    final = fit_logistic(features, rows["american"].to_numpy(), weights, 1e-4, at_least=0.0)
    return Reference("builtin", fit_ngrams(pieces), Calibration(fit_usage(pieces), final))


def save(reference: Reference, path: Path) -> None:
    assert reference.calibration
    tables = {"ngrams": reference.ngrams, "usage": reference.calibration.usage}
    arrays = {
        f"{name}.{part}": [array] for name, table in tables.items() for part, array in table._asdict().items()
    }
    with path.open("wb") as target:
        write_arrays(
            target,
            KIND,
            arrays,
            {"weights": dict(zip(FEATURES, reference.calibration.weights.tolist(), strict=True))},
        )


def measure(reference: Reference, rows: pl.DataFrame) -> dict[str, Any]:
    labelled, _ = Scorer(reference).judge(reading(rows["text"]))
    return evaluation.metrics(evaluation.tally(labelled, (~rows["american"]).cast(pl.Int64).to_numpy()))


def main(arguments: Sequence[str]) -> None:
    rows = load(Path(arguments[0])).filter(pl.col("fold") != TEST)
    (text.DATA / "common_words.txt").write_text("\n".join(common_words(rows)) + "\n", encoding="utf-8")
    text.builtin_kinds.cache_clear()
    save(fit(rows), text.DATA / "builtin.bin")


if __name__ == "__main__":
    main(sys.argv[1:])
