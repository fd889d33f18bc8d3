"""A seeded sample of questions that cannot prime an answer's dialect (appendix F of the paper)."""

import dataclasses
import hashlib
import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.units import Unit
from audit.engine.options import CorpusOptions, fields_for, open_corpus
from audit.engine.plan import make_plan
from audit.engine.process import Counts, Measure
from audit.engine.run import execute
from audit.errors import InputError
from audit.lexicon.pairs import Lexicon

QUESTION_WORDS, ANSWER_WORDS = 5, 30
USUAL_FIELDS = ("question", "query", "prompt", "text")


def _first(questions: Any, seed: int, count: int) -> list[str]:
    """By the hash of the text, so that order, format and repeats do not matter, and a larger sample holds a smaller."""
    return heapq.nsmallest(
        count, set(questions), key=lambda text: hashlib.blake2b(f"{seed}:{text}".encode()).digest()
    )


@dataclass(frozen=True)
class _Draw(Measure):
    lexicon: Lexicon
    count: int
    seed: int

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        counts, drawn = Counts(), list[str]()
        for batch in batches:
            texts, answers = (
                pl.Series(batch.text).str.strip_chars(),
                pl.Series(batch.columns[self.fields.extra[0]]),
            )
            long = (texts.str.count_matches(r"\S+") >= QUESTION_WORDS) & (
                answers.str.count_matches(r"\S+") >= ANSWER_WORDS
            ).fill_null(True)
            primed = np.zeros(len(batch), np.bool_)
            primed[self.lexicon.matcher.find(*batch.layout)[0].document] = True
            fit = long.to_numpy()
            counts.add({"short": (batch.is_document & ~fit).sum(), "with_variants": (fit & primed).sum()})
            drawn = _first([*drawn, *texts.filter(fit & ~primed)], self.seed, self.count)
        counts.notes = [{"text": text} for text in drawn]
        return counts


def draw_questions(
    source: Any, count: int, seed: int, lexicon: Lexicon, answer_field: str, options: CorpusOptions
) -> tuple[list[str], dict[str, Any]]:
    """The questions, and an account of the pool. A question with no reference answer passes the answer filter."""
    corpus = open_corpus(source, options)
    fields = dataclasses.replace(fields_for(options, [answer_field]), usual=USUAL_FIELDS)
    measure, totals, drawn = _Draw(fields, lexicon, count, seed), Counts(), list[str]()

    def collect(_: int, counts: Counts) -> None:
        totals.add(counts.sums)
        drawn[:] = _first([*drawn, *(note["text"] for note in counts.notes)], seed, count)

    summary = execute(make_plan("questions", corpus, measure), measure, collect, options)[0].summary
    name = corpus.sources[0]
    if summary["failures"]:
        raise InputError(summary["failures"][0]["error"])
    if not summary["complete"]:
        first = summary["rejected_records"][0]
        raise InputError(
            f"{first['file']}, line {first['line']}: {first['reason']}. Mend it, or pass --max-rejected."
        )
    about = {
        "read": summary["documents"],
        **{key: int(totals.sums.get(key, 0)) for key in ("short", "with_variants")},
    }
    if not drawn:
        raise InputError(
            f"None of the {about['read']:,} questions in {name} is usable: {about['short']:,} have under {QUESTION_WORDS} "
            f"words or an answer under {ANSWER_WORDS}, and {about['with_variants']:,} hold a lexicon variant."
        )
    return drawn, about | {"drawn": len(drawn)}
