import json
import subprocess
import time

import numpy as np
import pytest
import scipy.stats

import audit
from audit.generation.client import parse_answer
from audit.stats.paired import paired_change
from tests.conftest import COMMAND
from tests.corpora import everything_saved, write
from tests.servers.chat import Chat

QUESTIONS = [
    {"question": f"why is the sky blue on day {number}", "answer": "word " * 30} for number in range(12)
]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("audit.corpus.download.FIRST_WAIT", 0.01)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hush")
    with Chat() as stand_in:
        yield stand_in


@pytest.fixture
def arguments(server, tmp_path):
    questions = write(tmp_path / "sky.jsonl", QUESTIONS)
    return [
        "generate",
        "--endpoint",
        server.url,
        "--model",
        "m",
        "--questions",
        questions,
        "-o",
        tmp_path / "run",
    ]


def saved(tmp_path):
    return [json.loads(line)["key"] for line in (tmp_path / "run/answers.jsonl").read_text().splitlines()]


def test_the_papers_protocol_and_tables(cli, arguments, server, tmp_path):
    server.delay = 0.02
    summary = cli(*arguments, "--json", "--concurrency", 3).json
    body = server.answered[0]
    assert (body["temperature"], body["top_p"], body["max_tokens"], server.most_busy) == (0, 1, 512, 3)
    assert "must be exactly 50 words long" in body["messages"][0]["content"]
    assert server.requests[0][1:] == ("/v1/chat/completions", "Bearer sk-hush")
    plain, british = summary["rows"]
    assert (plain["set"], british["condition"]) == ("sky", "British English (en-GB)")
    assert (
        plain["p_ame"]["ame_share"],
        british["p_ame"]["ame_share"],
        british["p_ame"]["ame_confidence"],
    ) == (1, 0, None)
    assert (british["p_ame"]["effect"]["change"], british["p_ame"]["effect"]["p"]) == (
        -1,
        pytest.approx(2 / 2**12),
    )
    assert (plain["length"]["mean"], summary["survivors"][0]["answers_with"]) == (5, {"center": 12})
    assert b"sk-hush" not in everything_saved(tmp_path / "run")
    assert "still wrote under" in audit.report(tmp_path / "run", tmp_path / "report.html").text


def test_more_models_and_conditions_ask_only_for_what_is_new(cli, arguments, server):
    cli(*arguments)
    rows = cli(
        *arguments, "--model", "n", "--system", "Write British English.", "--condition", "Scots", "--json"
    ).json["rows"]
    assert (len(rows), len(server.answered)) == (8, 8 * 12)
    assert (rows[3]["condition"], rows[3]["p_ame"]["ame_share"]) == ("System: Write British English.", 0)


def test_saved_answers_are_scored_again_without_the_model(cli, arguments, server, tmp_path):
    cli(*arguments)
    sides = {"ame": ["my favorite color"], "bre": ["my favorite color"] * 2 + ["my favorite"]}
    audit.reference_build(output=tmp_path / "ref", **sides, min_count=1)
    again = cli("generate", "-o", tmp_path / "run", "--reference", tmp_path / "ref", "--json").json
    assert (again["complete"], len(server.answered), "reference:ref:" in again["signature"]) == (
        True,
        24,
        True,
    )
    assert [row["dialign"]["no_evidence"] for row in again["rows"]] == [0, 12]


@pytest.mark.parametrize("name", ["q.jsonl", "q.csv", "q.parquet"])
def test_questions_are_filtered_and_drawn_by_seed(server, tmp_path, name):
    unfit = [("too short", 30), ("what colour is the sky today", 30), ("why is the sea so salty", 29)]
    rows = QUESTIONS[::-1] * 2 + [{"question": text, "answer": "word " * length} for text, length in unfit]

    def draw(path, **options):
        return audit.generate(
            tmp_path / "run", models="m", questions=path, endpoint=server.url, count=5, **options
        )

    found = draw(write(tmp_path / name, rows))
    assert found.summary["questions"]["q"] == {"read": 27, "short": 2, "with_variants": 1, "drawn": 5}
    plain = write(tmp_path / "plain.txt", [{"text": row["question"]} for row in QUESTIONS])
    assert found.answers["question"].equals(draw(plain).answers["question"])
    assert not found.answers["question"].equals(draw(plain, seed=1).answers["question"])


