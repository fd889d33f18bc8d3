from typing import Annotated

import typer

import audit
from audit.cli.shared import Cohorts, Outcome, Seed
from audit.cli.training import BatchSize, Epochs, LearningRate, NameSlots, Standard, Steps, Utterances


def augment(
    utterances: Utterances,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="DIR", help="Gets generated.* and upsampled.*.")
    ],
    standard: Standard = None,
    cohorts: Cohorts = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A masked language model (default: DistilmBERT).")
    ] = None,
    rounds: Annotated[int, typer.Option(help="Times that each dialect word may be masked.")] = 2,
    recombine: Annotated[
        int, typer.Option(help="Copies of each dialect utterance with other slot values.")
    ] = 6,
    respell: Annotated[int, typer.Option(help="Copies of each standard utterance in dialect spelling.")] = 4,
    name_slots: NameSlots = None,
    epochs: Epochs = 10,
    steps: Steps = None,
    batch_size: BatchSize = 16,
    learning_rate: LearningRate = 1e-4,
    seed: Seed = 0,
) -> Outcome:
    """Generate annotated utterances for the dialect cohort."""
    from audit.reporting import debias_sections

    return Outcome.of(audit.augment, locals(), debias_sections.augment_blocks)
