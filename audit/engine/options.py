"""The options that every corpus command takes."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from audit.corpus.batch import Fields
from audit.corpus.sources import Corpus, SourceOptions, resolve
from audit.errors import InputError

Progress = Callable[[int, int], None]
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
    progress: Progress | None  # called with the bytes done and the bytes in all


_LEAST = {"retries": 0, "workers": 1, "split_bytes": 1, "max_rejected": 0}


def open_corpus(sources: Any, options: CorpusOptions, output: PathLike | None = None) -> Corpus:
    if unknown := sorted(options.keys() - CorpusOptions.__annotations__.keys()):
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
    return (
        [os.fspath(values)]
        if isinstance(values, str | os.PathLike)
        else [*dict.fromkeys(map(os.fspath, values or ()))]
    )


def fields_for(options: CorpusOptions, extra: Sequence[str] = (), whole: bool = False) -> Fields:
    roles = tuple(as_list(options.get("roles"))) or Fields.roles
    return Fields(
        options.get("text_field"), options.get("url_field"), tuple(dict.fromkeys(extra)), roles, whole
    )
