import io
import random
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import audit
from audit.corpus.download import requested_wait
from tests.conftest import run_command
from tests.corpora import assert_same_scan, contents, everything_saved, records, write

CARD = b"""---
configs:
- config_name: en
  data_files:
  - {split: train, path: en/train-*}
  - {split: validation, path: en/val-*}
- config_name: other
  data_files: other/*
---
"""


@pytest.fixture
def published(hub, shards):
    hub.publish("org/mix", contents(shards[0], "data/"))
    return "hf://datasets/org/mix/data/*"


def shard(tmp_path, name, rows):
    return write(tmp_path / "made" / name.rpartition("/")[2], rows).read_bytes()


def test_config_and_split_resolve_through_datasets_and_nothing_is_stored(hub, tmp_path):
    sizes = {"en/train-0.json.gz": 5, "en/train-1.json.gz": 6, "en/val-0.json.gz": 7, "other/a.json.gz": 8}
    commit = hub.publish(
        "org/c", {"README.md": CARD} | {n: shard(tmp_path, n, records(k)) for n, k in sizes.items()}
    )
    env = hub.environment | {"HF_HOME": str(tmp_path / "home")}
    done = run_command("scan", "hf://datasets/org/c", "--config", "en", "--json", env=env)
    assert (done.code, done.json["documents"], done.json["sources"]) == (
        0,
        11,
        [f"hf://datasets/org/c @ {commit}"],
    )
    assert (hub.count(f"resolve/{commit}/en/"), hub.count("/cdn/")) == (2, 2)
    assert not [
        path for path in (tmp_path / "home").rglob("*") if path.is_file() and path.stat().st_size > 200
    ]
    assert audit.scan("hf://datasets/org/c", config="en", split="validation").summary["documents"] == 7
    with pytest.raises(audit.InputError, match="one of: train, validation"):
        audit.scan("hf://datasets/org/c", config="en", split="test")
    with pytest.raises(audit.InputError, match=r"(?s)'en', 'other'.*--config"):
        audit.scan("hf://datasets/org/c")


@pytest.mark.parametrize("split_bytes", [None, 40_000])
@pytest.mark.parametrize("fault", ["none", "cut", "503", "no ranges", "no ranges and cut"])
def test_the_hub_gives_the_local_tables_whatever_goes_wrong(hub, published, shards, fault, split_bytes):
    hub.ignore_range = "no ranges" in fault
    hub.faults = ["cut", None] * 6 if "cut" in fault else [503, 500, None] * 4 if fault == "503" else []
    assert_same_scan(shards[1], audit.scan(published, by="tld", split_bytes=split_bytes))


def test_a_429_is_waited_out(hub, published, shards):
    hub.faults, start = [429], time.monotonic()
    assert_same_scan(shards[1], audit.scan(published, by="tld"))
    assert time.monotonic() - start >= 1


