"""`normalize apply`: a corpus, or one text, in the standard language."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.rewriting import with_texts
from audit.corpus.store import Store
from audit.corpus.units import Unit
from audit.corpus.writers import Shard, output_names
from audit.curate.copying import DATA, REJECTED, output_store
from audit.engine.cluster import connected
from audit.engine.folder import open_run
from audit.engine.options import CorpusOptions, PathLike, fields_for, open_corpus
from audit.engine.plan import make_plan
from audit.engine.process import Counts, Measure
from audit.engine.rows import numbered, places
from audit.engine.run import execute
from audit.errors import InputError
from audit.normalizer.rewriter import Rewriter, load_rewriter
from audit.version import __version__

UNIT_BYTES = 8 << 20  # the model is slow beside reading, so a small unit loses less to a stop
_SLICE_BYTES = 1 << 20


@dataclass(frozen=True)
class Normalized:
    summary: dict[str, Any]  # what --json prints
    texts: pl.DataFrame  # file, row and text, if there is no output folder

    @property
    def complete(self) -> bool:
        return bool(self.summary["complete"])


@dataclass(frozen=True)
class _RewriteMeasure(Measure):
    rewriter: Rewriter
    store: Store | None
    names: Mapping[tuple[str, int], str]

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"normalizer": self.rewriter.saved.digest}

    def identity(self, unit: Unit) -> Any:
        return self.names[unit.file.uri, unit.start]

    def _rewritten(self, batch: Batch, counts: Counts) -> tuple[list[str], dict[int, str]]:
        """Every record's new text, and those that changed by row."""
        old = batch.text.to_pylist()
        new = [text for rows, *_ in batch.slices(_SLICE_BYTES) for text in self.rewriter.rewrite(old[rows])]
        changed = {
            row: new[row] for row in np.flatnonzero(batch.is_document).tolist() if new[row] != old[row]
        }
        counts.add({"changed": len(changed)})
        return new, changed

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, name = Counts(), self.names[unit.file.uri, unit.start]
        if self.store is None:
            frames = [
                places(unit, batch)
                .with_columns(text=pl.Series(self._rewritten(batch, counts)[0], dtype=pl.String))
                .filter(~batch.is_rejected)
                for batch in batches
            ]
            counts.tables = {"texts": pl.concat(frames)} if frames else {}
            return counts
        with (
            Shard(self.store, f"{DATA}/{name}", unit.file.codec, counts.outputs) as data,
            Shard(self.store, f"{REJECTED}/{name}.rejected", None, counts.outputs) as rejected,
        ):
            for batch in batches:
                data.copy(
                    with_texts(batch, self.fields, self._rewritten(batch, counts)[1]),
                    np.flatnonzero(~batch.is_rejected),
                )
                rejected.copy(batch, np.flatnonzero(batch.is_rejected))
        return counts


def normalize_apply(
    model: PathLike,
    sources: Any = None,
    output: PathLike | None = None,
    *,
    text: str | None = None,
    **options: Unpack[CorpusOptions],
) -> Normalized:
    """Rewrite a corpus (see `scan` for what it can be) into output/data in its own format, or else into `result.texts`."""
    if (sources is None) == (text is None):
        raise InputError("Pass either sources or --text.")
    rewriter = load_rewriter(model)
    signature = f"version:{__version__}|normalizer:{rewriter.saved.digest}"
    if text is not None:
        (text,) = rewriter.rewrite([text.encode(errors="replace").decode()])
        return Normalized({"text": text, "signature": signature}, pl.DataFrame({"text": [text]}))
    corpus, totals, frames = open_corpus(sources, options, output), Counts(), {}
    store = None if output is None else output_store(output, sources, corpus, options)

    def collect(index: int, counts: Counts) -> None:
        totals.add(counts.sums)
        totals.outputs += counts.outputs
        frames[index] = counts.tables.get("texts")

    with open_run(store, "normalize apply", exclusive=True) as folder, connected(options.get("ray")):
        units = numbered(corpus, {**options, "split_bytes": options.get("split_bytes") or UNIT_BYTES})
        measure = _RewriteMeasure(
            fields_for(options, whole=bool(store)), rewriter, store, output_names(units)
        )
        plan = make_plan("normalize apply", corpus, measure, units=units)
        ledger, _ = execute(plan, measure, collect, options, folder, [DATA, REJECTED] if store else [])
        summary = {
            **ledger.summary,
            "changed": int(totals.sums.get("changed", 0)),
            "outputs": sorted(totals.outputs),
            "signature": signature,
        }
        if folder:
            folder.finish(summary, ledger)
    held = [frame for _, frame in sorted(frames.items()) if frame is not None]
    return Normalized(summary, pl.concat(held) if held else pl.DataFrame())
