import gzip
import itertools
import json
import subprocess
import time

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.curate import cutoffs
from audit.dialign.scorer import Scorer
from tests.conftest import COMMAND, ROOT
from tests.corpora import read, write

AMERICAN, BRITISH, NEITHER = "my favorite color is red", "my favourite colour is very red indeed", "it is red"


def corpus(american, british, neither, **fields):
    texts = [AMERICAN] * american + [BRITISH] * british + [NEITHER] * neither
    return [
        {"text": text, "url": "http://a.uk" if text == BRITISH else "http://a.com", **fields}
        for text in texts
    ]


def counts(folder):
    texts = [row[1] for row in read(folder / "data")]
    return [texts.count(text) for text in (AMERICAN, BRITISH, NEITHER)]


def written(folder):
    return {path.name: path.read_bytes() for path in (folder / "data").iterdir()}


@pytest.fixture(scope="module")
def english(data, tmp_path_factory):
    """The English data, with one document repeated 10,000 times."""
    extra = write(
        tmp_path_factory.mktemp("repeats") / "repeats.jsonl", [{"text": f"{AMERICAN}. " * 40}] * 10_000
    )
    return [*sorted((data / "english").iterdir()), extra]


@pytest.mark.parametrize("target", [0.3, 0.5, 0.7])
def test_the_target_is_met_when_the_output_is_scored_afresh(english, tmp_path, target):
    summary = audit.rebalance(english, tmp_path, bre_share=target).summary
    labels = audit.scan(tmp_path / "data", score=True).summary["score"]["labels"]
    assert labels["BrE"]["words"] / (labels["AmE"]["words"] + labels["BrE"]["words"]) == pytest.approx(
        target, abs=0.01
    )
    assert max(summary["plan"]["strata"][0]["keep_rates"][:2]) > 0.99
    assert summary["after"]["unclear"] == summary["before"]["unclear"]


@settings(max_examples=60)
@given(*[st.lists(st.integers(0, 400), min_size=12, max_size=12)] * 2, st.floats(0, 1), st.integers(1, 9000))
def test_the_solver_keeps_nearly_as_much_as_trying_everything(others, target, share, budget):
    found = cutoffs.solve(np.array(others), np.array(target), share, budget, 1)
    every = itertools.product(np.cumsum([0, *others]), np.cumsum([0, *target]))
    near = [
        a + b for a, b in every if 0 < a + b <= budget and abs(b / (a + b) - share) <= 0.01 * (0 < share < 1)
    ]
    assert found.reached == bool(near)
    if near:
        assert abs(found.share - share) <= 0.01
        assert 0.95 * max(near) <= sum(found.kept) <= budget


def test_a_rare_variety_is_all_kept():
    weights = np.bincount(cutoffs.buckets(0, "a", 0, 4_000_000), minlength=cutoffs.BUCKETS)
    rare = np.bincount(cutoffs.buckets(0, "b", 0, 2000), minlength=cutoffs.BUCKETS)
    found = cutoffs.solve(weights, rare, 0.5, np.inf, 1)
    assert found.kept == pytest.approx((2000, 2000), rel=0.01)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1400, 1000, 500]),
        ({"by": "documents"}, [1000, 1000, 500]),
        ({"by": "documents", "unclear": "drop", "budget": 1000}, [500, 500, 0]),
        ({"by": "documents", "unclear": 0.2, "budget": 1100}, [500, 500, 100]),
        ({"by": "documents", "max_repeats": 2}, [2000, 2000, 500]),
        ({"by": "documents", "max_repeats": 9}, [4000, 4000, 500]),
        ({"by": "tokens", "tokenizer": "cl100k_base"}, [1400, 1000, 500]),
    ],
)
def test_units_budgets_and_repeats(tmp_path, request, options, expected):
    if "tokenizer" in options:
        request.getfixturevalue("data")
    audit.rebalance(
        write(tmp_path / "a.jsonl", corpus(4000, 1000, 500)), tmp_path / "out", bre_share=0.5, **options
    )
    assert counts(tmp_path / "out") == pytest.approx(expected, rel=0.02)


