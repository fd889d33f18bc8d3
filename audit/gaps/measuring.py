"""`gap`: which varieties a translation or speech system fails."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from audit.corpus.store import Store
from audit.engine.findings import Findings
from audit.engine.folder import SUMMARY, open_run
from audit.engine.journal import Journal
from audit.engine.options import PathLike, Progress, as_list
from audit.errors import InputError
from audit.gaps import metrics as kinds
from audit.gaps.comparison import check_resampling, compare
from audit.gaps.correlates import correlate, load_factors
from audit.gaps.metrics import Metric
from audit.gaps.producing import System, check_batching, produce
from audit.gaps.segments import Files, aligned_segments, load_segments
from audit.generation.client import Server
from audit.tables import find_name
from audit.version import __version__

INPUTS = {"mt": "source", "asr": "audio"}


def score_segments(
    segments: pl.DataFrame,
    task: str,
    standard: str | None,
    *,
    resamples: int = 0,
    seed: int = 0,
    tokenize: str | None = None,
    normalize: bool = True,
    embeddings: bool = False,
) -> dict[str, Any]:
    rows, signatures = [], dict[str, str]()
    semantic = {"similarity": kinds.embedding_similarity()} if embeddings else {}
    for (_, direction), part in segments.group_by("system", "direction", maintain_order=True):
        metrics: dict[str, Metric]
        if task == "mt":
            metrics = {
                "bleu": kinds.bleu(tokenize or kinds.bleu_tokenizer(part["reference"].to_list())),
                "chrf_pp": kinds.chrf(),
            }
        else:
            metrics = {name: kinds.error_rate(name, normalize) for name in kinds.ERROR_RATES}
        metrics |= semantic
        blank = dict.fromkeys(["bleu", "chrf_pp", *kinds.ERROR_RATES])
        rows += [
            row | {key: None for key in blank if key not in row}
            for row in compare(part, metrics, standard, resamples, seed)
        ]
        signatures |= {
            f"{name} {direction or ''}".strip(): metric.signature for name, metric in metrics.items()
        }
    return {"task": task, "metrics": list(metrics), "rows": rows, "signatures": signatures}


def gap(
    table: Any = None,
    output: PathLike | None = None,
    *,
    task: str,
    references: Files | None = None,
    hypotheses: Files | None = None,
    inputs: Files | None = None,
    standard: str | None = None,
    factors: PathLike | Sequence[PathLike] = (),
    resamples: int = 1000,
    seed: int = 0,
    tokenize: str | None = None,
    normalize: bool = True,
    embeddings: bool = False,
    models: str | Sequence[str] = (),
    prompt: str | None = None,
    language: str | None = None,
    source_language: str | None = None,
    batch_size: int = 16,
    endpoint: str | None = None,
    concurrency: int = Server.concurrency,
    key_variable: str = Server.key_variable,
    progress: Progress | None = None,
) -> Findings:
    """Score each system and variety against the standard, from a table or from line-aligned files.

    With `models`, the hypotheses are made first: by Hugging Face models, or at a chat `endpoint`.
    """
    task, names = find_name(task, list(INPUTS), "a task"), as_list(models)
    needed = INPUTS[task] if names else "hypothesis"
    if (table is None) == (references is None):
        raise InputError("Pass either a table, or line-aligned files with --ref.")
    check_resampling(resamples, seed)
    check_batching(batch_size, concurrency)
    segments = (
        load_segments(table, [needed])
        if references is None
        else aligned_segments(references, hypotheses, inputs)
    )
    if needed not in segments.columns or (names and segments["system"].n_unique() > 1):
        raise InputError(
            "Pass --hyp, or else --model with one set of inputs (--src, or a table's source or audio column)."
        )
    if standard is not None:
        find_name(standard, segments["variety"].unique(maintain_order=True).to_list(), "a variety here")
    countries = (
        segments.select(pl.col("variety", "country").str.to_lowercase()).rows()
        if "country" in segments.columns
        else []
    )
    facts = load_factors(as_list(factors), dict(countries))
    with open_run(store := None if output is None else Store.at(output), "gap") as folder:
        if folder:
            folder.store.remove(SUMMARY)
        if names:
            journal, server = (
                Journal.within(store, "answers.jsonl"),
                endpoint and Server(endpoint, concurrency, key_variable=key_variable),
            )
            systems = [
                System(task, name, prompt, language, source_language, server or None, batch_size)
                for name in names
            ]
            made = {
                system.model: pl.Series(produce(system, segments, journal, progress)) for system in systems
            }
            segments = pl.concat(
                [segments.with_columns(system=pl.lit(name), hypothesis=texts) for name, texts in made.items()]
            )
        summary = score_segments(
            segments,
            task,
            standard,
            resamples=resamples,
            seed=seed,
            tokenize=tokenize,
            normalize=normalize,
            embeddings=embeddings,
        )
        summary |= {
            "complete": True,
            "correlates": correlate(summary["rows"], facts, summary["metrics"][0]) if facts else [],
            "signature": f"version:{__version__}|resamples:{resamples}|seed:{seed}|standard:{standard or 'best'}",
        }
        if folder:
            folder.write_table("answers.parquet", segments.drop("place"))
            folder.finish(summary)
    return Findings(summary)
