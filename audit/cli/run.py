from typing import Annotated

import typer

import audit
from audit.cli.shared import Outcome


def run(
    job: Annotated[str, typer.Argument(metavar="JOB.toml", help="A job file, as in jobs/.")],
    output: Annotated[
        str | None, typer.Option("-o", "--output", help="In place of the job's folder.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on Ray: an address, auto or local.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Threads or Ray actors.")] = None,
    sample: Annotated[float | None, typer.Option(metavar="FRACTION", help="Sample every scan.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file, and stop.")] = False,
) -> Outcome:
    """Run a whole study from one file."""
    from audit.reporting import blocks, terminal

    with terminal.progress_bar() as progress:
        summary = audit.run(
            job,
            output,
            ray=ray,
            workers=workers,
            sample=sample,
            dry_run=dry_run,
            progress=progress,
            on_step=terminal.say,
        ).summary

    def show() -> None:
        rows = [
            [step[key] for key in ("name", "command", "state")] + [step.get("output", "")]
            for step in summary["steps"]
        ]
        terminal.show([blocks.Table(["Step", "Command", "State", "Output"], rows, labels=4)])

    for step in summary["steps"]:
        if "error" in step:
            terminal.warn(f"{step['name']}: {step['error']}")
        elif "failed_units" in step.get("summary", {}):
            terminal.warn_of_losses(step["summary"])
    return Outcome(summary, show)
