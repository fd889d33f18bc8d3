"""The options that every corpus command takes."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from audit.corpus.batch import Fields
from audit.corpus.sources import Corpus, SourceOptions, resolve
from audit.errors import InputError

Progress = Callable[[int, int, str], None]  # called with the amount done, the amount in all, and their unit
PathLike = str | os.PathLike[str]


class CorpusOptions(TypedDict, total=False):
    text_field: str | None
    url_field: str | None
    roles: Sequence[str] | None  # the chat turns to read: assistant by default, or "all"
    format: str | None
    config: str | None
    split: str | None
    storage_options: Mapping[str, Any] | None
    retries: int
    workers: int | None
    ray: str | None
    split_bytes: int | None
    max_rejected: int
    progress: Progress | None


_LEAST = {"retries": 0, "workers": 1, "split_bytes": 1, "max_rejected": 0}


def open_corpus(
    sources: Any, options: CorpusOptions, output: PathLike | None = None, also: type = object
) -> Corpus:
    """`also` is a TypedDict of the other options that the command takes."""
    if unknown := sorted(
        options.keys() - {*CorpusOptions.__annotations__, *getattr(also, "__annotations__", ())}
    ):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    for name, least in _LEAST.items():
        if isinstance(value := options.get(name), int) and value < least:
            raise InputError(f"{name} is {value}, and must be at least {least}.")
    source_options = SourceOptions(
        options.get("format"),
        options.get("config"),
        options.get("split"),
        options.get("storage_options") or {},
        options.get("retries", SourceOptions.retries),
    )
    return resolve(sources, source_options, None if output is None else os.fspath(output))


def as_list(values: PathLike | Sequence[PathLike] | None) -> list[str]:
    """One name or several, each once."""
    items = [values] if isinstance(values, str | os.PathLike) else values or ()
    return list(dict.fromkeys(os.fspath(item) for item in items))


def parse_size(text: int | str, option: str) -> int:
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)(i?)b?", str(text).strip().lower())):
        raise InputError(f'{option} is "{text}". Write a size such as 64MB or 2GiB.')
    return int(float(parts[1]) * (1024 if parts[3] else 1000) ** " kmgt".index(parts[2] or " "))


def fields_for(options: CorpusOptions, extra: Sequence[str] = (), whole: bool = False) -> Fields:
    roles = tuple(as_list(options.get("roles"))) or Fields.roles
    return Fields(
        options.get("text_field"), options.get("url_field"), tuple(dict.fromkeys(extra)), roles, whole
    )
