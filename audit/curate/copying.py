"""The pass that writes a selection of a corpus, and accounts for it in a manifest."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from audit.corpus.batch import URL, Batch
from audit.corpus.domains import key_values
from audit.corpus.listing import is_url, public
from audit.corpus.sources import Corpus
from audit.corpus.store import Store
from audit.corpus.units import Unit
from audit.corpus.writers import Shard, output_names
from audit.curate.labellers import Labels
from audit.engine.folder import RunWriter
from audit.engine.labels import Labelled, Labeller
from audit.engine.options import CorpusOptions, PathLike, fields_for
from audit.engine.plan import make_plan
from audit.engine.process import Counts, Measure
from audit.engine.rows import places
from audit.engine.run import execute
from audit.engine.spill import sum_by
from audit.errors import InputError
from audit.simd import Ints
from audit.version import __version__

DATA, REST, REJECTED, KEEP_LIST = OUTPUTS = ("data", "rest", "rejected", "keep")
LENGTHS = (100, 1000, 10_000)
DOMAINS = 15


class Selector(Protocol):
    @property
    def settings(self) -> Mapping[str, Any]: ...

    @property
    def extra(self) -> tuple[str, ...]: ...

    def copies(self, batch: Batch, labelled: Labelled) -> Ints:
        """How many times to write each record."""


@dataclass(frozen=True)
class Curated:
    summary: dict[str, Any]  # the manifest, which --json prints

    @property
    def complete(self) -> bool:
        return bool(self.summary["complete"])

    @property
    def labels(self) -> pl.DataFrame:
        """Documents and words for each label, before and after."""
        stages = [stage for stage in ("before", "after") if stage in self.summary]
        return pl.DataFrame(
            {"stage": stage, "label": label, **row}
            for stage in stages
            for label, row in self.summary[stage].items()
        )


def output_store(output: PathLike, sources: Any, corpus: Corpus, options: CorpusOptions) -> Store:
    """The folder to write to, unless writing there could change the input or be read as input later."""
    store = Store.at(output, options.get("storage_options"))
    target = str(store.local.resolve() if store.local else store) + "/"
    given = sources if isinstance(sources, list | tuple) else [sources]
    names = [os.fspath(source) for source in given] if corpus.sources != ["<memory>"] else []
    roots = [
        public(name).rstrip("/") if is_url(name) else os.path.realpath(os.path.expanduser(name))
        for name in names
    ]
    if any(target.startswith(f"{root}/") for root in roots) or any(
        file.uri.startswith(target) for file in corpus.files
    ):
        raise InputError(f"{store} is inside an input, or holds one. Choose a folder apart from the corpus.")
    return store


@dataclass(frozen=True)
class _CopyMeasure(Measure):
    labeller: Labeller
    selector: Selector
    store: Store
    names: Mapping[tuple[str, int], str]
    rest: bool
    keep_list: bool

    @property
    def settings(self) -> Mapping[str, Any]:
        return {
            "labeller": self.labeller.signature,
            "rest": self.rest,
            "keep_list": self.keep_list,
            **self.selector.settings,
        }

    def identity(self, unit: Unit) -> Any:
        return (
            self.names[unit.file.uri, unit.start],
            unit.first_row,
            unit.file.relative,
            self.keep_list and unit.file.name,
        )

    def prepare(self) -> None:
        self.labeller.prepare()

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, name, codec, domains = Counts(), self.names[unit.file.uri, unit.start], unit.file.codec, []
        targets = [
            (f"{KEEP_LIST}/{name}.parquet", None) if self.keep_list else (f"{DATA}/{name}", codec),
            (f"{REST}/{name}", codec),
            (f"{REJECTED}/{name}.rejected", None),
        ]
        with contextlib.ExitStack() as opened:
            kept, rest, rejected = (
                opened.enter_context(Shard(self.store, *target, counts.outputs)) for target in targets
            )
            for batch in batches:
                labelled = self.labeller.label(batch)
                copies = self.selector.copies(batch, labelled) * ~batch.is_rejected
                dropped = (copies == 0) & ~batch.is_rejected
                if self.keep_list:
                    kept.extend(places(unit, batch).with_columns(copies=copies).filter(copies > 0).to_arrow())
                else:
                    kept.copy(batch, np.repeat(np.arange(len(batch)), copies))
                if self.rest:
                    rest.copy(batch, np.flatnonzero(dropped))
                rejected.copy(batch, np.flatnonzero(batch.is_rejected))
                counts.add(
                    {"kept": np.count_nonzero(copies), "dropped": dropped.sum(), "written": copies.sum()}
                )
                stages = {"before": batch.is_document.astype(np.int64), "after": copies * batch.is_document}
                counts.add({stage: self._shape(labelled, weights) for stage, weights in stages.items()})
                if URL in batch.columns and batch.columns[URL].null_count < len(batch):
                    domains.append(
                        sum_by("value", [pl.DataFrame(stages).with_columns(key_values(batch, "tld"))])
                    )
        counts.tables = {"tld": sum_by("value", domains)} if domains else {}
        return counts

    def _shape(self, labelled: Labelled, weights: Ints) -> Ints:
        """Documents and words, by label and by length."""
        shape = len(self.labeller.labels), len(LENGTHS) + 1
        cells = labelled.codes * shape[1] + np.searchsorted(LENGTHS, labelled.words, "right")
        sums = [
            np.bincount(cells, amounts, shape[0] * shape[1]).reshape(shape)
            for amounts in (weights, weights * labelled.words)
        ]
        return np.array(sums, np.int64)


def write_selection(
    corpus: Corpus,
    labels: Labels,
    selector: Selector,
    folder: RunWriter,
    options: CorpusOptions,
    *,
    rest: bool = False,
    keep_list: bool = False,
    about: Mapping[str, Any] | None = None,
) -> Curated:
    labeller, totals = labels.labeller, Counts()
    totals.add(
        {stage: np.zeros((2, len(labeller.labels), len(LENGTHS) + 1)) for stage in ("before", "after")}
    )
    domains = pl.DataFrame(schema={"value": pl.String, "before": pl.Int64, "after": pl.Int64})

    def collect(_: int, counts: Counts) -> None:
        nonlocal domains
        totals.add(counts.sums)
        totals.outputs += counts.outputs
        if counts.tables:
            domains = sum_by("value", [domains, counts.tables["tld"]])

    fields = fields_for(options, [*labels.extra, *selector.extra], whole=rest or not keep_list)
    measure = _CopyMeasure(
        fields, labeller, selector, folder.store, output_names(labels.units), rest, keep_list
    )
    ledger, _ = execute(
        make_plan(folder.command, corpus, measure, units=labels.units),
        measure,
        collect,
        options,
        folder,
        OUTPUTS,
    )
    stages = {stage: totals.sums[stage] for stage in ("before", "after")}
    lengths = [f"{low:,}–{high - 1:,}" for low, high in zip((0, *LENGTHS), LENGTHS, strict=False)] + [
        f"{LENGTHS[-1]:,}+"
    ]
    summary = {
        **ledger.summary,
        "read": ledger.summary["records"],
        **{name: int(totals.sums.get(name, 0)) for name in ("kept", "dropped", "written")},
        **{
            stage: {
                label: dict(zip(("documents", "words"), sums[:, code].sum(axis=1).tolist(), strict=True))
                for code, label in enumerate(labeller.labels)
            }
            for stage, sums in stages.items()
        },
        "lengths": [
            {"value": name, **{stage: int(sums[0, :, at].sum()) for stage, sums in stages.items()}}
            for at, name in enumerate(lengths)
        ],
        "domains": domains.sort(-pl.col("before"), "value").head(DOMAINS).to_dicts(),
        **(about or {}),
        "outputs": sorted(totals.outputs),
        "signature": f"version:{__version__}|{labeller.signature}|{selector.settings['signature']}",
    }
    folder.write_json("manifest.json", summary)
    folder.finish(summary, ledger)
    return Curated(summary)
