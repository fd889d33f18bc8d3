import sys
import unicodedata

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.debias.characters import CharacterModel
from audit.debias.words import split_words
from audit.simd import buffers
from tests.conftest import GERMAN, ROOT, run_command
from tests.debias import twin

SWISS, STANDARD = (
    "Ich han hüt kei Ziit gha, das isch nöd eifach.",
    "Ich habe heute keine Zeit, das ist nicht einfach.",
)
LABELLED = pl.read_csv(GERMAN / "labelled.tsv", separator="\t")


def layout(texts):
    return buffers(pa.array(texts, pa.large_string()))


@given(st.lists(st.text("abÄäẞu\u0308İ 1.-😀𠀀中ش\u064e", max_size=60), min_size=1, max_size=4))
def test_words_are_the_twins(texts):
    found = split_words(*layout(texts))
    wanted = [twin.words(text) for text in texts]
    assert np.diff(found.bounds).tolist() == list(map(len, wanted))
    flat = [word for words in wanted for word in words]
    assert (
        len(set(zip(found.keys.tolist(), flat, strict=True)))
        == len(set(flat))
        == len(set(found.keys.tolist()))
    )


SENTENCES = st.lists(st.from_regex(r"[abcä][abcä ]{0,20}", fullmatch=True), min_size=1, max_size=4)


@settings(max_examples=60)
@given(
    st.lists(SENTENCES, min_size=2, max_size=3),
    st.lists(st.text("abcäx中 ", max_size=30), min_size=1, max_size=3),
    st.sampled_from([None, 1]),
)
def test_scores_are_the_twins(training, texts, standard):
    codes = np.repeat(np.arange(len(training)), list(map(len, training)))
    words = split_words(*layout([text for own in training for text in own]))
    scores, voters, _ = CharacterModel.train(
        words, np.arange(len(codes)), codes, len(training), standard
    ).scores(*layout(texts))
    for row, text in enumerate(texts):
        wanted, count = twin.scores(training, text, standard)
        assert (scores[row].tolist(), voters[row]) == (pytest.approx(wanted, abs=1e-4), count)


def test_markup_case_and_decomposed_letters_change_nothing_and_other_scripts_are_unclear(identifier):
    same = [
        SWISS,
        SWISS.upper(),
        unicodedata.normalize("NFD", SWISS),
        f'<a href="nicht">{SWISS}</a> https://heute.de/ist',
    ]
    found = audit.identify_predict(identifier, [*same, STANDARD, "这是中文 和 汉字", "12 34", ""]).scores
    assert found["label"].to_list() == ["gsw"] * 4 + ["de"] + ["unclear"] * 3
    assert found["confidence"][:4].n_unique() == 1
    assert found["confidence"][5:].is_null().all()


