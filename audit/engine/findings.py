"""The result of a command that reads no corpus: a summary, and its rows as a frame."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from audit.corpus.store import Store
from audit.engine.folder import open_run
from audit.engine.options import PathLike


@dataclass(frozen=True)
class Findings:
    summary: dict[str, Any]  # what --json prints

    @property
    def table(self) -> pl.DataFrame:
        rows = [
            {key: value for key, value in row.items() if key != "speakers"} for row in self.summary["rows"]
        ]
        return pl.DataFrame(rows, infer_schema_length=None)


def saved_findings(summary: dict[str, Any], command: str, output: PathLike | None) -> Findings:
    with open_run(None if output is None else Store.at(output), command) as folder:
        if folder:
            folder.finish(summary)
    return Findings(summary)
