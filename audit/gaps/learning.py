"""`curve`: does fine-tuning on more dialect data, or on another make-up of it, close the gap? (section 7 of the paper)"""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from audit.corpus.store import Store
from audit.engine.findings import Findings
from audit.engine.folder import SUMMARY, open_run
from audit.engine.journal import Journal
from audit.engine.options import PathLike, Progress, as_list
from audit.engine.plan import digest
from audit.errors import InputError
from audit.gaps.measuring import INPUTS, score_segments
from audit.gaps.producing import System, run_model
from audit.gaps.segments import load_segments
from audit.gaps.systems import Transcriber, Translator
from audit.tables import find_name
from audit.training.pretrained import libraries
from audit.version import __version__

AS_IT_IS = "all"


def _shares(mix: str, varieties: list[str]) -> dict[str, float]:
    """From "nds=0.7,deu=0.3", or from one variety's name."""
    try:
        parts = {
            name: float(share or 1) for name, _, share in (part.partition("=") for part in mix.split(","))
        }
    except ValueError:
        parts = {}
    if not parts or not all(0 < share < np.inf for share in parts.values()):
        raise InputError(f'--mix is "{mix}". Write VARIETY=SHARE,VARIETY=SHARE.')
    return {
        find_name(name, varieties, "a training variety"): share / sum(parts.values())
        for name, share in parts.items()
    }


def _subset(train: pl.DataFrame, mix: str, size: int, number: int) -> pl.DataFrame:
    """A larger subset with the same number holds the smaller ones."""
    shuffled = train[np.random.default_rng(number).permutation(len(train))]
    wanted = {AS_IT_IS: size}
    if mix != AS_IT_IS:
        shares = _shares(mix, train["variety"].unique(maintain_order=True).to_list())
        wanted = dict(
            zip(
                shares,
                np.diff(np.round(np.cumsum([0, *shares.values()]) * size)).astype(int).tolist(),
                strict=True,
            )
        )
    parts = [
        (shuffled if mix == AS_IT_IS else shuffled.filter(variety=name)).head(count)
        for name, count in wanted.items()
    ]
    for (name, count), part in zip(wanted.items(), parts, strict=True):
        if len(part) < count:
            raise InputError(
                f"Size {size:,} takes {count:,} training rows of {name}, and there are {len(part):,}."
            )
    return pl.concat(parts)


def _fine_tune(
    model: Translator | Transcriber, examples: list[dict[str, str]], seed: int, settings: Mapping[str, Any]
) -> None:
    _, transformers = libraries()
    with tempfile.TemporaryDirectory() as scratch:
        quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True}
        trainer = transformers.Trainer(
            model.model,
            transformers.TrainingArguments(
                scratch,
                seed=seed,
                remove_unused_columns=False,
                dataloader_pin_memory=False,
                **quiet,
                **settings,
            ),
            lambda batch: model.training_batch(
                [row["input"] for row in batch], [row["reference"] for row in batch]
            ),
            examples,
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()


def curve(
    train: Any,
    output: PathLike,
    *,
    test: Any,
    task: str,
    model: str,
    standard: str,
    sizes: Sequence[int],
    mixes: str | Sequence[str] = AS_IT_IS,
    subsets: int = 3,
    seeds: int = 3,
    epochs: float = 3,
    learning_rate: float = 1e-4,
    batch_size: int = 16,
    prompt: str | None = None,
    language: str | None = None,
    source_language: str | None = None,
    progress: Progress | None = None,
) -> Findings:
    """Fine-tune `model` for each mix, size, subset and seed, and measure the gap on `test`. A rerun does what is left."""
    if not sizes or min(*sizes, subsets, seeds, batch_size, epochs, learning_rate) <= 0:
        raise InputError(
            "Sizes, --subsets, --seeds, --epochs, --learning-rate and --batch-size must be above 0."
        )
    task = find_name(task, list(INPUTS), "a task")
    system = System(task, model, prompt, language, source_language, None, batch_size)
    pool, held_out = (load_segments(table, [INPUTS[task]]) for table in (train, test))
    if held_out["system"].n_unique() > 1 or held_out["direction"].n_unique() > 1:
        raise InputError("A curve is for one system and one direction. Split the test table.")
    standard = find_name(
        standard, held_out["variety"].unique(maintain_order=True).to_list(), "a test variety"
    )
    unseen = pool.filter(~pl.col(INPUTS[task]).is_in(held_out[INPUTS[task]].implode()))
    grid = list(itertools.product(as_list(mixes) or [AS_IT_IS], sorted(set(sizes)), range(subsets)))
    chosen = {(mix, size, number): _subset(unseen, mix, size, number) for mix, size, number in grid}
    points = [(AS_IT_IS, 0, 0, 0), *((*cell, seed) for cell in grid for seed in range(seeds))]
    settings = {
        "num_train_epochs": epochs,
        "learning_rate": learning_rate,
        "per_device_train_batch_size": batch_size,
    }
    inputs, rows = system.inputs(held_out), []
    with open_run(Store.at(output), "curve") as folder:
        assert folder
        journal = Journal.within(folder.store, "answers.jsonl")
        folder.store.remove(SUMMARY)
        for done, (mix, size, number, seed) in enumerate(points):
            if progress:
                progress(done, len(points), "models")
            subset = chosen.get((mix, size, number), unseen.clear())
            examples = [
                {"input": i, "reference": r}
                for i, r in zip(system.inputs(subset), subset["reference"], strict=True)
            ]
            if (
                key := digest([repr(system), inputs, examples, size and [seed, settings]])
            ) not in journal.records:
                loaded = system.load()
                if examples:
                    _fine_tune(loaded, examples, seed, settings)
                journal.add({"key": key, "texts": run_model(loaded, inputs, batch_size, Journal())})
            scored = score_segments(
                held_out.with_columns(hypothesis=pl.Series(journal.records[key]["texts"])), task, standard
            )
            figures = [
                "variety",
                *(name + ending for name in scored["metrics"] for ending in ("", "_relative")),
            ]
            place = {"mix": mix if size else None, "size": size, "subset": number, "seed": seed}
            rows += [place | {name: row[name] for name in figures} for row in scored["rows"]]
        summary = {
            "complete": True,
            **scored,
            "model": model,
            "standard": standard,
            "rows": rows,
            "training_rows_in_test": len(pool) - len(unseen),
            "signature": f"version:{__version__}|model:{model}|epochs:{epochs:g}|rate:{learning_rate:g}|batch:{batch_size}",
        }
        folder.finish(summary)
    return Findings(summary)
