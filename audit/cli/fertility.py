from typing import Annotated

import typer

import audit
from audit.cli.shared import Lexicon, Outcome

Weights = Annotated[
    str | None, typer.Option(metavar="RUN", help="Weight pairs by their frequency in this scan.")
]
TOKENIZER_HELP = "A Hub name, a tokenizer.json, a tiktoken encoding, or a short name such as gpt-4o."


def fertility(
    tokenizers: Annotated[
        list[str], typer.Argument(metavar="TOKENIZER...", help=f"{TOKENIZER_HELP} paper: its nine.")
    ],
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="RUN", help="Save, for a report.")
    ] = None,
    lexicon: Lexicon = "builtin",
    weights: Weights = None,
) -> Outcome:
    """Compare what American and British forms cost in tokens."""
    from audit.reporting import terminal, tokenizer_sections

    summary = audit.fertility(tokenizers, output, lexicon=lexicon, weights=weights).summary
    for message in summary["unavailable"].values():
        terminal.warn(message)
    return Outcome(summary, lambda: terminal.show(tokenizer_sections.fertility_blocks(summary)))
