import gzip
import importlib.util
import json
import sys
from pathlib import Path

import datasets
import pytest

import audit
from tests.conftest import lacking
from tests.corpora import write

TEXTS = ["le chat", "my favorite color", "my favourite colour", None]
LABELS = ["unclear", "AmE", "BrE", "unclear"]


def test_the_datatrove_step(tmp_path):
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    from audit.integrations.datatrove import DialectFilter

    write(tmp_path / "in/a.jsonl", [{"text": text} for text in TEXTS[:3]])
    steps = [
        JsonlReader(str(tmp_path / "in")),
        DialectFilter(keep=["BrE"]),
        JsonlWriter(str(tmp_path / "out")),
    ]
    LocalPipelineExecutor(steps, logging_dir=str(tmp_path / "logs")).run()
    (kept,) = map(json.loads, gzip.open(next((tmp_path / "out").iterdir())))
    assert (kept["text"], kept["metadata"]["dialect_label"]) == (TEXTS[2], "BrE")


@pytest.mark.parametrize("form", [None, "arrow", "pandas"])
def test_the_batch_function_in_datasets_map(form):
    dataset = datasets.Dataset.from_dict({"text": TEXTS}).with_format(form)
    scored = dataset.map(audit.ScoreBatch(), batched=True, batch_size=1).to_dict()
    assert (scored["text"], scored["dialect_label"]) == (TEXTS, LABELS)
    assert scored["dialect_p_ame"][1] > 0.9


@pytest.mark.ray
def test_the_batch_function_in_ray_data(cluster):
    import ray.data

    rows = ray.data.from_items(
        [{"n": n, "text": text} for n, text in enumerate(TEXTS)], override_num_blocks=1
    )
    assert [row["dialect_label"] for row in rows.map_batches(audit.ScoreBatch()).take_all()] == LABELS


def test_dolmas_mixer_filters_on_our_attributes(tmp_path, cli):
    if not (compiled := next(Path(sys.prefix, "dolma/dolma").glob("dolma.*.so"), None)):
        lacking("dolma is not installed beside the environment: make setup")
    rows = [{"id": f'"{number}', "source": "s", "text": text or ""} for number, text in enumerate(TEXTS)]
    write(tmp_path / "documents/web/a.jsonl.gz", rows)
    assert cli("score", tmp_path / "documents", "-o", tmp_path / "attributes", "--dolma").code == 0
    stream = {
        "name": "british",
        "documents": [f"{tmp_path}/documents/*/*.gz"],
        "attributes": ["dialect"],
        "filter": {"include": [".attributes.dialect__bre[0][2] == 1"], "exclude": [], "syntax": "jq"},
        "output": {"path": str(tmp_path / "mixed"), "max_size_in_bytes": 10**6},
    }
    work = {name: str(tmp_path / name) for name in ("input", "output")}
    mixer = importlib.util.module_from_spec(importlib.util.spec_from_file_location("dolma", compiled))
    mixer.mixer_entrypoint(
        json.dumps({"streams": [stream], "work_dir": work, "processes": 1, "shuffle": False})
    )
    assert [json.loads(line)["text"] for line in gzip.open(next((tmp_path / "mixed").rglob("*.gz")))] == [
        TEXTS[2]
    ]
