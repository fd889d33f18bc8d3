"""Common Crawl's WET files: WARC records whose `conversion` bodies are the text of pages."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from audit.corpus import blocks
from audit.corpus.batch import URL, Batch, Fields, Spans, strings
from audit.corpus.blocks import NEWLINE, Window, count_lines, gather, next_byte, skip_spaces
from audit.errors import ReadError
from audit.simd import Bytes, Ints, inline, kernel

_VERSION, _TYPE, _CONVERSION, _TARGET, _LENGTH = (
    np.frombuffer(word, np.uint8)
    for word in (b"warc/", b"warc-type:", b"conversion", b"warc-target-uri:", b"content-length:")
)


def read_wet(window: Window, fields: Fields) -> Iterator[Batch]:
    while window.size:
        used, total, found = _split(window.data, window.size, window.at_end)
        if used < 0 or (window.at_end and used < window.size):
            raise ReadError("a WARC record is malformed or cut short.")
        if used:
            *bounds, numbers = map(np.ascontiguousarray, found.T)
            records, bodies, urls = (Spans(window.data, *bounds[at : at + 2]) for at in (0, 2, 4))
            columns = {name: pa.nulls(len(numbers), pa.large_string()) for name in fields.extra}
            if URL in columns:
                columns[URL] = strings(*gather(urls, trim=True), urls.starts < urls.ends)
            status = np.zeros(len(numbers), np.uint8)
            yield Batch(
                strings(*gather(bodies)),
                status,
                columns,
                numbers,
                total,
                records,
                b"",
                ["text", URL],
                cells=bodies,
            )
            window.consume(used)
        elif not window.grow():
            raise ReadError(f"a WARC record is over {blocks.MAX_RECORD_BYTES >> 20} MiB.")


@inline
def _after(data: Bytes, at: int, end: int, word: Bytes) -> int:
    """Where the value starts if the line opens with `word` in any letter case, else 0."""
    for step in range(len(word)):
        if at + step >= end or data[at + step] | 32 != word[step]:
            return 0
    return skip_spaces(data, at + len(word), end)


@inline
def _header(data: Bytes, at: int, size: int) -> tuple[int, int, bool, int, int]:
    """Where the body starts (past `size` if the header is unfinished), its length, whether it is a page, its URL."""
    length, is_page, url_start, url_end = -1, False, 0, 0
    while True:
        end = next_byte(data, at, size, NEWLINE)
        if end == size or skip_spaces(data, at, end) == end:
            return end + 1, length, is_page, url_start, url_end
        kind, url, digit = (
            _after(data, at, end, _TYPE),
            _after(data, at, end, _TARGET),
            _after(data, at, end, _LENGTH),
        )
        if kind:
            is_page = _after(data, kind, end, _CONVERSION) > 0
        if url:
            url_start, url_end = url, end
        while digit and 48 <= data[digit] <= 57 and length < 1 << 40:
            length, digit = max(length, 0) * 10 + data[digit] - 48, digit + 1
        at = end + 1


@kernel
def _split(data: Bytes, size: int, at_end: bool) -> tuple[int, int, Ints]:
    """Bytes used (-1 if malformed), lines used, and per page the spans of its record, body and URL, and its line."""
    found = np.empty((size // 32 + 1, 7), np.int64)
    used = skip_spaces(data, 0, size)
    count, line = 0, count_lines(data, 0, used)
    while used + len(_VERSION) <= size:
        body, length, is_page, url_start, url_end = _header(data, used, size)
        if not _after(data, used, size, _VERSION) or (body <= size and length < 0):
            return -1, 0, found[:0]
        stop = skip_spaces(data, body + max(length, 0), size)
        if stop > size or (stop == size and not at_end):
            break
        if is_page:
            for column, value in enumerate((used, stop, body, body + length, url_start, url_end, line)):
                found[count, column] = value
            count += 1
        used, line = stop, line + count_lines(data, used, stop)
    return used, line, found[:count]
