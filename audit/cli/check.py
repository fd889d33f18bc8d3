from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import Outcome, Sources


def check(
    sources: Sources,
    expect: Annotated[
        str | None, typer.Option(metavar="AmE|BrE", help="The variety that the data should be.")
    ] = None,
    min_share: Annotated[float, typer.Option(help="Its least share of the labelled documents.")] = 0.95,
    max_mixed: Annotated[
        float | None, typer.Option(help="The most documents that mix spellings, as a share.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="Compare with these saved shares.")
    ] = None,
    max_drift: Annotated[float, typer.Option(help="How far a share may move from the baseline.")] = 0.05,
    save_baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save the shares, if it passes.")
    ] = None,
    min_labelled: Annotated[int, typer.Option(help="Fewer labelled documents are too little evidence.")] = 10,
    min_coverage: Annotated[float, typer.Option(help="So is a smaller share of labelled documents.")] = 0.1,
    **scoring: Any,
) -> Outcome:
    """Gate data in CI. Exit 0 passes, 1 fails, 3 is unreadable input and 4 is too little evidence."""
    from audit.reporting import curate_sections

    return Outcome.of(audit.check, locals(), curate_sections.verdict_blocks)
