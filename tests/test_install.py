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
from tests.conftest import ROOT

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


def test_version(cli):
    assert cli("--version").out == f"dialect-audit {audit.__version__}\n"
    assert json.loads((SAVED / "scan-1/audit-run.json").read_text())["format_version"] == 1
