"""The `dialect-audit` command. Nothing heavy is imported until a command runs."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from audit.cli import (
    augment,
    check,
    curve,
    extend,
    fertility,
    filter,
    gap,
    generate,
    identify,
    merge,
    nlu,
    normalize,
    rebalance,
    reference,
    report,
    run,
    scan,
    score,
    similarity,
    status,
    vowels,
)
from audit.cli.shared import command
from audit.version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for function in (
    scan.scan,
    report.report,
    fertility.fertility,
    extend.extend,
    score.score,
    filter.filter,
    rebalance.rebalance,
    check.check,
    generate.generate,
    gap.gap,
    similarity.similarity,
    vowels.vowels,
    curve.curve,
    augment.augment,
    run.run,
    status.status,
    merge.merge,
):
    app.command()(command(function))
for module, members in {
    reference: ["build", "evaluate"],
    identify: ["train", "predict"],
    nlu: ["train", "evaluate"],
    normalize: ["train", "apply", "evaluate", "pivot"],
}.items():
    group = typer.Typer(no_args_is_help=True, help=module.__doc__, rich_markup_mode=None)
    app.add_typer(group, name=module.__name__.rpartition(".")[2])
    for member in members:
        group.command()(command(getattr(module, member)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dialect-audit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure and correct dialect skew in corpora, tokenizers and model output.

    Exit codes: 0 done, 1 a check failed, 2 wrong usage or unusable input, 3 incomplete, 4 too little evidence.
    """


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # it would start a spinning thread on every core
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop saves work, as Ctrl-C does
    gc.set_threshold(100_000)  # most of start-up's allocations are modules, which never become garbage
    try:
        app(prog_name="dialect-audit")
    except SystemExit as stop:
        if stop.code == 130:  # threads that are waiting on a server must not hold up the exit
            sys.stderr.flush()
            os._exit(130)
        if "torch" not in sys.modules:  # whose extensions report what is not collected as a leak
            gc.freeze()
        raise
