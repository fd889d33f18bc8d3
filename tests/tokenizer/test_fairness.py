import gzip
import json

import polars as pl
import pytest
import tokenizers

import audit
from audit.tokenizer.loading import JsonTokenizer, load_tokenizer

pytestmark = [pytest.mark.downloads, pytest.mark.usefixtures("data")]

SMOL, BERT = "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased"


@pytest.mark.parametrize(
    ("name", "context", "expected"),
    [
        ("gpt-4", "bare", [2.73, 2.86, 2.27, 2.64]),
        ("o200k_base", "bare", [2.65, 2.77, 2.21, 2.57]),
        ("cl100k_base", "spaced", [2.13, 2.31, 1.86, 2.22]),
    ],
)
def test_the_papers_table_3(data, cli, name, context, expected):
    found = cli("fertility", name, "--lexicon", data / "lexicon/paper_1813.tsv", "--json").json["tokenizers"][
        name
    ][context]
    assert [
        round(found[kind][side], 2) for kind in ("orthographic", "vocabulary") for side in ("ame", "bre")
    ] == expected
    assert found["orthographic"]["wilcoxon_p"] < 0.01
    assert sum(found["vocabulary"]["granularity"]["bre"].values()) == 382


def test_an_unavailable_tokenizer_is_named_and_loses_nothing(cli, tmp_path):
    (tmp_path / "bad.json").write_text("{}")
    done = cli("fertility", tmp_path / "bad.json", "cl100k_base", tmp_path / "none.json", "--json")
    assert (done.code, list(done.json["tokenizers"]), len(done.json["unavailable"])) == (
        3,
        ["cl100k_base"],
        2,
    )
    assert "bad.json is not a usable" in done.err
    assert cli("fertility", tmp_path / "bad.json").code == 2


def test_weights_give_the_cost_per_million_words(tmp_path):
    audit.scan(["a jewellery jewelry jewelry", "of color and so on then"], tmp_path)
    extra = int(load_tokenizer("gpt2").lengths([" jewellery"])[0]) - 1
    found = audit.fertility("gpt2", weights=tmp_path).summary["tokenizers"]["gpt2"]["spaced"]["weighted"]
    assert extra > 0
    assert found["extra_tokens_per_million_words"] == pytest.approx(3 * extra / 10 * 1e6)
    assert found["paid_tokens_per_million_words"] == pytest.approx(extra / 10 * 1e6)


def test_500_tokens_from_one_corpus_remove_most_of_the_cost_on_another(data, tmp_path):
    audit.scan(data / "english/uk_speeches.jsonl.gz", tmp_path / "run")
    assert audit.extend("gpt2", tmp_path / "new", weights=tmp_path / "run").summary["added"] == 500
    other = audit.scan(data / "english/bbc_2004_articles.jsonl.gz").pairs.filter(~pl.col("ambiguous"))

    def cost(name):
        ame, bre = (
            load_tokenizer(name).lengths([f" {form}" for form in other[side]]) for side in ("ame", "bre")
        )
        return (bre - ame).clip(0) @ (other["ame_count"] + other["bre_count"]).to_numpy()

    assert cost(str(tmp_path / "new")) <= 0.2 * cost("gpt2")


@pytest.mark.parametrize("name", ["gpt2", SMOL, BERT])
def test_other_text_tokenizes_as_before(data, tmp_path, name):
    (tmp_path / "pairs.csv").write_text(
        "ame,bre\ncheck,cheque\njewelry,jewellery\nplow,plough\npajamas,pyjamas\n"
    )
    added = audit.extend(name, tmp_path / "new", lexicon=tmp_path / "pairs.csv").tokens
    old, new = load_tokenizer(name), load_tokenizer(str(tmp_path / "new"))
    assert "cheque" in added["word"]
    for token, word, pieces in added.rows():
        assert (new.ids(f"a {word}.").tolist()[1:-1], old.ids(f" {word}").tolist()) == ([token], pieces)
    texts = [json.loads(line)["text"] for line in gzip.open(data / "english/uk_news_bbc.jsonl.gz")][:80]
    texts = [text for text in texts if not any(word in text.lower() for word in added["word"])]
    texts.append("a chequered exchequer cheques ploughing")
    assert [found.ids for found in new.encode(texts)] == [found.ids for found in old.encode(texts)]


def test_added_tokens_after_the_vocabulary_keep_their_ids(tmp_path):
    spec = json.loads(load_tokenizer("gpt2").text)
    spec["added_tokens"].append(
        spec["added_tokens"][0] | {"id": 50257, "content": "<|tool|>", "special": False}
    )
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    assert audit.extend(str(tmp_path), tmp_path / "new", budget=5).tokens["id"].to_list() == list(
        range(50258, 50263)
    )
    assert JsonTokenizer("", (tmp_path / "new/tokenizer.json").read_text()).ids("<|tool|>").tolist() == [
        50257
    ]


@pytest.mark.skipif(not tokenizers.__version__.startswith("0."), reason="transformers needs tokenizers 0.2x")
@pytest.mark.parametrize("name", ["openai-community/gpt2", SMOL])
def test_transformers_loads_the_result_and_text_round_trips(tmp_path, name):
    from transformers import AutoTokenizer

    token, word, _ = audit.extend(name, tmp_path).tokens.row(0)
    old, new = AutoTokenizer.from_pretrained(name), AutoTokenizer.from_pretrained(tmp_path)
    text = f"{word}  {word} , {word}ish\n {word}'s 语"
    assert new.encode(text).count(token) == 2
    assert new.decode(new.encode(text)) == text
    assert (new.eos_token_id, new.chat_template) == (old.eos_token_id, old.chat_template)


@pytest.mark.parametrize(
    ("name", "message"), [("google-t5/t5-small", "SentencePiece"), ("cl100k_base", "tiktoken")]
)
def test_what_cannot_be_extended_exactly_is_refused(tmp_path, name, message):
    with pytest.raises(audit.InputError, match=message):
        audit.extend(name, tmp_path / "new")
    assert not (tmp_path / "new").exists()
