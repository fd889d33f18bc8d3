"""Train and evaluate an intent and slot model."""

from typing import Annotated

import typer

import audit
from audit.cli.shared import Cohorts, Outcome, SavedRun, Seed
from audit.cli.training import (
    BatchSize,
    Epochs,
    LearningRate,
    ModelOutput,
    Models,
    NameSlots,
    Seeds,
    Standard,
    Steps,
    Utterances,
)


def train(
    utterances: Utterances,
    output: ModelOutput,
    dev: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Keep the weights that do best on these.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Hub encoder (default: DistilmBERT).")
    ] = None,
    epochs: Epochs = 20,
    steps: Steps = None,
    batch_size: BatchSize = 16,
    learning_rate: LearningRate = 1e-4,
    seed: Seed = 0,
    seeds: Seeds = 1,
) -> Outcome:
    """Fine-tune an encoder to give the intent and slots of an utterance."""
    from audit.reporting import model_sections

    return Outcome.of(audit.nlu_train, locals(), model_sections.training_blocks)


def evaluate(
    tests: Utterances,
    output: SavedRun = None,
    models: Models = None,
    predictions: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="Another system's output for all the test files."),
    ] = None,
    standard: Standard = None,
    cohorts: Cohorts = None,
    name_slots: NameSlots = None,
) -> Outcome:
    """Measure the semantic error rate by cohort and domain. Changes are relative to the first system."""
    from audit.reporting import debias_sections

    return Outcome.of(audit.nlu_evaluate, locals(), debias_sections.semer_blocks)
