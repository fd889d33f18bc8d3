import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import audit
from audit.corpus.batch import BAD_JSON, DOCUMENT, EMPTY, NO_TEXT, NOT_OBJECT, NOT_TEXT
from tests.corpora import read, write

texts = st.lists(
    st.sampled_from([*'a "\\\n\t/éu语😀\u2028\x00', "\\" * 7, "x" * 60, "\ud800", "\udc00"]), max_size=20
)
texts = texts.map("".join)
keys = st.sampled_from(["text", "other", "é", "tex"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
)
not_lists = values.filter(lambda value: not isinstance(value, list))
rows = st.fixed_dictionaries({}, optional={"other": values, "text": texts | not_lists, "é": values}) | values


@st.composite
def lines(draw):
    separators = draw(st.sampled_from([(",", ":"), (" , ", "\t: ")]))
    line = json.dumps(draw(rows), ensure_ascii=draw(st.booleans()), separators=separators)
    if draw(st.booleans()):
        at = draw(st.integers(0, len(line)))
        line = (
            line[:at] + draw(st.sampled_from(["", *'"\\{}[],:0e-.x'])) + line[at + draw(st.integers(0, 2)) :]
        )
    return line.encode(errors="backslashreplace")


def slow(line):
    try:
        record = json.loads(line.decode(), strict=False)
    except ValueError:
        return BAD_JSON, ""
    if not isinstance(record, dict):
        return NOT_OBJECT, ""
    if "text" not in record:
        return NO_TEXT, ""
    if isinstance(record["text"], list):
        return None
    if not isinstance(text := record["text"] or ("" if record["text"] is None else record["text"]), str):
        return NOT_TEXT, ""
    text = "".join("\ufffd" if "\ud800" <= letter <= "\udfff" else letter for letter in text)
    return DOCUMENT if text.strip() else EMPTY, text


@given(st.lists(lines(), max_size=8))
def test_reads_and_rejects_what_the_standard_library_does(tmp_path, found):
    found = [b'{"text": "first"}', *(line for line in found if line.strip(b" \t") and slow(line))]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(found))
    assert read(tmp_path / "a.jsonl") == [slow(line) for line in found]


def test_unused_fields_can_be_anything(tmp_path):
    deep = "[" * 50_000 + "]" * 50_000
    others = ["1", '"a"', '{"text": 5}', "1" * 5000, "NaN", deep, '"\\ud800"']
    (tmp_path / "a.jsonl").write_text("".join(f'{{"x": {other}, "text": "color"}}\n' for other in others))
    assert read(tmp_path / "a.jsonl") == [(DOCUMENT, "color")] * len(others)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.arrow"])
def test_dotted_paths_reach_nested_fields(tmp_path, name):
    found = [
        {"a": {"b": {"c": "color"}}, "meta": {"url": "u", "année": 2020}, "x.y": True},
        {"a": {"b": {"c": "b"}}},
    ]
    assert read(write(tmp_path / name, found), text="a.b.c", extra=("url", "meta.année", "x.y", "no")) == [
        (DOCUMENT, "color", "u", "2020", "true", None),
        (DOCUMENT, "b", None, None, None, None),
    ]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_chat_records_give_their_assistant_turns(tmp_path, name):
    def chat(*turns):
        return {"messages": [{"role": role, "content": content} for role, content in turns]}

    found = [
        chat(("user", "q"), ("assistant", "a"), ("assistant", None), ("Assistant", "b")),
        chat(("user", "u")),
        chat(),
    ]
    path = write(tmp_path / name, found)
    assert read(path) == [(DOCUMENT, "a\nb"), (EMPTY, ""), (EMPTY, "")]
    assert read(path, roles=("user",)) == [(DOCUMENT, "q"), (DOCUMENT, "u"), (EMPTY, "")]
    assert read(path, roles=("all",))[0] == (DOCUMENT, "q\na\nb")


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_chat_content_may_be_a_list_of_parts(tmp_path, name):
    parts = [{"type": "text", "text": "a"}, {"type": "image", "text": None}, {"type": "text", "text": "b"}]
    turns = [{"role": "user", "content": parts[:1]}, {"role": "assistant", "content": parts}]
    assert read(write(tmp_path / name, [{"messages": turns}])) == [(DOCUMENT, "a\nb")]


def test_a_list_of_token_ids_is_not_text(tmp_path):
    assert read(write(tmp_path / "a.jsonl", [{"text": "a"}, {"text": [1, 2]}])) == [
        (DOCUMENT, "a"),
        (NOT_TEXT, ""),
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_array_is_named_as_such(tmp_path, indent):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "color"}, {"text": "b"}], indent=indent))
    with pytest.raises(audit.InputError, match="one JSON value"):
        audit.scan(tmp_path / "a.json")
