"""A reference on disk: n-gram log-ratios, and for the built-in one also the calibrated model."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from audit.dialign.calibration import Calibration
from audit.dialign.text import DATA
from audit.errors import InputError
from audit.hashtable import HashTable
from audit.saved import Saved, read_arrays

KIND = "reference"
FILE_NAME = "reference.bin"


@dataclass(frozen=True)
class Reference:
    """On Ray its arrays travel through the object store, so the workers on a node share one copy."""

    signature: str
    ngrams: HashTable
    calibration: Calibration | None = None
    nested: bool = False  # whether it has the prefix of each of its n-grams, as one counted from text does


def _table(saved: Saved, prefix: str, path: Path) -> HashTable:
    table = HashTable(*(saved.arrays[f"{prefix}.{part}"] for part in HashTable._fields))
    if len(table.keys) != len(table.values) or (len(table.starts) - 1).bit_count() != 1:
        raise InputError(f"{path} is damaged.")
    return table


def open_reference(path: Path, name: str | None = None) -> Reference:
    """A reference's file, or the folder that `reference build` wrote it to."""
    saved = read_arrays(path / FILE_NAME if path.is_dir() else path, KIND)
    weights = saved.about.get("weights")
    calibration = (
        Calibration(_table(saved, "usage", path), np.array(list(weights.values()))) if weights else None
    )
    nested = bool(weights or saved.about["min_count"])  # Google's exports, which may be partial, have none
    return Reference(
        f"{name or path.resolve().name}:{saved.digest}", _table(saved, "ngrams", path), calibration, nested
    )


@cache
def builtin_reference() -> Reference:
    return open_reference(DATA / "builtin.bin", "builtin")
