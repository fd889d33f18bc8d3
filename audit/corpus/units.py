"""Files, and the units of work that they split into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from audit.errors import InputError

FORMATS = {
    **dict.fromkeys(["jsonl", "json", "ndjson"], "jsonl"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["arrow", "feather", "ipc", "arrows"], "arrow"),
    **dict.fromkeys(["csv", "tsv"], "csv"),
    **dict.fromkeys(["txt", "text"], "text"),
    "wet": "wet",
}
CODECS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "xz": "xz"}
MEMORY, STDIN = "memory", "-"

SPLIT_BYTES = 32 << 20
REMOTE_SPLIT_BYTES = 512 << 20  # each remote unit costs requests, which the Hub rations


@dataclass(frozen=True)
class Access:
    """How to reach remote files. It may hold secrets, so it is never printed or saved."""

    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    token: str | None = field(default=None, repr=False)
    retries: int = 8


@dataclass(frozen=True, slots=True)
class File:
    name: str  # as the user would write it, without secrets
    uri: str  # what identifies it from one run to the next, without secrets
    location: str = field(repr=False)  # what to open
    size: int  # zero if unknown
    version: str
    format: str
    codec: str | None = None
    access: Access | None = None  # None for local files
    text_field: str | None = None  # a preset's field names
    url_field: str | None = None
    relative: str = ""  # its path below the folder that holds the whole corpus
    data: Any = field(default=None, repr=False, compare=False)  # an Arrow table, or an iterator of batches

    @property
    def splittable(self) -> bool:
        return self.codec is None and self.format in ("jsonl", "text", "parquet", MEMORY) and self.size > 0

    @property
    def read_once(self) -> bool:
        return self.uri == STDIN or (self.format == MEMORY and not self.size)


@dataclass(frozen=True, slots=True)
class Unit:
    """The lines, or the Parquet row groups, that start in bytes [start, end) of a file."""

    file: File
    start: int
    end: int
    part: int = 0
    first_row: int = 0  # set by `engine.rows.numbered` for work that needs file-wide rows

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_whole(self) -> bool:
        return self.size == self.file.size

    @property
    def name(self) -> str:
        return self.file.name if self.is_whole else f"{self.file.name} (bytes {self.start}-{self.end})"


def kind_of(path: str) -> tuple[str | None, str | None]:
    """The format and codec that a file's name promises."""
    suffixes = path.rpartition("/")[2].lower().split(".")[1:]
    codec = CODECS[suffixes.pop()] if suffixes and suffixes[-1] in CODECS else None
    return FORMATS.get(suffixes[-1]) if suffixes else None, codec


def format_named(name: str) -> str:
    if (known := FORMATS.get(name.lower().lstrip("."))) is None:
        raise InputError(
            f'"{name}" is not a format. Choose from: jsonl, parquet, arrow, csv, tsv, text, wet.'
        )
    return known


def split(files: Iterable[File], split_bytes: int | None = None) -> list[Unit]:
    """Equal byte ranges of at most `split_bytes`. They depend on a file's size alone, so planning reads nothing."""
    units = []
    for file in files:
        limit = split_bytes or (REMOTE_SPLIT_BYTES if file.access else SPLIT_BYTES)
        parts = -(-file.size // limit) if file.splittable else 1
        for part in range(parts):
            piece, first_row = file, 0
            if file.format == MEMORY and parts > 1:
                first_row, end_row = (len(file.data) * edge // parts for edge in (part, part + 1))
                piece = replace(file, data=file.data.slice(first_row, end_row - first_row))
            units.append(
                Unit(piece, file.size * part // parts, file.size * (part + 1) // parts, part, first_row)
            )
    return units
