import itertools

import numpy as np
import pytest

import audit
from audit.training.loop import Schedule, batches, fit
from tests.conftest import GERMAN


def test_every_epoch_has_every_row_once():
    drawn = list(itertools.islice(batches(np.arange(1003) % 17, 10, seed=3), 202))
    for epoch in (drawn[:101], drawn[101:]):
        assert sorted(np.concatenate(epoch)) == list(range(1003))
    assert max(map(len, drawn)) == 10


@pytest.mark.models
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("audit.training.loop.CHECKPOINT_SECONDS", 0)
    settings, seen = {"steps": 12, "hidden": 8, "batch_size": 8}, []

    def stop(step, *_):
        seen.append(step)
        if len(seen) == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit.normalize_train(GERMAN / "pairs.tsv", tmp_path / "a", progress=stop, **settings)
    for name, progress in (("a", stop), ("b", None)):
        audit.normalize_train(GERMAN / "pairs.tsv", tmp_path / name, progress=progress, **settings)
    assert seen == [*range(8), *range(7, 12)]
    resumed, whole = (
        audit.saved.read_arrays(tmp_path / name / "model.bin", "normalizer").arrays for name in "ab"
    )
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)
    assert not (tmp_path / "a/checkpoint.bin").exists()


@pytest.mark.models
def test_the_rate_halves_on_a_plateau_and_the_best_weights_stay():
    import torch

    model, places, losses = torch.nn.Linear(1, 1), [], iter([2, 1, *[3] * 18])
    schedule = Schedule(20, 1, 0.1, weight_decay=0)
    fit(
        model,
        [1],
        lambda _: model.bias.sum(),
        schedule,
        0,
        development_loss=lambda: places.append(model.bias.item()) or next(losses),
    )
    factors = [(places[step - 1] - places[step]) / schedule.rate(step) for step in range(1, 11)]
    assert factors == pytest.approx([1] * 5 + [0.5] * 4 + [0.25], rel=1e-3)
    assert model.bias.item() == places[1]
