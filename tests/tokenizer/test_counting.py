import functools
import gzip
import json
import random
import string

import polars as pl
import pytest
import tiktoken
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import audit
from audit.corpus.batch import Fields
from audit.corpus.memory import memory_file
from audit.corpus.reader import read_unit
from audit.corpus.units import split
from audit.tokenizer import piece_cache
from audit.tokenizer.counting import TokenCounter
from audit.tokenizer.cutting import SAFE_PATTERNS
from audit.tokenizer.loading import JsonTokenizer, load_tokenizer
from tests.corpora import assert_same_scan

pytestmark = [pytest.mark.downloads, pytest.mark.usefixtures("data")]

HUB = ["gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased", "google-t5/t5-small"]
NAMES = [*HUB, "cl100k_base", "o200k_base"]
PIECES = [
    *[" "] * 8,
    *[
        "colour",
        "The",
        "'s",
        "'",
        "12345",
        "September",
        "Séptember",
        "<|endoftext|>",
        "[SEP]",
        "</s>",
        "x" * 120,
    ],
    *"\n\r\t./é”语😀\u0301\u00a0\u0085\u1680\u2003\u2028\u3000\u200b\u200d\u0600\ufeff\x00\x1c¨ﬁΣ▁",
]
documents = st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), min_size=1, max_size=5)
load = functools.cache(load_tokenizer)


@functools.cache
def library(name):
    """The library's own count of a whole document."""
    if isinstance(name, str) and name not in HUB:
        return lambda text: len(tiktoken.get_encoding(name).encode_ordinary(text))
    spec = json.loads((load(name) if name in HUB else name).text)
    spec["added_tokens"] = [token for token in spec["added_tokens"] if not token["special"]]
    plain = tokenizers.Tokenizer.from_str(json.dumps(spec | {"padding": None, "truncation": None}))
    plain = plain.compile() if hasattr(plain, "compile") else plain
    return lambda text: len(plain.encode(text, add_special_tokens=False).ids)


@functools.cache
def counter(*names):
    return TokenCounter({name: load(name) if isinstance(name, str) else name for name in names})


def assert_exact(texts, *names):
    batches = [
        counter(*names).count(batch)
        for unit in split([memory_file(texts)])
        for batch in read_unit(unit, Fields())
    ]
    for name in names:
        found = [count for batch in batches for count in batch[name].tolist()]
        assert found == [library(name)(text) if text.strip() else 0 for text in texts], name


@functools.cache
def changed_gpt2(changes):
    return JsonTokenizer("", json.dumps(json.loads(load("gpt2").text) | json.loads(changes)))


@settings(max_examples=500)
@given(documents)
def test_counts_equal_the_librarys_on_any_text(texts):
    assert all(load(name).cuts_at_spaces for name in NAMES)
    assert_exact(texts, *NAMES)


def test_counts_equal_the_librarys_on_c4(data):
    assert_exact(
        [json.loads(line)["text"] for line in gzip.open(data / "web/c4/c4-sample.00000-of-00001.json.gz")],
        *NAMES,
    )


@pytest.mark.parametrize("pattern", sorted(pattern for pattern in SAFE_PATTERNS if "++" not in pattern)[::2])
@settings(max_examples=60)
@given(texts=documents)
def test_every_family_of_safe_patterns_is_safe(pattern, texts):
    steps = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False},
    ]
    changes = {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}, "normalizer": {"type": "NFC"}}
    tokenizer = changed_gpt2(json.dumps(changes))
    assert tokenizer.cuts_at_spaces
    assert_exact(texts, tokenizer)


def test_a_tokenizer_that_joins_words_gets_whole_documents():
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    joining = changed_gpt2(json.dumps({"added_tokens": [{"id": 50257, "content": "New York City", **flags}]}))
    assert not joining.cuts_at_spaces
    assert_exact(["in New York City now"], joining, "gpt2")


def test_saved_truncation_and_padding_are_off_and_special_tokens_are_text(tmp_path):
    truncation = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    padding = {
        "strategy": {"Fixed": 64},
        "direction": "Right",
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "!",
    }
    (tmp_path / "tokenizer.json").write_text(
        changed_gpt2(json.dumps({"truncation": truncation, "padding": padding})).text
    )
    assert audit.scan(["<|endoftext|> a b"], tokenizers=str(tmp_path)).summary["tokens"] == {
        str(tmp_path): 7 + 2
    }


@pytest.mark.parametrize("unit", ["a", "语", "-", "\n", "\t", "7", None])
def test_a_megabyte_without_a_space_finishes(unit):
    text = (
        unit * 1_000_000 if unit else "".join(random.Random(0).choices(string.ascii_lowercase, k=1_000_000))
    )
    tokens = audit.scan(pl.Series([f"{text}x"]), tokenizers=["gpt2", "cl100k_base", "o200k_base"]).summary[
        "tokens"
    ]
    assert all(10_000 < count <= 3_000_001 for count in tokens.values())


def test_a_full_cache_starts_again_and_stays_exact(monkeypatch):
    monkeypatch.setattr(piece_cache, "SLOTS", 2048)
    monkeypatch.setattr(piece_cache, "NEW_PER_ROUND", 100)
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randrange(1, 24))) for _ in range(9000)]
    assert_exact([" ".join(words[at : at + 900] * 2) for at in range(0, 9000, 900)], "cl100k_base", "gpt2")


def test_a_scan_counts_tokens_in_all_and_by_group_and_merges_them(tmp_path, shards):
    rows = pl.DataFrame(
        {"text": ["the colour", "a color b", " ", "neighbourhood"], "k": ["x", "y", "y", "x"]}
    )
    result, count = audit.scan(rows, by="k", tokenizers="gpt2"), library("gpt2")
    expected = {"x": count("the colour") + count("neighbourhood"), "y": count("a color b")}
    assert dict(result.by["k"].select("value", "tokens.gpt2").rows()) == expected
    assert result.summary["tokens_per_word"] == {"gpt2": sum(expected.values()) / 6}
    for index in range(2):
        audit.scan(shards[0], tmp_path / str(index), tokenizers="gpt2", shard=f"{index}/2")
    assert_same_scan(
        audit.scan(shards[0], tokenizers="gpt2"),
        audit.merge([tmp_path / "0", tmp_path / "1"], tmp_path / "m"),
    )
