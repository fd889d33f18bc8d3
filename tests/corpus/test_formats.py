import csv
import io

import datasets
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.corpus.batch import BAD_ROW, DOCUMENT, EMPTY
from tests.corpora import assert_same_scan, read, records, write

ROWS = records(120)
NAMES = [
    *[
        "a.jsonl",
        "a.json.gz",
        "a.jsonl.zst",
        "a.jsonl.bz2",
        "a.jsonl.xz",
        "a.parquet",
        "a.arrow",
        "a.feather",
    ],
    *["a.csv", "a.tsv.gz", "a.warc.wet.gz", "a.wet"],
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("tiny", [False, True])
def test_every_format_and_codec_gives_the_same_records(tmp_path, request, name, tiny):
    if tiny:
        request.getfixturevalue("small_blocks")
    assert read(write(tmp_path / name, ROWS), extra=("url",)) == [
        (DOCUMENT, row["text"], row["url"]) for row in ROWS
    ]


@pytest.mark.parametrize("name", NAMES)
def test_results_do_not_depend_on_format_workers_or_split_size(tmp_path, name):
    found = audit.scan(write(tmp_path / name, ROWS), by="tld", workers=3, split_bytes=777)
    assert_same_scan(audit.scan(ROWS, by="tld", workers=1), found)


@settings(max_examples=60)
@given(
    st.lists(st.text("ab é", max_size=40), max_size=12),
    st.integers(1, 60),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_every_split_size_gives_every_line_once(tmp_path, small_blocks, lines, split_bytes, ending, last):
    (tmp_path / "a.txt").write_bytes(("\ufeff" + ending.join(lines) + ending * last).encode())
    assert read(tmp_path / "a.txt", split_bytes) == [(DOCUMENT, line) for line in lines if line.strip()]


@pytest.mark.parametrize("split_bytes", [50, 999, 5000])
def test_every_split_size_gives_every_row_group_once(tmp_path, split_bytes):
    assert read(write(tmp_path / "a.parquet", ROWS), split_bytes) == [(DOCUMENT, row["text"]) for row in ROWS]


cells = st.lists(st.sampled_from(["a", "é", ",", ";", "\t", '"', "\n", "\r\n", "x" * 70]), max_size=6).map(
    "".join
)


@given(st.lists(st.tuples(cells, cells), max_size=6), st.sampled_from(",;\t"), st.sampled_from([0, 1]))
def test_csv_reads_back_what_the_standard_library_writes(tmp_path, small_blocks, rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(
        [("id", "text", "note"), *((1, *row) for row in rows)]
    )
    (tmp_path / "a.csv").write_bytes(text.getvalue().encode())
    expected = [(DOCUMENT if body.strip() else EMPTY, body, note or None) for body, note in rows]
    assert read(tmp_path / "a.csv", extra=("note",)) == expected


def test_csv_as_a_spreadsheet_saves_it(tmp_path):
    saved = '\ufeffExport, May;;\r\n\r\n ID ; Text ;Source\r\n1;a, b; web \r\n;;\r\n2; "c;d" ;web'
    (tmp_path / "a.csv").write_bytes(saved.encode())
    assert read(tmp_path / "a.csv", extra=("source",)) == [
        (DOCUMENT, "a, b", "web"),
        (DOCUMENT, "c;d", "web"),
    ]


def test_a_bad_csv_row_costs_only_itself(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n1,"a\nb"\n2,x,y\n3,"never closed\n4,"c"\n5\n6,d\n')
    assert [status for status, _ in read(tmp_path / "a.csv")] == [
        DOCUMENT,
        BAD_ROW,
        BAD_ROW,
        DOCUMENT,
        BAD_ROW,
        DOCUMENT,
    ]
    assert audit.scan(tmp_path / "a.csv").rejected["line"].to_list() == [4, 5, 7]


def test_a_quote_in_an_unquoted_tsv_is_text(tmp_path):
    (tmp_path / "a.tsv").write_text('text\tid\n"Go," she said\t1\n"open\t2\nlast\t3\n')
    assert [text for _, text in read(tmp_path / "a.tsv")] == ['"Go," she said', '"open', "last"]


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.binary(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]
)
def test_any_arrow_string_type_reads(tmp_path, kind):
    table = pa.table({"text": pa.array(["color", None, "b"]).cast(kind)})
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(table) == read(tmp_path / "a.parquet") == [(DOCUMENT, "color"), (EMPTY, ""), (DOCUMENT, "b")]


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pylist,
        pl.DataFrame,
        pl.LazyFrame,
        iter,
        lambda rows: pl.DataFrame(rows).to_pandas(),
        lambda rows: pl.DataFrame(rows)["text"],
        lambda rows: [row["text"] for row in rows],
        lambda rows: datasets.Dataset.from_list(rows).shuffle(0),
        lambda rows: datasets.Dataset.from_list(rows).train_test_split(0.5, seed=0),
        lambda rows: datasets.Dataset.from_list(rows).to_iterable_dataset(),
    ],
)
def test_objects_in_memory_scan_like_files(tmp_path, convert):
    assert_same_scan(
        audit.scan(write(tmp_path / "a.jsonl", ROWS)), audit.scan(convert(ROWS), split_bytes=3000)
    )


def test_a_sentence_is_a_document_and_a_mistyped_path_is_an_error():
    assert audit.scan("The colour of the harbour").summary["overall"]["bre_count"] == 2
    for path in ("shards", "my data/shards", "my shard.jsonl"):
        with pytest.raises(audit.InputError, match="does not exist"):
            audit.scan(path)


def test_everything_under_web_reads(data):
    expected = {"c4": 2000, "dolma": 30, "fineweb": 25, "commoncrawl": 1, "wikipedia_2015.jsonl.gz": 3857}
    for source in (data / "web").iterdir():
        options = {"text_field": "contents"} if source.name == "pile" else {"by": "host"}
        summary = audit.scan(source, **options).summary
        lines = source.name not in expected and sum(
            len(file.read_bytes().splitlines()) for file in source.iterdir()
        )
        assert (summary["complete"], summary["records"]) == (True, lines or expected[source.name])
