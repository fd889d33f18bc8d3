"""A system's test data as one table: from a file, a data frame, or line-aligned files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from audit.engine.options import PathLike
from audit.errors import InputError
from audit.frames import read_frame, refuse_blank
from audit.tables import read_text

COLUMNS = (
    "system",
    "direction",
    "variety",
    "speaker",
    "id",
    "source",
    "audio",
    "reference",
    "hypothesis",
    "country",
)
DEFAULT_SYSTEM = "system"

Files = PathLike | Mapping[str, PathLike]


def load_segments(table: Any, needed: Sequence[str]) -> pl.DataFrame:
    """The known columns as strings, and `place`, which says where each row came from."""
    frame = read_frame(table, ["variety", "reference", *needed])
    frame = frame.select("place", *(name for name in COLUMNS if name in frame.columns))
    unused = [
        name
        for name in COLUMNS[:5]
        if name != "variety" and name in frame.columns and (frame[name] == "").all()
    ]
    frame = frame.drop(unused)
    if "audio" in frame.columns and isinstance(table, str | os.PathLike):
        refuse_blank(frame, ["audio"] * ("audio" in needed))
        frame = frame.with_columns(
            audio=pl.Series([str(Path(table).parent / path) for path in frame["audio"]])
        )
    return checked(frame, [name for name in needed if name != "hypothesis"])


def checked(frame: pl.DataFrame, needed: Sequence[str] = ()) -> pl.DataFrame:
    """An empty hypothesis is a result. Anything else that is empty is a mistake."""
    refuse_blank(frame, [name for name in (*COLUMNS[:5], "reference", *needed) if name in frame.columns])
    spelt = pl.col("variety").first().over(pl.col("variety").str.normalize("NFKC").str.to_lowercase())
    defaults = {"system": DEFAULT_SYSTEM, "direction": None}
    frame = frame.with_columns(
        spelt,
        **{name: pl.lit(value, pl.String) for name, value in defaults.items() if name not in frame.columns},
    )
    for (_, variety), rows in frame.group_by("direction", "variety", maintain_order=True):
        first, *others = rows.partition_by("system", maintain_order=True)
        for other in others:
            if not other["reference"].sort().equals(first["reference"].sort()):
                odd = pl.concat(
                    [other.join(first, "reference", "anti"), first.join(other, "reference", "anti")]
                )
                raise InputError(
                    f"The rows of {variety} do not line up: {first['system'][0]} has {len(first):,} and {other['system'][0]} "
                    f"has {len(other):,}."
                    + (f" Only one of them has the reference at {odd['place'][0]}." if len(odd) else "")
                )
    return frame


def _lines(path: PathLike) -> list[str]:
    return read_text(Path(path)).removesuffix("\n").split("\n")


def aligned_segments(references: Files, hypotheses: Files | None, inputs: Files | None) -> pl.DataFrame:
    """Files by variety, or one for all. Hypotheses go by VARIETY, by SYSTEM/VARIETY, or by SYSTEM for all varieties."""
    named = [
        files if isinstance(files, Mapping) else {"": files} if files else {}
        for files in (references, inputs, hypotheses)
    ]
    outputs = {tuple(key.rpartition("/")[::2]): path for key, path in named[2].items()}
    varieties = [name for name in dict.fromkeys([*named[0], *named[1]]) if name] or list(
        dict.fromkeys(key[1] for key in outputs)
    )
    runs: dict[tuple[str, str], PathLike | None] = (
        {} if outputs else {(DEFAULT_SYSTEM, name): None for name in varieties}
    )
    for (system, last), path in outputs.items():
        if last in varieties or system:
            runs[system or DEFAULT_SYSTEM, last] = path
        else:
            runs |= {(last or DEFAULT_SYSTEM, variety): path for variety in varieties}
    frames = []
    for (system, variety), output in runs.items():
        reference, source = (files.get(variety, files.get("")) for files in named[:2])
        if not variety or reference is None or (named[1] and source is None):
            raise InputError(
                f'"{variety}" lacks a file. Name each as VARIETY=FILE, the same way in --ref, --src and --hyp.'
            )
        paths = {
            name: path
            for name, path in {"reference": reference, "source": source, "hypothesis": output}.items()
            if path
        }
        columns = {name: _lines(path) for name, path in paths.items()}
        while len(columns["reference"]) > 1 and not columns["reference"][-1].strip():
            columns["reference"].pop()
        count = len(columns["reference"])
        for name, lines in columns.items():
            if len(lines) < count or any(map(str.strip, lines[count:])):
                raise InputError(
                    f"{paths[name]} has {len(lines):,} lines and {reference} has {count:,}, so they do not line up."
                )
        number = pl.int_range(1, count + 1).cast(pl.String)
        frame = pl.DataFrame(
            {name: [line.strip() for line in lines[:count]] for name, lines in columns.items()}
        )
        frames.append(
            frame.with_columns(
                system=pl.lit(system),
                variety=pl.lit(variety),
                id=number,
                place=f"{reference}, line " + number,
            )
        )
    if not frames:
        raise InputError("Name the varieties, as in --ref VARIETY=FILE.")
    return checked(pl.concat(frames))
