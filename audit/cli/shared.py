"""What all commands share: --json, exit codes, the corpus options and the progress bar."""

import contextlib
import functools
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from audit.errors import AuditError, InputError

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...", help="Files, folders, globs, - (stdin), URLs, hf://datasets/... or presets."
    ),
]
Lexicon = Annotated[
    str, typer.Option(metavar="NAME|FILE", help="builtin, or a TSV or CSV with columns ame and bre.")
]
Seed = Annotated[int, typer.Option(help="Seed of the random draw.")]
StorageOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--storage-option", metavar="KEY=VALUE", help="For fsspec, such as endpoint_url=... or profile=..."
    ),
]
MaxRejected = Annotated[int, typer.Option(min=0, help="Exit 0 with up to this many rejected records.")]


@dataclass(frozen=True)
class Outcome:
    """What a command gives back: its JSON, a way to show it to a person, and its exit code."""

    summary: Mapping[str, Any]
    show: Callable[[], None]
    exit_code: int | None = None  # by default 3 if the summary says that it is incomplete


def _corpus_options(
    text_field: Annotated[
        str | None, typer.Option(help="The field with the text; dots reach nested ones.")
    ] = None,
    url_field: Annotated[str | None, typer.Option(help="The field with the URL.")] = None,
    roles: Annotated[
        list[str] | None,
        typer.Option("--role", help="Chat turns to read: assistant (default), user, system, all."),
    ] = None,
    format: Annotated[str | None, typer.Option(help="jsonl, parquet, arrow, csv, tsv, text or wet.")] = None,
    config: Annotated[str | None, typer.Option(help="A Hub dataset's configuration.")] = None,
    split: Annotated[str | None, typer.Option(help="A Hub dataset's split (default: train).")] = None,
    storage_options: StorageOptions = None,
    retries: Annotated[int, typer.Option(min=0, help="Retries of a failed request.")] = 8,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Threads or Ray actors (default: every core).")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on Ray: an address, auto or local.")
    ] = None,
    split_bytes: Annotated[
        str | None,
        typer.Option("--split-size", metavar="SIZE", help="Largest unit of a plain file, such as 64MB."),
    ] = None,
    max_rejected: MaxRejected = 0,
) -> None:
    """The options of `CorpusOptions`, which a command takes by having `**options`."""


def _json_option(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """The option that every command has."""


def parse_size(text: str, option: str) -> int:
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)(i?)b?", text.strip().lower())):
        raise InputError(f'{option} is "{text}". Write a size such as 64MB or 2GiB.')
    return int(float(parts[1]) * (1024 if parts[3] else 1000) ** " kmgt".index(parts[2] or " "))


def _parse_pairs(pairs: list[str]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for key, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise InputError("--storage-option takes KEY=VALUE.")
        is_json = value in ("true", "false") or value.startswith("{")
        try:
            parsed[key] = json.loads(value) if is_json else value
        except ValueError:
            raise InputError(f"--storage-option {key} starts with a brace but is not JSON.") from None
    return parsed


def command(function: Callable[..., Outcome]) -> Callable[..., None]:
    """Give a command the shared options, print its outcome, and turn errors into messages and exit codes."""
    own = list(inspect.signature(function).parameters.values())
    reads_corpus = own[-1].kind is inspect.Parameter.VAR_KEYWORD
    own = own[:-1] if reads_corpus else own
    shared = [_corpus_options, _json_option] if reads_corpus else [_json_option]
    taken = {parameter.name for parameter in own}
    added = [
        p for holder in shared for p in inspect.signature(holder).parameters.values() if p.name not in taken
    ]

    @functools.wraps(function)
    def run(as_json: bool, **arguments: Any) -> None:
        if arguments.get("workers"):  # before the libraries load and size their own pools
            for name in ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS"):
                os.environ.setdefault(name, str(arguments["workers"]))
        from audit.reporting import terminal

        try:
            with contextlib.ExitStack() as stack:
                stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # stdout is for the result alone
                if "storage_options" in arguments:
                    arguments["storage_options"] = _parse_pairs(arguments["storage_options"] or [])
                if arguments.get("split_bytes"):
                    arguments["split_bytes"] = parse_size(arguments["split_bytes"], "--split-size")
                if arguments.get("sources"):
                    from audit.corpus.sources import Location

                    arguments["sources"] = [Location(source) for source in arguments["sources"]]
                if reads_corpus:
                    arguments["progress"] = stack.enter_context(terminal.progress_bar())
                outcome = function(**arguments)
        except AuditError as error:
            terminal.warn(f"Error: {error}")
            if as_json:
                print(json.dumps({"complete": False, "error": str(error)}))
            raise typer.Exit(error.exit_code) from None
        except KeyboardInterrupt:
            kept = (
                " Finished work is kept: run the same command to continue." if arguments.get("output") else ""
            )
            terminal.warn(f"Stopped.{kept}")
            raise typer.Exit(130) from None
        if as_json:
            print(json.dumps(outcome.summary, indent=2, allow_nan=False))
        else:
            outcome.show()
        if "failed_units" in outcome.summary:
            terminal.warn_of_losses(outcome.summary)
        incomplete = 0 if outcome.summary.get("complete", True) else 3
        raise typer.Exit(incomplete if outcome.exit_code is None else outcome.exit_code)

    run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run
