from typing import Annotated, Any, cast

import typer

import audit
from audit.cli.shared import Outcome, StorageOptions


def status(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder.")],
    storage_options: StorageOptions = None,
) -> Outcome:
    """Show how far a run has come."""
    from audit.reporting import scan_view, terminal

    summary = audit.status(run, storage_options=cast(dict[str, Any], storage_options))
    return Outcome(summary, lambda: terminal.show(scan_view.status_blocks(summary)), exit_code=0)
