import re

import polars as pl
import pytest

import audit
from audit.dialign import fitting
from audit.dialign.text import DATA
from tests.conftest import lacking
from tests.corpora import records, write
from tests.dialign.swaps import swap_names


def explain(text, **options):
    return audit.score(text=text, **options).summary


@pytest.fixture(scope="module")
def held_out(data):
    return fitting.load(data / "english").filter(fold=fitting.TEST)


@pytest.mark.parametrize(
    ("genre", "balanced", "coverage"),
    [("articles", 0.97, 0.9), ("passages", 0.75, 0), ("summaries", 0.85, 0)],
)
def test_accuracy_on_text_that_it_never_saw(held_out, genre, balanced, coverage):
    methods = audit.reference_evaluate(held_out.filter(genre=genre)).summary["methods"]
    assert methods["p_ame"]["balanced_accuracy"] >= balanced
    assert methods["label"]["when_decided"] >= 0.93
    assert methods["label"]["coverage"] >= coverage


def test_swapping_names_flips_few_labels(held_out):
    texts = held_out.filter(genre="articles")["text"]
    swapped = pl.Series([swap_names(text) for text in texts])
    assert (swapped != texts).mean() > 0.9
    assert (audit.score(texts).scores["label"] != audit.score(swapped).scores["label"]).mean() < 0.02


def test_the_papers_figure_9(data):
    if not (paper := data.parent / "papers/which-english.txt").exists():
        lacking("the paper's text is not beside the data")
    passages = re.findall(r"The travell?er was organi.*?”", paper.read_text(encoding="utf-8"), re.DOTALL)
    cleaned = [" ".join(re.sub(r"(?m)^ ?\d{4} |\*", "", passage).split()) for passage in passages]
    assert [explain(passage)["label"] for passage in cleaned] == ["AmE", "BrE"]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("My favourite colour is green.", "BrE"),
        ("My favorite color is green.", "AmE"),
        ("MY FAVOURITE COLOUR IS GREEN", "BrE"),
        ("Mr Trump said in Washington on 4 July that the rumours were false.", "BrE"),
        ("Mr. Johnson said in London on July 4 that the rumors were false.", "AmE"),
        ("The World Health Organization met the Department of Defense.", "unclear"),
        ("Labour Party members met at the Barbican Centre.", "unclear"),
        ("The cat sat on the mat and looked out of the window for most of the afternoon.", "unclear"),
        ("Le centre de la ville prépare un programme pour son organisation cette année.", "unclear"),
        ("El color y el humor de mi hermano son un favor para todos nosotros.", "unclear"),
        ("这是一个关于颜色的很长的句子 the colour", "unclear"),
        ("", "unclear"),
    ],
)
def test_labels(text, label):
    assert explain(text)["label"] == label


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Labour said so. Colour is nice. I met Dr. Gray on Monday.", "labour dr gray"),
        (
            "World Health Organization staff met Theresa May in March.",
            "world health organization theresa may",
        ),
        ('She said: "The Émile Zola is shut."', "émile zola"),
    ],
)
def test_names_are_masked_by_their_case(text, names):
    assert explain(text)["names"] == names.split()


@pytest.mark.models
def test_the_ner_model_masks_names_that_case_misses():
    assert explain("It rained, café-goers said. Bush spoke in Paris in French.", names="model")["names"] == [
        "bush",
        "paris",
    ]


@pytest.mark.parametrize(
    ("text", "markers"),
    [
        ("Mr. Lee and Gov. Day met on May 5, 2020 at 5 p.m. in the U.S. again", ["AmE"] * 5),
        ("Mr Lee met on 5 May 2020 and on 21st June at 5pm in the US again", ["BrE"] * 5),
        ("In May 2020 we may 5 times call us at Mr", []),
    ],
)
def test_conventions(text, markers):
    assert [marker["variety"] for marker in explain(text)["markers"]] == markers


def test_oxford_spelling_is_not_mixed():
    texts = ["we organize the colour", "the color and the colour", "we organize and organise"]
    assert audit.score(texts).scores["mixed"].to_list() == [False, True, True]


def test_the_explanation_names_what_decided(cli):
    shown = cli("score", "--text", "She realised on Tuesday that the car park was shut.").out
    assert all(
        part in shown
        for part in ("BrE: p_ame", "realised (-ize/-ise)", "car park (vocabulary)", "on tuesday")
    )


def test_it_is_small():
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 15e6


@pytest.mark.parametrize("split_bytes", [None, 700])
def test_side_files_are_row_aligned_and_in_input_order(tmp_path, split_bytes):
    rows = records(60)
    lines = write(tmp_path / "z.jsonl", rows).read_bytes().splitlines(keepends=True)
    (tmp_path / "z.jsonl").write_bytes(
        b"".join([*lines[:30], b"\n", b"broken\n", b'{"text": null}\n', *lines[30:]])
    )
    sources = [tmp_path / "z.jsonl", write(tmp_path / "a.parquet", rows)]
    result = audit.score(sources, tmp_path / "out", split_bytes=split_bytes)
    found = pl.concat(map(pl.read_parquet, sorted((tmp_path / "out/scores").iterdir())))
    assert found.columns[:6] == ["file", "row", "ame_hits", "bre_hits", "dialign", "p_ame"]
    assert found["row"].to_list() == [*range(30), *range(31, 62), *range(60)]
    alone = audit.score(rows).scores["label"].to_list()
    assert found["label"].to_list() == [*alone[:30], "unclear", *alone[30:], *alone]
    assert result.scores.equals(found)
    assert not result.complete


def test_scan_adds_the_shares_of_labels(cli, tmp_path):
    texts = ["my favourite colour", "my favorite color is red", "a red one", "the color and the colour", " "]
    path = write(tmp_path / "a.jsonl", [{"text": text} for text in texts])
    found = cli("scan", path, "--score", "--json").json["score"]
    assert found["labels"]["BrE"] == {
        "documents": 1,
        "words": 3,
        "document_share": 1 / 4,
        "word_share": 3 / 16,
    }
    assert found["mixed"] == {"documents": 1, "document_share": 1 / 4}


def test_evaluation_on_a_worked_example(cli, tmp_path):
    american, british = "my favorite color", "my favourite colour"
    pairs = [(american, "AmE")] * 3 + [
        (british, "ame"),
        (british, "en-GB"),
        ("le chat", "BrE"),
        (british, "both"),
    ]
    path = write(tmp_path / "a.jsonl", [{"text": text, "label": label} for text, label in pairs])
    summary = cli("reference", "evaluate", path, "--json").json
    found = summary["methods"]["label"]
    assert found.pop("confusion") == {
        "AmE": {"AmE": 3, "BrE": 1, "unclear": 0},
        "BrE": {"AmE": 0, "BrE": 1, "unclear": 1},
    }
    assert list(found.values()) == pytest.approx([4 / 6, (3 / 4 + 1 / 2) / 2, 1, 3 / 4, 6 / 7, 5 / 6, 4 / 5])
    assert (summary["unlabelled"], summary["calibration"]["brier"]) == (1, pytest.approx(1 / 8, abs=0.01))
    assert "Brier" in cli("reference", "evaluate", path).out
