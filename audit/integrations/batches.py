"""A batch function for `datasets.map(batched=True)` and Ray Data's `map_batches`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa

import audit

COLUMNS = ("label", "p_ame", "dialign", "ame_hits", "bre_hits", "mixed")


def score_column(texts: Any, reference: str = "builtin") -> pl.DataFrame:
    """A row of scores for each string or chat. Undefined is NaN, so that every batch has the same types."""
    values = texts if isinstance(texts, pa.Array | pa.ChunkedArray) else pa.array(texts, from_pandas=True)
    result: Any = audit.score(values if len(values) else pa.array([""]), reference=reference, workers=1)
    return (
        pl.DataFrame(result.scores)
        .head(len(values))
        .select(COLUMNS)
        .fill_null(float("nan"))
        .cast({"ame_hits": int, "bre_hits": int})
    )


@dataclass(frozen=True)
class ScoreBatch:
    """Adds dialect_label, dialect_p_ame and the other scores to a dict of columns, an Arrow table or a pandas frame."""

    text_field: str = "text"
    reference: str = "builtin"
    prefix: str = "dialect_"

    def __call__(self, batch: Any) -> Any:
        scores = score_column(batch[self.text_field], self.reference).rename(lambda name: self.prefix + name)
        if isinstance(batch, pa.Table):
            return pa.table(
                dict(zip(batch.column_names, batch.columns, strict=True))
                | {c.name: c.to_arrow() for c in scores}
            )
        columns = {column.name: column.to_numpy() for column in scores}
        return {**batch, **columns} if isinstance(batch, Mapping) else batch.assign(**columns)
