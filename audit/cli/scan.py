from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import Cohorts, Lexicon, Outcome, Seed, Sources

MaxGroups = Annotated[int, typer.Option(min=1, help="Values listed for each --by; the rest share one row.")]


def scan(
    sources: Sources,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="RUN", help="Save and resume here.")
    ] = None,
    lexicon: Lexicon = "builtin",
    by: Annotated[
        list[str] | None, typer.Option(metavar="tld|host|FIELD", help="Break results down.")
    ] = None,
    tokenizers: Annotated[
        list[str] | None, typer.Option("--tokenizer", metavar="NAME", help="Count tokens exactly.")
    ] = None,
    score: Annotated[
        bool, typer.Option("--score", help="Also label each document AmE, BrE or unclear.")
    ] = False,
    reference: Annotated[
        str, typer.Option(metavar="builtin|PATH", help="The reference for --score.")
    ] = "builtin",
    cohorts: Cohorts = None,
    max_groups: MaxGroups = 100_000,
    sample: Annotated[
        float | None, typer.Option(metavar="FRACTION", help="Estimate from random units.")
    ] = None,
    seed: Seed = 0,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Do one of N shares, to merge later.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be read, and stop.")] = False,
    **options: Any,
) -> Outcome:
    """Measure how a corpus leans between American and British English."""
    from audit.reporting import scan_view, terminal

    result = audit.scan(
        sources,
        output,
        lexicon=lexicon,
        by=by or (),
        tokenizers=tokenizers or (),
        score=score,
        reference=reference,
        cohorts=cohorts,
        max_groups=max_groups,
        sample=sample,
        seed=seed,
        shard=shard,
        dry_run=dry_run,
        **options,
    )
    return Outcome(result.summary, lambda: terminal.show(scan_view.scan_blocks(result, output)))
