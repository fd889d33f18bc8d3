"""File-wide row numbers for the units of split files."""

import dataclasses

import numpy as np
import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.sources import Corpus
from audit.corpus.units import MEMORY, Unit, split
from audit.engine.options import CorpusOptions, fields_for
from audit.engine.plan import make_plan
from audit.engine.process import Measure
from audit.engine.run import execute


def places(unit: Unit, batch: Batch) -> pl.DataFrame:
    """The file and row of each record."""
    rows = pl.DataFrame({"row": np.arange(len(batch)) + batch.first_row})
    return rows.select(pl.repeat(unit.file.name, pl.len()).alias("file"), "row")


def numbered(corpus: Corpus, options: CorpusOptions) -> list[Unit]:
    """The corpus's units, each with its first row.

    Parquet and tables know theirs. A split text file is counted first, at the speed of reading. Remote text is
    not split, which spares a second download, and neither is a file that cannot be counted.
    """
    whole = {file.uri for file in corpus.files if file.access and file.format != "parquet"}
    units = [
        unit
        for file in corpus.files
        for unit in (
            [Unit(file, 0, file.size)] if file.uri in whole else split([file], options.get("split_bytes"))
        )
    ]
    earlier = [
        unit for unit in units if unit.end < unit.file.size and unit.file.format not in (MEMORY, "parquet")
    ]
    if not earlier:
        return units
    measure = Measure(fields_for(options))
    _, books = execute(make_plan("rows", corpus, measure, units=earlier), measure, lambda *_: None, options)
    records = {unit: books.records.get(index) for index, unit in enumerate(earlier)}
    failed = {unit.file.uri for unit, count in records.items() if count is None}
    found, row = [], 0
    for unit in units:
        row = row if unit.part else 0
        if unit.file.uri not in failed:
            found.append(dataclasses.replace(unit, first_row=unit.first_row + row))
        elif not unit.part:
            found.append(Unit(unit.file, 0, unit.file.size))
        row += records.get(unit) or 0
    return found
