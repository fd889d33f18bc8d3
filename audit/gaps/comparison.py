"""Each variety's scores, and how far they lie from the standard's."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from audit.errors import InputError
from audit.frames import refuse_rows
from audit.gaps.metrics import ERROR_RATES, Metric
from audit.simd import Floats
from audit.stats.bootstrap import percentile_interval, resampled_sums, shift_p, widened
from audit.tables import find_name


@dataclass(frozen=True)
class _Cell:
    """One variety under one system. Its counts are summed by what is resampled: speakers, or else segments."""

    rows: pl.DataFrame
    units: pl.Series
    counts: dict[str, Floats]


def _cell(rows: pl.DataFrame, metrics: Mapping[str, Metric]) -> _Cell:
    unit = next((name for name in ("speaker", "id") if name in rows.columns), None)
    units = rows[unit] if unit else pl.Series(range(len(rows)))
    which, counts = units.rank("dense").to_numpy() - 1, {}
    for name, metric in metrics.items():
        found = metric.counts(rows["hypothesis"].to_list(), rows["reference"].to_list())
        if name in ERROR_RATES:
            refuse_rows(rows.filter(found[:, 1] == 0), "The reference is empty once it is normalized")
        counts[name] = np.zeros((which.max() + 1, found.shape[1]))
        np.add.at(counts[name], which, found)
    return _Cell(rows, units.unique().sort(), counts)


def _are_paired(one: _Cell, other: _Cell) -> bool:
    """Whether two varieties hold the same sentences: by their ids, or else by a column that reads the same."""
    if "speaker" in one.rows.columns:
        return False
    if "id" in one.rows.columns:
        return one.units.equals(other.units)
    return any(
        one.rows[name].equals(other.rows[name])
        for name in ("source", "reference", "hypothesis")
        if name in one.rows.columns
    )


def _relative(name: str, score: Any, standard: Any) -> Any:
    """The paper's figures: percent of the standard's score, or percent more errors than it has."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 100 * np.divide(score, standard) - 100 * (name in ERROR_RATES)


def check_resampling(resamples: int, seed: int) -> None:
    if not 0 <= resamples <= 1_000_000 or seed < 0:
        raise InputError("--resamples lies from 0 to 1,000,000, and --seed starts at 0.")


def compare(
    rows: pl.DataFrame, metrics: Mapping[str, Metric], standard: str | None, resamples: int, seed: int
) -> Iterator[dict[str, Any]]:
    """For one system and direction. Without `standard`, it is the best variety by the first metric."""
    cells = {
        str(part["variety"][0]): _cell(part, metrics)
        for part in rows.partition_by("variety", maintain_order=True)
    }
    scores = {
        v: {name: metrics[name].score(c.sum(axis=0).tolist()) for name, c in cell.counts.items()}
        for v, cell in cells.items()
    }
    first = next(iter(metrics))
    best = (min if first in ERROR_RATES else max)(cells, key=lambda variety: scores[variety][first])
    standard = (
        best if standard is None else find_name(standard, list(cells), f"a variety of {rows['system'][0]}")
    )
    paired = {variety: _are_paired(cell, cells[standard]) for variety, cell in cells.items()}
    drawn = {}
    for variety, cell in cells.items():
        draws = [seed, zlib.crc32((standard if paired[variety] else variety).encode())]
        sums = (
            resampled_sums(np.hstack(list(cell.counts.values())), resamples, draws)
            if resamples and len(cell.units) > 1
            else None
        )
        at = 0
        for name, counts in cell.counts.items():
            own = [] if sums is None else sums[:, at : (at := at + counts.shape[1])].tolist()
            values = np.array([metrics[name].score(row) for row in own])
            drawn[variety, name] = widened(values, scores[variety][name], len(cell.units))
    for variety, cell in cells.items():
        row: dict[str, Any] = {
            "system": rows["system"][0],
            "direction": rows["direction"][0],
            "variety": variety,
        }
        row |= {
            "standard": standard,
            "segments": len(cell.rows),
            "paired": paired[variety] if variety != standard else None,
        }
        for name in metrics:
            score, theirs = scores[variety][name], scores[standard][name]
            ours_drawn, theirs_drawn, relative = (
                drawn[variety, name],
                drawn[standard, name],
                _relative(name, score, theirs),
            )
            tested = variety != standard and len(ours_drawn) > 0 and len(theirs_drawn) > 0
            row |= {
                name: score,
                f"{name}_interval": percentile_interval(ours_drawn.clip(0)),
                f"{name}_relative": float(relative) if np.isfinite(relative) else None,
                f"{name}_relative_interval": percentile_interval(
                    _relative(name, ours_drawn.clip(0), theirs_drawn.clip(0))
                )
                if tested
                else None,
                f"{name}_p": shift_p(score - theirs, ours_drawn - theirs_drawn) if tested else None,
            }
        if "speaker" in rows.columns:
            row["speakers"] = {
                speaker: {
                    name: metrics[name].score(counts[at].tolist()) for name, counts in cell.counts.items()
                }
                for at, speaker in enumerate(cell.units)
            }
        yield row
