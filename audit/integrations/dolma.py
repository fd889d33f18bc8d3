"""Scores as Dolma attributes: a line for each line of each document file, for Dolma's mixer to filter on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.store import Store
from audit.corpus.units import Unit
from audit.corpus.writers import Shard
from audit.dialign.choice import ScorerOptions, ScoringOptions, choose_scorer, layouts_of
from audit.engine.folder import open_run
from audit.engine.labels import Labeller, as_frame, label_shares, label_totals
from audit.engine.options import PathLike, fields_for, open_corpus
from audit.engine.plan import make_plan
from audit.engine.process import Counts, Measure
from audit.engine.run import execute
from audit.errors import InputError
from audit.version import __version__

NAME = "dialect"


@dataclass(frozen=True)
class Attributes:
    summary: dict[str, Any]  # what --json prints


def _name(unit: Unit) -> str:
    _, found, below = unit.file.uri.rpartition("/documents/")
    return f"{NAME}/{below if found else unit.file.relative}"


@dataclass(frozen=True)
class _AttributeMeasure(Measure):
    labeller: Labeller
    store: Store

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"labeller": self.labeller.signature}

    def identity(self, unit: Unit) -> Any:
        return _name(unit)

    def prepare(self) -> None:
        self.labeller.prepare()

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, labels = Counts(), self.labeller.labels
        values = {"p_ame": pl.col("p_ame").fill_null(0.5), "mixed": pl.col("mixed")}
        values |= {label.lower(): pl.col("label") == label for label in labels}
        spans = [
            pl.format('"{}":[[0,{},{}]]', pl.lit(f"{NAME}__{name}"), "length", value.cast(pl.Float64))
            for name, value in values.items()
        ]
        head = pl.struct("id", "source").struct.json_encode().str.strip_suffix("}")
        line = pl.concat_str(
            head, pl.lit(',"attributes":{'), pl.concat_str(spans, separator=","), pl.lit("}}\n")
        )
        with Shard(self.store, _name(unit), unit.file.codec, counts.outputs) as shard:
            for batch in batches:
                labelled = self.labeller.label(batch)
                counts.add(label_totals(labelled, labels, batch, "label"))
                known = {name: pl.Series(column) for name, column in batch.columns.items()}
                frame = as_frame(labelled, labels).with_columns(
                    length=pl.Series(batch.text).str.len_chars(), **known
                )
                shard.write(frame.select(line.str.join()).item().encode())
        return counts


def dolma_attributes(sources: Any, output: PathLike, **options: Unpack[ScoringOptions]) -> Attributes:
    """Write the attribute set `dialect` under `output`, which is a Dolma dataset's attributes folder."""
    corpus = open_corpus(sources, options, output, ScorerOptions)
    units = [Unit(file, 0, file.size) for file in corpus.files]
    if any(file.format != "jsonl" for file in corpus.files) or len(set(map(_name, units))) < len(units):
        raise InputError("Dolma attributes need the JSONL files of one documents folder.")
    scorer, totals = choose_scorer(options, layouts_of(corpus, options)), Counts()
    store = Store.at(output, options.get("storage_options"))
    measure = _AttributeMeasure(fields_for(options, ["id", "source"]), scorer, store)
    with open_run(store, "score --dolma") as folder:
        assert folder
        plan = make_plan(folder.command, corpus, measure, units=units)
        ledger, _ = execute(plan, measure, lambda _, counts: totals.add(counts.sums), options, folder, [NAME])
        signature = f"version:{__version__}|{scorer.signature}"
        summary = {
            **ledger.summary,
            **label_shares(totals.sums, scorer.labels, "label"),
            "signature": signature,
        }
        folder.finish(summary, ledger)
    return Attributes(summary)
