"""Rebalancing's first pass, which adds up weights by rank, and the draw that the second pass repeats."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from audit.corpus.batch import URL, Batch
from audit.corpus.domains import field_for, key_values
from audit.corpus.sources import Corpus
from audit.corpus.store import Store
from audit.corpus.units import Unit
from audit.corpus.writers import Shard
from audit.curate import cutoffs
from audit.curate.cutoffs import BUCKETS
from audit.curate.labellers import (
    Labels,
    SavedLabeller,
)
from audit.engine.folder import open_run
from audit.engine.labels import Labelled, Labeller
from audit.engine.ledger import Ledger
from audit.engine.options import CorpusOptions
from audit.engine.plan import digest, make_plan
from audit.engine.process import Counts, Measure
from audit.engine.run import execute
from audit.engine.side_files import FOLDER, score_rows
from audit.errors import InputError
from audit.simd import Ints
from audit.tokenizer.counting import TokenCounter
from audit.tokenizer.loading import Tokenizer

OTHERS, TARGET, UNCLEAR = range(3)
MAX_STRATA = 1000

Weights = Mapping[str | None, Ints]  # for each stratum: side by bucket


@dataclass(frozen=True)
class Draw:
    """Gives each record its stratum, side and bucket, and keeps it by that cell's cut-off."""

    target: int
    unclear: int
    within: str | None
    seed: int
    signature: str = ""
    cuts: Mapping[str | None, Sequence[int]] = field(default_factory=dict)

    @property
    def settings(self) -> Mapping[str, Any]:
        cuts = digest(sorted(self.cuts.items(), key=str))
        return {
            "target": self.target,
            "within": self.within,
            "seed": self.seed,
            "signature": self.signature,
            "cuts": cuts,
        }

    @property
    def extra(self) -> tuple[str, ...]:
        return (URL, field_for(self.within)) if self.within else (URL,)

    def cells(self, batch: Batch, labelled: Labelled) -> pl.DataFrame:
        assert batch.unit
        sides = np.where(labelled.codes == self.unclear, UNCLEAR, labelled.codes == self.target)
        bucket = cutoffs.buckets(self.seed, batch.unit.file.relative, batch.first_row, len(batch))
        strata = key_values(batch, self.within) if self.within else pl.lit(None, pl.String)
        return pl.DataFrame({"side": sides, "bucket": bucket}).select(strata.alias("value"), "side", "bucket")

    def copies(self, batch: Batch, labelled: Labelled) -> Ints:
        copies = np.zeros(len(batch), np.int64)
        for (stratum,), rows in self.cells(batch, labelled).with_row_index().group_by("value"):
            cut = np.array(self.cuts.get(stratum, (0, 0, 0)))[rows["side"].to_numpy()]
            copies[rows["index"].to_numpy()] = cutoffs.copies(rows["bucket"].to_numpy(), cut)
        return copies


@dataclass(frozen=True)
class WeighMeasure(Measure):
    labeller: Labeller
    draw: Draw
    by: str
    tokenizer: Tokenizer | None
    store: Store | None  # for labels that are slow to work out, so that the second pass can read them
    names: Mapping[tuple[str, int], str]

    @property
    def settings(self) -> Mapping[str, Any]:
        return {
            "labeller": self.labeller.signature,
            "by": [self.by, self.tokenizer and self.tokenizer.digest],
            **self.draw.settings,
        }

    def identity(self, unit: Unit) -> Any:
        return unit.first_row, unit.file.relative, self.store and self.names[unit.file.uri, unit.start]

    @cached_property
    def _counter(self) -> TokenCounter:
        return TokenCounter({"tokens": self.tokenizer} if self.tokenizer else {})

    def prepare(self) -> None:
        self.labeller.prepare()
        _ = self._counter

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts = Counts()
        with (
            Shard(self.store, self.names[unit.file.uri, unit.start], None, counts.outputs)
            if self.store
            else contextlib.nullcontext() as shard
        ):
            counts.tables = self._cells(batches, shard)
        return counts

    def _cells(self, batches: Iterator[Batch], shard: Shard | None) -> dict[str, pl.DataFrame]:
        held: list[pl.DataFrame] = []
        for batch in batches:
            labelled = self.labeller.label(batch)
            if shard:
                shard.extend(score_rows(batch, labelled, self.labeller.labels).to_arrow())
            amounts = {
                "documents": batch.is_document.astype(np.int64),
                "words": labelled.words,
                **self._counter.count(batch),
            }
            cells = (
                self.draw.cells(batch, labelled)
                .with_columns(weight=amounts[self.by])
                .filter(~batch.is_rejected)
            )
            held = [pl.concat([*held, cells]).group_by("value", "side", "bucket").sum()]
            _limit_strata(held[0]["value"].n_unique(), self.draw.within)
        return {"cells": held[0]} if held else {}


def _limit_strata(count: int, within: str | None) -> None:
    if count > MAX_STRATA:
        raise InputError(f'--within "{within}" has over {MAX_STRATA:,} values, which is the limit.')


def weigh(
    corpus: Corpus, labels: Labels, measure: WeighMeasure, store: Store | None, options: CorpusOptions
) -> tuple[Weights, Ledger, Labels]:
    """Also the labels for the second pass."""
    written: set[str] = set()
    weights: dict[str | None, Ints] = defaultdict(lambda: np.zeros((3, BUCKETS), np.int64))

    def collect(_: int, counts: Counts) -> None:
        written.update(counts.outputs)
        for (stratum,), cells in counts.tables["cells"].group_by("value") if counts.tables else ():
            weights[stratum][cells["side"].to_numpy(), cells["bucket"].to_numpy()] += cells[
                "weight"
            ].to_numpy()
        _limit_strata(len(weights), measure.draw.within)

    with open_run(store, "rebalance weights") as folder:
        ledger, _ = execute(
            make_plan("weights", corpus, measure, units=labels.units),
            measure,
            collect,
            options,
            folder,
            [FOLDER] if measure.store else [],
        )
    if measure.draw.within and list(weights) == [None]:
        raise InputError(
            f'No document has a field "{measure.draw.within}". Records have: {", ".join(ledger.field_names)}.'
        )
    if measure.store:
        files = {key: name if name in written else None for key, name in measure.names.items()}
        saved = SavedLabeller(measure.store, labels.labeller.labels, labels.labeller.signature, files)
        labels = Labels(saved, (), labels.units)
    return dict(sorted(weights.items(), key=lambda item: str(item[0]))), ledger, labels
