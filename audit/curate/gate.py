"""`check`: a gate for CI that passes only on enough evidence."""

import heapq
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from audit.corpus.batch import Batch
from audit.corpus.store import Store
from audit.corpus.units import Unit
from audit.dialign.choice import ScorerOptions, ScoringOptions, choose_scorer, layouts_of
from audit.dialign.scorer import LABELS, Scorer
from audit.engine.folder import to_json
from audit.engine.labels import label_shares, label_totals
from audit.engine.options import PathLike, fields_for, open_corpus
from audit.engine.plan import make_plan
from audit.engine.process import Counts, Measure
from audit.engine.run import execute
from audit.errors import InputError
from audit.saved import check_version
from audit.tables import find_name, read_text
from audit.version import __version__

PASSED, FAILED, INCOMPLETE, TOO_LITTLE = 0, 1, 3, 4
OFFENDERS, OFFENDING_WORDS = 10, 8
BASELINE_VERSION = 1


@dataclass(frozen=True)
class Verdict:
    summary: dict[str, Any]  # what --json prints

    @property
    def passed(self) -> bool:
        return bool(self.summary["passed"])

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True)
class _CheckMeasure(Measure):
    scorer: Scorer
    unwanted: int | None
    mixed_offends: bool

    def prepare(self) -> None:
        self.scorer.prepare()

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, line = Counts(), 0
        for batch in batches:
            reading = words, markers = self.scorer.read(*batch.layout)
            labelled, _ = self.scorer.judge(reading)
            counts.add(label_totals(labelled, LABELS, batch, "label"))
            wrong = (
                np.ones(len(markers.marker), np.bool_)
                if self.unwanted is None
                else markers.marker % 2 == self.unwanted
            )
            owners = words.document_of(markers.start)
            offends = (labelled.codes == self.unwanted) | (labelled.columns["mixed"] & self.mixed_offends)
            severity = (np.bincount(owners[wrong], minlength=len(batch)) + 1) * offends
            for row in np.argsort(-severity, kind="stable")[: min(offends.sum(), OFFENDERS)].tolist():
                spelt = (
                    words.spell(markers.start[at], markers.end[at] - markers.start[at])
                    for at in np.flatnonzero(wrong & (owners == row))[:100]
                )
                counts.notes.append(
                    {
                        "unit_line": line + int(batch.lines[row]) + 1,
                        "label": LABELS[labelled.codes[row]],
                        "mixed": bool(labelled.columns["mixed"][row]),
                        "markers": int(severity[row]) - 1,
                        "words": list(dict.fromkeys(spelt))[:OFFENDING_WORDS],
                    }
                )
            counts.notes = heapq.nlargest(OFFENDERS, counts.notes, key=lambda note: note["markers"])
            line += batch.line_count
        return counts


def check(
    sources: Any,
    *,
    expect: str | None = None,
    min_share: float = 0.95,
    max_mixed: float | None = None,
    baseline: PathLike | None = None,
    max_drift: float = 0.05,
    save_baseline: PathLike | None = None,
    min_labelled: int = 10,
    min_coverage: float = 0.1,
    **options: Unpack[ScoringOptions],
) -> Verdict:
    """Test that `expect` has `min_share` of the labelled documents, and the other limits that are given.

    The result is true only if it passed. Too few labelled documents, or a rejected record, never pass.
    """
    if not (expect or baseline or save_baseline or max_mixed is not None):
        raise InputError("Say what to check: --expect, --max-mixed or --baseline.")
    limits = {
        "min-share": min_share,
        "max-mixed": max_mixed or 0,
        "max-drift": max_drift,
        "min-coverage": min_coverage,
    }
    if outside := [name for name, value in limits.items() if not 0 <= value <= 1]:
        raise InputError(f"--{outside[0]} is {limits[outside[0]]:g}. It lies from 0 to 1.")
    expected = LABELS.index(find_name(expect, LABELS[:2], "a variety")) if expect else None
    corpus = open_corpus(sources, options, None, ScorerOptions)
    scorer = choose_scorer(options, layouts_of(corpus, options))
    earlier = _read_baseline(Path(baseline), scorer) if baseline else None
    measure = _CheckMeasure(
        fields_for(options), scorer, None if expected is None else 1 - expected, max_mixed is not None
    )
    plan, totals = make_plan("check", corpus, measure, split_bytes=options.get("split_bytes")), Counts()

    def collect(index: int, counts: Counts) -> None:
        totals.add(counts.sums)
        notes = totals.notes + [note | {"step": index} for note in counts.notes]
        totals.notes = sorted(notes, key=lambda note: (-note["markers"], note["step"], note["unit_line"]))[
            :OFFENDERS
        ]

    ledger, books = execute(plan, measure, collect, options)
    found = label_shares({"label.mixed": 0} | totals.sums, LABELS, "label")
    sides = [found["labels"][label]["documents"] for label in LABELS[:2]]
    labelled, documents = sum(sides), ledger.summary["documents"]
    shares = {
        "bre_share": sides[1] / labelled if labelled else None,
        "mixed_share": found["mixed"]["document_share"],
    }
    share = sides[expected] / labelled if labelled and expected is not None else None
    reasons = []
    if labelled < max(min_labelled, 1) or labelled < min_coverage * documents:
        code = TOO_LITTLE
        reasons.append(
            f"{labelled:,} of {documents:,} documents have a label. "
            f"It takes {min_labelled:,} (--min-labelled) and {min_coverage:.0%} (--min-coverage)."
        )
    else:
        if share is not None and share < min_share:
            reasons.append(f"{expect} has {share:.1%} of the labelled documents, under {min_share:.1%}.")
        if max_mixed is not None and shares["mixed_share"] > max_mixed:
            reasons.append(
                f"{shares['mixed_share']:.1%} of the documents mix spellings, over {max_mixed:.1%}."
            )
        for name, title in (("bre_share", "British"), ("mixed_share", "mixed")) if earlier else ():
            if earlier and abs(shares[name] - earlier[name]) > max_drift:
                reasons.append(f"The {title} share moved from {earlier[name]:.1%} to {shares[name]:.1%}.")
        code = FAILED if reasons else PASSED
    if not ledger.complete:
        code, reasons = INCOMPLETE, ["Some of the input could not be read.", *reasons]
    summary = {
        **ledger.summary,
        "passed": code == PASSED,
        "exit_code": code,
        "reasons": reasons,
        "expect": None if expected is None else LABELS[expected],
        "share": share,
        "labelled": labelled,
        **shares,
        **found,
        "offenders": [books.place(note.pop("step"), note.pop("unit_line")) | note for note in totals.notes],
        "signature": f"version:{__version__}|{scorer.signature}",
    }
    if save_baseline and code == PASSED:
        saved = {
            "format_version": BASELINE_VERSION,
            **shares,
            "labelled": labelled,
            "scorer": scorer.signature,
        }
        Store.put(save_baseline, to_json(saved))
    return Verdict(summary)


def _read_baseline(path: Path, scorer: Scorer) -> dict[str, float]:
    try:
        saved = json.loads(read_text(path))
        version, made_by = saved["format_version"], saved["scorer"]
        shares = {name: float(saved[name]) for name in ("bre_share", "mixed_share")}
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{path} is not a baseline. Make one with --save-baseline.") from None
    check_version(version, BASELINE_VERSION, str(path))
    if made_by != scorer.signature:
        raise InputError(
            f"{path} was saved with another scorer ({made_by}). Save it again with --save-baseline."
        )
    return shares
