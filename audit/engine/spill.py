"""Sums by key over more keys than fit in memory."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from audit.corpus.store import Store

FAN_OUT = 64
MAX_DEPTH = 4


def sum_by(key: str, tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables).group_by(key).sum()


class KeyedSums:
    """Adds up tables by a key column. Past `max_bytes` it spills to temporary files by the key's hash."""

    def __init__(self, key: str, max_bytes: int, depth: int = 0) -> None:
        self._key, self._max_bytes, self._depth = key, max_bytes, depth
        self._held: list[pl.DataFrame] = []
        self._bytes = 0
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def add(self, table: pl.DataFrame) -> None:
        self._held.append(table)
        self._bytes += int(table.estimated_size()) + 16 * len(table) + 2048  # views and per-frame overhead
        if self._bytes > self._max_bytes:
            summed = sum_by(self._key, self._held)
            self._held, self._bytes = [], 0
            size = int(summed.estimated_size()) + 16 * len(summed)
            if size > self._max_bytes // 2 and self._depth < MAX_DEPTH:
                self._spill(summed)
            else:
                self._held, self._bytes = [summed], size

    def _spill(self, table: pl.DataFrame) -> None:
        with Store(tempfile.gettempdir()).errors():
            self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="dialect-audit-")
            parts = table.with_columns(_part=pl.col(self._key).hash(self._depth + 1) % FAN_OUT)
            for (number,), part in parts.partition_by("_part", as_dict=True, include_key=False).items():
                data = part.write_ipc_stream(None).getvalue()
                with Path(self._scratch.name, str(number)).open("ab") as target:
                    target.write(len(data).to_bytes(8, "little") + data)

    def parts(self) -> Iterator[pl.DataFrame]:
        """The final sums, each key in exactly one part. This can be read once."""
        held, self._held = self._held, []
        if self._scratch is None:
            yield from [sum_by(self._key, held)] if held else []
            return
        if held:
            self._spill(sum_by(self._key, held))
        del held
        with self._scratch as folder:
            for path in sorted(Path(folder).iterdir()):
                smaller = KeyedSums(self._key, self._max_bytes, self._depth + 1)
                with path.open("rb") as source:
                    while size := int.from_bytes(source.read(8), "little"):
                        smaller.add(pl.read_ipc_stream(source.read(size)))
                with contextlib.suppress(OSError):
                    path.unlink()
                yield from smaller.parts()