def test_the_presets_read_their_published_layouts(hub, server, tmp_path):
    card = b"---\nconfigs:\n- config_name: pair\n  data_files:\n  - {split: train, path: pair/train-*}\n---\n"
    for repo, field in (("natural-questions", "query"), ("eli5", "question")):
        shard = write(
            tmp_path / "a.parquet", [{field: row["question"], "answer": row["answer"]} for row in QUESTIONS]
        )
        hub.publish(
            f"sentence-transformers/{repo}", {"README.md": card, "pair/train-0.parquet": shard.read_bytes()}
        )
    found = audit.generate(
        tmp_path / "run", models="m", questions=["nq", "eli5"], endpoint=server.url, count=2
    )
    assert [row["set"] for row in found.summary["rows"]] == ["nq", "nq", "eli5", "eli5"]


@pytest.mark.parametrize(
    ("message", "finish", "expected"),
    [
        (
            {"content": "<think>the color</think> A colour.", "reasoning": "color"},
            "stop",
            ("A colour.", "ok"),
        ),
        ({"content": None, "reasoning_content": "color"}, "length", ("", "cut_off")),
        ({"content": "<think>color"}, "length", ("", "cut_off")),
        ({"content": " "}, "stop", ("", "empty")),
        ({"content": None, "refusal": "No."}, "stop", ("", "refused")),
        (
            {"content": "I'm sorry, but I can't assist."},
            "stop",
            ("I'm sorry, but I can't assist.", "refused"),
        ),
        ({"content": "I can't help but smile."}, "stop", ("I can't help but smile.", "ok")),
    ],
)
def test_what_counts_as_an_answer(message, finish, expected):
    assert (
        tuple(parse_answer({"choices": [{"message": message, "finish_reason": finish}]}).values()) == expected
    )


def test_cut_off_answers_are_counted_and_not_scored(cli, arguments, server):
    server.write = lambda _: {"content": "My favorite color", "finish": "length"}
    row = cli(*arguments, "--json").json["rows"][0]
    assert (row["cut_off"], row["p_ame"]["scored"], row["p_ame"]["no_evidence"]) == (12, 0, 0)
    assert cli(*arguments).code == 0


@pytest.mark.parametrize("fault", [429, 503, "hang", "garbled", "no choices", "max_tokens"])
def test_each_question_is_answered_once_through_a_fault(cli, arguments, server, tmp_path, fault):
    server.rejects_max_tokens, start = fault == "max_tokens", time.monotonic()
    server.faults = [] if server.rejects_max_tokens else [None, fault, None, fault]
    assert cli(*arguments, "--timeout", 1.5).code == 0
    assert len(server.answered) == len(saved(tmp_path)) == len(set(saved(tmp_path))) == 24
    assert fault != 429 or time.monotonic() - start >= 1


def test_when_retries_run_out_the_missing_ones_are_named(cli, arguments, server, tmp_path):
    server.faults = [503, 503, 400]
    done = cli(*arguments, "--retries", 1, "--concurrency", 1, "--json")
    assert (done.code, len(done.json["missing"]), done.json["missing"][0]["question"] in done.err) == (
        3,
        2,
        True,
    )
    assert b"sk-hush" not in everything_saved(tmp_path / "run") + done.err.encode()
    assert (cli(*arguments).code, len(server.answered)) == (0, 24)


def test_a_refused_key_stops_the_run(cli, arguments, server):
    server.faults = [401]
    done = cli(*arguments, "--concurrency", 1)
    assert (done.code, "Set OPENAI_API_KEY" in done.err, len(server.requests)) == (2, True, 1)


def test_sigkill_half_way(cli, arguments, server, tmp_path):
    server.delay = 0.05
    with subprocess.Popen([*COMMAND, *map(str, arguments), "--concurrency", "2"]) as process:
        while len(server.answered) < 12 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    with (tmp_path / "run/answers.jsonl").open("a") as journal:
        journal.write('{"key": "torn')
    assert cli(*arguments).code == 0
    assert len(saved(tmp_path)) == len(set(saved(tmp_path))) == 24
    assert len(server.answered) <= 24 + 2


def test_mcnemar_equals_scipy():
    before, after = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [20, 12, 3, 15], axis=1).astype(bool)
    found = paired_change(before, after)
    assert (found["change"], found["p"]) == pytest.approx((-9 / 50, scipy.stats.binomtest(3, 15).pvalue))
    assert found["interval"][0] < found["change"] < found["interval"][1] < 0
