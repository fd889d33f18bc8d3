"""`reference evaluate`: how well a reference labels text whose variety is known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.units import Unit
from audit.dialign.choice import ScorerOptions, ScoringOptions, choose_scorer, layouts_of
from audit.dialign.scorer import LABELS, Scorer
from audit.engine.labels import Labelled
from audit.engine.options import fields_for, open_corpus
from audit.engine.plan import make_plan
from audit.engine.process import Counts, Measure
from audit.engine.run import execute
from audit.errors import InputError
from audit.simd import Floats, Ints
from audit.version import __version__

BINS = 10
_SCALE = 10**9
_TRUTH = {
    **dict.fromkeys(["ame", "us", "en-us", "en_us", "american"], 0),
    **dict.fromkeys(["bre", "uk", "gb", "en-gb", "en_gb", "british"], 1),
}


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, Any]  # what --json prints


def tally(labelled: Labelled, truth: Ints) -> dict[str, Any]:
    """Additive counts over the rows whose truth is 0 (AmE) or 1 (BrE)."""
    known, columns = truth < 2, labelled.columns
    leanings = {
        "p_ame": columns["p_ame"] - 0.5,
        "dialign": columns["dialign"] - 0.5,
        "spelling": columns["ame_hits"] - columns["bre_hits"],
    }
    calls = {name: np.where(lean > 0, 0, np.where(lean < 0, 1, 2)) for name, lean in leanings.items()}
    sums = {
        name: np.bincount((truth * 3 + call)[known], minlength=6).reshape(2, 3)
        for name, call in (calls | {"label": labelled.codes}).items()
    }
    defined = known & ~np.isnan(columns["p_ame"])
    p_ame = columns["p_ame"][defined]
    cells = truth[defined] * BINS + np.minimum(p_ame * BINS, BINS - 1).astype(np.int64)
    parts = (
        np.ones(len(cells)),
        np.round(p_ame * _SCALE),
        np.round((1 - truth[defined] - p_ame) ** 2 * _SCALE),
    )
    sums["bins"] = np.array([np.bincount(cells, part, 2 * BINS).reshape(2, BINS) for part in parts]).astype(
        np.int64
    )
    return sums


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _classification(confusion: Ints) -> dict[str, Any]:
    """AmE is the positive class, as in the paper. A text with no call counts as wrong, except in `when_decided`."""
    (true_ame, _, _), (false_ame, true_bre, _) = confusion.tolist()
    totals, decided = confusion.sum(axis=1), confusion[:, :2].sum()
    return {
        "accuracy": _ratio(true_ame + true_bre, totals.sum()),
        "balanced_accuracy": float(np.mean(confusion.diagonal()[totals > 0] / totals[totals > 0])),
        "precision": _ratio(true_ame, true_ame + false_ame),
        "recall": _ratio(true_ame, totals[0]),
        "f1": _ratio(2 * true_ame, true_ame + false_ame + totals[0]),
        "coverage": _ratio(decided, totals.sum()),
        "when_decided": _ratio(true_ame + true_bre, decided),
        "confusion": {
            LABELS[side]: dict(zip(LABELS, confusion[side].tolist(), strict=True)) for side in (0, 1)
        },
    }


def _calibration(bins: Ints) -> dict[str, Any] | None:
    """With both varieties weighted alike, since that is the prior that p_ame assumes."""
    if not bins[0].sum(axis=1).all():
        return None
    weighted: Floats = bins / bins[0].sum(axis=1, keepdims=True) / 2
    mass, predicted, errors = weighted.sum(axis=1)
    rows = [
        {
            "texts": int(bins[0, :, at].sum()),
            "p_ame": predicted[at] / _SCALE / mass[at],
            "american": weighted[0, 0, at] / mass[at],
        }
        for at in np.flatnonzero(mass)
    ]
    error = np.abs(predicted / _SCALE - weighted[0, 0]).sum()
    return {"brier": float(errors.sum() / _SCALE), "expected_error": float(error), "bins": rows}


def metrics(sums: Mapping[str, Ints]) -> dict[str, Any]:
    names = [
        name for name in ("label", "p_ame", "dialign", "spelling") if name != "p_ame" or sums["bins"].any()
    ]
    return {
        "texts": int(sums["label"].sum()),
        "methods": {name: _classification(sums[name]) for name in names},
        "calibration": _calibration(sums["bins"]),
    }


@dataclass(frozen=True)
class _EvaluateMeasure(Measure):
    scorer: Scorer

    def prepare(self) -> None:
        self.scorer.prepare()

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts = Counts()
        for batch in batches:
            written = pl.Series(batch.columns[self.fields.extra[0]]).str.strip_chars().str.to_lowercase()
            truth = written.replace_strict(_TRUTH, default=2, return_dtype=pl.Int64).to_numpy()
            counts.add(tally(self.scorer.label(batch), np.where(batch.is_document, truth, 2)))
        return counts


def reference_evaluate(
    sources: Any, *, label_field: str = "label", **options: Unpack[ScoringOptions]
) -> Evaluation:
    """Compare labels and scores with a field that holds AmE or BrE. Documents with another value are counted apart."""
    corpus = open_corpus(sources, options, None, ScorerOptions)
    scorer, totals = choose_scorer(options, layouts_of(corpus, options)), Counts()
    measure = _EvaluateMeasure(fields_for(options, [label_field]), scorer)
    plan = make_plan("reference evaluate", corpus, measure, split_bytes=options.get("split_bytes"))
    ledger, _ = execute(plan, measure, lambda _, counts: totals.add(counts.sums), options)
    if not np.any(totals.sums.get("label", 0)):
        found = ", ".join(ledger.field_names)
        raise InputError(
            f'No document has AmE or BrE in "{label_field}". Records have: {found}. Pass --label-field.'
        )
    found_metrics = metrics(totals.sums)
    unlabelled = ledger.summary["documents"] - found_metrics["texts"]
    signature = f"version:{__version__}|{scorer.signature}"
    return Evaluation({**ledger.summary, **found_metrics, "unlabelled": unlabelled, "signature": signature})
