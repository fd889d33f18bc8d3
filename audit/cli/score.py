from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import OptionalSources, Outcome
from audit.errors import InputError


def score(
    sources: OptionalSources = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help="Scores go to DIR/scores.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Score this text, and show what decided.")] = None,
    dolma: Annotated[bool, typer.Option("--dolma", help="Write Dolma attributes to DIR/dialect.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the requests to Google, and stop.")
    ] = False,
    **scoring: Any,
) -> Outcome:
    """Label each document American, British or unclear."""
    from audit.reporting import score_sections, terminal

    if sources and not (output or dry_run):
        raise InputError("Pass -o DIR for the scores. For totals alone, use scan --score.")
    if dolma and sources and output and not dry_run:
        summary = audit.dolma_attributes(sources, output, **scoring).summary
    else:
        summary = audit.score(sources, output, text=text, dry_run=dry_run, **scoring).summary
    view = score_sections.corpus_blocks if text is None else score_sections.text_blocks
    return Outcome(
        summary, lambda: terminal.say(summary["message"]) if dry_run else terminal.show(view(summary))
    )
