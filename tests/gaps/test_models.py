import polars as pl
import pytest

import audit
from tests.gaps import tables

pytestmark = pytest.mark.models

T5 = {"task": "mt", "prompt": "translate English to German: {source}"}


def test_t5_translates_better_for_the_standard_and_resumes(data, tmp_path, monkeypatch):
    options = {**T5, "models": "google-t5/t5-small", "standard": "standard"}
    found = audit.gap(tables.ntrex(data, 12), tmp_path, embeddings=True, **options).table
    assert found["paired"].to_list() == [None, True, True]
    assert found["chrf_pp"][0] > 35
    assert (found["chrf_pp_relative"][1:] < 95).all()
    assert found["similarity"][0] > max(75, *found["similarity"][1:])
    monkeypatch.setattr("audit.gaps.systems.pretrained", None)
    assert audit.gap(tables.ntrex(data, 12), tmp_path, **options).table["bleu"].equals(found["bleu"])


@pytest.mark.parametrize("model", ["openai/whisper-tiny", "facebook/wav2vec2-base-960h"])
def test_speech_from_audio_to_report_and_through_training(data, tmp_path, model):
    rows = pl.read_csv(tables.timit(data, tmp_path)[0]).filter(pl.col("variety") < "dr3").gather_every(2)
    rows[:8].write_csv(tmp_path / "test.csv")
    rows[8:].write_csv(tmp_path / "train.csv")
    common = {"task": "asr", "language": "en", "standard": "dr1"}
    assert audit.gap(tmp_path / "test.csv", tmp_path / "gap", models=model, **common).table["wer"].max() < 30
    training = {"sizes": [2], "subsets": 1, "seeds": 1, "epochs": 1, "learning_rate": 1e-6}
    found = audit.curve(
        tmp_path / "train.csv",
        tmp_path / "curve",
        test=tmp_path / "test.csv",
        model=model,
        **training,
        **common,
    )
    assert found.table["wer"].max() < 30
    assert (
        "Chart: The gap in WER"
        in audit.report([tmp_path / "gap", tmp_path / "curve"], tmp_path / "report.html").text
    )


def test_fine_tuning_on_a_dialect_moves_its_score_and_test_rows_are_kept_out(tmp_path):
    def rows(variety, reference, numbers):
        return [
            {"variety": variety, "source": f"I have {n} houses.", "reference": reference.format(n)}
            for n in numbers
        ]

    train = rows("nds", "Ik heff {} Hüüs.", range(2, 40)) + rows("deu", "Ich habe {} Häuser.", range(2, 40))
    test = rows("nds", "Ik heff {} Hüüs.", range(2, 6)) + rows("deu", "Ich habe {} Häuser.", range(2, 6))
    settings = {
        "sizes": [32],
        "mixes": ["nds", "deu"],
        "subsets": 1,
        "seeds": 1,
        "learning_rate": 2e-3,
        "batch_size": 8,
    }
    found = audit.curve(
        train, tmp_path, test=test, model="google-t5/t5-small", standard="deu", **settings, **T5
    )
    before, dialect, standard = found.table.filter(variety="nds")["chrf_pp"]
    assert dialect > 20 + max(before, standard)
    assert found.summary["training_rows_in_test"] == 8
