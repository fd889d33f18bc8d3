"""What all commands share: --json, exit codes, the corpus options and the progress bar."""

import contextlib
import functools
import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from audit.errors import AuditError, InputError

_SOURCES = typer.Argument(
    metavar="SOURCE...", help="Files, folders, globs, - (stdin), URLs, hf://datasets/... or presets."
)
Sources = Annotated[list[str], _SOURCES]
OptionalSources = Annotated[list[str] | None, _SOURCES]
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
SavedRun = Annotated[
    str | None, typer.Option("-o", "--output", metavar="RUN", help="Save here, for a report.")
]
Concurrency = Annotated[int, typer.Option(help="Requests under way at once.")]
ChatKey = Annotated[
    str, typer.Option("--api-key-env", metavar="NAME", help="The variable that holds the API key.")
]
Cohorts = Annotated[
    str | None, typer.Option(metavar="MODEL", help="Label with this identifier, from `identify train`.")
]
MaxRejected = Annotated[int, typer.Option(min=0, help="Exit 0 with up to this many rejected records.")]


@dataclass(frozen=True)
class Outcome:
    """What a command gives back: its JSON, a way to show it to a person, and its exit code."""

    summary: Mapping[str, Any]
    show: Callable[[], None]
    exit_code: int | None = None  # by default 3 if the summary says that it is incomplete

    @staticmethod
    def of(function: Any, given: Mapping[str, Any], view: Any) -> "Outcome":
        """Call a public function with a command's `locals()`, and show its summary through `view`.

        An option that was left out takes the function's default.
        """
        from audit.reporting import terminal

        arguments = {
            name: value for name, value in given.items() if value is not None and not inspect.ismodule(value)
        }
        for name in arguments.keys() & _SHARED.keys():
            arguments |= arguments.pop(name)
        with contextlib.ExitStack() as stack:
            if "progress" in inspect.signature(function).parameters:
                arguments["progress"] = stack.enter_context(terminal.progress_bar())
            summary = function(**arguments).summary
        return Outcome(summary, lambda: terminal.show(view(summary)), summary.get("exit_code"))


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
    """The options of `CorpusOptions`."""


def _scorer_options(
    reference: Annotated[
        str, typer.Option(metavar="builtin|google|PATH", help="google sends n-grams to Google.")
    ] = "builtin",
    lexicon: Lexicon = "builtin",
    names: Annotated[
        str, typer.Option(metavar="case|model|none", help="How to find the names to mask.")
    ] = "case",
    min_n: Annotated[int, typer.Option(help="The shortest n-grams.")] = 2,
    max_n: Annotated[int, typer.Option(help="The longest n-grams.")] = 5,
    boost: Annotated[float, typer.Option(help="Weight of n-grams with a lexicon variant.")] = 1.5,
    divergence: Annotated[bool, typer.Option(help="Weight n-grams by their divergence.")] = True,
    google_corpora: Annotated[
        tuple[str, str] | None, typer.Option(metavar="US GB", help="Google's editions.")
    ] = None,
    google_years: Annotated[tuple[int, int] | None, typer.Option(metavar="FIRST LAST")] = None,
    google_pause: Annotated[
        float | None, typer.Option(min=0, help="Seconds between requests (default 2).")
    ] = None,
    google_cache: Annotated[
        str | None, typer.Option(metavar="FILE", help="The SQLite cache of replies.")
    ] = None,
) -> None:
    """The options of `ScorerOptions`."""


def _label_options(
    reference: Annotated[
        str, typer.Option(metavar="builtin|PATH", help="The reference to score with.")
    ] = "builtin",
    scores: Annotated[
        str | None, typer.Option(metavar="DIR", help="Reuse an earlier `score` of these files.")
    ] = None,
    label_by: Annotated[
        str, typer.Option(metavar="text|url", help="url: .uk against .us, .gov and .edu.")
    ] = "text",
    cohorts: Cohorts = None,
) -> None:
    """The options of `LabelOptions`."""


def _json_option(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """The option that every command has."""


# The name of a command's ** parameter says which shared options it takes.
_SHARED: dict[str, list[Any]] = {
    "options": [_corpus_options],
    "scoring": [_scorer_options, _corpus_options],
    "scorer": [_scorer_options],
    "curating": [_label_options, _corpus_options],
}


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


def command(function: Any) -> Callable[..., None]:
    """Give a command the shared options, print its outcome, and turn errors into messages and exit codes."""
    own = list(inspect.signature(function).parameters.values())
    shared = [
        *(_SHARED[own.pop().name] if own[-1].kind is inspect.Parameter.VAR_KEYWORD else []),
        _json_option,
    ]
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
                    from audit.engine.options import parse_size

                    arguments["split_bytes"] = parse_size(arguments["split_bytes"], "--split-size")
                for name in arguments.keys() & {"sources", "ame", "bre"}:
                    from audit.corpus.sources import Location

                    arguments[name] = [Location(source) for source in arguments[name] or []] or None
                if _corpus_options in shared:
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
