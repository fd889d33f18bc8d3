"""`vowels`: how far apart varieties place their vowels (appendix B of the paper)."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from audit.engine.findings import Findings, saved_findings
from audit.engine.options import PathLike
from audit.errors import InputError, require
from audit.frames import numbers, read_frame, refuse_blank, refuse_rows
from audit.tables import find_name
from audit.version import __version__

CEILING_HZ = {"m": 5000.0, "f": 5500.0}  # Praat's advice for five formants


def _measured(frame: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """F1 and F2 at each vowel's midpoint, by Praat's Burg analysis."""
    praat = require("parselmouth", "praat")
    sexes = pl.col("sex").str.head(1).str.to_lowercase() if "sex" in frame.columns else pl.lit("f")
    frame = frame.with_columns(middle=(numbers(frame, "start") + numbers(frame, "end")) / 2, sex=sexes)
    refuse_rows(frame.filter(pl.col("middle").is_null()), "A vowel lacks its start or end")
    parts = []
    for (audio, sex), rows in frame.group_by("audio", "sex", maintain_order=True):
        try:
            sound = praat.Sound(str(folder / audio))
        except praat.PraatError as error:
            raise InputError(f"{rows['place'][0]}: {str(error).splitlines()[0]}") from None
        refuse_rows(
            rows.filter(~pl.col("middle").is_between(0, sound.duration)),
            "Times are in seconds, and lie outside the audio",
        )
        formants = sound.to_formant_burg(maximum_formant=CEILING_HZ.get(sex, CEILING_HZ["f"]))
        values = {
            f"f{n}": pl.Series([formants.get_value_at_time(n, time) for time in rows["middle"]]).fill_nan(
                None
            )
            for n in (1, 2)
        }
        parts.append(rows.with_columns(**values))
    return pl.concat(parts)


def vowels(table: Any, output: PathLike | None = None, *, standard: str | None = None) -> Findings:
    """From a table of variety (or dialect) and vowel, with f1 and f2 in Hz, or with audio, start and end in seconds."""
    frame = read_frame(table, ["vowel"])
    frame = (
        frame.rename({"dialect": "variety"})
        if "variety" not in frame.columns and "dialect" in frame.columns
        else frame
    )
    columns = set(frame.columns)
    if "variety" not in columns or not ({"f1", "f2"} <= columns or {"audio", "start", "end"} <= columns):
        raise InputError(
            f"A vowel table needs variety, and f1 and f2 or audio, start and end. It has: {', '.join(frame.columns[:-1])}."
        )
    refuse_blank(frame, ["variety", "vowel"])
    if {"f1", "f2"} <= columns:
        frame = frame.with_columns(numbers(frame, "f1"), numbers(frame, "f2"))
    else:
        frame = _measured(frame, Path(table).parent if isinstance(table, str | os.PathLike) else Path())
    usable = frame.drop_nulls(["f1", "f2"])
    if not len(usable):
        raise InputError("No vowel has both formants.")
    means = usable.group_by("variety", "vowel", maintain_order=True).agg(
        height=pl.mean("f1"), backness=(pl.col("f2") - pl.col("f1")).mean(), tokens=pl.len()
    )
    varieties = means["variety"].unique(maintain_order=True).to_list()
    standard = varieties[0] if standard is None else find_name(standard, varieties, "a variety here")
    apart = (
        (pl.col("height") - pl.col("height_right")) ** 2
        + (pl.col("backness") - pl.col("backness_right")) ** 2
    ).sqrt()
    rows = (
        means.join(means, "vowel", maintain_order="left_right")
        .group_by("variety", other="variety_right", maintain_order=True)
        .agg(distance=apart.mean(), vowels=pl.len())
    )
    summary = {
        "complete": True,
        "standard": standard,
        "rows": rows.to_dicts(),
        "positions": means.to_dicts(),
        "left_out": len(frame) - len(usable),
        "factors": {"vowel_distance": dict(rows.filter(other=standard).select("variety", "distance").rows())},
        "signature": f"version:{__version__}|space:f1,f2-f1",
    }
    return saved_findings(summary, "vowels", output)
