import math

import pytest

import audit
from audit.dialign import google
from audit.errors import ReadError
from tests.corpora import write
from tests.servers.google import Ngrams

TEXT = "the color faded and the color faded near Boston in the fall"
FREQUENCIES = {
    "the color": (8e-6, 1e-6),
    "faded near": (1e-6, 4e-6),
    "the fall": (3e-6, 0),  # one side lacks it
    "and the": (9e-3, 1e-3),  # only stopwords
    "near boston": (9e-6, 1e-6),  # a name
}
# "the color" counts once: log2(8) * 7/9 * 1.5 = 3.5. "faded near": log2(4) * 3/5 = 1.2.
EXPECTED = 3.5 / (3.5 + 1.2)


@pytest.fixture
def server(monkeypatch):
    with Ngrams(FREQUENCIES) as stand_in:
        monkeypatch.setenv("DIALECT_AUDIT_GOOGLE_URL", f"{stand_in.url}/ngrams/json")
        monkeypatch.setattr("audit.corpus.download.FIRST_WAIT", 0.005)
        yield stand_in


@pytest.fixture
def score(server, tmp_path):
    def run(text=TEXT, **options):
        return audit.score(
            text=text, reference="google", google_pause=0, google_cache=tmp_path / "cache", **options
        ).summary

    return run


def test_the_formula_on_a_worked_example_with_its_ablations(score, server):
    assert (score()["dialign"], score()["label"], score()["p_ame"]) == (pytest.approx(EXPECTED), "AmE", None)
    assert score(divergence=False)["dialign"] == pytest.approx(4.5 / 6.5)
    assert score(divergence=False, boost=1)["dialign"] == pytest.approx(3 / 5)
    assert score("in the fall")["dialign"] is None
    assert not [phrase for phrase in server.asked if "boston" in phrase or phrase == "and the"]


def test_it_says_how_many_requests_it_needs_and_caches_by_phrase(score, server, capsys):
    planned = score(dry_run=True)["requests"]
    assert not server.requests
    score()
    assert f"at most {planned} requests" in capsys.readouterr().err
    assert 0 < len(server.requests) <= planned
    server.requests.clear()
    assert score("color faded near")["dialign"] == 0
    assert not server.requests


@pytest.mark.parametrize("fault", [429, 503, "html", "zeros"])
def test_a_bad_reply_is_asked_again(score, server, fault):
    server.faults = [None, None, None, fault, None, fault]
    assert score()["dialign"] == pytest.approx(EXPECTED)


def test_a_failed_request_is_never_a_zero_and_progress_survives_it(score, server):
    before = score(dry_run=True)["requests"]
    server.faults = [None] * 3 + [429] * 3
    with pytest.raises(ReadError, match="HTTP 429"):
        score(retries=2)
    assert 0 < score(dry_run=True)["requests"] <= before - 3
    assert score()["dialign"] == pytest.approx(EXPECTED)


def test_a_missing_phrase_is_asked_about_again_later(score, server, monkeypatch):
    score()
    server.frequencies["the fall"] = (4e-6, 1e-6)
    assert score("the fall")["dialign"] is None
    monkeypatch.setattr(google, "MISSING_SECONDS", -1)
    assert score("the fall")["dialign"] == 1


def test_contractions_are_asked_as_the_viewer_spells_them(score, server):
    server.frequencies |= {"do not fuss": (1e-6, 2e-6), "'re keen": (1e-6, 8e-6)}
    ratios = {term["ngram"]: term["log_ratio"] for term in score("don't fuss, they're keen")["ngrams"]}
    assert ratios == {"don t fuss": -1, "re keen": math.log2(1 / 8)}


def test_other_editions_work_and_an_unknown_one_is_caught(score):
    assert score(google_corpora=("17", "6"))["dialign"] == pytest.approx(EXPECTED)
    with pytest.raises(audit.InputError, match="do not differ"):
        score(google_corpora=("en-US-2019", "en-UK-2019"))


def test_a_corpus_goes_to_google_only_when_it_is_named(server, tmp_path, cli):
    path = write(tmp_path / "a.jsonl", [{"text": TEXT}, {"text": "faded near"}])
    assert (cli("score", path, "-o", tmp_path / "builtin").code, server.requests) == (0, [])
    found = audit.score(path, reference="google", google_pause=0, google_cache=tmp_path / "cache").scores
    assert found["dialign"].to_list() == pytest.approx([EXPECTED, 0])
