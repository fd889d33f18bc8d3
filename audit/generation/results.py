"""The paper's Tables 4 and 6, from saved answers."""

from collections import Counter
from typing import Any

import polars as pl

from audit.dialign.markers import WORD
from audit.dialign.scorer import LABELS, Scorer
from audit.engine.labels import as_frame
from audit.generation.client import OK, STATES
from audit.simd import Bytes, Ints, buffers
from audit.stats.paired import paired_change
from audit.stats.shares import wilson

SURVIVORS = 10

# Each method's confidence that an answer is American, or null where it has no evidence.
METHODS = {
    "dialign": pl.when(pl.col("dialign") != 0.5).then("dialign"),
    "p_ame": pl.when(pl.col("p_ame") != 0.5).then("p_ame"),
    "label": pl.when(pl.col("label") != LABELS[-1]).then(pl.coalesce("p_ame", "dialign")),
}


def scored_text(answers: pl.DataFrame) -> tuple[Bytes, Ints]:
    """Answers that are empty, refused, cut off or missing read as no text."""
    texts = answers.select(pl.when(state=OK).then("text").otherwise(pl.lit(""))).to_series()
    return buffers(texts.rechunk().to_arrow())


def score_answers(answers: pl.DataFrame, scorer: Scorer) -> pl.DataFrame:
    reading = words, markers = scorer.read(*scored_text(answers))
    forms: list[list[str]] = [[] for _ in range(len(answers))]
    for marker, start, end, row in zip(*markers[:3], words.document_of(markers.start), strict=True):
        if marker % 2 == 0 and marker <= WORD:
            forms[row].append(words.spell(start, end - start))
    scores = as_frame(scorer.judge(reading)[0], LABELS).drop("words")
    return answers.hstack(scores).with_columns(
        words=pl.col("text").str.count_matches(r"\S+"),
        american_forms=pl.Series(forms, dtype=pl.List(pl.String)),
    )


def _share(confidence: pl.Series) -> dict[str, Any]:
    scored = confidence.drop_nulls()
    american = scored.filter(scored > 0.5)
    share = len(american) / len(scored) if len(scored) else None
    return {
        "scored": len(scored),
        "no_evidence": confidence.null_count(),
        "ame_share": share,
        "interval": None if share is None else list(wilson(share, len(scored))),
        "ame_confidence": american.mean(),
    }


def tables(answers: pl.DataFrame, word_limit: int) -> dict[str, Any]:
    """A row for each model, set and condition. Effects are against the first condition, on questions scored in both."""
    rows = []
    for (model, name), both in answers.group_by("model", "set", maintain_order=True):
        baseline = None
        for (condition,), cell in both.group_by("condition", maintain_order=True):
            usable = cell.filter(state=OK)
            judged, lengths = usable.select("question", **METHODS), usable["words"]
            row = {"model": model, "set": name, "condition": condition, "asked": len(cell)}
            row |= {state: len(cell.filter(state=state)) for state in (*STATES, "missing")}
            for method in METHODS:
                row[method] = _share(judged[method])
                if baseline is not None:
                    pairs = baseline.select("question", before=method).join(
                        judged.select("question", after=method), "question"
                    )
                    sides = pairs.drop_nulls().select(pl.col("before", "after") > 0.5)
                    row[method]["effect"] = paired_change(*(side.to_numpy() for side in sides))
            row["length"] = {
                "mean": lengths.mean(),
                "sd": lengths.std(),
                "min": lengths.min(),
                "max": lengths.max(),
                "within_10_percent": lengths.is_between(0.9 * word_limit, 1.1 * word_limit).mean(),
            }
            baseline = judged if baseline is None else baseline
            rows.append(row)
    survivors = []
    later = (
        answers.filter(pl.col("condition") != answers["condition"][0])
        if answers["condition"].n_unique() > 1
        else answers
    )
    for (model, condition), cell in later.group_by("model", "condition", maintain_order=True):
        counts = Counter(form for forms in cell["american_forms"].to_list() for form in set(forms))
        top = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:SURVIVORS]
        survivors.append({"model": model, "condition": condition, "answers_with": dict(top)})
    return {"rows": rows, "survivors": survivors}
