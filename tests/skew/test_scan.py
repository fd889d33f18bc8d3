import subprocess
import sys
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.corpus.units import split
from audit.engine.options import fields_for, open_corpus
from audit.engine.plan import make_plan
from audit.engine.process import Result, process
from audit.lexicon.pairs import Lexicon, Pair
from audit.skew import breakdown
from audit.skew.measure import ScanMeasure
from audit.skew.totals import Totals
from audit.stats.shares import Moments, share_interval
from tests.corpora import records, write
from tests.lexicon import twin

LEXICON = Lexicon(
    "test",
    (
        Pair("color", "colour", "-or/-our", "orthographic", False),
        Pair("center", "centre", "-er/-re", "orthographic", False),
        Pair("check", "cheque", "sublexical", "orthographic", True),
        Pair("trash can", "dustbin", "different words", "vocabulary", False),
        Pair("garbage can", "dustbin", "different words", "vocabulary", False),
    ),
)


def test_a_worked_example():
    texts = ["color color color colour check", "centre and a dustbin", "check the trash can"]
    result = audit.scan(texts, lexicon=LEXICON)
    spelling, vocabulary = result.summary["skew"].values()
    assert (spelling["ame_mean"], spelling["ame_pooled"]) == ((3 / 4 + 0) / 2, 3 / 5)
    assert (vocabulary["ame_mean"], vocabulary["ame_pooled"]) == (
        (1 / 2 + 0) / 2,
        1 / 2,
    )  # dustbin: twice, and once
    assert result.pairs.select("ame_count", "bre_count").rows() == [(3, 1), (0, 1), (2, 0), (1, 1), (0, 1)]
    assert result.summary["ambiguous"] == {"hits": 2, "share_of_hits": 2 / 9}
    assert result.summary["words"] == 13


@settings(max_examples=50)
@given(
    st.lists(
        st.lists(st.sampled_from([*LEXICON.forms, "x"]), max_size=9).map(" ".join), min_size=1, max_size=9
    )
)
def test_each_strata_figures_equal_a_slow_count(texts):
    summary = audit.scan(pl.Series(texts), lexicon=LEXICON).summary
    for name, found in {**summary["skew"], **summary["groups"]}.items():
        pairs = [pair for pair in LEXICON.pairs if name in (pair.group, pair.category) and not pair.ambiguous]
        sums = Moments()
        for text in texts:
            hits = twin.hits(text, LEXICON.forms)
            a, b = (sum(any(hit == pair[side] for pair in pairs) for hit in hits) for side in (0, 1))
            sums = sums.plus(a, b) if a + b else sums
        assert (found["documents"], found["ame_count"], found["bre_count"]) == sums[:3]
        assert found["ame_pooled_interval"] == (share_interval(sums) and list(share_interval(sums)))


def test_undefined_figures_are_null(tmp_path, cli):
    done = cli("scan", write(tmp_path / "a.jsonl", [{"text": "nothing here"}]), "--json")
    keys = ("ame_mean", "ame_pooled", "ame_pooled_interval", "wilcoxon_p")
    assert [done.json["skew"]["orthographic"][key] for key in keys] == [None] * 4
    assert "no unambiguous" in cli("scan", tmp_path).out


