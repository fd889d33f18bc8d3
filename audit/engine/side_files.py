"""Labels for every record, in Parquet files beside a corpus that never changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.sources import Corpus
from audit.corpus.store import Store
from audit.corpus.units import Unit
from audit.corpus.writers import Shard
from audit.engine.cluster import connected
from audit.engine.folder import open_run
from audit.engine.labels import Labelled, Labeller, as_frame, label_shares, label_totals
from audit.engine.options import CorpusOptions, PathLike, fields_for
from audit.engine.plan import make_plan, source_key
from audit.engine.process import Counts, Measure
from audit.engine.rows import numbered, places
from audit.engine.run import execute
from audit.version import __version__

FOLDER, INDEX = "scores", "index.json"


@dataclass(frozen=True)
class Labelling:
    summary: dict[str, Any]  # what --json prints
    _frames: list[pl.DataFrame] = field(repr=False)
    _store: Store | None = field(default=None, repr=False)

    @property
    def complete(self) -> bool:
        return bool(self.summary["complete"])

    @cached_property
    def scores(self) -> pl.DataFrame:
        """A row for each document and each empty record, in input order."""
        store = self._store
        frames = (
            [pl.read_parquet(store.read(name) or b"") for name in store.names(FOLDER)]
            if store
            else self._frames
        )
        return pl.concat(frames) if frames else pl.DataFrame()


def score_names(units: Sequence[Unit]) -> dict[tuple[str, int], str]:
    """Each unit's file, by its URI and start. Name order is input order."""
    return {(unit.file.uri, unit.start): f"{FOLDER}/{index:08}.parquet" for index, unit in enumerate(units)}


def score_rows(batch: Batch, labelled: Labelled, labels: Sequence[str]) -> pl.DataFrame:
    assert batch.unit
    return places(batch.unit, batch).hstack(as_frame(labelled, labels)).filter(~batch.is_rejected)


@dataclass(frozen=True)
class _LabelMeasure(Measure):
    labeller: Labeller
    store: Store | None
    names: Mapping[tuple[str, int], str]

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"labeller": self.labeller.signature}

    def identity(self, unit: Unit) -> Any:
        return self.names[unit.file.uri, unit.start], unit.file.name, unit.first_row

    def prepare(self) -> None:
        self.labeller.prepare()

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts = Counts()
        frames = self._frames(batches, counts)
        if self.store is None:
            counts.tables = {"scores": pl.concat(held)} if (held := list(frames)) else {}
            return counts
        with Shard(self.store, self.names[unit.file.uri, unit.start], None, counts.outputs) as shard:
            for frame in frames:
                shard.extend(frame.to_arrow())
        return counts

    def _frames(self, batches: Iterator[Batch], counts: Counts) -> Iterator[pl.DataFrame]:
        for batch in batches:
            labelled, labels = self.labeller.label(batch), self.labeller.labels
            counts.add(label_totals(labelled, labels, batch, "label"))
            yield score_rows(batch, labelled, labels)


def label_corpus(
    command: str, corpus: Corpus, labeller: Labeller, output: PathLike | None, options: CorpusOptions
) -> Labelling:
    store = None if output is None else Store.at(output, options.get("storage_options"))
    totals, frames, written = Counts(), {}, set()

    def collect(index: int, counts: Counts) -> None:
        totals.add(counts.sums)
        written.update(counts.outputs)
        if counts.tables:
            frames[index] = counts.tables["scores"]

    with open_run(store, command) as folder, connected(options.get("ray")):
        units = numbered(corpus, options)
        names = score_names(units)
        measure = _LabelMeasure(fields_for(options), labeller, store, names)
        plan = make_plan(command, corpus, measure, units=units)
        ledger, books = execute(plan, measure, collect, options, folder, [FOLDER] if store else [])
        summary = {
            **ledger.summary,
            **label_shares(totals.sums, labeller.labels, "label"),
            "signature": f"version:{__version__}|{labeller.signature}",
        }
        if folder:  # what `filter --scores` needs in order to trust these files and to find them
            index = [
                [
                    source_key(unit.file),
                    unit.start,
                    unit.end,
                    unit.first_row,
                    name if name in written else None,
                ]
                for number, (unit, name) in enumerate(zip(units, names.values(), strict=True))
                if number in books.lines
            ]
            folder.write_json(
                INDEX,
                {"fields": plan.outline.settings["fields"], "labeller": labeller.signature, "units": index},
            )
            folder.finish(summary, ledger)
    return Labelling(summary, [frames[index] for index in sorted(frames)], store)
