"""`fertility`: how many tokens each side of the lexicon costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from audit.corpus.store import Store
from audit.engine.folder import PAIRS, RunFolder, open_run
from audit.engine.options import PathLike, as_list
from audit.errors import InputError
from audit.lexicon.groups import CATEGORIES
from audit.lexicon.pairs import BUILTIN, Lexicon, LexiconName, load_lexicon
from audit.stats.wilcoxon import wilcoxon_p
from audit.tokenizer.loading import Tokenizer, expand_names, load_tokenizer
from audit.version import __version__

CONTEXTS = {"bare": "", "spaced": " "}
SIDES = ("ame", "bre")
WORST = 10

Lengths = Mapping[str, list[int]]  # by "bare_ame" and so on, for each pair of a lexicon


@dataclass(frozen=True)
class Weights:
    """How often a corpus has each pair of a lexicon. A form that is in several pairs is shared out among them."""

    counts: pl.DataFrame  # ame_count, bre_count
    words: int

    @staticmethod
    def of(lexicon: Lexicon, pairs: pl.DataFrame, words: int) -> "Weights":
        found = lexicon.frame.join(
            pairs.select(*SIDES, "ame_count", "bre_count"), SIDES, "left", maintain_order="left"
        )
        shares = (pl.col(f"{side}_count").fill_null(0) / pl.len().over(side, "ambiguous") for side in SIDES)
        return Weights(found.select(shares), words)

    @staticmethod
    def load(lexicon: Lexicon, run: PathLike) -> "Weights":
        folder = RunFolder(Store.at(run)).of("scan")
        weights = Weights.of(lexicon, folder.table(PAIRS), folder.summary()["words"])
        if not weights.counts.sum_horizontal().sum():
            raise InputError(
                f"{folder.store} has no hits on this lexicon's pairs. Scan with the same --lexicon."
            )
        return weights


@dataclass(frozen=True)
class FertilityResult:
    summary: dict[str, Any]  # what --json prints
    pairs: pl.DataFrame  # tokens per form, for each tokenizer and pair

    @property
    def table(self) -> pl.DataFrame:
        """The paper's Table 3: a row for each tokenizer, context and category."""
        return pl.DataFrame(
            {"tokenizer": name, "context": context, "category": category}
            | {key: found[context][category][key] for key in (*SIDES, "gap", "wilcoxon_p")}
            for name, found in self.summary["tokenizers"].items()
            for context in CONTEXTS
            for category in CATEGORIES
        )


def fertility(
    tokenizers: str | Sequence[str],
    output: PathLike | None = None,
    *,
    lexicon: LexiconName | Lexicon = BUILTIN,
    weights: PathLike | None = None,
) -> FertilityResult:
    """Compare the tokens per word of American and British forms. `weights` is a scan's folder."""
    loaded = load_lexicon(lexicon)
    frequencies = None if weights is None else Weights.load(loaded, weights)
    found, frames, digests, unavailable = {}, [], [], {}
    for name in expand_names(as_list(tokenizers)):
        try:
            tokenizer = load_tokenizer(name)
        except InputError as error:
            unavailable[name] = str(error)
            continue
        lengths = form_lengths(tokenizer, loaded)
        found[name] = figures(loaded, lengths, frequencies)
        frames.append(
            pl.DataFrame(lengths)
            .hstack(loaded.frame)
            .select(pl.lit(name).alias("tokenizer"), *SIDES, pl.exclude(SIDES))
        )
        digests.append(f"{name}:{tokenizer.digest}")
    if not found:
        raise InputError(" ".join(unavailable.values()) or "Name at least one tokenizer.")
    summary = {
        "complete": not unavailable,
        "tokenizers": found,
        "unavailable": unavailable,
        "signature": f"version:{__version__}|lexicon:{loaded.signature}|tokenizer:{','.join(digests)}",
    }
    result = FertilityResult(summary, pl.concat(frames))
    with open_run(None if output is None else Store.at(output), "fertility") as folder:
        if folder:
            folder.write_table(PAIRS, result.pairs)
            folder.finish(summary)
    return result


def form_lengths(tokenizer: Tokenizer, lexicon: Lexicon) -> Lengths:
    return {
        f"{context}_{side}": tokenizer.lengths([space + form for form in lexicon.frame[side]]).tolist()
        for context, space in CONTEXTS.items()
        for side in SIDES
    }


def pair_costs(lexicon: Lexicon, lengths: Lengths, context: str, weights: Weights | None) -> pl.DataFrame:
    """Each pair's tokens, what its British form costs extra, and how often the pair occurs (1 without weights)."""
    tokens = {f"{side}_tokens": pl.Series(lengths[f"{context}_{side}"]) for side in SIDES}
    counts = (
        weights.counts
        if weights
        else pl.DataFrame({f"{side}_count": np.full(len(lexicon.pairs), 0.5) for side in SIDES})
    )
    return (
        lexicon.frame.hstack(counts)
        .with_columns(**tokens)
        .with_columns(
            extra=pl.col("bre_tokens") - pl.col("ame_tokens"), uses=pl.col("ame_count") + pl.col("bre_count")
        )
    )


def figures(lexicon: Lexicon, lengths: Lengths, weights: Weights | None) -> dict[str, Any]:
    """One tokenizer's results. Ambiguous pairs are left out, as in a scan."""
    found: dict[str, Any] = {}
    for context in CONTEXTS:
        pairs = pair_costs(lexicon, lengths, context, weights).filter(~pl.col("ambiguous"))
        found[context] = {name: _category(pairs.filter(category=name), weights) for name in CATEGORIES}
        ranked = pairs.filter(pl.col("extra") * pl.col("uses") > 0).sort(
            -pl.col("extra") * pl.col("uses"), "ame_tokens", "bre"
        )
        worst = ranked.unique("bre", keep="first", maintain_order=True).head(WORST)
        found[context]["worst"] = worst.select(*SIDES, "ame_tokens", "bre_tokens").to_dicts()
        found[context]["weighted"] = weights and _weighted(pairs, weights.words)
    return found


def _gap(ame: float | None, bre: float | None) -> dict[str, float | None]:
    return {"ame": ame, "bre": bre, "gap": (bre - ame) / ame if ame and bre is not None else None}


def _category(pairs: pl.DataFrame, weights: Weights | None) -> dict[str, Any]:
    tokens = {side: pairs[f"{side}_tokens"].to_numpy() for side in SIDES}
    return {
        **_gap(*(float(counts.mean()) if len(counts) else None for counts in tokens.values())),
        "wilcoxon_p": wilcoxon_p(pairs["extra"].to_numpy()),
        "pairs": len(pairs),
        "granularity": {
            side: dict(
                zip(("1", "2", "3+"), np.bincount(counts.clip(1, 3), minlength=4)[1:].tolist(), strict=True)
            )
            for side, counts in tokens.items()
        },
        "weighted": weights and _weighted(pairs, weights.words),
    }


def _weighted(pairs: pl.DataFrame, words: int) -> dict[str, Any]:
    """The extra tokens if every pair took its British form and not its American one, and those paid as it stands."""
    uses, extra = pairs["uses"].to_numpy(), pairs["extra"].to_numpy()
    means = (
        float(uses @ pairs[f"{side}_tokens"].to_numpy() / uses.sum()) if uses.any() else None
        for side in SIDES
    )
    return {
        **_gap(*means),
        "extra_tokens_per_million_words": float(uses @ extra) * 1e6 / words if words else None,
        "paid_tokens_per_million_words": float(pairs["bre_count"].to_numpy() @ extra) * 1e6 / words
        if words
        else None,
    }
