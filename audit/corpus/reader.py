"""One unit in, batches out, whatever the format."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterator

import pyarrow as pa

from audit.corpus.batch import Batch, Fields
from audit.corpus.blocks import Window, refuse_other_content
from audit.corpus.columnar import read_ipc, resized, to_batches
from audit.corpus.delimited import read_delimited
from audit.corpus.jsonl import read_jsonl
from audit.corpus.plain import read_plain
from audit.corpus.streams import DAMAGE, open_unit
from audit.corpus.units import MEMORY, Unit
from audit.corpus.wet import read_wet
from audit.errors import InputError, ReadError

_UNREADABLE: tuple[type[Exception], ...] = (*DAMAGE, pa.ArrowException, UnicodeDecodeError)


def _ignore(_: int) -> None:
    pass


def read_unit(
    unit: Unit, fields: Fields, advance: Callable[[int], None] = _ignore
) -> Generator[Batch, None, None]:
    """The unit's records in order. Any failure is an InputError or ReadError that names the file."""
    file, row = unit.file, unit.first_row
    if file.text_field or file.url_field:
        fields = dataclasses.replace(
            fields, text=fields.text or file.text_field, url=fields.url or file.url_field
        )
    try:
        for batch in _read(unit, fields, advance):
            if file.format != "parquet":  # which knows its rows from its footer
                batch.first_row, row = row, row + len(batch)
            batch.unit = unit
            yield batch
    except InputError as error:
        raise (error if file.name in str(error) else InputError(f"{file.name}: {error}")) from None
    except ReadError as error:
        raise ReadError(f"{unit.name}: {error}") from None
    except _UNREADABLE as error:
        _refuse_misnamed(unit)
        reason = getattr(error, "strerror", None) or f"it is truncated or corrupt ({str(error).strip()})"
        raise ReadError(f"{unit.name}: {reason}.") from None


def _refuse_misnamed(unit: Unit) -> None:
    """A Git LFS pointer keeps the name of the compressed file that it stands for."""
    if unit.file.codec and not unit.file.read_once and unit.file.size < 1024:
        stored = dataclasses.replace(unit, file=dataclasses.replace(unit.file, codec=None))
        with contextlib.suppress(OSError, ReadError), open_unit(stored, _ignore) as stream:
            if (head := Window(stream).head).startswith(b"version "):
                refuse_other_content(head, unit.file.name)


def _read(unit: Unit, fields: Fields, advance: Callable[[int], None]) -> Iterator[Batch]:
    file = unit.file
    if file.format == MEMORY:
        for table in [file.data] if file.size else file.data:
            yield from to_batches(resized(table.to_batches()), table.schema, fields, file.name)
    elif file.format == "parquet":
        from audit.corpus.parquet import read_parquet  # slow to import

        yield from read_parquet(unit, fields, advance)
    elif file.format == "arrow":
        with open_unit(unit, advance) as stream:
            yield from read_ipc(stream, file, fields)
    else:
        with contextlib.ExitStack() as opened:
            window = Window(opened.enter_context(open_unit(unit, advance)))
            if not unit.start:
                refuse_other_content(window.head[:64], file.name)

            def head_of_file() -> Window:
                return Window(opened.enter_context(open_unit(Unit(file, 0, file.size), _ignore)))

            if file.format == "jsonl":
                yield from read_jsonl(window, fields, file.name, None if unit.is_whole else head_of_file)
            elif file.format == "csv":
                yield from read_delimited(window, fields, file.name)
            else:
                yield from (read_wet if file.format == "wet" else read_plain)(window, fields)
