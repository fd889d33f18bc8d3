import datetime
import decimal
import json

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import audit
from audit.corpus.streams import zstd
from tests.corpora import read, write

AMERICAN, BRITISH, NEITHER = "my favorite color is red", "my favourite colour is red", "it is red"
ROWS = [
    {"text": text, "url": f"http://{host}/{number}"}
    for number in range(20)
    for text, host in [
        (AMERICAN, "a.gov"),
        (BRITISH, "b.co.uk"),
        (NEITHER, "c.com"),
        (f"{BRITISH} color", "duk"),
    ]
]


def kept(folder, part="data"):
    return [row[1] for row in read(folder / part)] if (folder / part).exists() else []


@pytest.mark.parametrize(
    "name",
    [
        "a.jsonl",
        "a.json.gz",
        "a.jsonl.zst",
        "a.jsonl.bz2",
        "a.txt.xz",
        "a.csv",
        "a.wet.gz",
        "a.parquet",
        "a.arrow",
        "a.feather",
    ],
)
def test_every_format_comes_out_in_its_own(tmp_path, name):
    out = tmp_path / "out"
    summary = audit.filter(write(tmp_path / "in" / name, ROWS), out, keep="AmE", rest=True).summary
    assert summary["outputs"] == [f"data/{name}", f"rest/{name}"]
    assert (kept(out), kept(out, "rest")) == (
        [AMERICAN] * 20,
        [row["text"] for row in ROWS if row["text"] != AMERICAN],
    )
    assert json.loads((out / "manifest.json").read_text()) == summary
    assert audit.scan(out).summary["documents"] == 20


@pytest.mark.parametrize("split_size", ["100", "1MB"])
def test_keeping_everything_gives_back_the_bytes(tmp_path, cli, split_size):
    line = '{ "id":"007", "n": 12345678901234567890, "x": 1.10, "at": "2020-01-02T03:04:05Z", "text": "caf\\u00e9 é" }\r\n'
    good = (line + '{"text": null}\n').encode() * 5 + b'{"text": "\xff"}\n'
    (tmp_path / "a.jsonl").write_bytes(
        good[: len(line) + 1] + b'{"text": broken \xff\n' + good[len(line) + 1 : -1]
    )
    done = cli(
        "filter",
        tmp_path / "a.jsonl",
        "-o",
        tmp_path / "out",
        "--keep",
        "AmE",
        "BrE",
        "unclear",
        "--split-size",
        split_size,
        "--json",
    )
    assert (done.code, [done.json[key] for key in ("read", "kept", "dropped", "rejected")]) == (
        3,
        [12, 11, 0, 1],
    )
    assert b"".join(path.read_bytes() for path in sorted((tmp_path / "out/data").iterdir())) == good
    assert [path.read_bytes() for path in (tmp_path / "out/rejected").iterdir()] == [
        b'{"text": broken \xff\n'
    ]


def test_a_parquet_schema_and_codec_stay_as_they_are(tmp_path):
    columns = {
        "text": pa.array([BRITISH, AMERICAN], pa.large_string()),
        "at": pa.array([datetime.datetime(2020, 1, 2)] * 2, pa.timestamp("ns", "UTC")),
        "price": [decimal.Decimal("1.10")] * 2,
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "view": pa.array(["x", "y"], pa.string_view()),
        "nested": [{"tags": ["007"]}] * 2,
    }
    pq.write_table(
        pa.table(columns, metadata={"huggingface": "{}"}), tmp_path / "a.parquet", compression="zstd"
    )
    audit.filter(tmp_path / "a.parquet", tmp_path / "out", keep="BrE")
    before, after = pq.ParquetFile(tmp_path / "a.parquet"), pq.ParquetFile(tmp_path / "out/data/a.parquet")
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert after.read().to_pylist() == before.read().to_pylist()[:1]
    assert after.metadata.row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({"keep": "bre", "mixed": "drop"}, {BRITISH}),
        ({"mixed": "only"}, {f"{BRITISH} color"}),
        ({"min_probability": 0.9, "mixed": "drop"}, {AMERICAN, BRITISH}),
        ({"min_probability": 1}, set()),
        ({"domains": [".uk", "https://C.com/"]}, {BRITISH, NEITHER}),
        ({"not_domains": "co.uk", "mixed": "drop"}, {AMERICAN, NEITHER}),
        ({"keep": "BrE", "label_by": "url"}, {BRITISH}),
    ],
)
def test_conditions(tmp_path, options, texts):
    audit.filter(ROWS, tmp_path, **options)
    assert set(kept(tmp_path)) == texts


def test_saved_scores_are_reused_only_for_their_own_files(tmp_path, monkeypatch):
    sources = [write(tmp_path / "in/a.jsonl", ROWS), write(tmp_path / "in/b.parquet", ROWS)]
    sources[0].write_bytes(b"broken\n" + sources[0].read_bytes())
    audit.score(sources, tmp_path / "scores", split_bytes=900)
    monkeypatch.setattr("audit.dialign.scorer.Scorer.label", None)
    audit.filter(sources, tmp_path / "out", keep="AmE", min_probability=0.9, scores=tmp_path / "scores")
    assert kept(tmp_path / "out") == [AMERICAN] * 40
    write(sources[1], ROWS[::-1])
    with pytest.raises(audit.InputError, match=r"no scores for .*b\.parquet as it is now"):
        audit.filter(sources, tmp_path / "out", keep="AmE", scores=tmp_path / "scores")


def test_names_cannot_clash_and_a_rerun_leaves_only_its_own_files(tmp_path):
    for name in ("a/x.jsonl", "b/x.jsonl"):
        write(tmp_path / "in" / name, ROWS)
    write(tmp_path / "in/a/x-part00000.jsonl", ROWS[:4])
    assert (
        audit.filter(tmp_path / "in", tmp_path / "out", keep="AmE", split_bytes=2000, rest=True).summary[
            "kept"
        ]
        == 41
    )
    assert len(kept(tmp_path / "out")) == 41
    for _ in range(2):
        audit.filter(tmp_path / "in", tmp_path / "out", keep="unclear", mixed="drop")
        assert (kept(tmp_path / "out"), len(list(tmp_path.glob("out/**/*.jsonl")))) == ([NEITHER] * 41, 3)
        (tmp_path / "out/data/b/x.jsonl").unlink()


def test_a_unit_that_fails_leaves_no_file(tmp_path, small_blocks):
    path = write(tmp_path / "a.jsonl.gz", ROWS)
    path.write_bytes(path.read_bytes()[:-20])
    assert not audit.filter(path, tmp_path / "out", keep="AmE").complete
    assert not [
        path for path in (tmp_path / "out").rglob("*") if "jsonl" in path.name or "partial" in path.name
    ]


@pytest.mark.parametrize("output", ["in", "in/out", ".", "other"])
def test_an_output_in_an_input_or_on_other_files_is_refused(tmp_path, output):
    write(tmp_path / "in/a.jsonl", ROWS)
    write(tmp_path / "other/b.jsonl", ROWS)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(audit.InputError, match="Choose a"):
        audit.filter(tmp_path / "in", tmp_path / output, keep="AmE")
    assert sorted(tmp_path.rglob("*")) == before


def test_output_to_an_fsspec_url(tmp_path):
    import fsspec

    audit.filter(write(tmp_path / "a.jsonl.zst", ROWS), "memory://filtered", keep="AmE")
    lines = zstd.decompress(fsspec.filesystem("memory").cat("filtered/data/a.jsonl.zst"))
    assert pl.read_ndjson(lines)["text"].to_list() == [AMERICAN] * 20
