from typing import Annotated

import typer

import audit
from audit.cli.fertility import TOKENIZER_HELP, Weights
from audit.cli.shared import Lexicon, Outcome


def extend(
    tokenizer: Annotated[str, typer.Argument(metavar="TOKENIZER", help=TOKENIZER_HELP)],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="DIR", help="Where to save the new tokenizer.")
    ],
    budget: Annotated[int, typer.Option(min=1, help="The most tokens to add.")] = 500,
    weights: Weights = None,
    lexicon: Lexicon = "builtin",
) -> Outcome:
    """Add the costliest British words to a tokenizer."""
    from audit.reporting import tokenizer_sections

    return Outcome.of(audit.extend, locals(), tokenizer_sections.extension_blocks)
