import csv
import math
import random
import statistics
import unicodedata
from collections import Counter, defaultdict

import polars as pl
import pytest
import regex

import audit
from audit.gaps.lexical import spearman
from tests.gaps import tables


def slow_similarity(first, second, rng):
    """Appendix B to the letter: halves of the documents themselves."""

    def ranks(documents):
        counts = Counter(word for words in rng.sample(documents, len(documents) // 2) for word in words)
        return {
            word: rank
            for rank, word in enumerate(sorted(counts, key=lambda word: (-counts[word], word))[:100], 1)
        }

    scores = []
    for a, b in ((ranks(first), ranks(second)) for _ in range(100)):
        scores.append(
            max(
                1 - 6 * sum((a.get(w, 101) - b.get(w, 101)) ** 2 for w in {*a, *b}) / (100 * (100**2 - 1)), -1
            )
        )
    return statistics.mean(scores)


def test_arabic_dialects_against_the_slow_twin(data, tmp_path):
    paths = sorted((data / "mt/flores200").glob("a*"), key=lambda path: not path.name.startswith("arb"))
    rows = audit.similarity(paths[0], paths[1:], tmp_path, format="text").summary["rows"]
    words = [
        [
            regex.findall(r"[\p{L}\p{M}]+", unicodedata.normalize("NFC", line).lower())
            for line in tables.lines(p)
        ]
        for p in paths
    ]
    expected = [slow_similarity(words[0], other, random.Random(0)) for other in words[1:]]
    assert [row["similarity"] for row in rows[1:]] == pytest.approx(expected, abs=0.04)
    assert "Homogeneity" in audit.report(tmp_path, tmp_path / "report.md").text


def test_the_formula_and_its_bounds():
    assert spearman("abcd", "abcd") == 1
    assert spearman("abcd", "bacx") == 1 - 6 * (1 + 1 + 1 + 1) / (4 * 15)
    assert spearman("abcd", "dcba") == spearman("abcd", "wxyz") == -1


def test_unspaced_scripts_count_characters_and_splits_change_nothing():
    first, second = pl.Series(["的的的是是我 a"] * 99), pl.Series(["我我我是是的"] * 99)
    found = audit.similarity(first, second, top=3).summary
    assert (found["similarity"], found["rows"][1]["homogeneity"]) == (-1, 1)
    mixed = pl.Series([" ".join(random.Random(seed).choices("abcdefgh", k=9)) for seed in range(300)])
    assert (
        audit.similarity(mixed, first).summary["rows"]
        == audit.similarity(mixed, first, split_bytes=500).summary["rows"]
    )


def test_vowel_distances_equal_the_slow_twin(data, tmp_path):
    tokens = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader(open(data / "speech/nsp_vows.csv", encoding="utf-8")):
        if "NA" not in (row["F1"], row["F2"]):
            tokens[row["Dialect"]][row["Vowel"]].append(
                (float(row["F1"]), float(row["F2"]) - float(row["F1"]))
            )
    means = {
        d: {v: [statistics.mean(axis) for axis in zip(*points, strict=True)] for v, points in own.items()}
        for d, own in tokens.items()
    }
    rows = audit.vowels(data / "speech/nsp_vows.csv", tmp_path).summary["rows"]
    assert len(rows) == 36
    for row in rows:
        one, other = means[row["variety"]], means[row["other"]]
        assert row["distance"] == pytest.approx(
            statistics.mean(math.dist(one[vowel], other[vowel]) for vowel in one)
        )
    assert "Chart: Mean vowel positions" in audit.report(tmp_path, tmp_path / "report.html").text


def test_formants_measured_from_audio_lie_where_phonetics_has_them_and_serve_as_a_factor(data, tmp_path):
    sentences, vowels = tables.timit(data, tmp_path)
    positions = pl.DataFrame(audit.vowels(vowels, tmp_path / "run").summary["positions"])
    means = {
        vowel: point
        for vowel, *point in positions.group_by("vowel").agg(pl.mean("height", "backness")).rows()
    }
    assert 280 < means["iy"][0] < 480 < 650 < means["aa"][0] < 850
    assert means["iy"][1] > 1600 > 800 > means["aa"][1]
    table = pl.read_csv(sentences).with_columns(hypothesis=pl.col("reference").str.head(30))
    (found,) = audit.gap(table, task="asr", factors=tmp_path / "run").summary["correlates"]
    assert (found["factor"], found["n"]) == ("vowel_distance", 8)
