"""The docs' `sh` and `python` blocks run as written. Blocks that need a network or a server are marked `text`."""

import re
import shlex
import shutil

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "lexicons/README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=str(page.relative_to(ROOT)), marks=[pytest.mark.models] * (page.stem == "normalize")
        )
        for page in PAGES
    ],
)
def test_commands_run_and_links_lead_somewhere(page, cli, tmp_path, monkeypatch, request):
    text = page.read_text(encoding="utf-8")
    if page.stem == "tokenizers":
        request.getfixturevalue("data")
    for folder in ("examples", "jobs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, {})
        for command in re.findall(r"(?m)^dialect-audit (.*)", block):
            done = cli(*shlex.split(command, comments=True))
            assert done.code == 0, (command, done.out, done.err)
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_shows_what_the_demo_prints(cli, tmp_path):
    printed = cli("scan", ROOT / "examples/corpus", "--by", "tld").out.splitlines()
    assert all(line.rstrip() in (ROOT / "README.md").read_text(encoding="utf-8") for line in printed[:6])


def test_the_rebalancing_job_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert cli("run", "jobs/rebalance.toml", "-o", tmp_path).code == 0
    assert "BrE went from" in (tmp_path / "report.html").read_text(encoding="utf-8")
