from typing import Annotated

import typer

import audit
from audit.cli.gap import Language, Prompt, SourceLanguage, Task
from audit.cli.shared import Outcome


def curve(
    train: Annotated[
        str, typer.Argument(metavar="TRAIN", help="With variety, reference, and source or audio.")
    ],
    test: Annotated[str, typer.Option(metavar="TABLE", help="The same columns, for every variety.")],
    output: Annotated[str, typer.Option("-o", "--output", metavar="RUN", help="Save and resume here.")],
    task: Task,
    model: Annotated[str, typer.Option(help="A Hugging Face model.")],
    standard: Annotated[str, typer.Option(help="The variety to compare with.")],
    sizes: Annotated[list[int], typer.Option("--size", help="Training examples. Repeat for each point.")],
    mixes: Annotated[
        list[str] | None, typer.Option("--mix", metavar="VARIETY=SHARE,...", help="A make-up.")
    ] = None,
    subsets: int = 3,
    seeds: int = 3,
    epochs: float = 3,
    learning_rate: float = 1e-4,
    batch_size: int = 16,
    prompt: Prompt = None,
    language: Language = None,
    source_language: SourceLanguage = None,
) -> Outcome:
    """Fine-tune on growing amounts of dialect data, and follow the gap."""
    from audit.reporting import gap_sections

    return Outcome.of(audit.curve, locals(), gap_sections.curve_blocks)
