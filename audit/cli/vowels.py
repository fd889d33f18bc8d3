from typing import Annotated

import typer

import audit
from audit.cli.shared import Outcome, SavedRun


def vowels(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="variety, vowel, and f1, f2 or audio, start, end.")
    ],
    output: SavedRun = None,
    standard: Annotated[
        str | None, typer.Option(help="For `gap --factors` (default: the first variety).")
    ] = None,
) -> Outcome:
    """Measure the distance between varieties' vowels."""
    from audit.reporting import gap_sections

    return Outcome.of(audit.vowels, locals(), gap_sections.vowel_blocks)
