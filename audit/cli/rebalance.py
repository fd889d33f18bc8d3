from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import Outcome, Seed, Sources


def rebalance(
    sources: Sources,
    bre_share: Annotated[
        float, typer.Option("--bre-share", "--share", help="Of the labelled text, from 0 to 1.")
    ],
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help="Records go to DIR/data.")
    ] = None,
    label: Annotated[str, typer.Option(help="The label whose share is set.")] = "BrE",
    by: Annotated[
        str, typer.Option(metavar="words|documents|tokens", help="The unit of share and budget.")
    ] = "words",
    tokenizer: Annotated[str | None, typer.Option(metavar="NAME", help="For --by tokens.")] = None,
    budget: Annotated[int | None, typer.Option(help="The most to keep in all.")] = None,
    unclear: Annotated[
        str, typer.Option(metavar="keep|drop|FRACTION", help="Documents with no label.")
    ] = "keep",
    max_repeats: Annotated[int, typer.Option(help="Copies allowed of each document on the short side.")] = 1,
    within: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Balance inside each of its values.")
    ] = None,
    seed: Seed = 0,
    keep_list: Annotated[
        bool, typer.Option("--keep-list", help="List rows in DIR/keep, and copy nothing.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and write nothing.")] = False,
    **curating: Any,
) -> Outcome:
    """Thin a corpus until British English, or another label, has a given share."""
    from audit.reporting import curate_sections

    return Outcome.of(audit.rebalance, locals(), curate_sections.selection_blocks)