def test_within_balances_each_source(tmp_path):
    rows = corpus(900, 300, 0, source="a") + corpus(200, 800, 0, source="b") + corpus(0, 0, 50, source="c")
    audit.rebalance(rows, tmp_path, bre_share=0.5, by="documents", within="source")
    found = pl.read_parquet(tmp_path / "data/*.parquet").group_by("source", "text").len().sort("source")
    assert found["len"].to_list() == pytest.approx([300, 300, 200, 200, 50], rel=0.02)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (corpus(50, 0, 5), [], "out of reach. The nearest is 0.000"),
        (corpus(50, 50, 500), ["--budget", 100], "Thin them with --unclear"),
        (
            corpus(50, 50, 0, k="a") + corpus(0, 9, 0, k="b"),
            ["--within", "k"],
            'in "b". The nearest is 1.000',
        ),
        (corpus(0, 0, 5), [], "No document has a label"),
    ],
)
def test_a_target_out_of_reach_is_refused_and_nothing_is_left(tmp_path, cli, rows, options, message):
    done = cli(
        "rebalance", write(tmp_path / "a.jsonl", rows), "-o", tmp_path / "out", "--bre-share", 0.5, *options
    )
    assert (done.code, message in done.err, (tmp_path / "out").exists()) == (2, True, False)


def test_a_dry_run_and_a_keep_list_describe_the_same_selection(tmp_path, cli):
    rows = [row | {"n": number} for number, row in enumerate(corpus(900, 200, 50))]
    arguments = ["rebalance", write(tmp_path / "a.jsonl", rows), "--bre-share", 0.4, "--json"]
    plan = cli(*arguments, "--dry-run", "-o", tmp_path / "none").json["plan"]
    copied = cli(*arguments, "-o", tmp_path / "copy").json
    cli(*arguments, "-o", tmp_path / "list", "--keep-list", "--split-size", "9kB")
    assert (plan, sum(row["words"] for row in copied["after"].values())) == (
        copied["plan"],
        plan["size_after"],
    )
    listed = pl.read_parquet(tmp_path / "list/keep/*.parquet")["row"]
    assert listed.to_list() == pl.read_ndjson(tmp_path / "copy/data/a.jsonl")["n"].to_list()
    assert not (tmp_path / "none").exists()
    shown = cli(*arguments[:-1], "-o", tmp_path / "copy").out
    assert all(part in shown for part in ("BrE went from", "Length in words", "Domain"))


def test_workers_and_sigkill_do_not_change_the_records(english, tmp_path):
    sources, out = english[4:], tmp_path / "killed"
    audit.rebalance(sources, tmp_path / "clean", bre_share=0.5, workers=2)
    command = [*COMMAND, "rebalance", *sources, "-o", out, "--bre-share", "0.5", "--workers", "1"]
    for stage in ("first-pass/units/*", "data/*", ".partial/*"):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while not any(out.glob(stage)) and process.poll() is None:
                time.sleep(0.01)
            process.kill()
        for path in out.glob("data/*.gz"):
            assert json.loads(gzip.decompress(path.read_bytes()).splitlines()[-1])
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert written(out) == written(tmp_path / "clean")


@pytest.mark.ray
def test_ray_gives_the_same_records(cluster, shards, tmp_path):
    for name, ray in (("local", None), ("ray", cluster.address)):
        audit.rebalance(
            shards[0], tmp_path / name, bre_share=0.7, split_bytes=60_000, ray=ray, label_by="url"
        )
    assert written(tmp_path / "ray") == written(tmp_path / "local")
    with pytest.raises(audit.InputError, match="does not share"):
        audit.filter(shards[0], "memory://only-the-driver", keep="BrE", ray=cluster.address)


def test_text_is_labelled_once_and_the_output_folder_is_a_source(tmp_path, monkeypatch):
    label, labelled = Scorer.label, []
    monkeypatch.setattr(
        Scorer, "label", lambda self, batch: labelled.append(len(batch)) or label(self, batch)
    )
    found = audit.rebalance(ROOT / "examples/corpus", tmp_path, bre_share=0.5, by="documents").summary
    assert sum(labelled) == found["read"]
    assert audit.scan(tmp_path).summary["records"] == found["written"]
