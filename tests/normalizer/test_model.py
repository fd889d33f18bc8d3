import json

import polars as pl
import pytest

import audit
from audit.gaps.metrics import bert_score
from audit.normalizer.pairs import read_pairs
from audit.normalizer.rewriter import load_rewriter
from audit.normalizer.tokens import TOKENIZATIONS
from tests.conftest import GERMAN
from tests.servers.chat import Chat

pytestmark = pytest.mark.models

PAIRS = pl.read_csv(GERMAN / "pairs.tsv", separator="\t")
JEJU = ["source_text", "reference_text"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return audit.normalize_train(
        PAIRS, tmp_path_factory.mktemp("normalizer"), hidden=32, steps=80, seeds=2
    ).summary["model"]


@pytest.mark.parametrize("length", [1, 2, 3, 7, 8, 33])
def test_the_parallel_scan_equals_the_recurrence_and_so_do_its_gradients(length):
    import torch

    from audit.normalizer.network import MinGRU

    torch.manual_seed(length)
    layer, inputs = MinGRU(5, 3).double(), torch.randn(length, 2, 5, dtype=torch.double, requires_grad=True)
    present = torch.arange(length)[:, None] < torch.tensor([length, length // 2 + 1])
    gates, candidates, halves = layer.gate(inputs).sigmoid(), layer.candidate(inputs), []
    for own, order in ((slice(0, 3), range(length)), (slice(3, 6), reversed(range(length)))):
        state, states = 0, {}
        for at in order:
            gate = gates[at, :, own] * present[at, :, None]
            state = states[at] = (1 - gate) * state + gate * candidates[at, :, own]
        halves.append(torch.stack([states[at] for at in range(length)]))
    found = [layer(inputs, present), torch.cat(halves, -1)]
    torch.testing.assert_close(*found)
    torch.testing.assert_close(*(torch.autograd.grad(one.sin().sum(), inputs)[0] for one in found))


@pytest.mark.parametrize("encoder", ["mingru", "gru"])
def test_a_batch_decodes_as_its_sentences_do_alone(encoder):
    import torch

    from audit.normalizer.network import Network

    torch.manual_seed(0)
    network, sources = Network(6, encoder, 2, 8).eval(), [[2, 3, 4, 5, 5, 2], [3], [4, 4, 2]]
    network.output.bias.data[1] = 1  # so that an untrained model comes to an end
    for source, together in zip(sources, network.decode(sources, 3), strict=True):
        (alone,) = network.decode([source], 3)
        assert [(ids, pytest.approx(score, abs=1e-4)) for ids, score in alone] == together != []


def test_the_default_has_the_papers_size():
    from audit.normalizer.network import Network

    assert sum(
        parameter.numel() for parameter in Network(156, "mingru", 3, 128).parameters()
    ) == pytest.approx(1.2e6, rel=0.06)


def test_the_network_adds_to_the_memory_on_real_data(data, tmp_path):
    folder = data / "normalize/archimob1a"
    audit.normalize_train(folder / "train.norm.gz", tmp_path, hidden=48, steps=400, learning_rate=8e-3)
    copy, frequent, ours = audit.normalize_evaluate(
        folder / "test.norm", models=tmp_path, bertscore=False
    ).summary["rows"]
    assert (copy["chrf_pp"], frequent["chrf_pp"]) == pytest.approx((29.1, 81.8), abs=0.1)
    assert (ours["chrf_pp"] > 86, ours["standard_kept"] > 0.97) == (True, True)


@pytest.mark.parametrize("unit", ["word", "sentence"])
@pytest.mark.parametrize("tokenization", TOKENIZATIONS)
def test_korean_end_to_end(data, tmp_path, tokenization, unit):
    sample = data / "normalize/jejueo_sample.csv"
    settings = {
        "unit": unit,
        "tokenization": tokenization,
        "hidden": 8,
        "steps": 2,
        "drop_identical": True,
        "min_words": 4,
    }
    counts = audit.normalize_train(sample, tmp_path, columns=JEJU, **settings).summary["pairs"]
    assert counts["used"] + counts["identical"] + counts["short"] == 180
    tokens = load_rewriter(tmp_path).tokens
    archaic = [
        word
        for pair in read_pairs(sample, JEJU)
        if len(pair.dialect.split()) > 3
        for word in pair.dialect.split()
        if "ᆞ" in word
    ]
    assert [tokens.decode(tokens.encode(word)) for word in archaic] == archaic != []
    copy, _, ours = audit.normalize_evaluate(
        pl.read_csv(sample).head(12), models=tmp_path, columns=JEJU, bertscore=False
    ).summary["rows"]
    assert unit == "sentence" or ours["chrf_pp"] > copy["chrf_pp"] + 20
    assert audit.normalize_apply(tmp_path, text="Łódź  😀\tПривет\n").summary["text"] == "Łódź  😀\tПривет\n"


def test_whole_sentences_are_learned_and_long_text_is_never_cut_short(tmp_path):
    audit.normalize_train(
        PAIRS.head(4), tmp_path, unit="sentence", encoder="gru", hidden=32, steps=100, learning_rate=0.02
    )
    dialect, standard = (
        f"{PAIRS[name][1]} 😀\n\n{PAIRS[name][3]}  " * 300 for name in ("dialect", "standard")
    )
    assert audit.normalize_apply(tmp_path, text=dialect).summary["text"] == standard


def test_only_dialect_words_change(model):
    rewrite = load_rewriter(model).rewrite
    assert rewrite(["HÜT  isch <b>s</b> Wätter 😀 nöd Łódź, www.isch.ch 3x!\r\n" * 2000]) == [
        "HEUTE  ist <b>das</b> Wetter 😀 nicht Łódź, www.isch.ch 3x!\r\n" * 2000
    ]
    standard = [*PAIRS["standard"], "Wir haben heute keine Kartoffeln gekauft.", "", " \n"]
    assert rewrite(standard) == standard
    mixed = f"{' '.join(PAIRS['standard'])} Dr. S. Mir! "
    assert rewrite([mixed, "Mir!"]) == [mixed, "Wir!"]


def test_apply_streams_resumes_and_accounts_for_every_record(model, cli, tmp_path):
    lines = [
        json.dumps({"id": at, "text": text})
        for at, text in enumerate([*PAIRS["dialect"], None, PAIRS["standard"][0]])
    ]
    (tmp_path / "in.jsonl").write_text("\n".join([*lines, "{broken"]) + "\n")
    for _ in range(2):
        done = cli(
            "normalize",
            "apply",
            model,
            tmp_path / "in.jsonl",
            "-o",
            tmp_path / "out",
            "--split-size",
            400,
            "--json",
        )
        assert (done.code, *(done.json[key] for key in ("changed", "documents", "empty", "rejected"))) == (
            3,
            20,
            21,
            1,
            1,
        )
    written = "".join(path.read_text() for path in sorted((tmp_path / "out/data").iterdir())).splitlines()
    assert (json.loads(written[1]), written[-2:]) == ({"id": 1, "text": "Ich habe keine Zeit."}, lines[-2:])
    assert audit.normalize_apply(model, PAIRS["dialect"]).texts["text"].to_list() == [
        json.loads(line)["text"] for line in written[:20]
    ]


def test_bertscore_equals_the_authors_package():
    pairs = [
        ("das haus ist gross", "das gebäude ist sehr gross"),
        ("The cat sat.", "A dog barked loudly."),
        ("", "a"),
        ("a b", "a b"),
    ]
    assert bert_score().counts(*zip(*pairs, strict=True))[:, 0] == pytest.approx(
        [0.79095, 0.72607, 0, 1], abs=1e-4
    )


def test_evaluation_over_seeds_pivot_and_their_report(model, tmp_path, bert):
    ours = audit.normalize_evaluate(
        PAIRS, tmp_path / "scores", models=f"ours={model}", bert_model=bert
    ).summary["rows"][-1]
    assert (ours["system"], ours["runs"], ours["chrf_pp"] > 90, ours["bertscore_sd"] is None) == (
        "ours",
        2,
        True,
        False,
    )
    options = {
        "translator": "google/flan-t5-small",
        "prompt": "translate German to English: {source}",
        "bert_model": bert,
    }
    direct, pivot, _ = audit.normalize_pivot(model, PAIRS, tmp_path / "pivot", **options).summary["rows"]
    assert (pivot["chrf_pp"] > direct["chrf_pp"] + 10, pivot["paired"], pivot["chrf_pp_p"] < 0.01) == (
        True,
        True,
        True,
    )
    text = audit.report([model, tmp_path / "scores", tmp_path / "pivot"], tmp_path / "report.html").text
    assert "through the normalizer" in text


def test_missing_references_are_model_made_and_unspaced_ones_get_chrf(model, tmp_path, cli):
    def hanzi(body):
        return {
            "content": "".join(
                chr(0x4E00 + ord(letter)) for letter in body["messages"][0]["content"].splitlines()[-1]
            )
        }

    PAIRS.drop("reference").write_csv(tmp_path / "pairs.csv")
    with Chat(hanzi) as server:
        how = (
            "--translator",
            "m",
            "--endpoint",
            server.url,
            "--language",
            "Chinese",
            "--no-bertscore",
            "-o",
            tmp_path / "run",
        )
        assert (
            "The references are model-made: m translated"
            in cli("normalize", "pivot", model, tmp_path / "pairs.csv", *how).out
        )
    found = json.loads((tmp_path / "run/summary.json").read_text())
    assert (found["metrics"], found["references"], len(found["rows"])) == (["chrf"], "model-made", 2)
    assert found["rows"][1]["chrf"] > 90 > found["rows"][0]["chrf"]
