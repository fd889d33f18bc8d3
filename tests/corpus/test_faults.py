import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import audit
from audit.corpus.streams import zstd
from tests.corpora import COMPRESS, assert_same_scan, records, write

ROWS = records(200)
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


@pytest.mark.parametrize("codec", COMPRESS)
def test_concatenated_members_read_whole(tmp_path, codec):
    (tmp_path / f"a.jsonl.{codec}").write_bytes(
        b"".join(map(COMPRESS[codec], [LINES[:999], b"", LINES[999:]]))
    )
    assert_same_scan(audit.scan(ROWS), audit.scan(tmp_path))


def test_long_window_zstd_reads(tmp_path):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 30})
    packed = packer.compress(LINES) + packer.flush()
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(packed)
    (tmp_path / "a.jsonl.zst").write_bytes(packed)
    assert_same_scan(audit.scan(ROWS), audit.scan(tmp_path))


@pytest.mark.parametrize(
    "name",
    ["b.jsonl.gz", "b.jsonl.zst", "b.jsonl.bz2", "b.jsonl.xz", "b.parquet", "b.feather", "b.arrow", "b.wet"],
)
def test_a_truncated_file_fails_by_name_and_adds_nothing(tmp_path, cli, small_blocks, name):
    write(tmp_path / "a.jsonl", ROWS)
    broken = write(tmp_path / name, ROWS)
    broken.write_bytes(broken.read_bytes()[:-101])
    done = cli("scan", tmp_path, "--json")
    assert (done.code, done.json["failed_units"], done.json["complete"]) == (3, 1, False)
    assert name in done.err
    assert done.json["skew"] == audit.scan(ROWS).summary["skew"]


@pytest.mark.parametrize("codec", COMPRESS)
def test_a_corrupt_later_member_is_not_taken_for_the_end(tmp_path, codec):
    packed = COMPRESS[codec](LINES)
    (tmp_path / f"a.jsonl.{codec}").write_bytes(packed + b"??" + packed[2:])
    summary = audit.scan(tmp_path).summary
    assert (summary["failed_units"], summary["documents"]) == (1, 0)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet", "a.arrow", "a.wet", "a.csv", "a.jsonl"])
def test_random_damage_never_crashes(tmp_path, name):
    path, rng = write(tmp_path / name, ROWS[:40]), random.Random(0)
    clean = path.read_bytes()
    for _ in range(40):
        at = rng.randrange(len(clean))
        path.write_bytes(clean[:at] + rng.randbytes(4) + clean[at + 4 :])
        try:
            summary = audit.scan(path).summary
        except audit.InputError:
            continue
        assert summary["records"] == summary["documents"] + summary["empty"] + summary["rejected"]


@pytest.mark.parametrize("split_size", ["64", "1kB", "1MB"])
def test_a_broken_line_costs_that_line_and_is_listed(tmp_path, cli, split_size):
    lines = LINES.splitlines()[:30]
    lines[4:4] = [b"", b'{"text": "color']
    lines[20:20] = [b"[1]", b'{"text": 5}', b'{"body": "color"}']
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(lines))
    done = cli("scan", tmp_path / "a.jsonl", "--json", "--split-size", split_size, "-o", tmp_path / "run")
    assert (done.code, done.json["documents"], done.json["rejected"]) == (3, 30, 4)
    assert audit.load_scan(tmp_path / "run").rejected.select("line", "reason").rows() == [
        (6, "invalid JSON"),
        (21, "not a JSON object"),
        (22, "text is not a string"),
        (23, "no text field"),
    ]
    assert "a.jsonl, line 6: invalid JSON" in done.err
    assert [cli("scan", tmp_path / "a.jsonl", "--max-rejected", limit).code for limit in (3, 4)] == [3, 0]


def test_invalid_utf8_and_lone_surrogates_are_repaired_and_counted(tmp_path):
    bad = [
        b'{"text": "color\xff\xc3colour"}',
        b'{"text": "color\\ud800colour"}',
        b'{"text": "\\ud83d\\ude00"}',
    ]
    (tmp_path / "a.jsonl").write_bytes(LINES + b"\n".join(bad))
    (tmp_path / "b.txt").write_bytes(b"color\xe2\x80")
    pq.write_table(pa.table({"text": pa.array([b"color\xc3"]).view(pa.string())}), tmp_path / "c.parquet")
    summary, clean = audit.scan(tmp_path).summary, audit.scan(ROWS).summary
    assert (summary["complete"], summary["repaired"]) == (True, 4)
    assert summary["overall"]["ame_count"] == clean["overall"]["ame_count"] + 4


def test_null_and_blank_text_is_empty(tmp_path):
    summary = audit.scan(
        write(tmp_path / "a.jsonl", [{"text": text} for text in (None, "", " \n\u00a0", "7")])
    ).summary
    assert (summary["complete"], summary["empty"], summary["documents"]) == (True, 3, 1)


def test_a_bom_crlf_blank_lines_and_no_last_newline_change_nothing(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n \r\n").rstrip())
    (tmp_path / "empty.jsonl").write_bytes(b"")
    assert_same_scan(audit.scan(ROWS), audit.scan(tmp_path))


def test_a_record_larger_than_the_read_block_is_read(tmp_path):
    summary = audit.scan(
        write(tmp_path / "a.jsonl", [{"text": "color " * 4_000_000}, {"text": "colour"}])
    ).summary
    assert (summary["overall"]["ame_count"], summary["overall"]["bre_count"]) == (4_000_000, 1)


def test_a_record_past_256_mib_is_rejected_and_the_next_is_read(tmp_path):
    filler = gzip.compress(b"a" * (1 << 20), 1)
    packed = gzip.compress(b'{"text": "') + filler * 257 + gzip.compress(b'"}\n{"text": "color"}\nx')
    (tmp_path / "a.jsonl.gz").write_bytes(packed)
    result = audit.scan(tmp_path)
    assert result.summary["documents"] == 1
    assert result.rejected.select("line", "reason").rows() == [
        (1, "record is too large"),
        (3, "invalid JSON"),
    ]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json.gz", "a.parquet", "a.csv"])
def test_a_missing_text_field_lists_the_fields(tmp_path, cli, name):
    path = write(tmp_path / name, [{"content": "color", "url": "u"}] * 50)
    done = cli("scan", path, "--split-size", "300")
    assert done.code == 2
    assert all(part in done.err for part in (name, '"text"', "It has: content, url", "--text-field"))


def test_one_odd_file_among_good_ones_fails_alone(tmp_path):
    write(tmp_path / "a.jsonl", [{"content": "color"}])
    write(tmp_path / "b.jsonl", ROWS)
    summary = audit.scan(tmp_path).summary
    assert (summary["documents"], summary["failed_units"]) == (len(ROWS), 1)


@pytest.mark.parametrize(
    "name", ["a.jsonl", "a.json.gz", "a.jsonl.zst", "a.parquet", "a.txt", "a.csv", "a.arrow"]
)
def test_a_git_lfs_pointer_is_called_one(tmp_path, name):
    (tmp_path / name).write_text(
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    )
    with pytest.raises(audit.InputError, match=f"{name} is a Git LFS pointer"):
        audit.scan(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"), [("color".encode("utf-16"), "UTF-16"), (gzip.compress(b"a"), "gzip")]
)
def test_other_content_is_named(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(audit.InputError, match=cause):
        audit.scan(tmp_path)
