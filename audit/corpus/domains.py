"""Hosts and public suffixes of URLs, a column at a time, from the offline public-suffix list."""

import string
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from audit.corpus.batch import URL, Batch, strings
from audit.simd import Bytes, Ints, buffers, byte_set, inline, kernel

DERIVED = ("tld", "host")

_SPACE, _ENDS_AUTHORITY = byte_set(b" \t\n\r\v\f"), byte_set(b"/?# \t\n\r\v\f")
_IN_SCHEME = byte_set(f"{string.ascii_letters}{string.digits}+.-".encode())
_SLASH, _COLON, _AT, _DOT, _OPEN, _CLOSE = b"/:@.[]"


def field_for(key: str) -> str:
    """The extra field to read in order to group by `key`."""
    return URL if key in DERIVED else key


def key_values(batch: Batch, key: str) -> pl.Series:
    """Each record's value for a grouping key: `tld`, `host` or a field."""
    values = batch.columns[field_for(key)]
    if key not in DERIVED:
        return pl.Series("value", values)
    return hosts(values) if key == "host" else suffixes(hosts(values))


def url_variety(batch: Batch) -> Ints:
    """0 for a URL under .us, .gov or .edu, 1 for one under .uk, and 2 for any other."""
    ending = key_values(batch, "host").str.extract(r"\.(\w+)$")
    return ending.replace_strict(
        {"us": 0, "gov": 0, "edu": 0, "uk": 1}, default=2, return_dtype=pl.Int64
    ).to_numpy()


@inline
def _host(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The span of the host in [scheme:][//][user@]host[:port][/...], without final dots. It is empty for prose."""
    while at < end and _SPACE[data[at]]:
        at += 1
    while at < end and _SPACE[data[end - 1]]:
        end -= 1
    after = at
    while after < end and _IN_SCHEME[data[after]]:
        after += 1
    after = after + 1 if at < after < end and data[after] == _COLON else at
    at = stop = after + 2 if after + 1 < end and data[after] == data[after + 1] == _SLASH else at
    while stop < end and not _ENDS_AUTHORITY[data[stop]]:
        at, stop = stop + 1 if data[stop] == _AT else at, stop + 1
    if stop < end and _SPACE[data[stop]]:
        return at, at
    bracket, end = at < stop and data[at] == _OPEN, at
    while end < stop and data[end] != (_CLOSE if bracket else _COLON):
        end += 1
    end += bracket and end < stop
    while end > at and data[end - 1] == _DOT:
        end -= 1
    return at, end


@kernel
def _hosts(data: Bytes, offsets: Ints) -> tuple[Bytes, Ints]:
    out, ends = np.empty(len(data), np.uint8), np.zeros(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        start, end = _host(data, offsets[row], offsets[row + 1])
        for step in range(end - start):
            out[ends[row] + step] = data[start + step]
        ends[row + 1] = ends[row] + end - start
    return out, ends


def hosts(urls: pa.Array) -> pl.Series:
    data, offsets = _hosts(*buffers(urls.fill_null("") if urls.null_count else urls))
    return pl.Series("value", strings(data, offsets, np.diff(offsets) > 0)).str.to_lowercase()


@cache
def _rules() -> tuple[pl.Series, pl.Series, pl.Series]:
    """ICANN's rules of more than one label: plain ones, the parents of wildcards, and exceptions."""
    from publicsuffixlist import PSLFILE

    listed = Path(PSLFILE).read_text(encoding="utf-8").partition("===END ICANN DOMAINS===")[0].splitlines()
    rules = [rule for rule in listed if "." in rule and not rule.startswith("//")]
    rules += [rule.encode("idna").decode() for rule in rules if not rule.isascii()]
    return (
        pl.Series([rule for rule in rules if rule[0] not in "*!"]).implode(),
        pl.Series([rule[2:] for rule in rules if rule[0] == "*"]).implode(),
        pl.Series([rule[1:] for rule in rules if rule[0] == "!"]).implode(),
    )


def suffixes(names: pl.Series) -> pl.Series:
    """co.uk for www.bbc.co.uk. Null for a numeric address or a name without a dot."""
    plain, wildcards, exceptions = _rules()
    backward = pl.first().str.reverse().str.splitn(".", 5).struct.unnest()
    labels = names.to_frame().select(backward).select(pl.all().str.reverse())
    tail = suffix = pl.nth(0)
    for depth in range(1, 4):
        shorter, tail = tail, pl.nth(depth) + "." + tail
        listed = tail.is_in(plain) | (shorter.is_in(wildcards) & tail.is_not_null())
        suffix = pl.when(tail.is_in(exceptions)).then(shorter).when(listed).then(tail).otherwise(suffix)
    is_name = pl.nth(1).is_not_null() & ~pl.nth(0).str.contains(r"^\d+\]?$")
    return labels.select(pl.when(is_name).then(suffix).alias(names.name)).to_series()
