from typing import Annotated, Any, cast

import typer

import audit
from audit.cli.shared import Outcome, StorageOptions


def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run folders, of any commands.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="FILE.html or FILE.md")
    ] = "report.html",
    storage_options: StorageOptions = None,
) -> Outcome:
    """Write one self-contained page about saved runs."""
    from audit.reporting import terminal

    summary = audit.report(runs, output, storage_options=cast(dict[str, Any], storage_options)).summary
    return Outcome(summary, lambda: terminal.say(f"Wrote {summary['output']}"))
