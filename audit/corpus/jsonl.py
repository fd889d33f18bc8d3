"""JSON Lines: one object to a line."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from audit.corpus import json_spans as js
from audit.corpus.batch import DOCUMENT, NO_TEXT, NOT_TEXT, TOO_LARGE, Batch, Fields, Spans
from audit.corpus.blocks import Lines, Window, read_lines
from audit.errors import InputError
from audit.simd import Bytes, Ints, byte_set

_ONE_DOCUMENT = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*\{|\[\s*\n|\[\s*"|\{[ \t\r]*\n\s*")')
_CAN_BE_TEXT = byte_set(bytes([0, js.QUOTE, js.NULL, js.ARRAY]))
_SAMPLE_RECORDS = 100


def read_jsonl(
    window: Window, fields: Fields, name: str, head_of_file: Callable[[], Window] | None
) -> Iterator[Batch]:
    """`head_of_file` opens the file's start, for a unit that lies elsewhere."""
    for number, lines in enumerate(read_lines(window)):
        batch = _parse(lines, fields)
        if number == 0:
            if len(batch) and batch.is_rejected.all():
                _refuse_unusable(head_of_file() if head_of_file else window, fields, name)
            batch.field_names = _field_names(lines.spans, batch.status, 1) if fields.extra else ()
        yield batch


def _refuse_unusable(head: Window, fields: Fields, name: str) -> None:
    """Say why, if the start of a file has nothing to read. Otherwise its records are rejected one by one."""
    lines = next(read_lines(head), None)
    if lines is None or not (batch := _parse(lines, fields)).is_rejected.all():
        return
    if NO_TEXT in batch.status and not _ONE_DOCUMENT.match(head.head):
        raise fields.missing_text(name, _field_names(lines.spans, batch.status, _SAMPLE_RECORDS))
    if _ONE_DOCUMENT.match(head.head):
        raise InputError(f"{name} is one JSON value, not one object to a line. Convert it: jq -c '.[]' FILE")
    if len(batch) > 1 and not head.head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise InputError(
            f"{name} is not JSON Lines. If it is plain text or a table, pass --format text or csv."
        )


def _field_names(records: Spans, status: Bytes, limit: int) -> list[str]:
    def paths(value: dict[str, Any], depth: int) -> Iterator[str]:
        for key, item in value.items():
            nested = isinstance(item, dict) and item and depth < 2
            yield from (f"{key}.{path}" for path in paths(item, depth + 1)) if nested else [key]

    rows = np.flatnonzero((status == DOCUMENT) | (status == NO_TEXT))[:limit]
    texts = (records.item(int(row)).decode(errors="replace") for row in rows)
    try:
        found = [path for text in texts for path in paths(json.loads(text, strict=False, parse_int=str), 0)]
    except RecursionError:
        return []
    return [path.encode(errors="replace").decode() for path in dict.fromkeys(found)]


def _lookup(objects: Spans, paths: Sequence[str]) -> tuple[Bytes, dict[str, Spans]]:
    """The values at dotted paths. A key that itself has dots is found too."""
    keys = list(dict.fromkeys([*paths, *(path.partition(".")[0] for path in paths)]))
    status, values = js.members(objects, keys)
    found = dict(zip(keys, values, strict=True))
    for path in paths:
        parent, _, rest = path.partition(".")
        if rest and found[parent].ends.any():
            found[path] = js.first_present([found[path], _lookup(found[parent], [rest])[1][rest]])
    return status, found


def _parse(lines: Lines, fields: Fields) -> Batch:
    choices = [fields.text_names, *map(fields.names, fields.extra)]
    status, found = _lookup(lines.spans, [path for names in choices for path in names])
    text, *extra = (js.first_present([found[path] for path in names]) for names in choices)
    kinds = js.kinds(text)
    has_lists = False
    if (kinds != js.QUOTE).any():
        status[(kinds == 0) & (status == DOCUMENT)] = NO_TEXT
        status[~_CAN_BE_TEXT[kinds]] = NOT_TEXT
        status[lines.spans.starts == lines.spans.ends] = TOO_LARGE
        has_lists = js.ARRAY in kinds
    return Batch(
        _chat_text(text, status, fields.roles) if has_lists else js.as_text(text),
        status,
        {name: js.as_column(values) for name, values in zip(fields.extra, extra, strict=True)},
        lines.numbers,
        lines.total,
        raw=lines.spans,
        cells=text,
    )


def _chat_text(values: Spans, status: Bytes, roles: tuple[str, ...]) -> pa.Array:
    """Walk down through lists of turns and their parts, collecting the strings of the wanted turns."""
    from audit.corpus import chat  # Arrow's compute module is slow to import

    owners = np.flatnonzero(status == DOCUMENT)
    values = values.take(owners)
    pieces: list[tuple[Ints, Ints, Ints]] = []
    for _ in range(chat.MAX_DEPTH):
        kinds = js.kinds(values)
        is_string, is_list, is_turn = (kinds == kind for kind in (js.QUOTE, js.ARRAY, js.OBJECT))
        pieces.append((owners[is_string], *values.take(is_string)[1:]))
        status[owners[~(_CAN_BE_TEXT[kinds] | is_turn)]] = NOT_TEXT
        parents, items = js.elements(values.take(is_list))
        keyed = js.members(values.take(is_turn), chat.ROLE_KEYS + chat.CONTENT_KEYS)[1]
        wanted = chat.is_wanted(js.as_column(js.first_present(keyed[: len(chat.ROLE_KEYS)])), roles)
        contents = js.first_present(keyed[len(chat.ROLE_KEYS) :]).take(wanted)
        owners = np.concatenate([owners[is_list][parents], owners[is_turn][wanted]])
        values = Spans(values.data, np.r_[items.starts, contents.starts], np.r_[items.ends, contents.ends])
    owners, starts, ends = map(np.concatenate, zip(*pieces, strict=True))
    order = np.argsort(starts)
    order = order[status[owners[order]] == DOCUMENT]
    return chat.join(js.as_text(Spans(values.data, starts, ends).take(order)), owners[order], len(status))
