"""Train and run a dialect identifier, for any language."""

from typing import Annotated, Any

import typer

import audit
from audit.cli.shared import Outcome, Seed, Sources
from audit.cli.training import BatchSize, Epochs, LearningRate, ModelOutput, NameSlots, SavedModel, Steps


def train(
    sources: Sources,
    output: ModelOutput,
    label_field: Annotated[str, typer.Option(help="The field with each text's variety.")] = "label",
    standard: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The variety that the others borrow from. It finds more dialect."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fine-tune this Hub encoder instead.")
    ] = None,
    epochs: Epochs = 3,
    steps: Steps = None,
    batch_size: BatchSize = 32,
    learning_rate: LearningRate = 5e-5,
    seed: Seed = 0,
    **options: Any,
) -> Outcome:
    """Train an identifier on text with labels."""
    from audit.reporting import debias_sections

    return Outcome.of(audit.identify_train, locals(), debias_sections.identifier_blocks)


def predict(
    model: SavedModel,
    sources: Sources,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help="Labels go to DIR/scores.")
    ] = None,
    carrier: Annotated[
        bool, typer.Option("--carrier", help="Read annotated utterances without their names.")
    ] = False,
    name_slots: NameSlots = None,
    **options: Any,
) -> Outcome:
    """Label each document with its variety and a confidence."""
    from audit.reporting import score_sections

    return Outcome.of(audit.identify_predict, locals(), score_sections.corpus_blocks)
