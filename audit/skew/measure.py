"""What a scan counts in each unit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from audit.corpus.batch import Batch, Fields
from audit.corpus.domains import key_values
from audit.corpus.units import Unit
from audit.engine.process import Counts, Measure
from audit.lexicon.pairs import Lexicon
from audit.simd import Bits
from audit.skew.breakdown import UnitGroups
from audit.skew.strata import membership, strata, tally


@dataclass(frozen=True)
class ScanMeasure(Measure):
    lexicon: Lexicon
    read: Fields
    by: tuple[str, ...]

    @property
    def fields(self) -> Fields:
        return self.read

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"lexicon": {"name": self.lexicon.name, "pairs": self.lexicon.pairs}, "by": self.by}

    @cached_property
    def _membership(self) -> Bits:
        return membership(self.lexicon)

    def prepare(self) -> None:
        _ = self.lexicon.matcher, self._membership

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, groups = Counts(), {key: UnitGroups() for key in self.by}
        for batch in batches:
            hits, words = self.lexicon.matcher.find(*batch.layout)
            forms, moments, sides = tally(hits, self._membership, len(strata(self.lexicon)), len(batch))
            counts.add({"forms": forms, "moments": moments, "words": words.sum()})
            if groups:
                frame = pl.DataFrame({"words": words, "ame_count": sides[0], "bre_count": sides[1]})
                for key, group in groups.items():
                    group.add(frame.with_columns(key_values(batch, key)).filter(batch.is_document))
        for key, group in groups.items():
            group.save(key, counts)
        return counts
