from pathlib import Path
from typing import Annotated

import typer

import audit
from audit.cli.shared import ChatKey, Concurrency, Outcome, SavedRun, Seed
from audit.errors import InputError

Task = Annotated[str, typer.Option(metavar="mt|asr", help="Translation or speech recognition.")]
Prompt = Annotated[str | None, typer.Option(help='Such as "translate English to German: {source}".')]
Language = Annotated[
    str | None, typer.Option(help="The language to write: for Whisper, NLLB or a chat model.")
]
SourceLanguage = Annotated[str | None, typer.Option(help="The source's code, for NLLB and M2M-100.")]
Endpoint = Annotated[str | None, typer.Option(metavar="URL", help="A chat server that has the model.")]


def _files(given: list[str] | None) -> dict[str, str] | None:
    pairs = [
        item.split("=", 1) if "=" in item and not Path(item).exists() else ["", item] for item in given or ()
    ]
    if len(named := {pair[0]: pair[1] for pair in pairs}) < len(pairs):
        raise InputError("Two files have the same name. Give each its own, as NAME=FILE.")
    return named or None


def gap(
    task: Task,
    table: Annotated[
        str | None, typer.Argument(metavar="TABLE", help="With variety, reference and hypothesis.")
    ] = None,
    output: SavedRun = None,
    references: Annotated[
        list[str] | None, typer.Option("--ref", metavar="[VARIETY=]FILE", help="A line each.")
    ] = None,
    hypotheses: Annotated[list[str] | None, typer.Option("--hyp", metavar="[SYSTEM/]VARIETY=FILE")] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--src", metavar="[VARIETY=]FILE", help="For --model.")
    ] = None,
    standard: Annotated[
        str | None, typer.Option(help="The variety to compare with (default: the best).")
    ] = None,
    factors: Annotated[
        list[str] | None, typer.Option(metavar="FILE[:COLUMN]|RUN", help="Correlate with these.")
    ] = None,
    resamples: int = 1000,
    seed: Seed = 0,
    tokenize: Annotated[str | None, typer.Option(help="sacrebleu's tokenizer (default: by script).")] = None,
    normalize: Annotated[bool, typer.Option(help="Lower-case transcripts and drop punctuation.")] = True,
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Add sentence-embedding similarity.")
    ] = False,
    models: Annotated[
        list[str] | None, typer.Option("--model", help="Make the hypotheses with this model.")
    ] = None,
    prompt: Prompt = None,
    language: Language = None,
    source_language: SourceLanguage = None,
    batch_size: int = 16,
    endpoint: Endpoint = None,
    concurrency: Concurrency = 16,
    key_variable: ChatKey = "OPENAI_API_KEY",
) -> Outcome:
    """Measure how a translation or speech system does on each variety."""
    from audit.reporting import gap_sections

    given = locals() | {
        "references": _files(references),
        "hypotheses": _files(hypotheses),
        "inputs": _files(inputs),
    }
    return Outcome.of(audit.gap, given, gap_sections.gap_blocks)
