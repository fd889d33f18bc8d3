"""What users install and what they have saved."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import uv

import audit
from tests.conftest import GERMAN, ROOT, run_command

SAVED = ROOT / "tests/saved"


def test_the_wheel_holds_its_data_and_runs_from_another_folder(tmp_path):
    subprocess.run([uv.find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert "audit/py.typed" in wheel.namelist()
        assert any(name.endswith("/NOTICE") for name in wheel.namelist())
    script = (
        "import audit; audit.scan(['my favourite colour'], 'run', score=True);"
        "print(audit.__file__, audit.report('run', 'report.html').text)"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith(str(tmp_path / "site")), done.stderr
    assert '<td class="name">BrE</td><td>1</td>' in done.stdout


def test_a_version_1_run_folder_opens_whole(tmp_path):
    run = shutil.copytree(SAVED / "scan-1", tmp_path / "run")
    saved, merged = audit.load_scan(run), audit.merge([run], tmp_path / "merged")
    assert saved.pairs.select("ame_count", "bre_count").rows() == [(1, 2), (1, 0)]
    assert (merged.summary["skew"], merged.by["tld"].rows()) == (
        saved.summary["skew"],
        saved.by["tld"].rows(),
    )
    assert audit.status(run)["state"] == "complete"
    assert "co.uk" in audit.report(run, tmp_path / "report.md").text


def test_a_version_1_reference_opens_whole():
    (term,) = audit.score(text="said tuesday", reference=SAVED / "reference-1.bin").summary["ngrams"]
    assert term["log_ratio"] == pytest.approx(1)


SENTENCES = ["Das isch nöd eifach.", "Das ist nicht einfach."]


def test_a_version_1_identifier_opens_whole():
    found = audit.identify_predict(SAVED / "identifier-1.bin", SENTENCES).scores
    assert found["label"].to_list() == ["gsw", "de"]
    assert found["confidence"].to_list() == pytest.approx([0.913859, 0.917718], abs=1e-5)


@pytest.mark.models
def test_version_1_neural_models_open_whole():
    found = audit.identify_predict(SAVED / "encoder-1.bin", SENTENCES).scores
    assert found["confidence"].to_list() == pytest.approx([0.5006, 0.500432], abs=1e-5)
    assert audit.nlu_evaluate(GERMAN / "utterances.jsonl", models=SAVED / "nlu-1.bin").table["semer"][0] == 0
    found = audit.normalize_apply(SAVED / "normalizer-1.bin", text="Mir händ kei Ziit im Gaarte.")
    assert found.summary["text"] == "Wir haben keine Zeit im Garten."


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("scan-1/audit-run.json", "status {folder}"),
        ("reference-1.bin", "score --text hello --reference {file}"),
        ("identifier-1.bin", "scan {corpus} --cohorts {file}"),
        ("nlu-1.bin", "nlu evaluate {german}/utterances.jsonl --model {file}"),
        ("normalizer-1.bin", "normalize apply {file} --text hoi"),
    ],
)
def test_a_newer_format_is_refused(name, command, cli, tmp_path):
    file = tmp_path / name.rpartition("/")[2]
    file.write_bytes((SAVED / name).read_bytes().replace(b'"format_version": 1', b'"format_version": 9'))
    done = cli(
        *command.format(file=file, folder=tmp_path, corpus=ROOT / "examples/corpus", german=GERMAN).split()
    )
    assert (done.code, "format version 9, and this release reads up to 1. Upgrade" in done.err) == (2, True)


def test_the_shell_completes_commands():
    words = {
        "_DIALECT_AUDIT_COMPLETE": "complete_bash",
        "COMP_WORDS": "dialect-audit normalize p",
        "COMP_CWORD": "2",
    }
    assert run_command(env=words).out.split() == ["pivot"]


def test_version(cli):
    assert cli("--version").out == f"dialect-audit {audit.__version__}\n"
    assert json.loads((SAVED / "scan-1/audit-run.json").read_text())["format_version"] == 1
