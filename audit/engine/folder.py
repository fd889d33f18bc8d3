"""The run folder: a marker, the plan, the saved results of units, and the command's outputs.

Results are saved in segments, each written atomically about once a second, so that 50,000 units are not
50,000 files or uploads.
"""

from __future__ import annotations

import contextlib
import io
import json
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgpack

from audit.corpus.sources import RUN_MARKER
from audit.corpus.store import PARTIAL, Store
from audit.corpus.streams import zstd
from audit.engine.ledger import Ledger
from audit.engine.lock import LOCK, locked
from audit.engine.plan import Outline, Step
from audit.errors import InputError
from audit.saved import check_version

if TYPE_CHECKING:
    import polars as pl  # slow to import, and `check` needs none of it

FORMAT_VERSION = 1
SUMMARY, REJECTED, PAIRS = "summary.json", "rejected.parquet", "pairs.parquet"

_PLAN, _UNITS = "plan.json.zst", "units"
# What commands write into a folder that may also hold other things. A first run refuses to write over them.
_OWN_NAMES = {
    *(_PLAN, _UNITS, SUMMARY, REJECTED, PAIRS, "manifest.json"),
    *("scores", "index.json", "dialect", "counts", "reference.bin"),
    *("study.json", "answers.jsonl", "answers.parquet"),
    *(
        "model.bin",
        "checkpoint.bin",
        "generated.conll",
        "upsampled.conll",
        "generated.jsonl",
        "upsampled.jsonl",
    ),
}
_SEGMENT_SECONDS, _SEGMENT_BYTES = 1.0, 16 << 20


def to_json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()


class RunFolder:
    """Reads a run folder. Only a `RunWriter` changes one."""

    def __init__(self, store: Store) -> None:
        self.store = store
        if (marker := self.read_json(RUN_MARKER)) is None:
            raise InputError(f"{store} is not a run folder: it has no {RUN_MARKER}.")
        check_version(marker.get("format_version"), FORMAT_VERSION, str(store))
        self.command: str = marker["command"]
        self._marker = marker

    def of(self, command: str) -> RunFolder:
        if self.command != command:
            raise InputError(f"{self.store} holds the results of `{self.command}`, not of `{command}`.")
        return self

    def read_json(self, name: str) -> dict[str, Any] | None:
        if (data := self.store.read(name)) is None:
            return None
        try:
            return dict(json.loads(zstd.decompress(data) if name.endswith(".zst") else data))
        except (ValueError, TypeError, zstd.ZstdError):
            raise InputError(
                f"{self.store}/{name} is damaged. Delete it and run the command again."
            ) from None

    def summary(self) -> dict[str, Any]:
        if (summary := self.read_json(SUMMARY)) is None:
            raise InputError(f"{self.store} has not finished. Run its command again to continue it.")
        return summary

    def table(self, name: str) -> pl.DataFrame:
        import polars as pl

        if (data := self.store.read(name)) is None:
            raise InputError(f"{self.store} has no {name}. Run its command again.")
        return pl.read_parquet(data)

    @property
    def has_plan(self) -> bool:
        return _PLAN in self.store.top_names()

    def plan(self) -> tuple[Outline, list[int] | None]:
        """The outline and shard of the latest run."""
        if (saved := self.read_json(_PLAN)) is None:
            raise InputError(f"{self.store} was stopped before it had a plan. Run its command again.")
        outline = saved["outline"]
        return Outline(**outline | {"steps": [Step(*step) for step in outline["steps"]]}), saved["shard"]

    def segments(self) -> Iterator[tuple[str, dict[str, bytes]]]:
        """Packed results by key. A segment torn by a power cut reads as empty, so its units are redone."""
        for name in self.store.names(_UNITS):
            try:
                yield name, msgpack.unpackb(zstd.decompress(self.store.read(name) or b""))
            except (ValueError, zstd.ZstdError):
                yield name, {}


class RunWriter(RunFolder):
    def __init__(self, store: Store, check_lock: Callable[[], None]) -> None:
        super().__init__(store)
        self._check_lock = check_lock
        self._waiting: dict[str, bytes] = {}
        self._waiting_bytes, self._flushed = 0, 0.0

    def begin(self, outline: Outline, shard: Sequence[int] | None) -> None:
        """Totals of an earlier plan must not outlive it."""
        self.store.remove(SUMMARY, "manifest.json", *self._marker.get("tables", []))
        self.store.write(
            _PLAN, zstd.compress(json.dumps({"outline": vars(outline), "shard": shard}).encode())
        )

    def save(self, key: str, packed: bytes) -> None:
        self._waiting[key] = packed
        self._waiting_bytes += len(packed)

    def flush_if_due(self) -> None:
        if self._waiting_bytes > _SEGMENT_BYTES or time.monotonic() > self._flushed + _SEGMENT_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self._check_lock()
            options: dict[int, int] = {
                zstd.CompressionParameter.checksum_flag: 1,
                zstd.CompressionParameter.compression_level: 1,
            }
            segment = zstd.compress(msgpack.packb(self._waiting), options=options)
            self.store.write(f"{_UNITS}/{uuid.uuid4().hex}.msgpack.zst", segment)
            self._waiting, self._waiting_bytes, self._flushed = {}, 0, time.monotonic()

    def forget(self, superseded: Mapping[str, Collection[str]]) -> None:
        """Drop these keys from these segments."""
        for name, keys in superseded.items():
            with contextlib.suppress(ValueError, zstd.ZstdError):
                for key, packed in msgpack.unpackb(zstd.decompress(self.store.read(name) or b"")).items():
                    if key not in keys:
                        self.save(key, packed)
            self.flush()
            self.store.remove(name)

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        if name not in (
            tables := self._marker.setdefault("tables", [])
        ):  # so that `begin` removes only what is ours
            tables.append(name)
            self.write_json(RUN_MARKER, self._marker)
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        self.store.write(name, buffer.getvalue())

    def write_json(self, name: str, value: Any) -> None:
        self.store.write(name, to_json(value))

    def finish(self, summary: Mapping[str, Any], ledger: Ledger | None = None) -> None:
        """The summary goes last: a folder that has one is whole."""
        self._check_lock()
        if ledger and ledger.listed:
            self.write_table(REJECTED, ledger.rejected)
        self.write_json(SUMMARY, summary)


@contextlib.contextmanager
def open_run(store: Store | None, command: str, exclusive: bool = False) -> Iterator[RunWriter | None]:
    """Claim a folder for a command. With `exclusive`, a new run's folder must be empty."""
    if store is None:
        yield None
        return
    if store.local and store.local.is_file():
        raise InputError(f"{store} is a file. -o takes a folder.")
    present = set(store.top_names()) - {LOCK, PARTIAL}
    if RUN_MARKER not in present:
        ours = [
            name for name in present if name in _OWN_NAMES or (name.startswith("by_") and ".parquet" in name)
        ]
        if clashes := sorted(present if exclusive else ours):
            raise InputError(
                f"{store} already holds {clashes[0]} and is not a run folder. Choose an empty folder."
            )
    with locked(store) as check_lock:
        if store.read(RUN_MARKER) is None:
            store.write(RUN_MARKER, to_json({"format_version": FORMAT_VERSION, "command": command}))
        writer = RunWriter(store, check_lock)
        if writer.command != command:
            raise InputError(f"{store} holds the results of `{writer.command}`. Choose another folder.")
        store.sweep()
        yield writer
        store.sweep()
