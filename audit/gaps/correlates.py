"""Pearson's r between the gap and facts about each variety, as in the paper's Table 2."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from audit.corpus.store import Store
from audit.engine.folder import RunFolder
from audit.errors import InputError
from audit.frames import numbers, read_frame, refuse_rows
from audit.tables import column_name

_KEYS = ("variety", "country_code", "iso3", "country")

Factor = dict[str, float | None]  # by variety or country, in lower case


def _table(path: str) -> tuple[pl.DataFrame, str]:
    for key in _KEYS:
        try:
            return read_frame(path, [key]), key
        except InputError as error:
            if "has no column" not in str(error):
                raise
    raise InputError(f"{path} needs a column to go by: {', '.join(_KEYS)}.")


def load_factors(specs: Sequence[str], countries: Mapping[str, str]) -> dict[str, Factor]:
    """From tables (FILE or FILE:COLUMN) and from the folders of `similarity` and `vowels`.

    A table by country reaches a variety through a `country` column, in the segments or in a table by variety.
    Of a table with a row for each year, each country's latest value is taken.
    """
    factors: dict[str, Factor] = {}
    countries = dict(countries)
    for spec in specs:
        if Path(spec).is_dir():
            if not (saved := RunFolder(Store.at(spec)).summary().get("factors")):
                raise InputError(f"{spec} is not a run of `similarity` or `vowels`.")
            factors |= {
                name: {key.lower(): value for key, value in values.items()} for name, values in saved.items()
            }
            continue
        path, _, chosen = (spec, "", "") if Path(spec).exists() or ":" not in spec else spec.rpartition(":")
        frame, key = _table(path)
        frame = frame.with_columns(pl.col(key).str.to_lowercase()).sort(
            "year" if "year" in frame.columns else key
        )
        if key == "variety" and "country" in frame.columns:
            countries |= {
                variety: country.lower() for variety, country in frame.select(key, "country").rows()
            }
        if chosen and column_name(chosen) not in frame.columns:
            raise InputError(f'{path} has no column "{chosen}". It has: {", ".join(frame.columns[:30])}.')
        refuse_rows(
            frame.filter(pl.struct({key, "year"} & {*frame.columns}).is_duplicated(), pl.col(key) != ""),
            f"A {key} is listed twice",
        )
        numeric = [
            c.name
            for c in frame
            if c.name not in (*_KEYS, "year", "place") and c.str.contains(r"^[-+$]?[\d.]").mean()
        ]
        for column in [column_name(chosen)] if chosen else numeric:
            name = re.sub(r"\..*", "", Path(path).name).lower() if column == "value" else column
            factors[name] = dict(frame.select(key, numbers(frame, column)).drop_nulls().rows())
    if {"gdp", "population"} <= factors.keys():
        people = factors["population"]
        factors.setdefault(
            "gdp_per_capita", {k: v / n for k, v in factors["gdp"].items() if v and (n := people.get(k))}
        )
    return {
        name: {variety: values.get(country) for variety, country in countries.items()} | values
        for name, values in factors.items()
    }


def correlate(
    rows: Sequence[Mapping[str, Any]], factors: Mapping[str, Factor], metric: str
) -> list[dict[str, Any]]:
    """For each system, direction and factor. Varieties that lack the factor are left out and named."""
    import scipy.stats

    found = []
    groups = dict.fromkeys((row["system"], row["direction"]) for row in rows)
    for (system, direction), (name, values) in itertools.product(groups, factors.items()):
        points = {
            row["variety"]: [values.get(row["variety"].lower()), row[f"{metric}_relative"]]
            for row in rows
            if (row["system"], row["direction"]) == (system, direction)
        }
        known = {variety: point for variety, point in points.items() if None not in point}
        columns = np.array(list(known.values())).T
        r, p = (
            map(float, scipy.stats.pearsonr(*columns))
            if len(known) > 2 and np.ptp(columns, axis=1).all()
            else (None, None)
        )
        missing = [variety for variety in points if variety not in known]
        found.append(
            {
                "system": system,
                "direction": direction,
                "factor": name,
                "r": r,
                "p": p,
                "n": len(known),
                "missing": missing,
                "points": known,
            }
        )
    return found
