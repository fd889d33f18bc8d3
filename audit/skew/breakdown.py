"""Counts by TLD, host or field, in bounded memory."""

from dataclasses import dataclass
from urllib.parse import quote

import polars as pl

from audit.engine.process import Counts
from audit.engine.spill import KeyedSums, sum_by

OTHER = "(other)"
MAX_GROUPS = 100_000
MAX_UNIT_GROUPS = 1_000_000
MAX_VALUE_CHARACTERS = 256
HELD_BYTES = 48 << 20


def file_name(key: str) -> str:
    return f"by_{quote(key, safe='')}.parquet"


def _fold(table: pl.DataFrame, limit: int) -> pl.DataFrame:
    """The `limit` values with the most documents, and one row for all the others. No value (null) keeps its row."""
    is_value = pl.col("value").ne(OTHER).fill_null(False)
    ranked = table.filter(is_value).sort(["documents", "value"], descending=[True, False])
    rest = [table.filter(~is_value), ranked.slice(limit).with_columns(value=pl.lit(OTHER))]
    return pl.concat([ranked.head(limit), sum_by("value", rest).sort("value")])


class UnitGroups:
    """One unit's groups. They are exact unless the unit has more than a million distinct values."""

    def __init__(self) -> None:
        self._held: list[pl.DataFrame] = []
        self._rows = self._cuts = 0

    def add(self, documents: pl.DataFrame) -> None:
        value = pl.col("value").str.head(MAX_VALUE_CHARACTERS)
        self._held.append(
            documents.group_by(value).agg(pl.len().cast(pl.Int64).alias("documents"), pl.all().sum())
        )
        self._rows += len(self._held[-1]) + 100
        if self._rows > MAX_UNIT_GROUPS * 5 // 4:
            table = sum_by("value", self._held)
            if len(table) > MAX_UNIT_GROUPS:
                table, self._cuts = _fold(table, MAX_UNIT_GROUPS // 2), self._cuts + 1
            self._held, self._rows = [table], len(table)

    def save(self, key: str, counts: Counts) -> None:
        if self._held:
            counts.tables[key] = self._held[0] if len(self._held) == 1 else sum_by("value", self._held)
            counts.add({f"cuts.{key}": self._cuts})


@dataclass(frozen=True)
class Breakdown:
    table: pl.DataFrame
    values: int  # distinct ones, before the cut-off


def new_sums() -> KeyedSums:
    return KeyedSums("value", HELD_BYTES)


def finish(sums: KeyedSums, limit: int) -> Breakdown:
    counted = ("documents", "ame_count", "bre_count", "words")
    top, values = [], 0
    for part in sums.parts():
        values += part.filter(pl.col("value") != OTHER).height
        top.append(part)
        if sum(map(len, top)) > 2 * limit:
            top = [_fold(pl.concat(top), limit)]
    empty = pl.DataFrame(schema={"value": pl.String, **dict.fromkeys(counted, pl.Int64)})
    pooled = (pl.col("ame_count") / (pl.col("ame_count") + pl.col("bre_count"))).fill_nan(None)
    table = _fold(pl.concat(top or [empty]), limit)
    per_word = {
        name.replace("tokens", "tokens_per_word", 1): pl.when(pl.col("words") > 0).then(
            pl.col(name) / pl.col("words")
        )
        for name in table.columns
        if name.startswith("tokens.")
    }
    return Breakdown(table.with_columns(ame_pooled=pooled, **per_word), values)
