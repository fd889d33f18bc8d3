"""Corpora of awkward shapes, made from the public data. Each function writes `size` MB of text into a folder."""

import gzip
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import polars as pl
from harness import SCRATCH, data_folder, real_rows, write_shard


@cache
def _articles() -> list[dict[str, str]]:
    return real_rows()


def _enough(rows: Iterable[dict], size: int) -> list[dict]:
    found, total = [], 0
    for row in itertools.cycle(rows):
        found.append(row)
        if (total := total + len(row["text"].encode())) >= size * 1e6:
            break
    return found


def _sentences() -> Iterator[dict]:
    return ({"text": text} for row in _articles() for text in re.split(r"(?<=[.!?])\s+", row["text"]))


def _books() -> Iterator[dict]:
    return (
        {"text": "\n".join(row["text"] for row in _articles()[at : at + 400])}
        for at in range(0, len(_articles()), 400)
    )


def _html() -> Iterator[dict]:
    for row in _articles():
        words = row["text"].split()
        links = (
            f'<li class="item-{at % 97}"><a href="https://example.org/{words[at]}/{at}">{" ".join(words[at : at + 8])}</a></li>'
            for at in range(0, len(words), 8)
        )
        yield {"text": f"<html><body><ul>{''.join(links)}</ul></body></html>"}


def _foreign() -> Iterator[dict]:
    """Arabic, Chinese, Portuguese and German, in documents that gzip cannot match against one another."""
    for path in sorted([*data_folder().glob("mt/flores200/*.gz"), *data_folder().glob("mt/ntrex/*.gz")]):
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        yield from ({"text": " ".join(lines[at : at + 20])} for at in range(0, len(lines), 20))


def _wide() -> Iterator[dict]:
    return (
        row | {f"field_{n}": [at * n, f"value {at}", at / 7][n % 3] for n in range(200)}
        for at, row in enumerate(_articles())
    )


def _write(path: Path, rows: list[dict]) -> None:
    import bz2
    import lzma

    if path.suffix in (".csv", ".tsv"):
        pl.DataFrame(rows).write_csv(path, separator={".csv": ",", ".tsv": "\t"}[path.suffix])
    elif path.suffix == ".arrow":
        pl.DataFrame(rows).write_ipc(path, compat_level=pl.CompatLevel.oldest())
    elif path.suffix == ".txt":
        path.write_text("".join(" ".join(row["text"].split()) + "\n" for row in rows), encoding="utf-8")
    elif path.suffix == ".wet":
        head = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n"
        path.write_bytes(
            b"".join(head % (len(text), text) for text in (row["text"].encode() for row in rows))
        )
    elif path.suffix in (".bz2", ".xz"):
        compress = bz2.compress if path.suffix == ".bz2" else partial(lzma.compress, preset=1)
        path.write_bytes(compress("".join(json.dumps(row) + "\n" for row in rows).encode()))
    else:
        write_shard(path, rows)


# Each shape's rows, and the files that they are dealt into.
SHAPES = {
    "articles": (_articles, 4),
    "sentences": (_sentences, 4),
    "books": (_books, 4),
    "html": (_html, 4),
    "foreign": (_foreign, 4),
    "wide": (_wide, 4),
    "tiny files": (_articles, 20_000),
    "one file": (_articles, 1),
    "hosts": (_sentences, 4),
}


def shaped(shape: str, suffix: str, size: int, copies: int = 1) -> tuple[Path, float]:
    """A folder, and its megabytes of text. Copies are hard links."""
    first, folder = (SCRATCH / "shapes" / f"{shape}-{size}x{count}.{suffix}" for count in (1, copies))
    if not (first / ".size").exists():
        first.mkdir(parents=True, exist_ok=True)
        make, files = SHAPES[shape]
        rows = _enough(make(), size)
        if shape == "hosts":
            rows = [
                row | {"url": f"https://site{at}.example.{('com', 'co.uk')[at % 2]}/"}
                for at, row in enumerate(rows)
            ]
        rows = list(itertools.islice(itertools.cycle(rows), max(files, len(rows))))
        for number in range(files):
            _write(
                first / f"{number}.{suffix}",
                rows[number * len(rows) // files : (number + 1) * len(rows) // files],
            )
        (first / ".size").write_text(str(sum(len(row["text"].encode()) for row in rows)))
    folder.mkdir(exist_ok=True)
    for copy, shard in itertools.product(range(copies if copies > 1 else 0), first.glob(f"*.{suffix}")):
        if not (link := folder / f"{copy}-{shard.name}").exists():
            link.hardlink_to(shard)
    return folder, copies * int((first / ".size").read_text()) / 1e6
