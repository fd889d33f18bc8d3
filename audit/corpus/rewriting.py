"""Records with new text and every other byte as it was."""

import dataclasses
import json
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from audit.corpus.batch import Batch, Fields, Spans
from audit.corpus.blocks import SPARE
from audit.corpus.columnar import choose_columns
from audit.errors import InputError

_CHAT = "Chat records cannot be rewritten. Pass --text-field with a field that holds one string."


def _with_column(record: pa.RecordBatch, path: str, texts: Mapping[int, str]) -> pa.RecordBatch:
    names = record.schema.names
    at = (
        names.index(path)
        if path in names
        else next(at for at, name in enumerate(names) if path.startswith(f"{name}."))
    )
    old = record.column(at)
    if names[at] != path:
        inner = _with_column(
            pa.RecordBatch.from_arrays(old.flatten(), [f.name for f in old.type]),
            path[len(names[at]) + 1 :],
            texts,
        )
        new = pa.StructArray.from_arrays(inner.columns, fields=list(old.type), mask=old.is_null())
    elif pa.types.is_nested(old.type):
        raise InputError(_CHAT)
    else:
        values = old.cast(pa.large_binary()).to_pylist()
        new = pa.array([texts.get(row, value) for row, value in enumerate(values)], pa.large_binary())
        new = new.view(pa.large_string()).cast(old.type)
    return record.set_column(at, record.schema.field(at), new)


def _with_cell(raw: Spans, cells: Spans, row: int, text: str, format: str) -> bytes:
    start, end, new = abs(cells.starts[row]), cells.ends[row], text.encode()
    before, old, after = (
        raw.data[a:b].tobytes() for a, b in ((raw.starts[row], start), (start, end), (end, raw.ends[row]))
    )
    if format == "jsonl":
        if not old.startswith(b'"'):
            raise InputError(_CHAT)
        new = json.dumps(text, ensure_ascii=False).encode()
    elif format == "wet":
        before = re.sub(rb"(?im)^(content-length:\s*)\d+", rb"\g<1>%d" % len(new), before)
        before = re.sub(rb"(?im)^warc-block-digest:.*\n", b"", before)
    elif format == "text":
        new += old[len(old.removesuffix(b"\n").removesuffix(b"\r")) :]
    elif cells.starts[row] < 0:  # a quoted cell
        new = new.replace(b'"', b'""')
    elif any(mark in new and mark not in old for mark in b'\t,;|"\r\n'):
        new = b'"%s"' % new.replace(b'"', b'""')
    return before + new + after


def with_texts(batch: Batch, fields: Fields, texts: Mapping[int, str]) -> Batch:
    """The batch for `Shard.copy`, with these rows' texts replaced."""
    assert batch.unit
    file, raw = batch.unit.file, batch.raw
    if not texts:
        return batch
    if not isinstance(raw, Spans):
        assert raw is not None
        path = choose_columns(
            raw.schema, dataclasses.replace(fields, text=fields.text or file.text_field), file.name
        )[0]
        return dataclasses.replace(batch, raw=_with_column(raw, str(path), texts))
    records = [
        _with_cell(raw, batch.cells or raw, row, texts[row], file.format) if row in texts else raw.item(row)
        for row in range(len(batch))
    ]
    ends = np.cumsum([0, *map(len, records)])
    return dataclasses.replace(
        batch,
        raw=Spans(np.frombuffer(bytearray().join([*records, bytes(SPARE)]), np.uint8), ends[:-1], ends[1:]),
    )
