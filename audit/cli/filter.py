import os
from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import Outcome, Sources


def filter(
    sources: Sources,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="DIR", help="Kept records go to DIR/data.")
    ],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="AmE, BrE, unclear, or a label of --cohorts.")
    ] = None,
    min_probability: Annotated[
        float | None, typer.Option(help="That a kept document's label must have.")
    ] = None,
    mixed: Annotated[
        str, typer.Option(metavar="keep|drop|only", help="Documents that mix spellings.")
    ] = "keep",
    domains: Annotated[
        list[str] | None, typer.Option("--domain", help="Keep only these, such as uk.")
    ] = None,
    not_domains: Annotated[list[str] | None, typer.Option("--not-domain", help="Drop these.")] = None,
    rest: Annotated[bool, typer.Option("--rest", help="Write the other documents to DIR/rest.")] = False,
    **curating: Any,
) -> Outcome:
    """Keep documents by label, probability, mixed spelling or domain."""
    from audit.reporting import curate_sections, terminal

    # `--keep BrE unclear` leaves the second label among the sources.
    labels = [
        source
        for source in sources[1:]
        if source.lower() in ("ame", "bre", "unclear") and keep and not os.path.exists(source)
    ]
    summary = audit.filter(
        [source for source in sources if source not in labels],
        output,
        keep=[*(keep or ()), *labels],
        min_probability=min_probability,
        mixed=mixed,
        domains=domains or (),
        not_domains=not_domains or (),
        rest=rest,
        **curating,
    ).summary
    return Outcome(summary, lambda: terminal.show(curate_sections.selection_blocks(summary)))
