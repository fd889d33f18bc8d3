import re

import pytest
from markdown_it import MarkdownIt

import audit
from tests.corpora import records, write
from tests.reporting.browser import opened

HOSTILE = "<img src=x onerror=document.title=1> [a](http://b.c) | `d` $e^$ www.f.com"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    path = write(
        folder / "<b>private/<i>.jsonl", [row | {"k": HOSTILE} for row in records(200, ame_share=0.9)]
    )
    path.write_bytes(path.read_bytes() + b"broken")
    audit.scan(path, folder / "<script>$x^$", by=["k", "tld"], score=True)
    audit.scan(records(200, ame_share=0.2), folder / "british")
    return [folder / "<script>$x^$", folder / "british"]


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_in_a_browser(runs, tmp_path, width):
    audit.report(runs, tmp_path / "report.html")
    with opened(tmp_path / "report.html", width) as browser:
        ask = browser.execute_script
        text = ask("return document.body.innerText")
        assert browser.title == "Dialect audit"
        assert ask("return document.documentElement.scrollWidth") <= width
        assert ask("return [...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert ask("return document.querySelectorAll('script, a, i, link').length") == 0
        assert ask("return performance.getEntriesByType('resource').length") == 0
    expected = [
        "british leans British",
        "is incomplete",
        HOSTILE,
        "<i>.jsonl, line 201",
        "Mixed spelling",
        "lexicon:builtin",
    ]
    assert [part for part in expected if part not in text] == []
    assert "private" not in text


def test_the_difference_between_runs_has_an_interval(runs, tmp_path):
    text = audit.report(runs, tmp_path / "report.md").text
    difference, low, high = map(
        float, re.search(r"british \| orthographic \| (\S+) \| (\S+) to (\S+) ", text).groups()
    )
    first, second = (audit.load_scan(run).skew["ame_pooled"][0] for run in runs)
    assert difference == pytest.approx(100 * (second - first), abs=0.05)
    assert low < difference < high < 0


def test_markdown_shows_corpus_text_as_text(runs, tmp_path):
    html = MarkdownIt("commonmark").enable("table").render(audit.report(runs, tmp_path / "card.md").text)
    assert not re.search("<(img|a|script|code|i)[ >]", html)
    assert HOSTILE.replace("<", "&lt;").replace(">", "&gt;") in html.replace("<span></span>", "")


def test_tokenizers_get_tables_and_bars(data, tmp_path):
    audit.scan(records(50), tmp_path / "scan", tokenizers="cl100k_base")
    audit.fertility("o200k_base", tmp_path / "fertility")
    text = audit.report([tmp_path / "scan", tmp_path / "fertility"], tmp_path / "report.html").text
    assert all(f"Chart: {name}, after a space" in text for name in ("cl100k_base", "o200k_base"))
    assert "extra tokens per million words" in text


def test_an_empty_corpus_has_a_report_and_other_folders_are_refused(tmp_path, cli):
    audit.scan([" "], tmp_path / "run")
    assert "no unambiguous" in audit.report(tmp_path / "run", tmp_path / "report.html").text
    assert "not a run folder" in cli("report", tmp_path, "-o", tmp_path / "x.html").err
    assert ".html or .md" in cli("report", tmp_path / "run", "-o", tmp_path / "x.pdf").err
