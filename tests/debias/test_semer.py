import pytest

import audit
from audit.debias.semer import error_counts, semer
from audit.debias.utterances import Utterance, as_conll, as_jsonl, read_utterances
from tests.conftest import GERMAN

TOKENS = ("play", "Blue", "Train", "by", "Coltrane", "now")
TRUTH = Utterance(TOKENS, ("O", "B-track", "I-track", "O", "B-artist", "O"), "play")


@pytest.mark.parametrize(
    ("intent", "tags", "counts", "rate"),
    [
        ("play", "O B-track I-track O B-artist O", [3, 0, 0, 0], 0),
        ("play", "O I-track I-track O I-artist O", [3, 0, 0, 0], 0),
        ("stop", "O B-track I-track O B-artist O", [2, 1, 0, 0], 1 / 3),
        ("play", "O B-track I-track O O O", [2, 0, 1, 0], 1 / 3),
        ("play", "O B-track I-track O B-artist B-time", [3, 0, 0, 1], 1 / 3),
        ("play", "O O B-track O B-artist O", [2, 1, 0, 0], 1 / 3),
        ("play", "O B-album I-album O B-artist O", [2, 0, 1, 1], 2 / 3),
        ("play", "O B-track B-track O B-artist O", [2, 1, 0, 1], 2 / 3),
        ("stop", "B-time O B-track O O B-time", [0, 2, 1, 2], 5 / 3),
    ],
    ids=[
        "right",
        "no B",
        "wrong intent",
        "missing",
        "extra",
        "wrong value",
        "wrong name",
        "split",
        "all at once",
    ],
)
def test_worked_examples(intent, tags, counts, rate):
    found = error_counts([TRUTH], [Utterance(TOKENS, tuple(tags.split()), intent)])
    assert (found.tolist(), semer(found)) == ([counts], pytest.approx(rate))


def test_another_systems_predictions_by_cohort_and_domain(cli, tmp_path):
    tests, guesses = GERMAN / "utterances.jsonl", GERMAN / "predictions.jsonl"
    systems = (
        "--predictions",
        f"old={guesses}",
        "--predictions",
        f"new={guesses}",
        "--predictions",
        f"new={tests}",
    )
    found = cli("nlu", "evaluate", tests, *systems, "--standard", "DE", "-o", tmp_path, "--json").json
    rows = {(row["system"], row["cohort"], row["domain"]): row for row in found["rows"]}
    assert [rows["old", cohort, "overall"]["semer"] for cohort in ("all", "standard", "dialect")] == [
        4 / 16,
        1 / 8,
        3 / 8,
    ]
    assert rows["old", "dialect", "weather"]["semer"] == pytest.approx(1 / 3)
    assert found["disparity"]["old"] == pytest.approx(
        {"overall": 2, "average": (1 / 3 + 1 / 2 + 1 / 3) / (1 / 2) - 1}
    )
    new = rows["new", "dialect", "overall"]
    assert (new["semer"], new["semer_sd"], new["change"]) == pytest.approx((3 / 16, 3 / 8 / 2**0.5, -0.5))
    assert (
        "SemER of new against old: -50.0% on dialect" in audit.report(tmp_path, tmp_path / "report.html").text
    )


def test_an_identifier_can_sort_the_cohorts(identifier):
    tests = GERMAN / "utterances.jsonl"
    found = audit.nlu_evaluate(
        tests, predictions=GERMAN / "predictions.jsonl", standard="de", cohorts=identifier
    ).table
    assert found.filter(domain="overall")["utterances"].to_list() == [6, 3, 3]


def test_predictions_that_do_not_line_up_are_refused(tmp_path):
    lines = (GERMAN / "predictions.jsonl").read_text().splitlines(keepends=True)
    for kept, message in ((lines[1:], "has 5 utterances"), (lines[::-1], "line 1 has other tokens")):
        (tmp_path / "p.jsonl").write_text("".join(kept))
        with pytest.raises(audit.InputError, match=message):
            audit.nlu_evaluate(GERMAN / "utterances.jsonl", predictions=tmp_path / "p.jsonl")


def test_xsid_reads_and_round_trips_in_both_formats(data, tmp_path):
    found = read_utterances(sorted((data / "nlu/xsid-0.7").glob("*.test.conll")))
    assert (len(found), len({one.domain for one in found})) == (7 * 500, 8)
    for name, write in (("a.conll", as_conll), ("a.jsonl", as_jsonl)):
        (tmp_path / name).write_text("\ufeff" + write(found).replace("\n", " \r\n"))
        assert [(one, one.variety, one.domain) for one in read_utterances(tmp_path / name)] == [
            (one, one.variety, one.domain) for one in found
        ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conll", "hello O\n", "line 1: expected a number"),
        ("a.conll", "\n# intent = x\n1\thello\tx\tperson\n", 'line 2: "Person" is not a slot tag'),
        ("a.conll", "# nothing\n", "holds no utterances"),
        ("a.jsonl", '{"text": "a b", "slots": ["O"], "intent": "x"}', "2 tokens and 1 slot tags"),
        ("a.jsonl", '{"text": "a b"}', "an utterance needs"),
    ],
)
def test_bad_files_name_the_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(audit.InputError, match=message):
        read_utterances(tmp_path / name)
