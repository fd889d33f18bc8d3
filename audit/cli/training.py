"""Options that the commands which train or use a model share."""

from typing import Annotated

import typer

SavedModel = Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder or file.")]
ModelOutput = Annotated[
    str, typer.Option("-o", "--output", metavar="MODEL", help="A folder. Training resumes there.")
]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="[NAME=]MODEL", help="Repeat it to compare models.")
]
Epochs = Annotated[float, typer.Option(help="Passes over the training data.")]
Steps = Annotated[int | None, typer.Option(help="A fixed number of steps, in place of --epochs.")]
BatchSize = Annotated[int, typer.Option(help="Examples in a batch.")]
LearningRate = Annotated[float, typer.Option(help="At its peak.")]
Seeds = Annotated[int, typer.Option(help="Train this many models, to measure the spread.")]
Utterances = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Annotated utterances, in CoNLL or JSONL.")
]
Standard = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The standard variety. The rest is dialect.")
]
NameSlots = Annotated[
    list[str] | None,
    typer.Option("--name-slot", metavar="SLOT", help="Slots that hold names (default: by their own names)."),
]