def test_reset_times():
    assert requested_wait({"RateLimit": '"api";r=0;t=55'}) == 56
    assert requested_wait({"RateLimit": '"api";r=9;t=55', "Retry-After": "3"}) == 3
    assert requested_wait({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0
    assert requested_wait({"Retry-After": "soon"}) is None


def test_when_retries_run_out_the_run_is_incomplete_and_a_rerun_ends_it(
    hub, published, shards, cli, tmp_path
):
    hub.faults = [503] * 3
    command = [
        "scan",
        published,
        "--by",
        "tld",
        "--retries",
        2,
        "--workers",
        1,
        "-o",
        tmp_path / "run",
        "--json",
    ]
    done = cli(*command)
    assert (done.code, done.json["failed_units"]) == (3, 1)
    assert "HTTP 503" in done.err
    hub.requests.clear()
    assert (cli(*command).code, hub.count("resolve")) == (0, 1)
    assert_same_scan(shards[1], audit.load_scan(tmp_path / "run"))


@pytest.mark.parametrize(("unused_bytes", "most_requests"), [(10, 2), (3000, 12)])
def test_parquet_is_read_by_column_with_one_resolve(hub, unused_bytes, most_requests):
    rng, sink = random.Random(0), io.BytesIO()
    rows = [{"html": rng.randbytes(unused_bytes), **row} for row in records(2000)]
    pq.write_table(pa.Table.from_pylist(rows), sink, row_group_size=200)
    hub.publish("org/wide", {"a.parquet": sink.getvalue()})
    assert_same_scan(audit.scan(rows, by="tld"), audit.scan("hf://datasets/org/wide/a.parquet", by="tld"))
    assert hub.served < 400_000
    assert hub.count("resolve") == 1
    assert hub.count("/cdn/") <= most_requests


def test_a_moved_branch_redoes_only_the_changed_file(hub, published, shards, tmp_path):
    audit.scan(published, tmp_path / "run")
    first = hub.revisions["org/mix"]["main"][0]
    hub.publish("org/mix", contents(shards[0], "data/") | {"data/a.jsonl": b'{"text": "colour"}'})
    hub.requests.clear()
    assert audit.scan(published, tmp_path / "run").summary["documents"] == 3201
    assert hub.count("/cdn/") == 1
    assert audit.scan(f"hf://datasets/org/mix@{first}/data").summary["documents"] == 4000


def test_gated_missing_and_script_repositories_are_explained(hub, shards):
    hub.publish("org/gated", {"README.md": b"", "train.jsonl": b'{"text": "a"}'})
    hub.gated["org/gated"] = "another token"
    hub.publish("org/script", {"script.py": b"raise SystemExit", "README.md": b""})
    for source, message in {
        "org/gated": "gated. Accept its terms",
        "org/gated/*.jsonl": "gated. Accept its terms",
        "org/nothing": "not found on the Hub",
        "org/script": "built by a script",
        "org/script@v9": 'no revision "v9"',
        "org/script/*.parquet": "matches no files",
    }.items():
        with pytest.raises(audit.InputError, match=message):
            audit.scan(f"hf://datasets/{source}")


def test_credentials_reach_their_server_and_nothing_else(hub, published, cli, tmp_path):
    hub.gated["org/mix"] = "hf_secret"
    signed = (
        hub.web_url("x.jsonl", b'{"text": "color"}').replace("://", "://me:url-secret@") + "?key=url-secret"
    )
    hub.faults = [None, 403]
    done = cli("scan", published, signed, "-o", tmp_path / "run", "--workers", 1)
    assert (done.code, audit.load_scan(tmp_path / "run").summary["documents"]) == (3, 3201)
    assert b"secret" not in (done.out + done.err).encode() + everything_saved(tmp_path / "run")
    assert not [
        path for _, path, token in hub.requests if path.startswith("/cdn/") and token == "Bearer hf_secret"
    ]


def test_web_urls_give_the_local_tables(hub, shards):
    urls = [hub.web_url(name, data) for name, data in contents(shards[0]).items()]
    assert_same_scan(shards[1], audit.scan(urls, by="tld"))
    with pytest.raises(audit.InputError, match="HTTP 404"):
        audit.scan(f"{hub.url}/cdn/none/a.jsonl")


def test_s3_gives_the_local_tables_and_holds_the_run_folder(s3, shards, tmp_path):
    done = run_command(
        "scan", "s3://corpora/shards", "--by", "tld", "-o", "s3://corpora/runs/a", "--json", env=s3
    )
    assert (done.code, done.json["skew"]) == (0, shards[1].summary["skew"])
    assert run_command("merge", "s3://corpora/runs/a", "-o", tmp_path / "copy", env=s3).code == 0
    assert_same_scan(shards[1], audit.load_scan(tmp_path / "copy"))
    assert b"s3-secret" not in everything_saved(tmp_path / "copy")


def card(config, pattern):
    return f"---\nconfigs:\n- config_name: '{config}'\n  data_files:\n  - {{split: train, path: '{pattern}'}}\n---\n".encode()


@pytest.mark.parametrize(
    ("preset", "repo", "path", "config"),
    [
        ("bookcorpus", "bookcorpus/bookcorpus", "plain_text/train/0000.parquet", None),
        ("wikipedia", "wikimedia/wikipedia", "20231101.en/train-00000-of-00041.parquet", "20231101.en"),
        ("c4", "allenai/c4", "en/c4-train.00000-of-01024.json.gz", "en"),
        (
            "refinedweb",
            "tiiuae/falcon-refinedweb",
            "data/train-00000-of-05534-b8fc5348cbe605a5.parquet",
            None,
        ),
        ("fineweb", "HuggingFaceFW/fineweb", "sample/10BT/000_00000.parquet", "sample-10BT"),
        ("fineweb-edu", "HuggingFaceFW/fineweb-edu", "sample/10BT/000_00000.parquet", "sample-10BT"),
        (
            "dclm",
            "mlfoundations/dclm-baseline-1.0",
            "global-shard_01_of_10/local-shard_0_of_10/shard_00000000_processed.jsonl.zst",
            None,
        ),
    ],
)
def test_presets_read_their_published_layouts(hub, tmp_path, preset, repo, path, config):
    rows = [{"content" if preset == "refinedweb" else "text": "colour", "url": "http://a.uk"}]
    files = {
        path: shard(tmp_path, path.replace(".00000-", "-"), rows),
        "README.md": card(config, path) if config else b"",
    }
    hub.publish(repo, files, "refs/convert/parquet" if preset == "bookcorpus" else "main")
    assert audit.scan(preset, by="tld").by["tld"].select("value", "bre_count").rows() == [("uk", 1)]


def test_dolma_is_read_from_its_url_list_and_redpajama_says_that_it_has_gone(hub, tmp_path):
    url = hub.web_url("v1_5r2_sample-0000.json.gz", shard(tmp_path, "a.json.gz", records(3)))
    hub.publish("allenai/dolma", {"dolma.py": b"", "urls/v1_6-sample.txt": f"{url}\n".encode()})
    assert audit.scan("dolma").summary["documents"] == 3
    assert not [token for _, path, token in hub.requests if "v1_5r2" in path and token]
    with pytest.raises(audit.InputError, match=r"gone from the Hub.*Pass your own copy"):
        audit.scan("redpajama")
