"""Small corpora for tests, in every format and codec."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random

import pyarrow as pa
import pyarrow.parquet as pq

from audit.corpus.batch import Fields
from audit.corpus.reader import read_unit
from audit.corpus.sources import SourceOptions, resolve
from audit.corpus.streams import zstd
from audit.corpus.units import split

COMPRESS = {"gz": gzip.compress, "zst": zstd.compress, "bz2": bz2.compress, "xz": lzma.compress}
AMERICAN = ["color", "center", "organize", "traveled", "parking lot", "gasoline"]
BRITISH = ["colour", "centre", "organise", "travelled", "car park", "petrol"]
FILLER = ["the", "of", "a", "river", "check", "naïve", '"said"', "and,", "<b>town</b>", "was"]
HOSTS = ["www.example.com", "news.example.co.uk", "example.org", "a.example.gov"]


def records(count, seed=0, ame_share=0.6, words=30):
    rng = random.Random(seed)
    rows = []
    for _ in range(count):
        variants = AMERICAN if rng.random() < ame_share else BRITISH
        text = " ".join(rng.choice(variants if rng.random() < 0.15 else FILLER) for _ in range(words))
        rows.append({"text": text, "url": f"https://{rng.choice(HOSTS)}/{rng.randrange(1000)}"})
    return rows


def _encode(rows, kind):
    if kind in ("jsonl", "json"):
        return "".join(json.dumps(row) + "\n" for row in rows).encode()
    if kind == "txt":
        return "".join(row["text"] + "\n" for row in rows).encode()
    if kind in ("csv", "tsv"):
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), delimiter="," if kind == "csv" else "\t")
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue().encode()
    if kind == "wet":
        head = b"WARC/1.0\r\nWARC-Type: %s\r\nWARC-Target-URI: %s\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n"
        pages = [(b"conversion", row["url"].encode(), row["text"].encode()) for row in rows]
        return b"".join(
            head % (role, url, len(body), body) for role, url, body in [(b"warcinfo", b"", b"color"), *pages]
        )
    table, sink = pa.Table.from_pylist(rows), io.BytesIO()
    if kind == "parquet":
        pq.write_table(table, sink, row_group_size=max(len(rows) // 10, 1))
    else:
        with (pa.ipc.new_file if kind == "feather" else pa.ipc.new_stream)(sink, table.schema) as writer:
            writer.write_table(table, max_chunksize=17)
    return sink.getvalue()


def write(path, rows):
    """Save rows in the format and codec that the name says."""
    suffixes = path.name.split(".")[1:]
    compress = COMPRESS[suffixes.pop()] if suffixes[-1] in COMPRESS else bytes
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(compress(_encode(rows, suffixes[-1])))
    return path


def read(source, split_bytes=None, **fields):
    """Every record's status, text and extra columns."""
    found = []
    for unit in split(resolve(source, SourceOptions()).files, split_bytes):
        for batch in read_unit(unit, Fields(**fields)):
            columns = [column.to_pylist() for column in (batch.text, *batch.columns.values())]
            found += zip(batch.status.tolist(), *columns, strict=True)
    return found


def figures(summary):
    """The part of a scan's summary that depends on the records alone."""
    keys = (
        "records",
        "documents",
        "empty",
        "rejected",
        "words",
        "tokens",
        "skew",
        "groups",
        "ambiguous",
        "by",
    )
    return {key: summary[key] for key in keys}


def assert_same_scan(one, other):
    assert one.complete
    assert other.complete, other.summary["failures"]
    assert figures(one.summary) == figures(other.summary)
    assert one.pairs.equals(other.pairs)
    assert all(one.by[key].equals(other.by[key]) for key in one.by)


def contents(folder, prefix=""):
    return {prefix + path.name: path.read_bytes() for path in folder.iterdir()}


def everything_saved(folder):
    """All bytes in a run folder, decompressed."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return b"".join(
        zstd.decompress(path.read_bytes()) if path.suffix == ".zst" else path.read_bytes() for path in files
    )
