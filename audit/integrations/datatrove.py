"""A step for datatrove pipelines."""

from collections.abc import Collection
from typing import Any

from datatrove.pipeline.filters.base_filter import BaseFilter

from audit.curate.labellers import code_of
from audit.dialign.scorer import LABELS
from audit.integrations.batches import score_column


class DialectFilter(BaseFilter):  # type: ignore[misc]
    """Writes dialect_label and dialect_p_ame into each document's metadata, and keeps the labels in `keep`."""

    name = "Dialect"

    def __init__(
        self,
        keep: Collection[str] = LABELS,
        reference: str = "builtin",
        exclusion_writer: Any = None,
        batch_size: int = 500,
    ) -> None:
        super().__init__(exclusion_writer, batch_size)
        self.keep = {LABELS[code_of(label, LABELS)] for label in ([keep] if isinstance(keep, str) else keep)}
        self.reference = reference

    def filter(self, doc: Any) -> Any:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Any]) -> list[Any]:
        scores = score_column([document.text for document in batch], self.reference).fill_nan(None)
        for document, (label, p_ame) in zip(batch, scores.select("label", "p_ame").iter_rows(), strict=True):
            document.metadata.update(dialect_label=label, dialect_p_ame=p_ame)
        return [label in self.keep or (False, label) for label in scores["label"]]
