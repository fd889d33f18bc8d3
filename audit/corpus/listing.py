"""List what a path, glob or URL names, with each file's size and version."""

import glob
import os
import re
import stat
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from audit.corpus.units import Access
from audit.errors import InputError, ReadError, require

_VERSION_KEYS = ("ETag", "etag", "generation", "md5Hash", "LastModified", "last_modified", "mtime", "created")
_EXTRAS = {"s3": ("s3fs", "s3"), "gs": ("gcsfs", "gs"), "gcs": ("gcsfs", "gs")}


class Entry(NamedTuple):
    name: str
    uri: str
    location: str
    size: int
    version: str
    access: Access | None = None


class Listing(NamedTuple):
    entries: list[Entry]
    searched: bool  # a folder or glob, which may hold other things than corpus files
    commit: str | None = None


def is_url(source: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]*(::[\w+.-]+)*://", source))


def public(url: str) -> str:
    """A URL without its password and query, where signatures and keys go."""
    if not is_url(url):
        return url
    return re.sub(r"://[^/]*:[^/]*@|(?<=http)://[^/]*@|(?<=https)://[^/]*@", "://", url).partition("?")[0]


def stem_names(sources: list[str]) -> list[str]:
    """A short name for each source: its file name without suffixes, where that tells it from the others."""
    stems = [
        re.sub(r"(\.[a-z0-9]+)+$", "", os.path.basename(public(source).rstrip("/"))) for source in sources
    ]
    return [
        stem if stems.count(stem) == 1 else public(source)
        for stem, source in zip(stems, sources, strict=True)
    ]


def list_local(source: str) -> Listing:
    path = os.path.expanduser(source)
    if os.path.lexists(path):
        found, searched = [path], os.path.isdir(path)
    elif not glob.has_magic(path):
        raise InputError(f"{source} does not exist.")
    elif not (found := glob.glob(path, recursive=True)):
        raise InputError(f"{source} matches no files.")
    else:
        searched = True
    seen: set[str] = set()
    return Listing([entry for path in found for entry in _walk(path, os.path.realpath(path), seen)], searched)


def _walk(path: str, real: str, seen: set[str]) -> Iterator[Entry]:
    try:
        info = os.stat(path)
        if not stat.S_ISDIR(info.st_mode):
            yield Entry(path, real, real, info.st_size, str(info.st_mtime_ns))
        elif real not in seen:  # links can form a loop
            seen.add(real)
            for child in list(os.scandir(path)):
                if not child.name.startswith("."):
                    target = (
                        os.path.realpath(child.path) if child.is_symlink() else os.path.join(real, child.name)
                    )
                    yield from _walk(child.path, target, seen)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def open_filesystem(url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """The fsspec filesystem and path of a URL or local path."""
    import fsspec

    if (protocol := url.partition("://")[0]) in _EXTRAS:
        require(*_EXTRAS[protocol])
    try:
        filesystem, path = (
            fsspec.url_to_fs(url, **options) if is_url(url) else (fsspec.filesystem("file"), "")
        )
    except (ValueError, ImportError, TypeError) as error:
        raise InputError(f"Cannot open {public(url)}: {error}") from None
    return filesystem, path if is_url(url) else Path(url).expanduser().resolve().as_posix()


def with_configuration(url: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Storage options on top of this machine's fsspec configuration, so that workers get both."""
    import fsspec.config

    return {**fsspec.config.conf.get(url.partition("://")[0], {}), **options}


def list_remote(url: str, access: Access) -> Listing:
    web = url.startswith(("http://", "https://"))
    if web and "*" not in urlsplit(url).path and not url.endswith("/"):
        return Listing(list_web([url], access), False)
    access = Access(with_configuration(url, access.options), retries=access.retries)
    filesystem, path = open_filesystem(url, {} if web else access.options)
    try:
        filesystem.invalidate_cache()
        found = (
            filesystem.glob(path, detail=True) if glob.has_magic(path) else filesystem.find(path, detail=True)
        )
        for folder in [
            name for name, info in found.items() if info["type"] == "directory" and "**" not in path
        ]:
            found |= filesystem.find(folder, detail=True)
    except Exception as error:  # every fsspec backend has its own
        reason = type(error).__name__ if web else f"{type(error).__name__}: {error}"
        raise InputError(f"Cannot list {public(url)} ({reason}).") from None
    files = {name: info for name, info in found.items() if info["type"] == "file"}
    if not files:
        raise InputError(f"{public(url)} matches no files.")
    if web:
        return Listing(list_web(list(files), access), True)
    root = url[: url.rindex(path.strip("/"))] if path.strip("/") in url else filesystem.unstrip_protocol("")
    entries = []
    for name, info in files.items():
        location = root + name.lstrip("/")
        version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), None) or _unversioned()
        entries.append(Entry(public(location), public(location), location, info["size"], version, access))
    return Listing(entries, list(files) != [path])


def list_web(urls: list[str], access: Access) -> list[Entry]:
    from audit.corpus.download import http_info

    def describe(url: str) -> Entry:
        try:
            size, version = http_info(url, access)
        except ReadError as error:
            raise InputError(f"{public(url)}: {error}") from None
        return Entry(public(url), public(url), url, size, version or _unversioned(), access)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(describe, urls))


def _unversioned() -> str:
    """Without a version there is no telling whether a file changed, so it is read again on every run."""
    return f"unversioned-{uuid.uuid4().hex}"
