"""`normalize pivot`: is dialect translated better directly, or by way of the standard language?"""

import dataclasses
from typing import Any

import polars as pl

from audit.corpus.store import Store
from audit.engine.findings import Findings
from audit.engine.folder import SUMMARY, open_run
from audit.engine.journal import Journal
from audit.engine.options import PathLike, Progress
from audit.errors import InputError
from audit.frames import read_frame, refuse_blank
from audit.gaps.comparison import check_resampling, compare
from audit.gaps.metrics import BERT, bert_score, chrf, is_unspaced
from audit.gaps.producing import System, check_batching, produce
from audit.gaps.segments import aligned_segments
from audit.generation.client import Server
from audit.normalizer.rewriter import load_rewriter
from audit.version import __version__


def _sentences(table: Any, inputs: PathLike | None, references: PathLike | None) -> pl.DataFrame:
    if (table is None) == (inputs is None) or (inputs is None) != (references is None):
        raise InputError(
            "Pass either a table with a dialect column, or line-aligned files with --src and --ref."
        )
    if inputs is None or references is None:
        frame = read_frame(table, ["dialect"])
    else:
        frame = aligned_segments({"dialect": references}, None, inputs).rename({"source": "dialect"})
    if not (
        present := [
            name for name in ("standard", "reference") if name in frame.columns and (frame[name] != "").any()
        ]
    ):
        raise InputError("The table needs a reference column, or a standard column to make references from.")
    refuse_blank(frame, ["dialect", *present])
    return frame.select("dialect", *present, "place").with_columns(variety=pl.lit("dialect"))


def normalize_pivot(
    model: PathLike,
    table: Any = None,
    output: PathLike | None = None,
    *,
    translator: str,
    inputs: PathLike | None = None,
    references: PathLike | None = None,
    reference_model: str | None = None,
    prompt: str | None = None,
    language: str | None = None,
    source_language: str | None = None,
    batch_size: int = 16,
    endpoint: str | None = None,
    concurrency: int = Server.concurrency,
    key_variable: str = Server.key_variable,
    bertscore: bool = True,
    bert_model: str = BERT,
    resamples: int = 1000,
    seed: int = 0,
    progress: Progress | None = None,
) -> Findings:
    """Translate each dialect sentence as it is and normalized, and test the difference on the same sentences.

    Without references, `reference_model` (by default the translator) makes them from the standard sentences.
    """
    check_resampling(resamples, seed)
    check_batching(batch_size, concurrency)
    sentences, rewriter = _sentences(table, inputs, references), load_rewriter(model)
    server = Server(endpoint, concurrency, key_variable=key_variable) if endpoint else None
    system = System("mt", translator, prompt, language, source_language, server, batch_size)
    maker = None if "reference" in sentences.columns else reference_model or translator
    sentences = sentences.with_columns(normalized=pl.Series(rewriter.rewrite(sentences["dialect"].to_list())))
    routes = {"direct": "dialect", "pivot": "normalized"}
    if "standard" in sentences.columns and maker != translator:
        routes["standard"] = "standard"  # what a perfect normalizer would give
    with open_run(store := None if output is None else Store.at(output), "normalize pivot") as folder:
        if folder:
            folder.store.remove(SUMMARY)
        journal = Journal.within(store, "answers.jsonl")
        if maker:
            made = produce(
                dataclasses.replace(system, model=maker),
                sentences.with_columns(source="standard"),
                journal,
                progress,
            )
            sentences = sentences.with_columns(reference=pl.Series(made))
        numbered = sentences.with_row_index("id").with_columns(system=pl.lit(translator), direction=None)
        segments = pl.concat(
            numbered.with_columns(route=pl.lit(route), source=column) for route, column in routes.items()
        )
        segments = segments.with_columns(hypothesis=pl.Series(produce(system, segments, journal, progress)))
        metrics = {"chrf": chrf(0)} if is_unspaced(sentences["reference"].to_list()) else {"chrf_pp": chrf()}
        metrics |= {"bertscore": bert_score(bert_model)} if bertscore else {}
        summary = {
            "complete": True,
            "metrics": list(metrics),
            "rows": list(compare(segments.with_columns(variety="route"), metrics, "direct", resamples, seed)),
            "references": "model-made" if maker else "given",
            "reference_model": maker,
            "changed": int((sentences["dialect"] != sentences["normalized"]).sum()),
            "signatures": {name: metric.signature for name, metric in metrics.items()},
            "signature": f"version:{__version__}|normalizer:{rewriter.saved.digest}|resamples:{resamples}|seed:{seed}",
        }
        if folder:
            saved = segments.select(
                "id", "route", "source", "hypothesis", "reference", reference_model=pl.lit(maker, pl.String)
            )
            folder.write_table("answers.parquet", saved)
            folder.finish(summary)
    return Findings(summary)
