"""Rewrite dialect as the standard language, and translate through it."""

from typing import Annotated, Any

import typer

import audit
from audit.cli.gap import Endpoint, Language, Prompt, SourceLanguage
from audit.cli.shared import ChatKey, Concurrency, OptionalSources, Outcome, SavedRun, Seed
from audit.cli.training import BatchSize, Epochs, LearningRate, ModelOutput, Models, SavedModel, Seeds, Steps
from audit.errors import InputError

Pairs = Annotated[list[str], typer.Argument(metavar="PAIRS...", help="Tables, .norm files or AI Hub's JSON.")]
Columns = Annotated[tuple[str, str], typer.Option(metavar="DIALECT STANDARD", help="A table's two columns.")]
BertScore = Annotated[bool, typer.Option(help="Add BERTScore, which downloads a model.")]
BertModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="For BERTScore (default: multilingual BERT).")
]


def train(
    pairs: Pairs,
    output: ModelOutput,
    dev: Annotated[
        list[str] | None, typer.Option(metavar="PAIRS", help="Default: 4% of the examples.")
    ] = None,
    columns: Columns = ("dialect", "standard"),
    unit: Annotated[
        str, typer.Option(metavar="word|sentence", help="What the network rewrites at once.")
    ] = "word",
    tokenization: Annotated[
        str, typer.Option(help="alphabet, sentencepiece, bpe or morphemes.")
    ] = "alphabet",
    vocabulary: Annotated[int, typer.Option(help="The most subwords or morphemes.")] = 1000,
    encoder: Annotated[str, typer.Option(metavar="mingru|gru")] = "mingru",
    layers: Annotated[
        int | None, typer.Option(help="Of the encoder (default: 3 of minGRU, 1 of GRU).")
    ] = None,
    hidden: Annotated[
        int, typer.Option(help="The encoder's size in each direction. The decoder has twice that.")
    ] = 128,
    drop_identical: Annotated[
        bool, typer.Option("--drop-identical", help="Drop pairs whose sides are the same.")
    ] = False,
    min_words: Annotated[int, typer.Option(help="Drop shorter sentences. The paper used 4.")] = 1,
    epochs: Epochs = 20,
    steps: Steps = None,
    batch_size: BatchSize = 64,
    learning_rate: LearningRate = 3e-3,
    seed: Seed = 0,
    seeds: Seeds = 1,
) -> Outcome:
    """Train a normalizer on dialect sentences and their standard forms."""
    from audit.reporting import normalizer_sections

    return Outcome.of(audit.normalize_train, locals(), normalizer_sections.training_blocks)


def apply(
    model: SavedModel,
    sources: OptionalSources = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help="Records go to DIR/data.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Normalize this, and print it.")] = None,
    **options: Any,
) -> Outcome:
    """Normalize the text of a corpus, and leave its other fields as they are."""
    from audit.reporting import normalizer_sections

    if sources and not output:
        raise InputError("Pass -o DIR, the folder to write to.")
    return Outcome.of(audit.normalize_apply, locals(), normalizer_sections.applied_blocks)


def evaluate(
    pairs: Pairs,
    models: Models,
    output: SavedRun = None,
    columns: Columns = ("dialect", "standard"),
    bertscore: BertScore = True,
    bert_model: BertModel = None,
) -> Outcome:
    """Score normalizers beside copying and the most frequent form."""
    from audit.reporting import normalizer_sections

    return Outcome.of(audit.normalize_evaluate, locals(), normalizer_sections.evaluation_blocks)


def pivot(
    model: SavedModel,
    translator: Annotated[str, typer.Option(metavar="NAME", help="A Hub model, or one at --endpoint.")],
    table: Annotated[
        str | None, typer.Argument(metavar="TABLE", help="With dialect, and reference or standard.")
    ] = None,
    output: SavedRun = None,
    inputs: Annotated[
        str | None, typer.Option("--src", metavar="FILE", help="Dialect sentences, a line each.")
    ] = None,
    references: Annotated[
        str | None, typer.Option("--ref", metavar="FILE", help="Their translations.")
    ] = None,
    reference_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Makes missing references (default: the translator).")
    ] = None,
    prompt: Prompt = None,
    language: Language = None,
    source_language: SourceLanguage = None,
    batch_size: BatchSize = 16,
    endpoint: Endpoint = None,
    concurrency: Concurrency = 16,
    key_variable: ChatKey = "OPENAI_API_KEY",
    bertscore: BertScore = True,
    bert_model: BertModel = None,
    resamples: int = 1000,
    seed: Seed = 0,
) -> Outcome:
    """Compare translating dialect directly with translating its normalized form."""
    from audit.reporting import normalizer_sections

    return Outcome.of(audit.normalize_pivot, locals(), normalizer_sections.pivot_blocks)
