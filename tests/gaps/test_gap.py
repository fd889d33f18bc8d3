import sys

import numpy as np
import polars as pl
import pytest
import sacrebleu
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.gaps import metrics
from tests.gaps import tables
from tests.servers.chat import Chat

sentences = st.lists(st.sampled_from(["a", "b", "ab", "a,", "(b", "é", "语", ".", "  "]), max_size=9).map(
    " ".join
)
SMALL = pl.DataFrame(
    {
        "variety": ["north", "north", "south", "south"],
        "reference": ['"Go," she said.', "It's a well-known fact", "one two three four", "five; six"],
        "hypothesis": ["go she said", "it's a well-known act", "one two", ""],
    }
)


@settings(max_examples=300)
@given(st.lists(st.tuples(sentences, sentences.filter(str.strip)), min_size=1, max_size=4))
def test_counts_equal_sacrebleus(pairs):
    hypotheses, references = map(list, zip(*pairs, strict=True))
    for ours, theirs in (
        (metrics.bleu("13a"), sacrebleu.BLEU()),
        (metrics.chrf(), sacrebleu.CHRF(word_order=2)),
    ):
        assert ours.counts(hypotheses, references).tolist() == theirs._extract_corpus_statistics(
            hypotheses, [references]
        )
        assert ours.signature == str(theirs.get_signature())


def test_the_20_published_swiss_german_scores(data):
    folder, checked = data / "mt/ntrex-gsw", 0
    references = {variety: folder / f"references/en-gsw_{variety}.refA.txt.gz" for variety in ("be", "zh")}
    outputs = {
        f"{path.name[:-7]}/{path.parent.name[-2:]}": path for path in folder.glob("system-outputs/*/*")
    }
    for row in audit.gap(task="mt", references=references, hypotheses=outputs, resamples=0).summary["rows"]:
        for ours, theirs in (("bleu", "BLEU"), ("chrf_pp", "CHRF")):
            published = dict(
                map(
                    str.split,
                    tables.lines(folder / f"metric-scores/en-gsw_{row['variety']}/{theirs}-refA.sys.score"),
                )
            )
            assert row[ours] == pytest.approx(float(published[row["system"]]), abs=0.01)
        checked += 1
    assert checked == 20


def test_the_published_word_error_rates_and_their_gap(data):
    table = tables.ivie(data)
    rows = audit.gap(table, task="asr", standard="cambridge").summary["rows"]
    found = {(row["system"], speaker): own["wer"] for row in rows for speaker, own in row["speakers"].items()}
    published = {
        (system, speaker): wer
        for system, speaker, wer in table.select("system", "speaker", "published").rows()
    }
    # sclite weighs a substitution above an insertion, and for this speaker its alignment has one error more.
    found["google", "liv-rea1-f5"] += 100 / 182
    assert found == pytest.approx(published, abs=0.1)
    belfast = next(row for row in rows if (row["system"], row["variety"]) == ("amazon", "Belfast"))
    assert (len(rows), belfast["paired"]) == (18, False)
    assert belfast["wer_relative_interval"][0] > 0
    assert belfast["wer_p"] < 0.05


@pytest.mark.parametrize(
    ("text", "tokenizer"),
    [
        ("今天天气很好，我们去公园。", "zh"),
        ("今日は天気がいいので公園に行きます。", "ja-mecab"),
        ("오늘은 날씨가 좋아서 공원에 갑니다.", "ko-mecab"),
    ],
)
def test_chinese_japanese_and_korean_get_their_tokenizers(text, tokenizer):
    summary = audit.gap({"variety": ["a"], "reference": [text], "hypothesis": [text[2:]]}, task="mt").summary
    assert f"tok:{tokenizer}" in summary["signatures"]["bleu"]
    assert (
        0
        < summary["rows"][0]["bleu"]
        == sacrebleu.corpus_bleu([text[2:]], [[text]], tokenize=tokenizer).score
    )


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "bare.tsv", "excel.csv", "a.jsonl", "a.parquet"])
def test_a_worked_example_however_it_is_saved(tmp_path, cli, name):
    path = tmp_path / name
    writers = {
        "a.tsv": lambda: SMALL.write_csv(path, separator="\t"),
        "bare.tsv": lambda: SMALL.write_csv(path, separator="\t", quote_style="never"),
        "excel.csv": lambda: path.write_text(
            "\ufeffResults;;\r\n" + SMALL.rename(str.title).write_csv(separator=";") + ";;\n"
        ),
        "a.jsonl": lambda: SMALL.write_ndjson(path),
        "a.parquet": lambda: SMALL.write_parquet(path),
    }
    writers.get(name, lambda: SMALL.write_csv(path))()
    north, south = cli("gap", path, "--task", "asr", "--json").json["rows"]
    assert (north["wer"], south["wer"], south["bleu"]) == (
        pytest.approx(100 / 7),
        pytest.approx(400 / 6),
        None,
    )
    assert (south["standard"], south["wer_relative"]) == (
        "north",
        pytest.approx(100 * (4 / 6) / (1 / 7) - 100),
    )


