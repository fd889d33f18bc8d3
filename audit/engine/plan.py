"""Which units a run consists of, and the key under which each one's result is saved."""

import dataclasses
import hashlib
import heapq
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from audit.corpus.sources import Corpus
from audit.corpus.units import SPLIT_BYTES, File, Unit, split
from audit.engine.process import Measure
from audit.errors import InputError
from audit.version import __version__

MIN_SAMPLE_UNITS = 30
HUGE_UNIT_BYTES = 2 << 30


class Step(NamedTuple):
    """What is saved of a unit: enough to account for it without the corpus at hand."""

    key: str
    file: str
    start: int
    end: int
    size: int  # of the file


@dataclass(frozen=True)
class Outline:
    """A plan as the run folder keeps it. Every shard of a run has the same one."""

    command: str
    settings: Mapping[str, Any]
    sources: list[str]
    skipped: list[str]
    files: int
    corpus_units: int
    corpus_bytes: int
    sample: float | None
    seed: int
    steps: list[Step]

    @property
    def bytes(self) -> int:
        return sum(step.end - step.start for step in self.steps)


@dataclass(frozen=True)
class Plan:
    outline: Outline
    units: list[Unit]  # one for each step
    shard: tuple[int, int] | None = None

    @property
    def own(self) -> range:
        return own_steps(self.outline, self.shard)


def own_steps(outline: Outline, shard: Sequence[int] | None) -> range:
    """The indices of the steps that one shard, or the whole run, has to do."""
    index, count = shard or (0, 1)
    return range(index % count, len(outline.steps), count)


def digest(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=12).hexdigest()


def parse_shard(text: str) -> tuple[int, int]:
    """I/N. N/N is 0/N, so array indices may run from 0 or from 1."""
    parts = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not parts or not 0 <= int(parts[1]) <= int(parts[2]) > 0:
        raise InputError(
            f'--shard is "{text}". Write I/N, such as 3/16, with I from 0 to N-1 or from 1 to N.'
        )
    return int(parts[1]), int(parts[2])


def make_plan(
    command: str,
    corpus: Corpus,
    measure: Measure,
    *,
    units: list[Unit] | None = None,
    split_bytes: int | None = None,
    sample: float | None = None,
    seed: int = 0,
    shard: str | None = None,
) -> Plan:
    if sample is not None and not 0 < sample <= 1:
        raise InputError(f"--sample is {sample:g}. It is a fraction above 0 and at most 1, such as 0.01.")
    if sample is not None and corpus.read_once:
        raise InputError("A stream cannot be sampled. Save it to a file, or leave out --sample.")
    if units is None:
        units = split(corpus.files, split_bytes or (SPLIT_BYTES if sample else None))
    chosen = units if sample is None else _draw(units, sample, seed)
    settings = {**measure.settings, "version": __version__, "fields": dataclasses.asdict(measure.fields)}
    salt = digest([command, settings])
    outline = Outline(
        command,
        json.loads(json.dumps(settings)),
        corpus.sources,
        corpus.skipped,
        len(corpus.files),
        len(units),
        sum(unit.size for unit in units),
        sample,
        seed,
        [
            Step(_key(unit, salt, measure), unit.file.name, unit.start, unit.end, unit.file.size)
            for unit in chosen
        ],
    )
    return Plan(outline, chosen, None if shard is None else parse_shard(shard))


def source_key(file: File) -> str:
    """Changes when a file does, or the way to read it."""
    return digest([file.uri, file.size, file.version, file.format, file.text_field, file.url_field])


def _key(unit: Unit, salt: str, measure: Measure) -> str:
    identity = repr((salt, source_key(unit.file), unit.start, unit.end, measure.identity(unit)))
    return hashlib.blake2b(identity.encode(), digest_size=12).hexdigest()


def _draw(units: list[Unit], fraction: float, seed: int) -> list[Unit]:
    """A simple random sample. It ranks by hash, so a larger sample with the same seed holds a smaller one."""
    count = max(math.ceil(round(fraction * len(units), 9)), MIN_SAMPLE_UNITS)
    ranks = [digest([seed, unit.file.relative, unit.start]) for unit in units]
    return [
        units[index] for index in sorted(heapq.nsmallest(count, range(len(units)), key=ranks.__getitem__))
    ]


@dataclass(frozen=True)
class DryRun:
    """What a run would read."""

    summary: dict[str, Any]


def dry_run(plan: Plan) -> DryRun:
    outline, own = plan.outline, [plan.units[index] for index in plan.own]
    total = sum(unit.size for unit in own)
    warnings = [
        f"{unit.file.name} ({unit.size / 1e9:.1f} GB) cannot be split, so one core reads all of it. "
        "Cut it into shards, or store it as plain JSONL or as Parquet with smaller row groups."
        for unit in own
        if (size := _indivisible(unit)) >= HUGE_UNIT_BYTES or (size >= 8 * SPLIT_BYTES and size > total / 4)
    ]
    return DryRun(
        {
            "dry_run": True,
            "sources": outline.sources,
            "files": outline.files,
            "bytes": outline.corpus_bytes,
            "units": outline.corpus_units,
            "units_to_read": len(own),
            "bytes_to_read": total,
            "skipped_files": outline.skipped,
            "warnings": warnings[:20],
        }
    )


def _indivisible(unit: Unit) -> int:
    """The most bytes that one worker must read alone, reported by a file's first unit."""
    file = unit.file
    if file.format == "parquet" and not (file.access or unit.part or unit.is_whole):
        from audit.corpus.parquet import local_footer

        starts = sorted(local_footer(file.location, file).starts)
        return max(
            (end - start for start, end in zip(starts, [*starts[1:], file.size], strict=True)), default=0
        )
    return 0 if file.splittable else unit.size
