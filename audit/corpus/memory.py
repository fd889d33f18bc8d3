"""Corpora that are already in Python: strings, Arrow tables, data frames and `datasets` objects."""

import itertools
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from audit.corpus.units import MEMORY, File
from audit.errors import InputError

_STREAMED_ROWS = 2000


def memory_file(data: Any) -> File:
    """A table splits into units like a file. An iterator is one stream of unknown size, read once."""
    whole = _as_table(data)
    size, held = (0, _stream(data)) if whole is None else (whole.nbytes + 1, whole)
    return File("<memory>", MEMORY, MEMORY, size, uuid.uuid4().hex, MEMORY, relative=MEMORY, data=held)


def _as_table(data: Any) -> pa.Table | None:
    if isinstance(data, list | tuple):
        return _rows_table(data)
    if isinstance(data, pa.Array | pa.ChunkedArray) or type(data).__name__ == "Series":
        return pa.table({"text": data if isinstance(data, pa.Array) else pa.chunked_array(data)})
    if isinstance(data, Mapping) and not all(hasattr(split, "with_format") for split in data.values()):
        return pa.table(dict(data))
    if isinstance(data, Mapping):
        return pa.concat_tables(map(_as_table, data.values())) if hasattr(data, "num_rows") else None
    if hasattr(data, "with_format"):
        return data.with_format("arrow")[:] if hasattr(data, "num_rows") else None
    if hasattr(data, "collect_batches"):  # a Polars LazyFrame
        return None
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.RecordBatchReader):
        return pa.table(data)
    if not isinstance(data, Iterable):
        raise InputError(f"Cannot read a {type(data).__name__}. Pass paths, strings, a table or a dataset.")
    return None


def _rows_table(rows: list[Any] | tuple[Any, ...]) -> pa.Table:
    try:
        if rows and isinstance(rows[0], Mapping):
            return pa.Table.from_struct_array(pa.array(rows))
        try:
            return pa.table({"text": pa.array(rows, pa.large_string())})
        except UnicodeEncodeError:  # a lone surrogate: as bytes, it is repaired and counted like any other
            encoded = [row and row.encode(errors="surrogatepass") for row in rows]
            return pa.table({"text": pa.array(encoded, pa.large_binary())})
    except pa.ArrowException as error:
        raise InputError(
            f"Pass strings, or records that all have the same kinds of value ({error})."
        ) from None


def _stream(data: Any) -> Iterator[pa.Table]:
    if isinstance(data, Mapping):
        yield from itertools.chain.from_iterable(map(_stream, data.values()))
    elif hasattr(data, "with_format"):
        yield from data.with_format("arrow").iter(_STREAMED_ROWS)
    elif hasattr(data, "collect_batches") or isinstance(data, pa.RecordBatchReader):
        yield from map(pa.table, data if isinstance(data, pa.RecordBatchReader) else data.collect_batches())
    else:
        rows = iter(data)
        while some := list(itertools.islice(rows, _STREAMED_ROWS)):
            yield _rows_table(some)
