"""A unit's bytes as one stream: opened, cut to whole lines and decompressed."""

import bz2
import contextlib
import io
import lzma
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any, BinaryIO, cast

from isal import igzip, isal_zlib

from audit.corpus.units import STDIN, File, Unit

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2", b"\xfd7zXZ\x00": "xz"}
DAMAGE: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error, zstd.ZstdError, lzma.LZMAError)

_GzipFile: Any = igzip.IGzipFile
_OVERRUN_BYTES = 1 << 16
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}


class _Frames(io.RawIOBase):
    """Concatenated zstd, bz2 or xz frames.

    The standard readers take a damaged later frame for trailing padding and stop without a word.
    """

    def __init__(self, source: BinaryIO, decompressor: Callable[[], Any]) -> None:
        self._source, self._new, self._frame = source, decompressor, decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while True:
            if self._frame.eof:
                fed = self._frame.unused_data.lstrip(b"\0")
                while not fed and (more := self._source.read(1 << 17)):
                    fed = more.lstrip(b"\0")
                if not fed:
                    return 0
                self._frame = self._new()
            elif not self._frame.needs_input:
                fed = b""
            elif not (fed := self._source.read(1 << 17)):
                raise EOFError("the data ends before its end marker")
            # Pieces that fit the cache, and the library's first output block, are not copied twice.
            if piece := self._frame.decompress(fed, min(len(target), 1 << 19)):
                target[: len(piece)] = piece
                return len(piece)


_DECOMPRESS: dict[str, Callable[[Any], Any]] = {
    "gzip": lambda source: _GzipFile(fileobj=source, mode="rb"),
    "zstd": lambda source: _Frames(source, lambda: zstd.ZstdDecompressor(options=_LONG_WINDOW)),
    "bz2": lambda source: _Frames(source, bz2.BZ2Decompressor),
    "xz": lambda source: _Frames(source, lzma.LZMADecompressor),
}


class ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        self._chunks.close()
        super().close()


class _Metered(io.RawIOBase):
    """Reports how many bytes pass. With a limit, it passes the lines that start within that many bytes."""

    def __init__(self, source: BinaryIO, advance: Callable[[int], None], limit: int | None) -> None:
        self._source, self._advance, self._left, self._in_line = source, advance, limit, False

    def readable(self) -> bool:
        return True

    def skip_line(self) -> None:
        while self._left and (passed := self._source.readline(min(self._left, 1 << 20))):
            self._left -= len(passed)
            if passed.endswith(b"\n"):
                return

    def readinto(self, target: Any) -> int:
        target = memoryview(target)
        if self._left != 0:
            size: int = self._source.readinto(target[: self._left])  # type: ignore[attr-defined]
            self._left = self._left and self._left - size
        else:
            rest = self._source.readline(len(target)) if self._in_line else b""
            size = len(rest)
            target[:size] = rest
        self._in_line = size > 0 and target[size - 1] != 10
        self._advance(size)
        return size


def _remote_chunks(file: File, start: int, end: int) -> Generator[bytes, None, None]:
    """Bytes from `start` on. Past `end` they are fetched only as far as they are read."""
    from audit.corpus.download import Download, ahead  # a local scan need not import the HTTP stack

    download, step = Download(file), _OVERRUN_BYTES
    yield from ahead(download.chunks(start, end + step if file.size else None))
    while (end := end + step) < file.size:
        step *= 4
        yield from download.chunks(end, end + step)


def _open(file: File, start: int, end: int) -> contextlib.AbstractContextManager[Any]:
    if file.uri == STDIN:
        return contextlib.nullcontext(file.data)
    if file.access:
        return io.BufferedReader(ChunkReader(_remote_chunks(file, start, end)))
    source = open(file.location, "rb")  # noqa: SIM115
    source.seek(start)
    return source


@contextlib.contextmanager
def open_unit(unit: Unit, advance: Callable[[int], None]) -> Iterator[BinaryIO]:
    """The unit's decompressed bytes. `advance` hears of the stored bytes as they are read."""
    start = max(unit.start - 1, 0)  # the byte before tells whether a line starts exactly at the boundary
    with _open(unit.file, start, unit.end) as source:
        stream = _Metered(source, advance, None if unit.is_whole else unit.end - start)
        if unit.start:
            stream.skip_line()
        yield _DECOMPRESS[unit.file.codec](stream) if unit.file.codec else cast(BinaryIO, stream)


def compress(target: BinaryIO, codec: str | None) -> BinaryIO:
    """A writer for a codec. Its output depends on the data alone, not on the time or the file's name."""
    writers: dict[str | None, Callable[[], Any]] = {
        None: lambda: target,
        "gzip": lambda: _GzipFile("", "wb", fileobj=target, mtime=0),
        "zstd": lambda: zstd.ZstdFile(target, "wb", options={zstd.CompressionParameter.checksum_flag: 1}),
        "bz2": lambda: bz2.BZ2File(target, "wb"),
        "xz": lambda: lzma.LZMAFile(target, "wb"),  # noqa: SIM115
    }
    return cast(BinaryIO, writers[codec]())
