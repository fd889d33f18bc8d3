"""Copy chosen records as they are, in their own format and compression."""

import contextlib
import posixpath
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from audit.corpus.batch import Batch, Spans
from audit.corpus.blocks import NEWLINE, RETURN, gather
from audit.corpus.store import Store
from audit.corpus.streams import compress
from audit.corpus.units import CODECS, FORMATS, MEMORY, STDIN, Unit
from audit.simd import Ints

ROW_GROUP_BYTES = 64 << 20


def output_names(units: Sequence[Unit]) -> dict[tuple[str, int], str]:
    """A name for each unit, by its file's URI and its start: the file's relative path, numbered if it is split."""
    names: dict[tuple[str, int], str] = {}
    taken: set[str] = set()
    for unit in sorted(units, key=lambda unit: not unit.is_whole):
        file = unit.file
        stem, suffix = file.relative, ""
        if file.uri in (STDIN, MEMORY):
            kind = next((name for name, known in FORMATS.items() if known == file.format), "parquet")
            suffix = f".{kind}" + next(
                (f".{name}" for name, codec in CODECS.items() if codec == file.codec), ""
            )
        while (parts := posixpath.splitext(stem))[1][1:].lower() in FORMATS.keys() | CODECS.keys():
            stem, suffix = parts[0], parts[1] + suffix
        stem += "" if unit.is_whole else f"-part{unit.part:05}"
        while (stem + suffix).lower() in taken:
            stem += "_"
        taken.add((stem + suffix).lower())
        names[file.uri, unit.start] = stem + suffix
    return names


class Shard(contextlib.ExitStack):
    """One output file. It is made when the first record comes, and appears when the block ends without an error."""

    def __init__(self, store: Store, name: str, codec: str | None, written: list[str]) -> None:
        super().__init__()
        self._store, self._name, self._codec, self._written = store, name, codec, written
        self._target: Any = None
        self._held: list[pa.RecordBatch] = []

    def _open(self) -> BinaryIO:
        self._written.append(self._name)
        target = self.enter_context(self._store.create(self._name))
        return self.enter_context(compress(target, self._codec)) if self._codec else target

    def copy(self, batch: Batch, rows: Ints) -> None:
        """Append these rows of a batch. A row may come more than once."""
        if not len(rows):
            return
        if isinstance(batch.raw, Spans):
            self._copy_lines(batch.raw.take(rows), batch.header)
        else:
            is_all = len(rows) == len(batch) and np.array_equal(rows, np.arange(len(rows)))
            self.append(batch.raw if is_all else _take(batch.raw, rows), **batch.storage)

    def write(self, data: Any, header: bytes = b"") -> None:
        if self._target is None:
            self._target = self._open()
            self._target.write(header)
        self._target.write(data)

    def _copy_lines(self, records: Spans, header: bytes) -> None:
        data, offsets = gather(records)
        last = data[offsets[1:][np.diff(offsets) > 0] - 1]
        if (unended := (last != NEWLINE) & (last != RETURN)).any():  # the file's last line, perhaps repeated
            data = np.insert(data, offsets[1:][np.diff(offsets) > 0][unended], NEWLINE)
        self.write(data.data, header)

    def extend(self, table: pa.Table) -> None:
        for record in table.to_batches():
            self.append(record)

    def append(self, record: pa.RecordBatch, ipc: str | None = None, **options: Any) -> None:
        """Append columnar rows, to a Parquet file unless `ipc` is "file" or "stream"."""
        if self._target is None:
            import pyarrow.parquet as pq

            schema = options.pop("schema", record.schema)
            opener = {None: pq.ParquetWriter, "file": pa.ipc.new_file, "stream": pa.ipc.new_stream}[ipc]
            self._target = self.enter_context(opener(self._open(), schema, **options))
            self.push(lambda error, *_: None if error else self._flush())
        self._held.append(record)
        if ipc or sum(held.nbytes for held in self._held) > ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._held:
            self._target.write_table(pa.Table.from_batches(self._held))
            self._held = []


def _take(record: pa.RecordBatch, rows: Ints) -> pa.RecordBatch:
    indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
    try:
        return record.take(indices)
    except pa.ArrowNotImplementedError:  # view types, which Polars writes
        return pa.concat_batches([record.slice(row, 1) for row in rows.tolist()])
