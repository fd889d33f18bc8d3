"""Delimited tables as people save them: any common separator, a BOM, stray spaces, a title above the header."""

import csv
import gzip
import io
import itertools
import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit.errors import InputError

SEPARATORS = "\t,;|"
HEADER_LINES = 30
MAX_TABLE_BYTES = 1 << 30


@dataclass(frozen=True)
class Header:
    line: int  # zero-based
    separator: str
    names: list[str]


def column_name(cell: str) -> str:
    """A column's name without the differences that people do not see."""
    return "_".join(cell.strip().strip('"').casefold().replace("-", " ").split())


def find_name(name: str, known: Sequence[str], what: str) -> str:
    """A name as the user typed it, in any letter case."""
    matches = [item for item in known if item.casefold() == name.strip().casefold()]
    if not matches:
        raise InputError(f'"{name}" is not {what}. Choose from: {", ".join(known)}.')
    return name if name in known else matches[0]


def find_header(lines: Sequence[str], wanted: Collection[str], source: str, hint: str = "") -> Header:
    """The first line that names every wanted column, and the separator under which it does."""
    names = {column_name(name) for name in wanted}
    widest: list[str] = []
    for number, line in enumerate(lines[:HEADER_LINES]):
        splits = {mark: _cells(line, mark) for mark in SEPARATORS}
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            if names <= set(cells):
                if repeated := sorted(name for name in names if cells.count(name) > 1):
                    raise InputError(f'{source} has two columns named "{repeated[0]}". Rename or delete one.')
                return Header(number, separator, cells)
            if number < 5 and len(cells) > len(widest):
                widest = cells
    missing = ", ".join(f'"{name}"' for name in wanted if column_name(name) not in widest)
    found = ", ".join(name[:40] for name in widest[:30] if name) or "no header"
    raise InputError(f"{source} has no column {missing}. It has: {found}. {hint}".strip())


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.strip("\r\n")[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [column_name(cell) for cell in cells]


def read_text(path: Path) -> str:
    """A small UTF-8 file's text, gzipped or not, with every kind of line end as a newline."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = "" if path.stat().st_size > MAX_TABLE_BYTES else file.read(MAX_TABLE_BYTES + 1)
            if max(path.stat().st_size, len(text)) > MAX_TABLE_BYTES:
                raise InputError(
                    f"{path} is larger than {MAX_TABLE_BYTES >> 30} GiB, the limit for such a file."
                )
            return text
    except UnicodeDecodeError as error:
        raise InputError(
            f'{path} is not UTF-8 (byte {error.start}). Save it as UTF-8 ("CSV UTF-8").'
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The line number and object of each line of a small JSONL file. Numbers stay as they are written."""
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if text.strip():
            try:
                record = json.loads(text, strict=False, parse_int=str, parse_float=str)
                if "\\ud" in text.lower():  # perhaps half a surrogate pair, which no library takes
                    record = json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
                cells = {column_name(key): value for key, value in record.items()}
            except (ValueError, AttributeError, RecursionError):
                raise InputError(f"{path}, line {line} is not a JSON object.") from None
            yield line, cells


def _split_rows(lines: list[str], header: Header, path: Path) -> list[tuple[int, list[str]]]:
    """Rows with their line numbers. Programs write TSV without quoting, and there a quote is text."""
    rows, line = [], header.line + 2
    bare = [(number, text.split("\t")) for number, text in enumerate(lines, line) if text.strip()]
    can_be_bare = header.separator == "\t" and all(len(cells) == len(header.names) for _, cells in bare)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    csv.field_size_limit(MAX_TABLE_BYTES)
    try:
        for cells in reader:
            rows.append((line, cells))
            line = header.line + 2 + reader.line_num
    except csv.Error as error:
        if not can_be_bare:
            raise InputError(
                f"{path}, line {line}: a quote is not closed where its cell ends ({error})."
            ) from error
        return bare
    return bare if can_be_bare and len(rows) < len(lines) else rows


def read_two_columns(path: Path) -> list[tuple[int, list[str]]]:
    """Every row of a table that may have no header, or nothing if the rows do not all have two cells."""
    lines = list(io.StringIO(read_text(path)))
    first = next(filter(str.strip, lines), "")
    for separator in (mark for mark in SEPARATORS if len(_cells(first, mark)) == 2):
        rows = _split_rows(lines, Header(-1, separator, ["", ""]), path)
        rows = [
            (line, [cell.strip() for cell in cells]) for line, cells in rows if any(map(str.strip, cells))
        ]
        if all(len(cells) == 2 for _, cells in rows):
            return rows
    return []


def read_rows(path: Path, wanted: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and trimmed cells of each row. Empty rows and repeats of the header are passed over."""
    lines = list(io.StringIO(read_text(path)))
    header = find_header(lines, wanted, str(path))
    for line, row in _split_rows(lines[header.line + 1 :], header, path):
        cells = [cell.strip() for cell in row]
        if any(cells[len(header.names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header.names)} column names. "
                f"Put quotes around a cell that holds {header.separator!r}."
            )
        if any(cells) and (
            column_name(cells[0]) != header.names[0] or list(map(column_name, cells)) != header.names
        ):
            yield line, dict(itertools.zip_longest(header.names, cells[: len(header.names)], fillvalue=""))
