"""A folder to write to, local or behind an fsspec URL, in which files appear only when whole."""

import contextlib
import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from audit.corpus.listing import is_url, open_filesystem, public, with_configuration
from audit.errors import OutputError

PARTIAL = ".partial"


@dataclass(frozen=True)
class Store:
    location: str = field(repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def at(location: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> "Store":
        path = os.fspath(location).removeprefix("file://")
        if is_url(path):
            return Store(path.rstrip("/"), with_configuration(path, options or {}))
        return Store(os.path.abspath(os.path.expanduser(path)))

    @staticmethod
    def put(path: str | os.PathLike[str], data: bytes, options: Mapping[str, Any] | None = None) -> str:
        """Write one file, whole or not at all. Returns where it is."""
        folder, slash, name = os.fspath(path).rpartition("/")
        store = Store.at(folder or slash or ".", options)
        store.write(name, data)
        store.tidy()
        return f"{store}/{name}"

    def child(self, name: str) -> "Store":
        return Store(f"{self.location}/{name}", self.options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.location, self.options)

    def __str__(self) -> str:
        return public(self.location)

    @property
    def local(self) -> Path | None:
        return None if is_url(self.location) else Path(self.location)

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        return open_filesystem(self.location, {**self.options, "use_listings_cache": False})

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        """Report a failure to store as what it is."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                advice = "Free some space and run the same command again: finished units are kept."
                raise OutputError(f"The disk is full at {self} ({error.strerror}). {advice}") from None
            raise OutputError(f"Cannot write to {self}: {error.strerror or error}.") from None
        except Exception as error:
            if not self.local and type(error).__module__.partition(".")[0] in (
                "botocore",
                "aiohttp",
                "gcsfs",
            ):
                raise OutputError(f"Cannot reach {self} ({type(error).__name__}).") from None
            raise

    def names(self, folder: str = "") -> list[str]:
        """The files below a folder, relative to the store."""
        filesystem, root = self._opened
        with self.errors():
            found = filesystem.find(f"{root}/{folder}".rstrip("/"))
        return sorted(name.lstrip("/")[len(root.lstrip("/")) + 1 :] for name in found)

    def top_names(self) -> list[str]:
        filesystem, root = self._opened
        with self.errors():
            found = filesystem.ls(root, detail=False) if filesystem.exists(root) else []
        return [name.rstrip("/").rpartition("/")[2] for name in found]

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes | None:
        filesystem, root = self._opened
        with self.errors(), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return bytes(filesystem.cat_file(f"{root}/{name}", start=start, end=end))
        return None

    def write(self, name: str, data: bytes) -> None:
        with self.create(name) as target:
            target.write(data)

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """A file that takes its name when the block ends without an error. Until then no glob matches it."""
        filesystem, root = self._opened
        with self.errors():
            if not self.local and {"s3", "gs"} & set(filesystem.protocol):  # there, an upload is atomic
                with tempfile.SpooledTemporaryFile(64 << 20) as spool:
                    yield spool  # type: ignore[misc]
                    spool.seek(0)
                    with filesystem.open(f"{root}/{name}", "wb") as target:
                        shutil.copyfileobj(spool, target, 16 << 20)
                return
            partial, final = f"{root}/{PARTIAL}/{uuid.uuid4().hex}", f"{root}/{name}"
            for path in (partial, final):
                filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
            try:
                with open(partial, "wb") if self.local else filesystem.open(partial, "wb") as target:
                    yield target
                (os.replace if self.local else filesystem.mv)(partial, final)
            except BaseException:
                with contextlib.suppress(OSError):
                    filesystem.rm_file(partial)
                raise

    def remove(self, *names: str) -> None:
        filesystem, root = self._opened
        for name in names:
            with self.errors(), contextlib.suppress(FileNotFoundError):
                filesystem.rm_file(f"{root}/{name}")

    def sweep(self) -> None:
        """Delete what killed writers left half-written."""
        self.remove(*self.names(PARTIAL))
        self.tidy()

    def tidy(self) -> None:
        if self.local:
            with contextlib.suppress(OSError):
                (self.local / PARTIAL).rmdir()
