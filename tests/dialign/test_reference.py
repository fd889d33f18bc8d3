import gzip
import math
import random
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.dialign.reference import open_reference
from audit.hashtable import HashTable, drop_repeats
from tests.corpora import write
from tests.dialign import twin

WORDS = ["the", "of", "a", "river", "color", "colour", "said", "on", "Smith", "green"]


def tokens(text):
    return [None if word == "Smith" else word for word in text.split()]


def random_texts(count, seed, weights=None, words=WORDS):
    rng = random.Random(seed)
    return [" ".join(rng.choices(words, weights, k=rng.randrange(2, 40))) for _ in range(count)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    sides = random_texts(400, 1, range(1, 11)), random_texts(300, 2, range(10, 0, -1))
    folder = tmp_path_factory.mktemp("reference")
    audit.reference_build(output=folder, ame=pl.Series(sides[0]), bre=pl.Series(sides[1]), min_count=3)
    return folder, twin.frequencies(*([tokens(text) for text in side] for side in sides), 3)


@settings(max_examples=100)
@given(
    st.lists(st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join), min_size=1, max_size=4),
    st.sampled_from([(2, 5), (2, 2), (3, 4)]),
    st.sampled_from([1.0, 1.5]),
    st.booleans(),
)
def test_the_fast_path_equals_the_slow_twin(built, texts, orders, boost, divergence):
    options = {"boost": boost, "divergence": divergence}
    found = audit.score(pl.Series(texts), reference=built[0], min_n=orders[0], max_n=orders[1], **options)
    ns = range(orders[0], orders[1] + 1)
    expected = [twin.dialign(tokens(text), built[1], {"color", "colour"}, ns, **options) for text in texts]
    assert found.scores["dialign"].to_list() == pytest.approx(expected, abs=1e-5)


@given(
    st.sets(st.integers(1, 2**64 - 1) | st.integers(1, 40), max_size=40),
    st.lists(st.integers(0, 50), max_size=30),
)
def test_the_hash_table_equals_a_dict(keys, others):
    known = {key: float(index + 1) for index, key in enumerate(keys)}
    table, wanted = HashTable.of(np.array(list(known), np.uint64), list(known.values())), [*known, *others]
    assert table.get(np.array(wanted, np.uint64)).tolist() == [known.get(key, 0) for key in wanted]


@given(st.lists(st.lists(st.integers(-1, 9), max_size=20), max_size=4))
def test_repeats_are_dropped_within_each_document(documents):
    slots = np.array([slot for document in documents for slot in document], np.int32)
    drop_repeats(slots, np.cumsum([0, *map(len, documents)]), 10)
    assert slots.ravel().tolist() == [-1 if s in d[:at] else s for d in documents for at, s in enumerate(d)]


def test_the_table_is_the_same_for_any_split_with_ten_times_more_ngrams_than_fit(tmp_path):
    words = [a + b for a in "bcdfg" for b in ("ax", "ox", "ux", "ix")]
    for seed, side in enumerate(("ame", "bre")):
        write(tmp_path / f"{side}.txt", [{"text": text} for text in random_texts(14_000, seed, None, words)])

    def build(name, **options):
        sides = {side: tmp_path / f"{side}.txt" for side in ("ame", "bre")}
        summary = audit.reference_build(output=tmp_path / name, **sides, min_count=4, **options).summary
        return summary, (tmp_path / name / "reference.bin").read_bytes()

    summary, whole = build("whole")
    assert summary["ame"]["words"] * 3 * 2 * 16 > 10 * 2_000_000
    assert build("split", split_bytes=99_999, workers=2, memory="8MB")[1] == whole
    tracemalloc.start()
    assert build("tight", workers=1, memory="2MB")[1] == whole
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000 + 4_000_000  # the counts, and buffers that do not grow with them
    assert not list((tmp_path / "tight").glob("counts/*"))


@pytest.mark.parametrize("split_by", ["url", "spelling"])
def test_one_corpus_splits_into_two_sides(tmp_path, split_by):
    rows = [{"text": "color said tuesday said tuesday said on tuesday", "url": "http://a.gov"}] * 2
    rows += [
        {"text": "colour said tuesday said on tuesday said on tuesday", "url": "http://a.co.uk/x.us"}
    ] * 3
    rows += [
        {"text": "color colour said tuesday", "url": "http://a.com"},
        {"text": "organize it", "url": None},
    ]
    summary = audit.reference_build(rows, tmp_path, split_by=split_by, min_count=1).summary
    assert (summary["ame"]["documents"], summary["bre"]["documents"]) == (2, 3)
    (term,) = audit.score(text="said tuesday", reference=tmp_path).summary["ngrams"]
    assert term["log_ratio"] == pytest.approx(math.log2((4 / 16) / (3 / 27)))


def test_googles_exports_give_average_yearly_frequencies(tmp_path, data):
    totals = [data / f"ngram/eng-{side}-20200217-totalcounts-1.txt" for side in ("us", "gb")]
    v3 = [
        "Green river\t1900,999,1\t2000,30,3",
        "green river\t2000,10,2\t2001,60,5",
        "green_ADJ river\t2000,99,9",
    ]
    v3 += ["green river ,\t2000,77,7", "_START_ green river\t2000,5,5", '" green river\t2000,5,5']
    v2 = ["green river\t2000\t8\t2", "green river\t2001\t2\t2", "green river_NOUN\t2001\t2\t2"]
    for name, lines in (("2-00000-of-00365.gz", v3), ("googlebooks-eng-gb-all-2gram-20120701-gr.gz", v2)):
        (tmp_path / name).write_bytes(gzip.compress("\n".join(lines).encode()))
    sides = {"ame": f"{tmp_path}/2-*", "bre": f"{tmp_path}/google*"}
    summary = audit.reference_build(
        output=tmp_path / "ref", **sides, google_totals=totals, years=(2000, 2001)
    ).summary
    us, gb = (
        {int(e.split(",")[0]): int(e.split(",")[1]) for e in path.read_text().split()} for path in totals
    )
    expected = math.log2((40 / us[2000] + 60 / us[2001]) / (8 / gb[2000] + 2 / gb[2001]))
    assert summary["ngrams"] == 1
    (term,) = audit.score(text="green river", reference=tmp_path / "ref").summary["ngrams"]
    assert term["log_ratio"] == pytest.approx(expected, abs=1e-5)


def test_a_newer_or_damaged_reference_is_refused(built, tmp_path):
    saved = (built[0] / "reference.bin").read_bytes()
    for content, message in [
        (saved.replace(b'version": 1', b'version": 9'), "format version 9"),
        (saved[:-9], "damaged"),
    ]:
        (tmp_path / "x.bin").write_bytes(content)
        with pytest.raises(audit.InputError, match=message):
            open_reference(tmp_path / "x.bin")


@pytest.mark.ray
def test_building_and_scoring_on_ray_change_nothing(cluster, shards, tmp_path):
    for name, options in (("local", {}), ("ray", {"ray": cluster.address, "split_bytes": 60_000})):
        audit.reference_build(shards[0], tmp_path / name / "ref", split_by="url", **options)
        audit.score(shards[0], tmp_path / name / "out", reference=tmp_path / name / "ref", **options)
    local, ray = (pl.read_parquet(tmp_path / name / "out/scores/*.parquet") for name in ("local", "ray"))
    assert ray.equals(local)
    assert local["dialign"].null_count() == 0