def test_counts_past_2_to_the_32_stay_right():
    measure, corpus = ScanMeasure(fields_for({}), LEXICON, ()), open_corpus(["color " * 3 + "colour"], {})
    result = process(measure, split(corpus.files)[0])
    result.counts.sums = {name: values * 2**59 // 8 for name, values in result.counts.sums.items()}
    result.counts.sums["forms"] //= 2**20
    totals = Totals(make_plan("scan", corpus, measure).outline)
    for _ in range(20):
        totals.add(0, Result.unpack(result.pack()).counts)
    assert totals.pairs().row(0)[4:6] == (60 * 2**36, 20 * 2**36)
    assert totals.figures("orthographic")["ame_count"] == 60 * 2**56
    assert totals.figures("orthographic")["ame_pooled_interval"] == pytest.approx([0.75, 0.75], abs=1e-6)


def test_breakdowns_add_up_and_are_saved(tmp_path):
    rows = [{**row, "meta": {"kind": index % 3 or None}} for index, row in enumerate(records(90))]
    result = audit.scan(write(tmp_path / "a.jsonl", rows), tmp_path / "run", by=["tld", "host", "meta.kind"])
    suffixes = Counter(row["url"].split("/")[2].partition("example.")[2] for row in rows)
    assert dict(result.by["tld"].select("value", "documents").rows()) == suffixes
    assert result.by["meta.kind"].select("value", "documents").rows() == [("1", 30), ("2", 30), (None, 30)]
    for key, table in result.by.items():
        assert pl.read_parquet(tmp_path / f"run/by_{key}.parquet").equals(table)
        assert table["bre_count"].sum() == result.summary["overall"]["bre_count"]


@pytest.mark.parametrize("split_bytes", [20_000, None])
def test_many_groups_spill_and_the_cut_off_is_exact_and_reported(monkeypatch, split_bytes):
    monkeypatch.setattr(breakdown, "HELD_BYTES", 60_000)
    values = [str(value) for value in np.random.default_rng(0).zipf(1.2, 20_000)]
    result = audit.scan(
        pl.DataFrame({"text": "color", "k": values}), by="k", max_groups=50, split_bytes=split_bytes
    )
    top = sorted(Counter(values).items(), key=lambda item: (-item[1], item[0]))[:50]
    other = len(values) - sum(count for _, count in top)
    assert result.by["k"].select("value", "documents").rows() == [*top, ("(other)", other)]
    assert result.summary["by"]["k"] == {
        "values": len(set(values)),
        "listed": 50,
        "other_documents": other,
        "exact": True,
    }


def test_a_unit_with_too_many_groups_says_that_it_cut_them(monkeypatch):
    monkeypatch.setattr(breakdown, "MAX_UNIT_GROUPS", 100)
    result = audit.scan(pl.DataFrame({"text": "color", "k": range(1000)}), by="k")
    assert (result.summary["by"]["k"]["exact"], result.by["k"]["documents"].sum()) == (False, 1000)


def test_grouping_by_a_field_that_no_record_has_is_an_error(tmp_path):
    with pytest.raises(audit.InputError, match="Records have: text, url"):
        audit.scan(write(tmp_path / "a.jsonl", records(5)), by="sorce")


def test_corpus_text_cannot_steer_the_terminal(tmp_path, cli):
    done = cli("scan", write(tmp_path / "a.jsonl", [{"text": "color", "k": "\x1b[2J[/bold]"}]), "--by", "k")
    assert "\\x1b[2J[/bold]" in done.out


@pytest.mark.parametrize(
    ("source", "expected"), [("c4", (73.0, 66.8)), ("wikipedia_2015.jsonl.gz", (73.3, 61.7))]
)
def test_the_papers_lexicon_gives_the_independent_counts(data, source, expected):
    result = audit.scan(data / "web" / source, lexicon=data / "lexicon/paper_1813.tsv")
    assert (result.skew["ame_mean"] * 100).to_list() == pytest.approx(expected, abs=1)


def test_the_builtin_lexicon_does_not_cry_wolf(data):
    british = audit.scan(data / "english/uk_news_bbc.jsonl.gz").skew["ame_pooled"]
    american = audit.scan(data / "english/us_speeches_presidents.jsonl.gz").skew["ame_pooled"]
    assert (british <= pl.Series([0.12, 0.35])).all()
    assert (american >= pl.Series([0.97, 0.92])).all()


def test_help_loads_no_heavy_library():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "audit", "scan", "--help"], capture_output=True
    )
    modules = {line.rpartition("|")[2].strip() for line in loaded.stderr.decode().splitlines()}
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "polars", "pyarrow", "scipy", "datasets", "ray", "torch"}
