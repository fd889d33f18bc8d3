"""Scores, references and their evaluation."""

from collections.abc import Iterator, Mapping
from typing import Any

from audit.reporting import wording
from audit.reporting.blocks import Block, Table, Text
from audit.reporting.scan_view import label_blocks
from audit.reporting.wording import number, percent

Summary = Mapping[str, Any]

ROWS = 10


def corpus_blocks(summary: Summary) -> Iterator[Block]:
    yield from label_blocks(summary)
    yield Text(wording.accounting(summary))
    yield Text(summary["signature"], "code")


def text_blocks(summary: Summary) -> Iterator[Block]:
    yield Text(
        f"{summary['label']}: p_ame {number(summary['p_ame'], 3)}, dialign {number(summary['dialign'], 3)}",
        "finding",
    )
    for variety in ("AmE", "BrE"):
        if found := dict.fromkeys(
            f"{m['text']} ({m['kind']})" for m in summary["markers"] if m["variety"] == variety
        ):
            yield Text(f"{variety} markers: {', '.join(found)}")
    if usage := summary.get("usage"):
        yield Text("Usage: " + ", ".join(f"{item['text']} {item['weight']:+.2f}" for item in usage[:8]))
    if summary["names"]:
        yield Text(f"Masked as names: {' '.join(summary['names'])}")
    if terms := summary["ngrams"][:ROWS]:
        rows = [
            [term["ngram"], number(term["log_ratio"], 2, True), number(term["weight"], 2, True)]
            for term in terms
        ]
        yield Table(["N-gram", "log2 ratio", "Weight"], rows)
    yield Text("Positive weights are American.", "note")


def build_blocks(summary: Summary) -> Iterator[Block]:
    if summary["ngrams"]:
        yield Text(f"{summary['ngrams']:,} n-grams in {summary['reference']}", "finding")
    if summary["ame"]["words"]:
        yield Table(
            ["Side", "Documents", "Words"],
            [[name, *summary[name.lower()].values()] for name in ("AmE", "BrE")],
        )
    yield Text(wording.accounting(summary))
    yield Text(summary["signature"], "code")


def evaluation_blocks(summary: Summary) -> Iterator[Block]:
    keys = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "coverage", "when_decided")
    rows = [[name, *(percent(found[key]) for key in keys)] for name, found in summary["methods"].items()]
    yield Table(["By", "Accuracy", "Balanced", "Precision", "Recall", "F1", "Coverage", "When decided"], rows)
    confusion = summary["methods"]["label"]["confusion"]
    yield Table(
        ["Truth, by label", *confusion["AmE"]],
        [[truth, *calls.values()] for truth, calls in confusion.items()],
    )
    if found := summary["calibration"]:
        rows = [[number(row["p_ame"]), percent(row["american"]), row["texts"]] for row in found["bins"]]
        yield Table(["Mean p_ame", "American", "Texts"], rows)
        yield Text(
            f"Brier score {found['brier']:.3f}, expected calibration error {found['expected_error']:.3f}."
        )
    yield Text(f"{wording.accounting(summary)} {summary['unlabelled']:,} had neither label.")
    yield Text(summary["signature"], "code")
