"""Dialect sentences beside their standard forms: read, cleaned of transcription noise, and aligned by word."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import regex
from rapidfuzz.distance import Indel

from audit.corpus.listing import list_local
from audit.engine.options import as_list
from audit.errors import InputError
from audit.frames import read_frame, refuse_blank
from audit.normalizer.tokens import letters
from audit.tables import column_name, read_text, read_two_columns

COLUMNS = ("dialect", "standard")
MAX_WORDS = 200
LONGEST_WORD = 64

# Tags, entities, links, addresses, initials and anything with a digit are stepped over.
WORD = regex.compile(
    r"(?:</?[A-Za-z!][^<>]{0,500}>|&\w{2,8};|(?<![^\s>])[^\s<@:]{0,256}(?:@|://|www\.)[^\s<]*|\p{Lu}\.)(*SKIP)(*F)"
    r"|(?:[\p{L}\p{Co}][\p{L}\p{M}\p{Co}]*+(?:['’-][\p{L}\p{M}\p{Co}]++)*+(?![\d_])|[\w\p{Co}]++(*SKIP)(*F))"
)

_CHOICE = re.compile(r"\(([^()]*)\)/\(([^()]*)\)")
_NOISE = re.compile(
    r"\{[^{}]*\}|\(\(x*\)\)|&[\w-]+&|#[^#\s]+#|(?<!\S)@[가-힣]+\d*|(?<!\S)-[^\s-]+-(?!\S)|(?<=[가-힣])~+|\(\(|\)\)"
)


@dataclass(frozen=True)
class Pair:
    dialect: str
    standard: str
    words: tuple[tuple[str, str], ...] | None = None  # where the file aligns them


def _clean(text: str, side: int) -> str:
    """Without AI Hub's marks for laughter, stutters, unclear speech and names. Of (dialect)/(standard), one side."""
    text = _NOISE.sub("", _CHOICE.sub(lambda found: found[side + 1], text))
    return " ".join(unicodedata.normalize("NFC", text).split())


def _norm_pairs(path: Path) -> Iterator[Pair]:
    words: list[tuple[str, str]] = []
    for number, line in enumerate([*read_text(path).split("\n"), ""], 1):
        if line.strip():
            cells = line.split("\t")
            if len(cells) < 2 or any(map(str.strip, cells[2:])):
                raise InputError(f"{path}, line {number}: expected a word, a tab and its standard form.")
            words.append((_clean(cells[0], 0), _clean(cells[1], 1)))
        elif words:
            dialect, standard = (" ".join(filter(None, side)) for side in zip(*words, strict=True))
            yield Pair(dialect, standard, tuple(words))
            words = []


def _ai_hub_pairs(path: Path) -> Iterator[Pair]:
    try:
        found = json.loads(read_text(path), strict=False)
        rows = [(row["dialect_form"] or "", row["standard_form"] or "") for row in found["utterance"]]
        yield from (Pair(_clean(dialect, 0), _clean(standard, 1)) for dialect, standard in rows)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno} is not valid JSON. Name a file of JSON lines .jsonl."
        ) from None
    except (KeyError, TypeError):
        raise InputError(
            f'{path} lacks AI Hub\'s "utterance" list with dialect_form and standard_form.'
        ) from None


def _unnamed_columns(path: Path) -> pl.DataFrame | None:
    """Two columns with no header, or with one of single words above sentences. The dialect's comes first."""
    if not (rows := read_two_columns(path)):
        return None
    first, *others = ([len(cell.split()) for cell in cells] for _, cells in rows[:20])
    header = (
        list(map(column_name, rows.pop(0)[1]))
        if first == [1, 1] and 2 * others.count([1, 1]) < len(others)
        else ["", ""]
    )
    swapped = header[0] == COLUMNS[1] or header[1] == COLUMNS[0]
    cells = [(*cells, f"{path}, line {line}") for line, cells in rows]
    return pl.DataFrame(cells, [*COLUMNS[:: -1 if swapped else 1], "place"], orient="row")


def _table_pairs(table: Any, columns: Sequence[str]) -> Iterator[Pair]:
    names = [column_name(name) for name in columns]
    try:
        frame = read_frame(table, names)
    except InputError as error:
        if "has no column" not in str(error):
            raise
        is_delimited = isinstance(table, Path) and {".csv", ".tsv", ".txt"} & {
            s.lower() for s in table.suffixes
        }
        if (found := _unnamed_columns(table) if is_delimited and tuple(names) == COLUMNS else None) is None:
            raise InputError(f"{error} Name the two columns with --columns.") from None
        frame = found
    refuse_blank(frame, names)
    return (Pair(_clean(dialect, 0), _clean(standard, 1)) for dialect, standard in frame.select(names).rows())


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _files(source: str) -> list[Path]:
    """Of a folder, only files of pairs: AI Hub's also hold transcripts and sound."""
    paths = [Path(entry.name) for entry in sorted(list_local(source).entries)]
    is_folder = Path(source).expanduser().is_dir()
    return [
        path
        for path in paths
        if not is_folder or _suffix(path) in (".norm", ".json", ".jsonl", ".csv", ".tsv", ".parquet")
    ]


def read_pairs(sources: Any, columns: Sequence[str] = COLUMNS) -> list[Pair]:
    """From .norm files, AI Hub's JSON or tables, folders and globs of them, or a data frame."""
    if len(set(columns)) != 2:
        raise InputError("--columns takes two names: the dialect's, then the standard's.")
    pairs: list[Pair] = []
    items = sources if isinstance(sources, list | tuple) else [sources]
    if not all(isinstance(item, str | Path) for item in items):
        pairs += _table_pairs(sources, columns)
        items = []
    for path in (path for name in as_list(items) for path in _files(name)):
        reader = {".norm": _norm_pairs, ".json": _ai_hub_pairs}.get(_suffix(path))
        pairs += reader(path) if reader else _table_pairs(path, columns)
    if not (pairs := [pair for pair in pairs if pair.dialect and pair.standard]):
        raise InputError("There are no sentence pairs in the input.")
    return pairs


def _align(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """For each of our words, a run of up to three of theirs, in order, such that the fewest letters differ."""
    best: dict[int, tuple[float, tuple[str, ...]]] = {0: (0.0, ())}
    for word in map(letters, ours):
        following: dict[int, tuple[float, tuple[str, ...]]] = {}
        for start, (cost, runs) in best.items():
            for end in range(start, min(start + 3, len(theirs)) + 1):
                run = " ".join(theirs[start:end])
                total = cost + Indel.distance(word.lower(), letters(run.lower())) + 2 * (end - start != 1)
                if end not in following or total < following[end][0]:
                    following[end] = total, (*runs, run)
        best = following
    return list(best[len(theirs)][1]) if len(theirs) in best else []


def aligned_words(pair: Pair) -> list[tuple[str, str]]:
    """Each dialect word with its standard form, which may be several words or none. Empty if they cannot be aligned."""
    found: list[tuple[str, str]] = []
    for dialect, standard in pair.words or [(pair.dialect, pair.standard)]:
        ours, theirs = WORD.findall(dialect), WORD.findall(standard)
        found += zip(ours, theirs if len(ours) == len(theirs) == 1 else _align(ours, theirs), strict=False)
    return found
