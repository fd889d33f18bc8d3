import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import audit
from audit.corpus.batch import Fields
from audit.corpus.reader import read_unit
from audit.corpus.rewriting import with_texts
from audit.corpus.sources import SourceOptions, resolve
from audit.corpus.store import Store
from audit.corpus.units import split
from audit.corpus.writers import Shard
from audit.normalizer.memory import Memory
from audit.normalizer.pairs import WORD, Pair, aligned_words, read_pairs
from audit.normalizer.tokens import Tokens
from tests.corpora import read, records, write


def test_ai_hub_json_loses_its_noise(tmp_path):
    rows = [
        {
            "dialect_form": "{laughing} -그- (거기서예)/(거기서요) ((혼저)) 옵서~ &name1& (())",
            "standard_form": "@웃음 (거기서예)/(거기서요) 어서 오세요 #이름#",
        },
        {"dialect_form": "{laughing}", "standard_form": None},
    ]
    (tmp_path / "talk.json").write_text("\ufeff" + json.dumps({"utterance": rows}, indent=1))
    (tmp_path / "talk.txt").write_text("1: 옵서")
    assert read_pairs(tmp_path) == [Pair("거기서예 혼저 옵서", "거기서요 어서 오세요")]


def test_norm_files_and_tables_give_the_same_words(tmp_path):
    (tmp_path / "a.norm").write_bytes(
        "\ufeffsi\tsie\r\nisch \tist\r\nnonig\tnoch nicht\r\nda\tda\r\n\t\r\n".encode()
    )
    (tmp_path / "a.csv").write_text(
        "My pairs\nDialect; Standard\nsi isch nonig da!; sie ist noch nicht da!\n;\n"
    )
    wanted = [("si", "sie"), ("isch", "ist"), ("nonig", "noch nicht"), ("da", "da")]
    assert [aligned_words(pair) for pair in read_pairs(tmp_path)] == [wanted, wanted]


@pytest.mark.parametrize(
    "text",
    [
        "hoi, du\thallo, du\nbis morn\tbis morgen\n",
        'gsw,de\n"hoi, du","hallo, du"\n\nbis morn,bis morgen',
        "Standard;Mundart\nhallo, du;hoi, du\nbis morgen;bis morn\n",
    ],
)
def test_two_columns_need_no_names(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read_pairs(tmp_path / "a.txt") == [Pair("hoi, du", "hallo, du"), Pair("bis morn", "bis morgen")]


def test_a_wider_table_without_the_columns_says_what_to_pass(tmp_path):
    (tmp_path / "a.tsv").write_text("id\tgsw\tde\n1\tmorn\tmorgen\n")
    with pytest.raises(audit.InputError, match="Name the two columns with --columns"):
        read_pairs(tmp_path / "a.tsv")


def test_links_tags_and_numbers_hold_no_words():
    text = 'Das <a href="isch">gaht\'s</a> https://isch.ch/nöd isch@nöd.ch 3er U.S. A4 &nbsp; z-Bärn.'
    assert WORD.findall(text) == ["Das", "gaht's", "z-Bärn"]


def test_every_hangul_syllable_and_the_archaic_vowel_round_trip():
    syllables = "".join(map(chr, range(0xAC00, 0xD7A4)))
    tokens = Tokens.learn("alphabet", [syllables, "ᄀᆞ졍 ᄒᆞᆫ é"], 0)
    assert len(tokens) == 2 + 19 + 21 + 27 + 3
    for text in (syllables, "ᄀᆞ졍 ᄒᆞᆫ가 é"):
        assert tokens.decode(tokens.encode(text)) == text
    assert tokens.encode("x") is None


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["x", "y z", ""])), max_size=5), max_size=6
    )
)
def test_the_memory_gives_known_forms_and_reads_each_sentence_alone(sentences):
    memory = Memory.learn(sentences, 0)
    together = memory.choose(sentences)
    assert together == [memory.choose([one])[0] for one in sentences]
    assert all(
        form in memory.forms[word]
        for one, forms in zip(sentences, together, strict=True)
        for (word, _), form in zip(one, forms, strict=True)
    )


def test_context_chooses_between_forms():
    memory = Memory.learn([[("de", "der"), ("zug", "zug")]] * 30 + [[("und", "und"), ("de", "dann")]] * 10, 0)
    assert memory.choose([[("und", "und"), ("de", "der")], [("de", "der"), ("zug", "zug")]]) == [
        ["und", "dann"],
        ["der", "zug"],
    ]


def rewritten(path, change, **names):
    fields, written = Fields(whole=True, **names), []
    (unit,) = split(resolve(path, SourceOptions()).files)
    with Shard(Store.at(path.parent / "out"), path.name, unit.file.codec, written) as shard:
        for batch in read_unit(unit, fields):
            texts = {
                row: change(text) for row, text in enumerate(batch.text.to_pylist()) if text != change(text)
            }
            shard.copy(with_texts(batch, fields, texts), pl.arange(len(batch), eager=True).to_numpy())
    return path.parent / "out" / path.name


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet", "a.arrow", "a.csv", "a.tsv", "a.txt", "a.wet"])
def test_new_text_goes_back_into_every_format(name, tmp_path):
    def change(text):
        return text.replace(" the ", ' ä, "thé"; ')

    path = write(tmp_path / name, records(60))
    before = read(path, extra=("url",))
    assert any(change(text) != text for _, text, _ in before)
    assert read(rewritten(path, change), extra=("url",)) == [
        (status, change(text), url) for status, text, url in before
    ]


def test_a_text_line_keeps_its_spaces_and_its_line_end(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"  a b \r\n\tc\n")
    assert rewritten(tmp_path / "a.txt", str.upper).read_bytes() == b"  A B \r\n\tC\n"


def test_other_fields_keep_their_bytes_and_types(tmp_path):
    line = '{"n":1.10 , "m": {"text" : "%s", "x": "\\u00e4"}}\r\n'
    (tmp_path / "a.jsonl").write_bytes((line % "a").encode())
    assert rewritten(tmp_path / "a.jsonl", str.upper, text="m.text").read_bytes() == (line % "A").encode()
    pl.DataFrame({"m": [{"text": "a", "x": 1}, None], "n": [1.5, None]}).write_parquet(tmp_path / "a.parquet")
    assert pl.read_parquet(rewritten(tmp_path / "a.parquet", str.upper, text="m.text")).rows() == [
        ({"text": "A", "x": 1}, 1.5),
        (None, None),
    ]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_chats_are_refused(name, tmp_path):
    path = write(tmp_path / name, [{"messages": [{"role": "assistant", "content": "hoi"}]}])
    with pytest.raises(audit.InputError, match="Chat records"):
        rewritten(path, str.upper)
