"""What trained models have in common."""

from collections.abc import Iterator, Mapping
from typing import Any

from audit.reporting.blocks import Block, Table, Text
from audit.reporting.wording import counted, number


def with_spread(row: Mapping[str, Any], name: str, digits: int, scale: float = 1) -> str:
    """The mean over seeds, and the standard deviation if there were several."""
    mean, spread = number(scale * row[name], digits), row[f"{name}_sd"]
    return mean if spread is None else f"{mean} ± {number(scale * spread, digits)}"


def training_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    size = summary["rows"][0]["parameters"] / 1e6
    yield Text(
        f"{summary['encoder']}, {size:.1f}M parameters, on {counted(summary['examples'], 'example')}.",
        "finding",
    )
    rows = [
        [
            row["file"],
            row["seed"],
            row["steps"],
            number(row["epochs"], 1),
            round(row["seconds"]),
            number(row["development_loss"], 3),
        ]
        for row in summary["rows"]
    ]
    yield Table(["File", "Seed", "Steps", "Epochs", "Seconds", "Development error"], rows)
    yield Text(summary["signature"], "code")
