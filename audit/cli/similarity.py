from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import Outcome, SavedRun, Seed
from audit.errors import InputError


def similarity(
    sources: Annotated[
        list[str], typer.Argument(metavar="A B...", help="A is compared with each of the others.")
    ],
    output: SavedRun = None,
    names: Annotated[
        list[str] | None, typer.Option("--name", help="Each corpus's variety, in order.")
    ] = None,
    top: Annotated[int, typer.Option(help="Words in each list.")] = 100,
    splits: Annotated[int, typer.Option(help="Random splits into halves.")] = 100,
    seed: Seed = 0,
    **options: Any,
) -> Outcome:
    """Compare how corpora rank their commonest words."""
    from audit.reporting import gap_sections, terminal

    if len(sources) < 2:
        raise InputError("Name at least two corpora.")
    found = audit.similarity(
        sources[0], sources[1:], output, names=names or (), top=top, splits=splits, seed=seed, **options
    )
    for ledger in found.summary["ledgers"]:
        terminal.warn_of_losses(ledger)
    return Outcome(found.summary, lambda: terminal.show(gap_sections.similarity_blocks(found.summary)))
