"""Printing. All text goes out as text: it is never read as markup or as terminal codes."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from audit.reporting import blocks, wording
from audit.reporting.wording import counted, printable

LOG_SECONDS = 30

_STYLES = {"finding": "bold", "warning": "yellow", "code": "dim"}


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 160
    )


def _writable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "replace").decode(encoding)


def say(text: str = "", style: str = "") -> None:
    _console().print(Text(_writable(text), style), soft_wrap=True)


def warn(text: str) -> None:
    _console(stderr=True).print(Text(_writable(text), "yellow"), soft_wrap=True)


def show(view: Iterable[blocks.Block]) -> None:
    """Print blocks, with an empty line around tables and above headings."""
    previous = None
    for block in view:
        if isinstance(block, blocks.Charts):
            continue
        apart = not isinstance(block, blocks.Text) or isinstance(previous, blocks.Table)
        if apart and previous and not isinstance(previous, blocks.Heading):
            say()
        if isinstance(block, blocks.Table):
            _table(block)
        else:
            say(block.text, "bold" if isinstance(block, blocks.Heading) else _STYLES.get(block.kind, ""))
        previous = block


def _table(table: blocks.Table) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, name in enumerate(table.header):
        grid.add_column(
            Text(_writable(name)), justify="left" if column < table.labels else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*(Text(_writable(blocks.cell_text(cell))) for cell in row))
    _console().print(grid)


def warn_of_losses(summary: Mapping[str, Any]) -> None:
    """Name what a run could not read."""
    if skipped := summary["skipped_files"]:
        warn(
            f"Skipped {counted(len(skipped), 'file')} of unknown format, such as {skipped[0]}. See --format."
        )
    for record in summary["rejected_records"]:
        warn(f"Rejected: {wording.place(record)}: {record['reason']}")
    if (more := summary["rejected"] - len(summary["rejected_records"])) > 0:
        warn(f"... and {more:,} more. A run folder lists them in rejected.parquet.")
    for failure in summary["failures"][:20]:
        warn(f"Failed: {failure['error']}")
    if summary["failed_units"]:
        warn(
            f"Incomplete: {counted(summary['failed_units'], 'unit')} failed and added nothing to the totals."
        )
    elif not summary["complete"]:
        rejected = summary["rejected"]
        warn(
            f"Incomplete: {counted(rejected, 'record')} rejected. Pass --max-rejected {rejected} to accept that."
        )


def _amount(count: float, unit: str) -> str:
    return wording.size(count) if unit == "bytes" else f"{count:,.0f} {unit}"


class _Meter:
    """The amount done and its rate, since the present pass began. Resumed work does not count toward the rate."""

    def __init__(self, every: float, show: Callable[[int, int, str], None]) -> None:
        self._every, self._show = every, show
        self._unit, self._first, self._last, self._began, self._due = "", 0, 0, 0.0, 0.0

    def update(self, done: int, total: int, unit: str) -> None:
        now = time.monotonic()
        if unit != self._unit or done < self._last // 2:
            self._unit, self._first, self._began, self._due = unit, done, now, now + self._every
        elif now > self._due:
            rate, self._due = max(done - self._first, 0) / (now - self._began), now + self._every
            left = (
                f" of {_amount(total, unit)}, {datetime.timedelta(seconds=round((total - done) / rate))} left"
                if total and rate
                else ""
            )
            self._show(done, total, f"{_amount(done, unit)}{left}, {_amount(rate * 60, unit)} a minute")
        self._last = done


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """A bar with the rate and time left. In a log, a line now and then."""
    if not sys.stderr.isatty():
        yield _Meter(LOG_SECONDS, lambda _, __, text: print(text, file=sys.stderr, flush=True)).update
        return
    from rich import progress

    columns = [progress.BarColumn(), progress.TaskProgressColumn(), progress.TextColumn("{task.description}")]
    with progress.Progress(*columns, console=_console(True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=None)
        yield _Meter(
            0.25,
            lambda done, total, text: bar.update(task, completed=done, total=total or None, description=text),
        ).update
