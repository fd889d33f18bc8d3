import json

import pytest

import audit
from tests.corpora import write

AMERICAN, BRITISH, NEITHER = "my favorite color is red", "my favourite colour is red", "it is a red one"


@pytest.fixture
def check(tmp_path, cli):
    def run(texts, *options, tail=""):
        (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts) + tail)
        return cli("check", tmp_path / "a.jsonl", *options)

    return run


@pytest.mark.parametrize(
    ("texts", "tail", "code"),
    [
        ([BRITISH] * 19 + [AMERICAN] + [NEITHER] * 50, "", 0),
        ([BRITISH] * 18 + [AMERICAN] * 2, "", 1),
        ([], "", 4),
        ([BRITISH] * 5, "", 4),
        ([BRITISH] + [NEITHER] * 10_000, "", 4),
        ([BRITISH] * 50 + [NEITHER] * 10_000, "", 4),
        ([BRITISH] * 50, "broken", 3),
    ],
)
def test_exit_codes(check, texts, tail, code):
    assert check(texts, "--expect", "BrE", "--min-share", 0.95, tail=tail).code == code


def test_the_worst_offenders_are_named_with_line_and_words(check):
    texts = [BRITISH] * 30 + [AMERICAN, "the gray harbor center had a strong odor of gasoline"]
    done = check(texts, "--expect", "bre", "--split-size", "200")
    first, second = (line.rpartition("/")[2] for line in done.out.splitlines()[2:])
    assert first == "a.jsonl, line 32: AmE: harbor, center, odor, gasoline"
    assert second == "a.jsonl, line 31: AmE: favorite, color"


def test_the_limit_on_mixed_spelling(check):
    texts = [BRITISH] * 18 + [f"{BRITISH} colours colourful center"] * 2
    assert [check(texts, "--expect", "BrE", "--max-mixed", limit).code for limit in (0.1, 0.05)] == [0, 1]


def test_drift_from_a_baseline(check, tmp_path):
    baseline = tmp_path / "baseline.json"
    assert check([BRITISH] * 30 + [AMERICAN] * 30, "--save-baseline", baseline).code == 0
    assert check([BRITISH] * 31 + [AMERICAN] * 29, "--baseline", baseline).code == 0
    assert "from 50.0% to 33.3%" in check([BRITISH] * 20 + [AMERICAN] * 40, "--baseline", baseline).out
    baseline.write_text("[]")
    assert check([BRITISH], "--baseline", baseline).code == 2


def test_chat_records_on_stdin_are_judged_by_their_answers(tmp_path, cli):
    chat = {
        "messages": [{"role": "user", "content": AMERICAN * 3}, {"role": "assistant", "content": BRITISH}]
    }
    path = write(tmp_path / "a.jsonl", [chat] * 12)
    assert cli("check", "-", "--expect", "BrE", stdin=path.read_bytes()).code == 0
    assert not audit.check(path, expect="BrE", roles="user")
