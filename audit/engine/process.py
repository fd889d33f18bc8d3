"""The one routine that turns a unit into a result. Threads and Ray actors both call it and nothing else."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import msgpack
import numpy as np

from audit.corpus.batch import EMPTY, TOO_LARGE, Batch, Fields
from audit.corpus.reader import read_unit
from audit.corpus.units import Unit
from audit.errors import InputError, ReadError
from audit.simd import Ints

if TYPE_CHECKING:
    import polars as pl  # slow to import, and `check` needs none of it

MAX_LISTED = 100_000


@dataclass
class Counts:
    """What a measure makes of a unit. Sums add up, and tables add up by their key."""

    sums: dict[str, Ints] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)  # files written, relative to the run folder
    notes: list[dict[str, Any]] = field(default_factory=list)  # a few examples, as JSON values

    def add(self, sums: Mapping[str, Any]) -> None:
        for name, values in sums.items():
            self.sums[name] = self.sums[name] + values if name in self.sums else np.asarray(values, np.int64)


@dataclass(frozen=True)
class Measure:
    """Work to do on every unit. It is pickled once for each Ray actor, and shared between threads."""

    fields: Fields

    @property
    def settings(self) -> Mapping[str, Any]:
        """Everything that changes results, as JSON values. Only a run that is saved needs them."""
        return {}

    def identity(self, unit: Unit) -> Any:
        """What else one unit's result depends on, such as the name of its output."""
        return None

    def prepare(self) -> None:
        """Load what is slow to load, once in each process."""

    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        """Read every batch. On its own this counts nothing, and the ledger counts the records."""
        for _ in batches:
            pass
        return Counts()


@dataclass
class Tally:
    """What became of a unit's records. Lines count from the start of the unit."""

    by_status: list[int] = field(default_factory=lambda: [0] * (TOO_LARGE + 1))
    repaired: int = 0
    lines: int = 0
    rejected: list[tuple[int, int]] = field(default_factory=list)  # line and status
    field_names: list[str] = field(default_factory=list)

    def add(self, batch: Batch) -> None:
        counts = np.bincount(batch.status, minlength=len(self.by_status)).tolist()
        self.by_status = [before + count for before, count in zip(self.by_status, counts, strict=True)]
        if any(counts[EMPTY + 1 :]):
            rows = np.flatnonzero(batch.is_rejected)[: MAX_LISTED - len(self.rejected)]
            self.rejected += zip(
                (batch.lines[rows] + self.lines).tolist(), batch.status[rows].tolist(), strict=True
            )
        self.repaired += batch.repaired
        self.lines += batch.line_count
        self.field_names = self.field_names or list(batch.field_names[:40])


@dataclass
class Result:
    tally: Tally
    counts: Counts

    def pack(self) -> bytes:
        sums = {}
        for name, values in self.counts.sums.items():
            flat = values.ravel()
            where = np.flatnonzero(flat != 0)
            sums[name] = values.shape, where.astype("<u4").tobytes(), flat[where].astype("<i8").tobytes()
        tables = {name: table.write_ipc_stream(None).getvalue() for name, table in self.counts.tables.items()}
        return bytes(msgpack.packb([vars(self.tally), sums, tables, self.counts.outputs, self.counts.notes]))

    @staticmethod
    def unpack(packed: bytes) -> Result:
        import polars as pl

        tally, sums, tables, outputs, notes = msgpack.unpackb(packed)
        counts = Counts(
            {}, {name: pl.read_ipc_stream(table) for name, table in tables.items()}, outputs, notes
        )
        for name, (shape, where, values) in sums.items():
            counts.sums[name] = np.zeros(shape, np.int64)
            counts.sums[name].put(np.frombuffer(where, "<u4"), np.frombuffer(values, "<i8"))
        return Result(Tally(**tally), counts)


@dataclass(frozen=True)
class Failure:
    message: str
    unusable: bool = False  # the input is not what was asked for, as opposed to damaged or out of reach


@cache
def _keep_freed_pages() -> None:
    """Once glibc has freed a large block, it keeps freed pages for reuse and stops faulting them in for every batch."""
    np.empty(30 << 20, np.uint8)


def process(
    measure: Measure, unit: Unit, advance: Callable[[int], None] = lambda _: None
) -> Result | Failure:
    tally = Tally()
    _keep_freed_pages()

    def tallied(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            tally.add(batch)
            advance(0)
            yield batch

    try:
        with contextlib.closing(read_unit(unit, measure.fields, advance)) as batches:
            return Result(tally, measure.measure(unit, tallied(batches)))
    except (InputError, ReadError) as error:
        return Failure(str(error), isinstance(error, InputError))
