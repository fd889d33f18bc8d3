"""The account of a run: records = documents + empty + rejected, and every failed unit by name."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from audit.corpus.batch import DOCUMENT, EMPTY, REASONS
from audit.engine.plan import Outline, Step
from audit.engine.process import MAX_LISTED, Failure, Tally

if TYPE_CHECKING:
    import polars as pl  # slow to import, and `check` needs none of it

SHOWN = 20


@dataclass(frozen=True)
class Ledger:
    summary: dict[str, Any]
    listed: list[dict[str, Any]]  # the first rejected records
    field_names: list[str]

    @property
    def complete(self) -> bool:
        return bool(self.summary["complete"])

    @cached_property
    def rejected(self) -> pl.DataFrame:
        import polars as pl

        numbers = dict.fromkeys(("line", "unit_start", "unit_line"), pl.Int64)
        return pl.DataFrame(self.listed, {"file": pl.String, **numbers, "reason": pl.String})


class Books:
    """Takes the units' tallies in any order, and gives the same ledger whatever the order."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._total = Tally()
        self._rejected: dict[int, list[tuple[int, int]]] = {}
        self._listed = 0
        self._names: tuple[int, list[str]] = (len(outline.steps), [])
        self.lines: dict[int, int] = {}  # of each finished step
        self.records: dict[int, int] = {}
        self.failures: dict[int, Failure] = {}

    def add(self, index: int, tally: Tally) -> None:
        self.lines[index], self.records[index] = tally.lines, sum(tally.by_status)
        self._total.by_status = [
            sum(pair) for pair in zip(self._total.by_status, tally.by_status, strict=True)
        ]
        self._total.repaired += tally.repaired
        if tally.field_names:
            self._names = min(self._names, (index, tally.field_names))
        if tally.rejected:
            self._rejected[index] = tally.rejected
            self._listed += len(tally.rejected)
            while (
                self._listed > MAX_LISTED
                and self._listed - len(self._rejected[max(self._rejected)]) >= MAX_LISTED
            ):
                self._listed -= len(self._rejected.pop(max(self._rejected)))

    @cached_property
    def _lines_before(self) -> dict[int, int]:
        """Each step's first line in its file, where every earlier part of that file has been read."""
        before: dict[int, int] = {}
        known: set[int] = set()
        previous = Step("", "", 0, 0, 0)
        for index, step in enumerate(self._outline.steps):
            if step.start == 0:
                before[index] = 0
            elif (previous.file, previous.end) == (step.file, step.start) and index - 1 in known:
                before[index] = before[index - 1] + self.lines[index - 1]
            if index in before and index in self.lines:
                known.add(index)
            previous = step
        return before

    def place(self, index: int, unit_line: int) -> dict[str, Any]:
        """Where a line of a step is in its file. To be asked only once every step has ended."""
        step, before = self._outline.steps[index], self._lines_before.get(index)
        line = None if before is None else before + unit_line
        return {"file": step.file, "line": line, "unit_start": step.start, "unit_line": unit_line}

    def close(self, own: range, max_rejected: int) -> Ledger:
        steps = self._outline.steps
        rows = [
            self.place(index, line + 1) | {"reason": REASONS[status]}
            for index, listed in sorted(self._rejected.items())
            for line, status in listed
        ]
        counts = self._total.by_status
        failed = [
            {"file": step.file, "start": step.start, "end": step.end, "error": self._why(index, step)}
            for index in own
            if index not in self.lines and (step := steps[index])
        ]
        summary = {
            "complete": not failed and sum(counts[EMPTY + 1 :]) <= max_rejected,
            "records": sum(counts),
            "documents": counts[DOCUMENT],
            "empty": counts[EMPTY],
            "rejected": sum(counts[EMPTY + 1 :]),
            "rejected_by_reason": {
                reason: counts[status] for status, reason in REASONS.items() if counts[status]
            },
            "rejected_records": rows[:SHOWN],
            "repaired": self._total.repaired,
            "failed_units": len(failed),
            "failures": failed,
            "sources": self._outline.sources,
            "files": self._outline.files,
            "skipped_files": self._outline.skipped,
            "units": len(own),
            "bytes": sum(steps[index].end - steps[index].start for index in self.lines),
        }
        return Ledger(summary, rows[:MAX_LISTED], self._names[1])

    def _why(self, index: int, step: Step) -> str:
        if index in self.failures:
            return self.failures[index].message
        return f"{step.file} (bytes {step.start}-{step.end}): no run has finished this unit."
