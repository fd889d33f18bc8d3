"""Parquet: the row groups that start in a unit's byte range, and only the columns that are needed."""

import bisect
import io
from collections.abc import Callable, Generator, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from audit.corpus import batch
from audit.corpus.batch import Batch, Fields
from audit.corpus.blocks import refuse_other_content
from audit.corpus.columnar import choose_columns, to_batches
from audit.corpus.streams import ChunkReader
from audit.corpus.units import File, Unit
from audit.errors import InputError, ReadError

TAIL_BYTES = 64 << 10
SMALL_GAP_BYTES = 32 << 10

Range = tuple[int, int]


class Footer(NamedTuple):
    metadata: pq.FileMetaData
    starts: list[int]  # of each row group
    tail: bytes


def _byte_range(chunk: Any) -> Range:
    start = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
        start = chunk.dictionary_page_offset
    return start, start + chunk.total_compressed_size


def _read_footer(file: File, fetch: Callable[[int, int], bytes]) -> Footer:
    tail = fetch(max(file.size - TAIL_BYTES, 0), file.size)
    if not tail.endswith(b"PAR1"):
        if file.size == len(tail) and not tail.startswith(b"PAR1"):
            refuse_other_content(tail, file.name)
        raise ReadError("it has no Parquet footer, so it is cut short or is not Parquet.")
    length = min(int.from_bytes(tail[-8:-4], "little") + 8, file.size)
    if length > len(tail):
        tail = fetch(file.size - length, file.size - len(tail)) + tail
    metadata = pq.read_metadata(pa.BufferReader(tail))
    starts = [_byte_range(metadata.row_group(group).column(0))[0] for group in range(metadata.num_row_groups)]
    return Footer(metadata, [min(max(start, 0), file.size - 1) for start in starts], tail)


@lru_cache(maxsize=8)
def local_footer(location: str, file: File) -> Footer:
    with pa.OSFile(location) as source:
        return _read_footer(file, lambda start, end: source.read_at(end - start, start))


def read_parquet(unit: Unit, fields: Fields, advance: Callable[[int], None]) -> Iterator[Batch]:
    file = unit.file
    if file.codec or file.read_once or not (file.size or file.access is None):
        raise InputError(
            f"{file.name}: Parquet is read from its end, so it cannot be piped or compressed whole."
        )
    if file.access:
        from audit.corpus.download import Download

        download = Download(file)
        footer = _read_footer(file, lambda start, end: b"".join(download.chunks(start, end)))
    else:
        footer = local_footer(file.location, file)
    metadata = footer.metadata
    schema = metadata.schema.to_arrow_schema()
    paths = [path for path in choose_columns(schema, fields, file.name) if path]
    leaves = [
        leaf
        for leaf in range(metadata.num_columns)
        if fields.whole
        or any(f"{metadata.schema.column(leaf).path}.".startswith(f"{path}.") for path in paths)
    ]
    groups = [
        group
        for group, start in enumerate(footer.starts)
        if unit.start <= start < unit.end and metadata.row_group(group).num_rows
    ]
    if not groups:
        return
    row = sum(metadata.row_group(group).num_rows for group in range(groups[0]))
    if file.access:
        chunks = [_byte_range(metadata.row_group(group).column(leaf)) for group in groups for leaf in leaves]
        source: Any = _ColumnChunks(download, sorted(chunks), footer.tail)
    else:
        source = pa.OSFile(file.location)
    with source:
        reader = pq.ParquetFile(
            source,
            metadata=metadata,
            pre_buffer=False,
            buffer_size=0 if file.access else 1 << 20,
            page_checksum_verification=True,
        ).reader
        storage = _storage(metadata, reader.schema_arrow) if fields.whole else {}
        rows = sum(metadata.row_group(group).num_rows for group in groups)
        for found in to_batches(_records(reader, groups, leaves), schema, fields, file.name, storage):
            advance(unit.size * len(found) // rows)
            found.first_row, row = row, row + len(found)
            yield found


def _storage(metadata: pq.FileMetaData, schema: pa.Schema) -> dict[str, Any]:
    """Writer options that give a copy this file's schema and compression."""
    chunks = [metadata.row_group(0).column(leaf) for leaf in range(metadata.num_columns)]
    codec = max(chunks, key=lambda chunk: chunk.total_compressed_size).compression
    return {
        "schema": schema,
        "compression": {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(codec, codec),
        "use_deprecated_int96_timestamps": any(chunk.physical_type == "INT96" for chunk in chunks),
        "use_compliant_nested_type": not any(".list.item" in chunk.path_in_schema for chunk in chunks),
    }


def _records(reader: Any, groups: list[int], leaves: list[int]) -> Iterator[pa.RecordBatch]:
    """Batches sized by what they decode to, which the footer does not tell for dictionary-encoded text."""
    first = reader.metadata.row_group(groups[0])
    stored = sum(first.column(leaf).total_uncompressed_size for leaf in leaves)
    rows = min(first.num_rows * batch.BATCH_BYTES // (stored + 1) + 1, 256)
    for record in reader.iter_batches(rows, groups, leaves, use_threads=False):
        rows = min(len(record) * batch.BATCH_BYTES // (record.get_total_buffer_size() + 1) + 1, 16 * rows)
        reader.set_batch_size(rows)
        yield record


def _coalesce(chunks: list[Range]) -> list[Range]:
    """Requests that cover the chunks. A gap is read through when it is small beside what is needed."""
    spans, needed, wasted = [chunks[0]], 0, 0
    for start, end in chunks:
        gap = max(start - spans[-1][1], 0)
        needed += end - start
        if wasted + gap <= needed // 4 + SMALL_GAP_BYTES:
            spans[-1], wasted = (spans[-1][0], max(end, spans[-1][1])), wasted + gap
        else:
            spans.append((start, end))
    return spans


class _ColumnChunks(io.RawIOBase):
    """A remote file as Arrow sees it. The needed chunks stream in, in file order, and each is read once."""

    def __init__(self, download: Any, chunks: list[Range], tail: bytes) -> None:
        from audit.corpus.download import ahead

        self._size, self._at = download.file.size, 0
        self._held: dict[int, bytes] = {}
        spans, tail_start = _coalesce(chunks), self._size - len(tail)

        def pieces() -> Iterator[bytes]:
            for start, end in spans:
                if start < tail_start:
                    yield from download.chunks(start, min(end, tail_start))
                if end > tail_start:
                    yield tail[max(start - tail_start, 0) : end - tail_start]

        self._stream = io.BufferedReader(ChunkReader(ahead(pieces())))
        self._arriving = self._cut(chunks, spans)

    def _cut(self, chunks: list[Range], spans: list[Range]) -> Generator[tuple[int, bytes], None, None]:
        at = 0
        for start, end in chunks:
            span = spans[bisect.bisect_right(spans, start, key=lambda span: span[0]) - 1]
            self._stream.read(start - max(at, span[0]))
            yield start, self._stream.read(end - start)
            at = end

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        while self._at not in self._held:
            if (chunk := next(self._arriving, None)) is None:
                raise ReadError("its footer points outside its column chunks.")
            self._held[chunk[0]] = chunk[1]
        return self._held.pop(self._at).ljust(size, b"\0")  # Arrow reads past the chunks of some old writers

    def close(self) -> None:
        self._stream.close()
        super().close()
