"""Plain text: one document to a line."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from audit.corpus.batch import DOCUMENT, TOO_LARGE, Batch, Fields, strings
from audit.corpus.blocks import Window, gather, read_lines


def read_plain(window: Window, fields: Fields) -> Iterator[Batch]:
    for spans, numbers, total in read_lines(window):
        status = np.where(spans.starts == spans.ends, np.uint8(TOO_LARGE), np.uint8(DOCUMENT))
        columns = {name: pa.nulls(len(status), pa.large_string()) for name in fields.extra}
        yield Batch(
            strings(*gather(spans, trim=True)), status, columns, numbers, total, spans, field_names=["text"]
        )
