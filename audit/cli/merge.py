from typing import Annotated, Any, cast

import typer

import audit
from audit.cli.scan import MaxGroups
from audit.cli.shared import MaxRejected, Outcome, StorageOptions


def merge(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The folders of the shards.")],
    output: Annotated[str, typer.Option("-o", "--output", metavar="RUN", help="The merged run's folder.")],
    max_groups: MaxGroups = 100_000,
    max_rejected: MaxRejected = 0,
    storage_options: StorageOptions = None,
) -> Outcome:
    """Join the shards of a scan that ran with --shard."""
    from audit.reporting import scan_view, terminal

    storage = cast(dict[str, Any], storage_options)
    result = audit.merge(
        runs, output, max_groups=max_groups, max_rejected=max_rejected, storage_options=storage
    )
    return Outcome(result.summary, lambda: terminal.show(scan_view.scan_blocks(result, output)))
