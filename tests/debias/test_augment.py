import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import audit
from audit.debias.augmenting import novelty
from audit.debias.infilling import replaceability
from audit.debias.recombining import recombined
from audit.debias.respelling import Respeller
from audit.debias.utterances import Utterance, read_utterances
from tests.conftest import GERMAN, ROOT

UTTERANCES = GERMAN / "utterances.jsonl"


def said(text, intent="x", tags=None):
    return Utterance(tuple(text.split()), tuple((tags or "O " * len(text.split())).split()), intent)


@given(
    st.lists(
        st.builds(said, st.from_regex(r"[abc]( [abc]){0,2}", fullmatch=True), st.sampled_from("xy")),
        max_size=25,
    )
)
def test_replaceability_equals_comparing_all_pairs(utterances):
    wanted = Counter()
    for one, other in itertools.permutations(utterances, 2):
        if one.intent == other.intent and len(one.tokens) == len(other.tokens):
            differing = [
                ours for ours, theirs in zip(one.tokens, other.tokens, strict=True) if ours != theirs
            ]
            wanted.update([(one.intent, differing[0])] if len(differing) == 1 else [])
    assert replaceability(utterances) == wanted


def test_novelty_as_in_table_9():
    found = novelty([said(text) for text in "aabbbc"], [said("a"), said("z")])
    assert list(found.values()) == [6, 3, 3, 4, 2, 4 / 6, 2 / 3]


def test_respelling_carries_a_sound_change_to_new_words_and_leaves_names():
    respeller = Respeller([said("wätter")], [said("wetter")])
    made = respeller.variants([said("Wecker Wetter Weller", tags="O O B-artist")] * 40, 0)
    assert {one.tokens for one in made} == {
        (a, b, "Weller")
        for a, b in [("Wäcker", "Wätter"), ("Wecker", "Wätter"), ("Wäcker", "Wetter"), ("Wecker", "Wetter")]
    }


def test_recombining_takes_values_of_the_same_intent_and_slot():
    seed = said("spil Aare jetzt", tags="O B-song O")
    others = [said("spiele Blue Train", tags="O B-song I-song"), said("kaufe Help", "y", "O B-song")]
    wanted = {seed, said("spil Blue Train jetzt", tags="O B-song I-song O")}
    assert set(recombined([seed], [seed, *others], 30, 0)) == wanted


def test_respelling_alone_needs_no_model_and_the_control_has_the_same_size(tmp_path):
    found = audit.augment(UTTERANCES, tmp_path, standard="de", rounds=0).summary
    generated, copies = (read_utterances(tmp_path / f"{name}.conll") for name in ("generated", "upsampled"))
    assert len(generated) == len(copies) == found["rows"][-1]["generated"] > 0
    assert set(copies) <= set(read_utterances(UTTERANCES)[1::2])
    assert generated == read_utterances(tmp_path / "generated.jsonl")


@pytest.mark.models
def test_a_real_model_changes_one_word_and_keeps_the_annotation(tmp_path, identifier):
    model = "distilbert/distilbert-base-german-cased"
    found = audit.augment(
        UTTERANCES,
        tmp_path,
        standard="de",
        cohorts=identifier,
        model=model,
        steps=4,
        rounds=20,
        respell=0,
        recombine=0,
    )
    seeds = {(one.intent, one.tags): one for one in read_utterances(UTTERANCES)[1::2]}
    for one in read_utterances(tmp_path / "generated.conll"):
        assert sum(map(str.__ne__, one.tokens, seeds[one.intent, one.tags].tokens)) == 1
    assert found.summary["rows"][0]["unique"] > 15


@pytest.mark.models
def test_the_crf_agrees_with_listing_every_path():
    import torch

    from audit.debias.networks import CRF

    torch.manual_seed(0)
    crf, emissions, sizes = CRF(["B-a", "B-b", "I-a", "O"]), 2 * torch.randn(8, 4, 4), [4, 1, 3, 2] * 2
    crf.transitions.data.normal_()
    present = torch.arange(4) < torch.tensor(sizes)[:, None]
    losses, decoded = crf.loss(emissions, torch.zeros(8, 4).long(), present), crf.decode(emissions, present)
    for row, size in enumerate(sizes):
        paths = {
            path: sum(
                emissions[row, at, tag] + crf.transitions[(-1, *path)[at], tag] for at, tag in enumerate(path)
            )
            for path in itertools.product(range(4), repeat=size)
            if all(tag != 2 or before in (0, 2) for before, tag in itertools.pairwise((3, *path)))
        }
        assert tuple(decoded[row]) == max(paths, key=paths.get)
        assert losses[row].item() == pytest.approx(
            (torch.stack([*paths.values()]).logsumexp(0) - paths[(0,) * size]).item(), abs=1e-4
        )


@pytest.mark.models
def test_the_shipped_job_runs_from_text_to_report(bert, tmp_path):
    job = (ROOT / "jobs/debias.toml").read_text().replace("distilbert/distilbert-base-german-cased", bert)
    job = job.replace("data/xsid/labelled.jsonl", str(GERMAN / "labelled.tsv")).replace(
        "steps = 500", "steps = 60\nlearning_rate = 1e-3"
    )
    for name in ("train", "de.test", "gsw.test", "de-st.test"):
        job = job.replace(f"data/xsid/{name}.conll", str(UTTERANCES))
    (tmp_path / "job.toml").write_text(job.replace("seeds = 3", "seeds = 2"))
    done = audit.run(tmp_path / "job.toml", tmp_path)
    assert done.summary["complete"], done.summary
    baseline = done.results["semer"].summary["rows"][0]
    assert (baseline["system"], len(baseline["semer_runs"]), baseline["semer"] < 0.2) == ("baseline", 2, True)
    assert "SemER of debiased against baseline" in (tmp_path / "report.html").read_text()
    made = (tmp_path / "debiased/model-1.bin").stat().st_mtime_ns
    audit.run(tmp_path / "job.toml", tmp_path)
    assert (tmp_path / "debiased/model-1.bin").stat().st_mtime_ns == made