def test_it_beats_the_paper_on_xsid_and_is_calibrated(data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import dialect_data

    (held_out,) = audit.identify_train(dialect_data.german(), tmp_path, standard="de").summary["rows"]
    assert held_out["calibration_error"] < 0.03
    for varieties, least in ((["de"], 0.876), (["gsw", "de-st"], 0.904)):
        files = [data / f"nlu/xsid-0.7/{name}.test.conll" for name in varieties]
        labels = audit.identify_predict(tmp_path, files).scores["label"]
        assert labels.is_in(["de"] if varieties == ["de"] else ["gsw", "bar"]).mean() > least


def test_scan_filter_and_rebalance_take_its_labels(identifier, cli, tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    pl.DataFrame({"text": [SWISS] * 20 + [STANDARD] * 80}).write_ndjson(corpus)
    scanned = cli("scan", corpus, "--cohorts", identifier, "--json").json
    assert scanned["cohorts"]["labels"]["gsw"]["document_share"] == 0.2
    assert "|cohorts:" in scanned["signature"]
    assert cli("identify", "predict", identifier, corpus, "-o", tmp_path / "labels").code == 0
    assert pl.read_parquet(tmp_path / "labels/scores/*.parquet").columns[:4] == [
        "file",
        "row",
        "confidence",
        "label",
    ]
    for number, labels in enumerate([("--cohorts", identifier), ("--scores", tmp_path / "labels")]):
        kept = cli(
            "filter",
            corpus,
            "--keep",
            "GSW",
            "--min-probability",
            0.6,
            *labels,
            "-o",
            tmp_path / f"f{number}",
            "--json",
        )
        assert kept.json["kept"] == 20
        share = ("--label", "gsw", "--share", 0.5, "--by", "documents")
        after = cli("rebalance", corpus, *share, *labels, "-o", tmp_path / f"r{number}", "--json").json[
            "after"
        ]
        assert (after["gsw"]["documents"], after["de"]["documents"]) == (20, 20)
    text = audit.report([identifier, tmp_path / "labels", tmp_path / "r0"], tmp_path / "report.md").text
    assert "balanced accuracy" in text


def test_the_carrier_phrase_leaves_names_out(identifier, tmp_path):
    name = "Chuchi Chatz Wätter Aabig Schwöschter"
    rows = [
        {"text": f"Spiele nicht {name}", "slots": "O O B-artist" + " I-artist" * 4, "intent": "play"},
        {"text": "Chuchi", "slots": "B-artist", "intent": "play"},
    ]
    pl.DataFrame(rows).write_ndjson(path := tmp_path / "said.jsonl")
    assert audit.identify_predict(identifier, path).scores["label"].to_list() == ["gsw", "gsw"]
    found = audit.identify_predict(identifier, path, carrier=True).scores
    assert found.select("file", "row", "label").rows() == [(str(path), 0, "de"), (str(path), 1, "unclear")]


def test_labels_as_people_type_them_give_the_same_model(identifier, tmp_path):
    typed = LABELLED.with_columns(label=pl.Series([" GSW ", *LABELLED["label"][1:]]))
    found = audit.identify_train(
        pl.concat([typed, pl.DataFrame({"text": ["No label"], "label": [" "]})]), tmp_path
    )
    assert (tmp_path / "model.bin").read_bytes() == open(f"{identifier}/model.bin", "rb").read()
    assert found.summary["unlabelled"] == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LABELLED.drop("label"), "Pass --label-field"),
        (LABELLED.filter(label="de"), "two or more labels"),
        (LABELLED.head(6), "has 3 distinct texts"),
        (LABELLED.with_columns(pl.col("label").replace("de", "Unclear")), "none named"),
    ],
)
def test_unusable_training_text_is_explained(table, message, tmp_path):
    with pytest.raises(audit.InputError, match=message):
        audit.identify_train(table, tmp_path)


def test_it_needs_no_torch(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    audit.identify_train(LABELLED, tmp_path)
    assert audit.identify_predict(tmp_path, [SWISS]).scores["label"][0] == "gsw"


def test_what_is_not_an_identifier_is_refused(tmp_path):
    audit.scan([SWISS], tmp_path / "run")
    for model, message in (
        (tmp_path / "run", "not a model"),
        (GERMAN / "pairs.tsv", "not a dialect-audit"),
        (tmp_path / "no", "Cannot read"),
    ):
        done = run_command("identify", "predict", model, GERMAN / "labelled.tsv")
        assert (done.code, message in done.err) == (2, True)


@pytest.mark.ray
def test_ray_gives_the_same_labels(cluster, identifier):
    local, remote = (
        audit.identify_predict(identifier, LABELLED, split_bytes=500, **more).scores
        for more in ({}, {"ray": cluster.address})
    )
    assert local.equals(remote)


@pytest.mark.models
def test_a_model_that_is_no_encoder_is_refused(tmp_path):
    with pytest.raises(audit.InputError, match="Name an encoder"):
        audit.identify_train(LABELLED, tmp_path, encoder="google-t5/t5-small")


@pytest.mark.models
def test_an_encoder_learns_the_labels_and_runs_on_the_engine(bert, tmp_path):
    found = audit.identify_train(LABELLED, tmp_path, encoder=bert, steps=150, learning_rate=2e-3)
    assert found.summary["rows"][0]["held_out"] == 8
    assert (audit.identify_predict(tmp_path, LABELLED).scores["label"] == LABELLED["label"]).mean() > 0.8
    assert (
        audit.scan([SWISS * 999, "..."], cohorts=tmp_path).summary["cohorts"]["labels"]["unclear"][
            "documents"
        ]
        == 1
    )
