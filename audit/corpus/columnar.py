"""Arrow record batches, from Parquet, IPC files or memory, as batches of documents."""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from audit.corpus import batch
from audit.corpus.batch import Batch, Fields, strings
from audit.corpus.blocks import refuse_other_content
from audit.corpus.units import File
from audit.errors import InputError
from audit.simd import Ints, buffers

_FILE_MAGIC = b"ARROW1\0\0"


def field_paths(fields: Iterable[pa.Field]) -> Iterator[str]:
    """Dotted names of the columns and of the fields nested in them."""
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from (f"{field.name}.{path}" for path in field_paths(field.type))
        else:
            yield field.name


def choose_columns(schema: pa.Schema, fields: Fields, name: str) -> list[str | None]:
    """The path of the text, then of each extra field or None."""
    paths = list(field_paths(schema))
    text, *extra = (
        next((path for path in names if path in paths), None)
        for names in (fields.text_names, *map(fields.names, fields.extra))
    )
    if text is None:
        raise fields.missing_text(name, paths)
    return [text, *extra]


def to_batches(
    records: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    fields: Fields,
    name: str,
    storage: Mapping[str, Any] | None = None,
) -> Iterator[Batch]:
    text, *extra = choose_columns(schema, fields, name)
    paths = list(field_paths(schema))
    for record in records:
        rows = len(record)
        columns = {
            key: _as_strings(_column(record, path), name, path) if path else pa.nulls(rows, pa.large_string())
            for key, path in zip(fields.extra, extra, strict=True)
        }
        documents = _text(_column(record, str(text)), fields, name)
        yield Batch(
            documents,
            np.zeros(rows, np.uint8),
            columns,
            np.arange(rows),
            rows,
            record,
            b"",
            paths,
            storage or {},
        )


def _column(record: pa.RecordBatch, path: str) -> pa.Array:
    while path not in record.schema.names:
        parent = next(name for name in record.schema.names if path.startswith(f"{name}."))
        nested = record.column(parent)
        record = pa.RecordBatch.from_arrays(nested.flatten(), [field.name for field in nested.type])
        path = path[len(parent) + 1 :]
    return record.column(record.schema.names.index(path))


def _as_strings(column: pa.Array, name: str, path: str) -> pa.Array:
    """Any flat column as strings. Bytes are taken as they are, since a batch repairs its own UTF-8."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.string(), pa.large_string()):
        return column
    if "binary" in str(column.type) and not pa.types.is_nested(column.type):
        return column.cast(pa.large_binary()).view(pa.large_string())
    try:
        return column.cast(pa.large_string())
    except pa.ArrowNotImplementedError:
        raise InputError(f'{name}: field "{path}" holds {column.type}, not single values.') from None


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _text(column: pa.Array, fields: Fields, name: str) -> pa.Array:
    if _is_list(column.type):
        return _chat_text(column, fields, name)
    kind = str(column.type)
    if pa.types.is_nested(column.type) or not ("string" in kind or "binary" in kind or kind == "null"):
        raise InputError(f"{name}: the text field holds {kind}, not text. Pass another with --text-field.")
    column = _as_strings(column, name, "text")
    # The bytes under a null are unspecified, and the kernels do not look at validity.
    return column.fill_null("") if column.null_count else strings(*buffers(column))


def _chat_text(column: pa.Array, fields: Fields, name: str) -> pa.Array:
    import pyarrow.compute as pc

    from audit.corpus import chat

    records = len(column)
    owners: Ints = np.arange(records)
    while pa.types.is_nested(column.type):
        if _is_list(column.type):
            lengths = np.asarray(pc.list_value_length(column).fill_null(0))
            owners, column = np.repeat(owners, lengths), column.flatten()
            continue
        keys = [field.name for field in column.type] if pa.types.is_struct(column.type) else []
        if not (content := next((key for key in chat.CONTENT_KEYS if key in keys), None)):
            raise InputError(f"{name}: chat turns need a content field, but these are {column.type}.")
        if role := next((key for key in chat.ROLE_KEYS if key in keys), None):
            wanted = chat.is_wanted(pc.struct_field(column, role), fields.roles)
            owners, column = owners[wanted], column.filter(wanted)
        column = pc.struct_field(column, content)
    present = np.asarray(column.is_valid())
    return chat.join(_text(column, fields, name).filter(present), owners[present], records)


def resized(records: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows in batches of a useful size."""
    for record in records:
        step = max(len(record) * 2 * batch.BATCH_BYTES // (record.nbytes + 1), 1)
        yield from (record.slice(at, step) for at in range(0, len(record), step))


def read_ipc(stream: BinaryIO, file: File, fields: Fields) -> Iterator[Batch]:
    """Arrow IPC in its stream form, as `datasets` saves it, or its file form (Feather)."""
    source = io.BufferedReader(stream)  # type: ignore[type-var]
    head = source.peek(64)
    if not head.startswith((_FILE_MAGIC, b"\xff\xff\xff\xff")):
        refuse_other_content(head, file.name)
    form = "file" if head.startswith(_FILE_MAGIC) else "stream"
    if form == "file":
        # The file form is read from its footer, so one that cannot be mapped is held in memory.
        mapped = not (file.access or file.codec or file.read_once)
        reader = pa.ipc.open_file(pa.memory_map(file.location) if mapped else pa.py_buffer(source.read()))
        records = map(reader.get_batch, range(reader.num_record_batches))
    else:
        records = reader = pa.ipc.open_stream(source)
    yield from to_batches(resized(map(_checked, records)), reader.schema, fields, file.name, {"ipc": form})


def _checked(record: pa.RecordBatch) -> pa.RecordBatch:
    """IPC has no checksum, and a damaged offset would send a kernel outside its buffer."""
    record.validate()
    for column in record.columns:
        as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}.get(column.type)
        (column.view(as_bytes) if as_bytes else column).validate(full=True)
    return record
