import os

import numpy as np
import pytest

import audit
from audit.lexicon.pairs import Lexicon, Pair
from tests.corpora import write

LEXICON = Lexicon("one", (Pair("color", "colour", "-or/-our", "orthographic", False),))


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Shards that differ in size and skew, the most British at the end."""
    folder, rng = tmp_path_factory.mktemp("uneven"), np.random.default_rng(0)
    for number, share in enumerate(sorted(rng.beta(2, 0.8, 150), reverse=True)):
        texts = np.where(rng.random(rng.integers(20, 200)) < share, "color", "colour")
        write(folder / f"{number:03}.txt", [{"text": text} for text in texts])
    return folder


def test_the_sampled_interval_covers_the_true_share(uneven):
    truth, covered = audit.scan(uneven, lexicon=LEXICON).summary["overall"]["ame_pooled"], 0
    for seed in range(200):
        summary = audit.scan(uneven, lexicon=LEXICON, sample=0.05, seed=seed, workers=1).summary
        low, high = summary["skew"]["orthographic"]["ame_pooled_interval"]
        covered += low <= truth <= high
        assert high - low < 0.3
    assert covered >= 180


def test_a_sample_has_30_units_at_least_and_is_marked(uneven, cli):
    result, whole = audit.scan(uneven, sample=0.01), audit.scan(uneven).summary
    sample = result.summary["sample"]
    assert (result.summary["sampled"], sample["units"], result.pairs["sampled"].all()) == (True, 30, True)
    assert sample["estimated"]["documents"] == pytest.approx(whole["documents"], rel=0.05)
    assert audit.scan(uneven, sample=0.01, workers=1).summary == result.summary
    assert audit.scan(uneven, sample=1).summary["skew"] == whole["skew"]
    assert "an estimated" in cli("scan", uneven, "--sample", 0.5).out
    assert cli("scan", uneven, "--sample", 5).code == 2


def test_a_dry_run_reads_nothing_and_warns_of_a_huge_file(tmp_path, cli):
    for name in ("a.jsonl.gz", "b.jsonl"):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 4 << 30)
    plan = cli("scan", tmp_path, "--dry-run", "--json", "-o", tmp_path / "run").json
    assert (plan["files"], plan["bytes"], plan["units"]) == (2, 8 << 30, 129)
    assert ["a.jsonl.gz" in warning for warning in plan["warnings"]] == [True]
    assert not (tmp_path / "run").exists()
