"""A small table of any kind as a frame of trimmed strings."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from audit.errors import InputError
from audit.tables import column_name, read_records, read_rows

SHOWN = 5


def read_frame(table: Any, wanted: Sequence[str]) -> pl.DataFrame:
    """A CSV, TSV, JSONL or Parquet file, or a data frame. The added column `place` names each row for messages."""
    is_file = isinstance(table, str | os.PathLike)
    name = str(table) if is_file else "The table"
    suffixes = {suffix.lower() for suffix in Path(table).suffixes[-2:]} if is_file else set()
    if is_file and ".parquet" not in suffixes:
        path = Path(table).expanduser()
        rows = (
            _json_rows(path) if suffixes & {".jsonl", ".json", ".ndjson"} else list(read_rows(path, wanted))
        )
        frame = pl.DataFrame([row for _, row in rows], infer_schema_length=None)
        places = [f"{name}, line {line}" for line, _ in rows]
    else:
        try:
            frame = pl.read_parquet(table, glob=False) if is_file else pl.DataFrame(table)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read {name}: {error}") from None
        flat = {
            column_name(column.name): column
            for column in frame
            if not column.dtype.is_nested() and column.dtype != pl.Binary
        }
        frame, places = pl.DataFrame(flat), [f"{name}, row {row + 1}" for row in range(len(frame))]
    if not places:
        raise InputError(f"{name} has no rows.")
    if missing := [column for column in wanted if column not in frame.columns]:
        raise InputError(f'{name} has no column "{missing[0]}". It has: {", ".join(frame.columns[:30])}.')
    return frame.select(pl.all().cast(pl.String).fill_null("").str.strip_chars()).with_columns(
        place=pl.Series(places)
    )


def _json_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    return [
        (line, {key: "" if value is None else str(value) for key, value in record.items()})
        for line, record in read_records(path)
    ]


def refuse_rows(rows: pl.DataFrame, what: str) -> None:
    if len(rows):
        places = rows["place"].unique(maintain_order=True)
        more = f" and {len(places) - SHOWN:,} more" if len(places) > SHOWN else ""
        raise InputError(f"{what}: {'; '.join(places[:SHOWN])}{more}.")


def refuse_blank(frame: pl.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        refuse_rows(frame.filter(pl.col(column) == ""), f"The {column} is empty")


def numbers(frame: pl.DataFrame, column: str) -> pl.Series:
    """Null where a cell is empty or says that it is missing. A comma could mean two things, so it is refused."""
    values = frame[column].cast(pl.Float64, strict=False).fill_nan(None)
    absent = (
        frame[column].str.to_lowercase().is_in(["", "na", "n/a", "#n/a", "nan", "null", "none", "..", "-"])
    )
    if len(odd := frame.filter((values.is_null() & ~absent) | values.is_infinite().fill_null(False))):
        refuse_rows(odd, f'{column} holds "{odd[column][0]}". Write plain numbers with a decimal point')
    return values
