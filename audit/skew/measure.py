"""What a scan counts in each unit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.domains import key_values
from audit.corpus.units import Unit
from audit.engine.labels import Labeller, label_columns
from audit.engine.process import Counts, Measure
from audit.lexicon.pairs import Lexicon
from audit.simd import Bits
from audit.skew.breakdown import UnitGroups
from audit.skew.strata import membership, strata, tally
from audit.tokenizer.counting import TokenCounter
from audit.tokenizer.fairness import form_lengths
from audit.tokenizer.loading import Tokenizer


@dataclass(frozen=True)
class ScanMeasure(Measure):
    lexicon: Lexicon
    by: tuple[str, ...]
    tokenizers: Mapping[str, Tokenizer] = field(default_factory=dict)
    labellers: Mapping[str, Labeller] = field(default_factory=dict)  # by their key in the summary

    @property
    def settings(self) -> Mapping[str, Any]:
        """These also hold what the results are worked out from, so that a merge needs nothing but run folders."""
        return {
            "lexicon": {"name": self.lexicon.name, "pairs": self.lexicon.pairs},
            "by": self.by,
            "labellers": {
                name: {"signature": one.signature, "labels": one.labels}
                for name, one in self.labellers.items()
            },
            "tokenizers": {
                name: {"digest": tokenizer.digest, "lengths": form_lengths(tokenizer, self.lexicon)}
                for name, tokenizer in self.tokenizers.items()
            },
        }

    @cached_property
    def _membership(self) -> Bits:
        return membership(self.lexicon)

    @cached_property
    def _counter(self) -> TokenCounter:
        return TokenCounter(self.tokenizers)

    def prepare(self) -> None:
        _ = self.lexicon.matcher, self._membership, self._counter
        for labeller in self.labellers.values():
            labeller.prepare()

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, groups = Counts(), {key: UnitGroups() for key in self.by}
        for batch in batches:
            hits, words = self.lexicon.matcher.find(*batch.layout)
            forms, moments, sides = tally(hits, self._membership, len(strata(self.lexicon)), len(batch))
            columns = {"words": words} | {
                f"tokens.{name}": tokens for name, tokens in self._counter.count(batch).items()
            }
            for name, labeller in self.labellers.items():
                columns |= label_columns(labeller.label(batch), labeller.labels, batch, name)
            counts.add(
                {"forms": forms, "moments": moments}
                | {name: values.sum() for name, values in columns.items()}
            )
            if groups:
                frame = pl.DataFrame({"ame_count": sides[0], "bre_count": sides[1], **columns})
                for key, group in groups.items():
                    group.add(frame.with_columns(key_values(batch, key)).filter(batch.is_document))
        for key, group in groups.items():
            group.save(key, counts)
        return counts
