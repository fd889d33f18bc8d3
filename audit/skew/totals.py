"""From the saved counts of units to the scan's tables and statistics."""

from typing import Any

import numpy as np
import polars as pl

from audit.engine.labels import label_shares
from audit.engine.plan import Outline
from audit.engine.process import Counts
from audit.lexicon.groups import CATEGORIES
from audit.lexicon.pairs import Lexicon, Pair
from audit.skew import breakdown
from audit.skew.strata import OVERALL, strata
from audit.stats.shares import Moments, share_interval
from audit.stats.wilcoxon import wilcoxon_p
from audit.tokenizer import fairness

DRIVERS = 10


class Totals:
    """Adds up units. All that it needs to know is in the outline, so it also serves a merge."""

    def __init__(self, outline: Outline, lexicon: Lexicon | None = None) -> None:
        saved = outline.settings["lexicon"]
        self.outline = outline
        self.lexicon = lexicon or Lexicon(saved["name"], tuple(Pair(*pair) for pair in saved["pairs"]))
        self.strata = strata(self.lexicon)
        self.counts = Counts()
        self.counts.add({"forms": np.zeros(len(self.lexicon.forms)), "words": 0})
        self._moments = np.zeros((len(self.strata), len(Moments._fields)), object)  # squares can pass 2^63
        self._between_units = [Moments()] * len(self.strata)
        self.groups = {key: breakdown.new_sums() for key in outline.settings["by"]}

    def add(self, _: int, counts: Counts) -> None:
        moments = counts.sums.pop("moments", np.zeros(self._moments.shape, np.int64))
        self._moments += moments
        self.counts.add(counts.sums)
        for key, table in counts.tables.items():
            self.groups[key].add(table)
        if self.outline.sample:
            sides = moments[:, 1:3].tolist()
            self._between_units = [
                sums.plus(*side) for sums, side in zip(self._between_units, sides, strict=True)
            ]

    def total(self, name: str) -> int:
        return int(self.counts.sums.get(name, 0))

    def pairs(self) -> pl.DataFrame:
        found = self.counts.sums["forms"][self.lexicon.pair_forms]
        counts = {"ame_count": found[:, 0], "bre_count": found[:, 1]}
        return self.lexicon.frame.with_columns(**counts).select(pl.exclude("ambiguous"), "ambiguous")

    def figures(self, name: str | None) -> dict[str, Any]:
        """The paper's mean of pairs and test, and the pooled share, for one stratum."""
        stratum = self.strata.index(name)
        ame, bre = self.counts.sums["forms"][self.lexicon.pair_forms[self.lexicon.headline(name)]].T
        seen = ame + bre > 0
        moments = Moments(*map(int, self._moments[stratum]))
        if self.is_sampled:
            interval = share_interval(self._between_units[stratum], self.outline.corpus_units)
        else:
            interval = share_interval(moments)
        return {
            "ame_count": moments.a,
            "bre_count": moments.b,
            "ame_mean": float(np.mean(ame[seen] / (ame + bre)[seen])) if seen.any() else None,
            "ame_pooled": moments.share,
            "ame_pooled_interval": interval and list(interval),
            "wilcoxon_p": wilcoxon_p((ame - bre)[seen]),
            "pairs": len(ame),
            "pairs_seen": int(seen.sum()),
            "documents": moments.n,
        }

    @property
    def is_sampled(self) -> bool:
        return len(self.outline.steps) < self.outline.corpus_units

    def skew(self) -> dict[str, Any]:
        return {
            "skew": {category: self.figures(category) for category in CATEGORIES},
            "overall": self.figures(OVERALL),
            "groups": {group: self.figures(group) for group in self.lexicon.groups},
            "ambiguous": self._left_out(),
            "drivers": {
                side: drivers(self.pairs(), side).head(DRIVERS).to_dicts() for side in ("ame", "bre")
            },
        }

    def tokens(self) -> dict[str, Any]:
        """Token counts, and each tokenizer's fertility with this corpus for weights."""
        saved, words = self.outline.settings["tokenizers"], self.total("words")
        counts = {name: self.total(f"tokens.{name}") for name in saved}
        weights = fairness.Weights.of(self.lexicon, self.pairs(), words) if saved else None
        return {
            "tokens": counts,
            "tokens_per_word": {name: count / words if words else None for name, count in counts.items()},
            "fertility": {
                name: fairness.figures(self.lexicon, saved[name]["lengths"], weights) for name in saved
            },
        }

    def labels(self) -> dict[str, Any]:
        saved = self.outline.settings["labellers"]
        return {name: label_shares(self.counts.sums, about["labels"], name) for name, about in saved.items()}

    def _left_out(self) -> dict[str, Any]:
        """Hits on forms that belong to ambiguous pairs only."""
        forms = self.counts.sums["forms"]
        hits = int(forms[~self.lexicon.sides(self.lexicon.headline()).any(axis=1)].sum())
        return {"hits": hits, "share_of_hits": hits / int(forms.sum()) if forms.any() else None}


def drivers(pairs: pl.DataFrame, side: str) -> pl.DataFrame:
    """The unambiguous pairs that give one variety most of its hits."""
    count = f"{side}_count"
    found = pairs.filter(~pl.col("ambiguous"), pl.col(count) > 0).sort(
        [count, "ame", "bre"], descending=[True, False, False]
    )
    return found.unique(side, keep="first", maintain_order=True).select(
        "ame", "bre", "category", "ame_count", "bre_count"
    )
