"""What a view is made of. The terminal, HTML and Markdown each render these, and each does its own escaping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "body"  # or finding, note, warning, code


@dataclass(frozen=True)
class Share:
    """A table cell with an American share, which a page also shows as a colour."""

    value: float | None


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    labels: int = 1  # how many columns from the left hold names; the rest hold numbers


@dataclass(frozen=True)
class Chart:
    caption: str
    draw: Callable[[Any], None]  # on Matplotlib axes; only a page calls it


@dataclass(frozen=True)
class Charts:
    charts: Sequence[Chart]


Block = Heading | Text | Table | Charts


def cell_text(cell: Any) -> str:
    if isinstance(cell, Share):
        return "–" if cell.value is None else f"{cell.value:.1%}"
    return f"{cell:,}" if isinstance(cell, int) else " ".join(str(cell).splitlines())
