"""Hosts and public suffixes of URLs, a column at a time, from the offline public-suffix list."""

from functools import cache
from pathlib import Path

import polars as pl

from audit.corpus.batch import URL, Batch
from audit.simd import Ints

DERIVED = ("tld", "host")

_HOST = r"^\s*(?:(?:[A-Za-z][\w+.-]*:)?//)?(?:[^/?#\s]*@)?(\[[^\]]*\]|[^/?#:\s]+)(?:[:/?#]|\s*$)"


def field_for(key: str) -> str:
    """The extra field to read in order to group by `key`."""
    return URL if key in DERIVED else key


def key_values(batch: Batch, key: str) -> pl.Series:
    """Each record's value for a grouping key: `tld`, `host` or a field."""
    values = pl.Series("value", batch.columns[field_for(key)])
    return values if key not in DERIVED else hosts(values) if key == "host" else suffixes(hosts(values))


def url_variety(batch: Batch) -> Ints:
    """0 for a URL under .us, .gov or .edu, 1 for one under .uk, and 2 for any other."""
    ending = key_values(batch, "host").str.extract(r"\.(\w+)$")
    return ending.replace_strict(
        {"us": 0, "gov": 0, "edu": 0, "uk": 1}, default=2, return_dtype=pl.Int64
    ).to_numpy()


def hosts(urls: pl.Series) -> pl.Series:
    return urls.str.extract(_HOST).str.to_lowercase().str.strip_chars_end(".")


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
