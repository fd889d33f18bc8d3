"""What the user names, resolved once into the files of a corpus."""

import dataclasses
import io
import os
import re
import stat
import sys
import tomllib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from audit.corpus.listing import Entry, Listing, is_url, list_local, list_remote, public
from audit.corpus.memory import memory_file
from audit.corpus.streams import MAGIC
from audit.corpus.units import STDIN, Access, File, format_named, kind_of
from audit.errors import InputError

RUN_MARKER = "audit-run.json"

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|notice)(\.\w+)?|(dataset_infos?|dataset_dict|state)\.json|_success|.*\.(crc|md)|[.~].*",
    re.IGNORECASE,
)


class Location(str):
    """A string that is known to name a source, so is never taken for a document."""


@dataclass(frozen=True)
class SourceOptions:
    format: str | None = None
    config: str | None = None
    split: str | None = None
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    retries: int = 8


@dataclass(frozen=True)
class Corpus:
    files: list[File]
    sources: list[str]  # without secrets; a Hub source ends in its commit
    skipped: list[str]  # files in a folder or glob that are not in a known format

    @property
    def read_once(self) -> bool:
        return any(file.read_once for file in self.files)


@cache
def presets() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))


def resolve(sources: Any, options: SourceOptions, output: str | None = None) -> Corpus:
    """List the sources. Nothing that `output`, the run's own folder, holds is taken for input."""
    items = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not are_locations(items):
        return Corpus([memory_file(items)], ["<memory>"], [])
    by_source: list[list[File]] = []
    seen: set[str] = set()
    names, skipped = [], []
    for source in dict.fromkeys(os.fspath(item) for item in items):
        if source == STDIN or _is_pipe(source):
            by_source.append([_piped(source, options.format)])
            names.append(by_source[-1][0].name)
            continue
        preset = {} if os.path.lexists(source) else presets().get(source, {})
        listing = _list(source, preset, options)
        names.append(public(source) + (f" @ {listing.commit}" if listing.commit else ""))
        entries = sorted(_without_runs(listing.entries, output) if listing.searched else listing.entries)
        found = [_file(entry, options.format, preset) for entry in entries]
        unknown = [file.name for file in found if not file.format]
        if len(unknown) == len(found) or (unknown and not listing.searched):
            what = (
                f"Cannot tell the format of {unknown[0]}."
                if unknown
                else f"{public(source)} holds no data files."
            )
            raise InputError(
                f"{what} Formats are jsonl, parquet, arrow, csv, tsv, text and wet: pass --format."
            )
        skipped += unknown
        fresh = {file.uri: file for file in found if file.format and file.uri not in seen}
        by_source.append(list(fresh.values()))
        seen.update(fresh)
    return Corpus(_with_relative_paths(by_source), names, skipped)


def are_locations(items: Any) -> bool:
    """Strings name sources, unless one of them is plainly a document: several words, and not like a path."""
    if not isinstance(items, list | tuple) or not items:
        return False
    return all(
        isinstance(item, os.PathLike | Location) or (isinstance(item, str) and _is_name(item))
        for item in items
    )


def _is_name(item: str) -> bool:
    words = item.split(maxsplit=5)
    if not words or len(item) > 4000 or "\n" in item or "\0" in item:
        return False
    like_path = item.startswith(("/", "./", "../", "~/")) or (
        len(words) < 5 and "/" in item and "://" not in item
    )
    return len(words) == 1 or like_path or kind_of(item)[0] is not None or os.path.lexists(item)


def _list(source: str, preset: Mapping[str, str], options: SourceOptions) -> Listing:
    if "gone" in preset:
        raise InputError(preset["gone"])
    source = preset.get("source", source)
    if source.startswith("hf://"):
        from audit.corpus.hub import list_hub

        config = options.config or preset.get("config")
        return list_hub(source, config, options.split, options.retries, preset.get("url_list"))
    if is_url(source) and not source.startswith("file://"):
        return list_remote(source, Access(options.storage_options, retries=options.retries))
    return list_local(source.removeprefix("file://"))


def _without_runs(entries: list[Entry], output: str | None) -> list[Entry]:
    """Leave out notes and run folders. Of a source that is itself a run folder, its data/ is the corpus."""
    runs = [entry.uri.removesuffix(RUN_MARKER) for entry in entries if entry.uri.endswith(f"/{RUN_MARKER}")]
    outer = min(runs, default="")
    if outer and all(entry.uri.startswith(outer) for entry in entries):
        entries, runs = [entry for entry in entries if entry.uri.startswith(f"{outer}data/")], []
    if output:
        own = (public(output) if is_url(output) else os.path.realpath(os.path.expanduser(output))).rstrip(
            "/"
        ) + "/"
        runs += [own] if not all(entry.uri.startswith(own) for entry in entries) else []
    return [
        entry
        for entry in entries
        if not entry.uri.startswith(tuple(runs)) and not _NOT_DATA.fullmatch(entry.name.rpartition("/")[2])
    ]


def _file(entry: Entry, chosen_format: str | None, preset: Mapping[str, str]) -> File:
    found, codec = kind_of(entry.name)
    kind = format_named(chosen_format) if chosen_format else found or ""
    return File(*entry[:5], kind, codec, entry.access, preset.get("text_field"), preset.get("url_field"))


def _is_pipe(source: str) -> bool:
    return os.path.exists(source) and stat.S_ISFIFO(os.stat(source).st_mode)


def _piped(source: str, chosen_format: str | None) -> File:
    """A pipe has no name to go by, so its first bytes give the codec, and the format is JSONL unless named."""
    raw: Any = sys.stdin.buffer if source == STDIN else open(source, "rb")  # noqa: SIM115
    stream = raw if hasattr(raw, "peek") else io.BufferedReader(raw)
    codec = next((codec for magic, codec in MAGIC.items() if stream.peek(8).startswith(magic[:3])), None)
    kind = format_named(chosen_format) if chosen_format else kind_of(source)[0] or "jsonl"
    name = "<stdin>" if source == STDIN else source
    return File(name, STDIN, STDIN, 0, uuid.uuid4().hex, kind, codec, relative="stdin", data=stream)


def _with_relative_paths(by_source: Sequence[Sequence[File]]) -> list[File]:
    """Paths below each source's top folder, so the same wherever a corpus lies, with as many parents as tell them apart."""
    files, paths, tops = list[File](), list[list[str]](), list[int]()
    for group in by_source:
        parts = [
            file.name.partition("://")[2].split("/")
            if file.access
            else list(Path(os.path.abspath(file.name)).parts[1:])
            for file in group
        ]
        shared = os.path.commonprefix([path[:-1] for path in parts])  # noqa: RUF071 (lists of names)
        files += group
        paths += parts
        tops += [len(shared)] * len(group)
    names: list[str] = []
    for parents in range(max(tops, default=0) + 1):
        names = ["/".join(path[max(top - parents, 0) :]) for path, top in zip(paths, tops, strict=True)]
        if len(set(names)) == len(names):
            break
    return [
        file if file.relative else dataclasses.replace(file, relative=name)
        for file, name in zip(files, names, strict=True)
    ]