def test_pairing_finds_a_small_steady_gap_and_speakers_widen_the_interval():
    errors = np.random.default_rng(0).integers(0, 30, 40)
    heard = ["x " * count + "a " * (40 - count) for count in (*errors, *(errors + 1))]
    table = pl.DataFrame({"variety": ["a"] * 40 + ["b"] * 40, "reference": "a " * 40, "hypothesis": heard})
    paired = audit.gap(table, task="asr").summary["rows"][1]
    apart = audit.gap(table.with_row_index("id"), task="asr").summary["rows"][1]
    assert (paired["paired"], paired["wer_p"] < 0.01, apart["paired"], apart["wer_p"] > 0.3) == (
        True,
        True,
        False,
        True,
    )
    repeated = pl.concat([table.with_row_index("speaker")] * 25)
    widths = [
        np.ptp(audit.gap(rows, task="asr").summary["rows"][0]["wer_interval"])
        for rows in (repeated, repeated.drop("speaker"))
    ]
    assert widths[0] == pytest.approx(5 * widths[1], rel=0.2)


def test_two_speakers_a_side_prove_nothing():
    heard = ["x " * errors + "a " * (50 - errors) for errors in (2, 4, 7, 14)]
    table = {
        "variety": list("aabb"),
        "speaker": list("wxyz"),
        "reference": ["a " * 50] * 4,
        "hypothesis": heard,
    }
    assert audit.gap(table, task="asr").summary["rows"][1]["wer_p"] > 0.05


def test_mistakes_are_named(tmp_path, cli):
    (tmp_path / "ref").write_text("a\nb\nc\n")
    (tmp_path / "hyp").write_text("a\nb\n")
    SMALL.with_columns(reference=pl.Series(["a", "", "b", "?"])).write_csv(tmp_path / "empty.csv")
    SMALL.with_columns(system=pl.Series(["x", "y", "x", "x"])).write_csv(tmp_path / "uneven.csv")
    SMALL.write_csv(tmp_path / "a.csv")
    for arguments, message in [
        (["--ref", f"v={tmp_path}/ref", "--hyp", f"v={tmp_path}/hyp"], "hyp has 2 lines and"),
        ([tmp_path / "empty.csv"], f"The reference is empty: {tmp_path}/empty.csv, line 3."),
        ([tmp_path / "uneven.csv"], "The rows of north do not line up"),
        (
            [tmp_path / "a.csv", "--standard", "east"],
            '"east" is not a variety here. Choose from: north, south.',
        ),
    ]:
        done = cli("gap", "--task", "mt", *arguments)
        assert (done.code, message in done.err) == (2, True), done.err


def test_correlates_with_country_tables(data, tmp_path):
    countries = {"a": "USA", "b": "GBR", "c": "IND", "d": "NGA", "e": "nowhere"}
    heard = ["x " * count + "a " * (20 - count) for count in (2, 3, 7, 9, 4)]
    table = {
        "variety": list(countries),
        "country": list(countries.values()),
        "reference": ["a " * 20] * 5,
        "hypothesis": heard,
    }
    factors = [
        data / "country/gdp.csv.gz",
        data / "country/population.csv.gz",
        f"{data}/country/hdi.csv.gz:hdi_2022",
    ]
    found = {
        row["factor"]: row
        for row in audit.gap(table, tmp_path, task="asr", factors=factors).summary["correlates"]
    }
    assert list(found) == ["gdp", "population", "hdi_2022", "gdp_per_capita"]
    expected = scipy.stats.pearsonr(
        [0.927, 0.940, 0.644, 0.548], [0, 50, 250, 350]
    )  # from the 2023-24 report
    assert [found["hdi_2022"][key] for key in ("r", "p", "n", "missing")] == [
        *map(pytest.approx, expected),
        4,
        ["e"],
    ]
    assert audit.report(tmp_path, tmp_path / "report.html").text.count("<img") == 5


def test_a_chat_model_translates_each_source_once(tmp_path):
    table = SMALL.drop("hypothesis").with_columns(source="reference")
    with Chat(lambda body: {"content": body["messages"][0]["content"].splitlines()[-1]}) as server:
        for _ in range(2):
            found = audit.gap(table, tmp_path, task="mt", models="m", endpoint=server.url, language="German")
    assert (found.table["chrf_pp"].to_list(), len(server.answered)) == ([100, 100], 4)


def test_a_model_without_its_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(audit.InputError, match=r'pip install "\.\[models\]"'):
        audit.gap(SMALL, task="mt", embeddings=True)
