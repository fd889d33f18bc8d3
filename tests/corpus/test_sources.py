import gzip

import polars as pl
import pytest
from publicsuffixlist import PublicSuffixList

import audit
from audit.corpus.domains import hosts, suffixes
from audit.corpus.sources import SourceOptions, resolve
from tests.conftest import run_command
from tests.corpora import records, write


def test_folders_and_globs_give_each_data_file_once(tmp_path):
    for name in (
        "a/x.jsonl",
        "b/x.jsonl.gz",
        "b/.cache/y.jsonl",
        "b/dataset_info.json",
        "README.txt",
        "c[1].jsonl",
    ):
        write(tmp_path / name, records(2))
    (tmp_path / "a/photo.png").write_bytes(b"")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    corpus = resolve([str(tmp_path), f"{tmp_path}/a/*.jsonl", f"{tmp_path}/c[1].jsonl"], SourceOptions())
    assert [file.relative for file in corpus.files] == ["a/x.jsonl", "b/x.jsonl.gz", "c[1].jsonl"]
    assert corpus.skipped == [f"{tmp_path}/a/photo.png"]


@pytest.mark.parametrize(
    ("source", "message"), [("*.jsonl", "matches no files"), ("", "holds no data files")]
)
def test_nothing_to_read_is_an_error(tmp_path, cli, source, message):
    done = cli("scan", f"{tmp_path}/{source}")
    assert (done.code, message in done.err) == (2, True)


def test_a_run_folder_inside_the_corpus_is_not_read(tmp_path):
    write(tmp_path / "a.jsonl", records(5))
    for source in (tmp_path, tmp_path, f"{tmp_path}/**/*"):
        summary = audit.scan(source, tmp_path / "run").summary
        assert (summary["complete"], summary["files"]) == (True, 1)
    assert audit.scan(tmp_path).summary["files"] == 1


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_stdin_reads_plain_or_compressed(tmp_path, pack):
    path = write(tmp_path / "a.jsonl", records(50))
    done = run_command("scan", "-", "--json", input=pack(path.read_bytes()))
    assert (done.code, done.json["skew"]) == (0, audit.scan(path).summary["skew"])


def test_plain_text_on_stdin_needs_its_format_named(cli):
    assert "--format text" in cli("scan", "-", stdin="colour\ncolor\n").err
    assert cli("scan", "-", "--format", "text", "--json", stdin="colour\ncolor\n").json["documents"] == 2


def test_hosts_of_urls():
    urls = [
        "https://u:p@WWW.Example.co.uk.:80/a@b",
        "example.com/a",
        "http://[::1]:8/",
        "not a url",
        "",
        None,
    ]
    assert hosts(pl.Series(urls).to_arrow()).to_list() == [
        "www.example.co.uk",
        "example.com",
        "[::1]",
        None,
        None,
        None,
    ]


def test_suffixes_equal_the_librarys():
    names = [
        "a.b.co.uk",
        "x.com",
        "a.k12.ma.us",
        "a.b.ck",
        "www.ck",
        "x.github.io",
        "a.b.c.d.e.gov.au",
        "x.unknown",
    ]
    names += ["a.city.kobe.jp", "a.b.kobe.jp", "a.pvt.k12.ma.us", "co.uk", "a.xn--55qx5d.cn"]
    library = PublicSuffixList(only_icann=True)
    assert suffixes(pl.Series(names)).to_list() == [library.publicsuffix(name) for name in names]
    assert suffixes(pl.Series(["10.0.0.1", "localhost", None])).to_list() == [None] * 3
