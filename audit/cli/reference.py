"""Build and evaluate references for DiAlign."""

from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import OptionalSources, Outcome, Sources


def build(
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="DIR", help="Pass this folder as --reference.")
    ],
    sources: OptionalSources = None,
    ame: Annotated[list[str] | None, typer.Option(metavar="SOURCE", help="American text.")] = None,
    bre: Annotated[list[str] | None, typer.Option(metavar="SOURCE", help="British text.")] = None,
    split_by: Annotated[str | None, typer.Option(metavar="url|spelling", help="Divide one corpus.")] = None,
    google_totals: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="US GB", help="Total counts, if the sides are Google's exports."),
    ] = None,
    years: Annotated[tuple[int, int], typer.Option(metavar="FIRST LAST", help="Of Google's exports.")] = (
        1950,
        2019,
    ),
    min_count: Annotated[int, typer.Option(min=0, help="Drop rarer n-grams, after merging.")] = 5,
    memory: Annotated[str, typer.Option(metavar="SIZE", help="For counts; the rest spills to DIR.")] = "2GB",
    **options: Any,
) -> Outcome:
    """Build an n-gram reference from two corpora, one divided corpus, or Google's export files."""
    from audit.reporting import score_sections

    return Outcome.of(audit.reference_build, locals(), score_sections.build_blocks)


def evaluate(
    sources: Sources,
    label_field: Annotated[str, typer.Option(help="The field that says AmE or BrE.")] = "label",
    **scoring: Any,
) -> Outcome:
    """Measure a reference on labelled text."""
    from audit.reporting import score_sections

    return Outcome.of(audit.reference_evaluate, locals(), score_sections.evaluation_blocks)
