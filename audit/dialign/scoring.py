"""`score`: DiAlign, the calibrated probability and a label, for each document or for one text."""

from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from audit.dialign.choice import (
    GOOGLE,
    Layouts,
    ScorerOptions,
    ScoringOptions,
    choose_scorer,
    google_plan,
    layouts_of,
)
from audit.dialign.text import layout_of
from audit.engine.options import PathLike, open_corpus
from audit.engine.plan import DryRun
from audit.engine.side_files import Labelling, label_corpus
from audit.errors import InputError
from audit.version import __version__


@dataclass(frozen=True)
class Explained:
    summary: dict[str, Any]  # what --json prints

    @property
    def scores(self) -> pl.DataFrame:
        return pl.DataFrame(
            [{key: value for key, value in self.summary.items() if not isinstance(value, list | dict)}]
        )


def score(
    sources: Any = None,
    output: PathLike | None = None,
    *,
    text: str | None = None,
    dry_run: bool = False,
    **options: Unpack[ScoringOptions],
) -> Labelling | Explained | DryRun:
    """Score a corpus (see `scan` for what it can be), or explain the score of one `text`.

    With `output` the scores go to Parquet files there, and otherwise into memory. `result.scores` has them.
    """
    if (sources is None) == (text is None):
        raise InputError("Pass either sources or --text.")
    if dry_run and options.get("reference") != GOOGLE:
        raise InputError(
            "--dry-run counts the requests of --reference google. For files and bytes, use scan --dry-run."
        )
    layouts: Layouts
    if text is None:
        corpus = open_corpus(sources, options, output, ScorerOptions)
        layouts = layouts_of(corpus, options)
    else:
        layouts = lambda: [layout_of(text)]  # noqa: E731
    if dry_run:
        return DryRun(google_plan(options, layouts))
    scorer = choose_scorer(options, layouts)
    if text is None:
        return label_corpus("score", corpus, scorer, output, options)
    return Explained(scorer.explain(text) | {"signature": f"version:{__version__}|{scorer.signature}"})
