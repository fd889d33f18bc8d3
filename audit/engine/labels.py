"""How scorers and identifiers reach the commands that count or select documents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from audit.corpus.batch import Batch
from audit.simd import Ints

if TYPE_CHECKING:
    import polars as pl  # slow to import, and `check` needs none of it

UNCLEAR = "unclear"


@dataclass(frozen=True)
class Labelled:
    """A value for every record of a batch. A record without text is unclear."""

    codes: Ints  # indices into the labeller's labels
    words: Ints
    columns: dict[str, NDArray[Any]]  # NaN stands for undefined


class Labeller(Protocol):
    @property
    def labels(self) -> Sequence[str]:
        """The last is UNCLEAR."""

    @property
    def signature(self) -> str:
        """Names everything that moves a label."""

    def prepare(self) -> None:
        """Load what is slow to load."""
        return

    def label(self, batch: Batch) -> Labelled: ...


def as_frame(labelled: Labelled, labels: Sequence[str]) -> pl.DataFrame:
    import polars as pl

    columns = pl.DataFrame(labelled.columns, nan_to_null=True)
    return columns.with_columns(label=pl.Series(labels).gather(labelled.codes), words=labelled.words)


def label_columns(labelled: Labelled, labels: Sequence[str], batch: Batch, prefix: str) -> dict[str, Ints]:
    """Per record, what it adds to each label's documents and words, and to the documents that mix spellings."""
    columns: dict[str, Ints] = {}
    for code, label in enumerate(labels):
        chosen = ((labelled.codes == code) & batch.is_document).astype(np.int64)
        columns |= {f"{prefix}.{label}.documents": chosen, f"{prefix}.{label}.words": chosen * labelled.words}
    if "mixed" in labelled.columns:
        columns[f"{prefix}.mixed"] = labelled.columns["mixed"].astype(np.int64)
    return columns


def label_totals(labelled: Labelled, labels: Sequence[str], batch: Batch, prefix: str) -> dict[str, Any]:
    """What a whole batch adds."""
    return {name: values.sum() for name, values in label_columns(labelled, labels, batch, prefix).items()}


def label_shares(sums: Mapping[str, Any], labels: Sequence[str], prefix: str) -> dict[str, Any]:
    """The totals of `label_columns`, with their shares."""
    counts = {
        label: {unit: int(sums.get(f"{prefix}.{label}.{unit}", 0)) for unit in ("documents", "words")}
        for label in labels
    }
    totals = {unit: sum(count[unit] for count in counts.values()) for unit in ("documents", "words")}
    found: dict[str, Any] = {
        "labels": {
            label: count
            | {f"{unit[:-1]}_share": count[unit] / total if total else None for unit, total in totals.items()}
            for label, count in counts.items()
        }
    }
    if f"{prefix}.mixed" in sums:
        mixed = int(sums[f"{prefix}.mixed"])
        found["mixed"] = {
            "documents": mixed,
            "document_share": mixed / totals["documents"] if totals["documents"] else None,
        }
    return found
