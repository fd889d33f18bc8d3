"""Normalizers, their scores, and translation through them."""

from collections.abc import Iterator, Mapping
from typing import Any

from audit.reporting import model_sections, wording
from audit.reporting.blocks import Block, Table, Text
from audit.reporting.gap_sections import METRICS
from audit.reporting.model_sections import with_spread
from audit.reporting.wording import counted, number

Summary = Mapping[str, Any]


def training_blocks(summary: Summary) -> Iterator[Block]:
    pairs = summary["pairs"]
    dropped = ", ".join(f"{pairs[name]:,} {name}" for name in ("identical", "short", "long") if pairs[name])
    yield Text(
        f"{pairs['used']:,} of {counted(pairs['read'], 'pair')} used{f' (dropped: {dropped})' * bool(dropped)}, "
        f"by {summary['unit']}, in {summary['vocabulary']:,} {summary['tokenization']} tokens."
    )
    yield from model_sections.training_blocks(summary)


def applied_blocks(summary: Summary) -> Iterator[Block]:
    if "text" in summary:
        yield Text(summary["text"])
        return
    yield Text(f"{summary['changed']:,} of {counted(summary['documents'], 'document')} changed.", "finding")
    yield Text(wording.accounting(summary))
    yield Text(summary["signature"], "code")


def _signatures(summary: Summary) -> Iterator[Block]:
    yield from (
        Text(f"{METRICS[name]}: {signature}", "code") for name, signature in summary["signatures"].items()
    )
    yield Text(summary["signature"], "code")


def evaluation_blocks(summary: Summary) -> Iterator[Block]:
    copy, frequent, *models = summary["rows"]
    best = max(models, key=lambda row: row["chrf_pp"])
    yield Text(
        f"{best['system']} reaches chrF++ {best['chrf_pp']:.1f} on {counted(summary['pairs'], 'pair')}, against "
        f"{copy['chrf_pp']:.1f} for copying and {frequent['chrf_pp']:.1f} for each word's most frequent form.",
        "finding",
    )
    rows = [
        [
            row["system"],
            row["runs"],
            *(with_spread(row, name, 1) for name in summary["metrics"]),
            with_spread(row, "standard_kept", 1, 100),
        ]
        for row in summary["rows"]
    ]
    yield Table(["System", "Runs", *(METRICS[name] for name in summary["metrics"]), "Standard kept, %"], rows)
    yield from _signatures(summary)


def pivot_blocks(summary: Summary) -> Iterator[Block]:
    (direct, pivot, *_), first = summary["rows"], summary["metrics"][0]
    yield Text(
        f"{METRICS[first]} is {direct[first]:.1f} directly and {pivot[first]:.1f} through the normalizer, "
        f"which changed {summary['changed']:,} of {counted(direct['segments'], 'sentence')}.",
        "finding",
    )
    if summary["reference_model"]:
        yield Text(
            f"The references are model-made: {summary['reference_model']} translated the standard sentences.",
            "warning",
        )
    rows = [
        [
            row["variety"],
            *(
                cell
                for name in summary["metrics"]
                for cell in (number(row[name], 1), wording.p_value(row[f"{name}_p"]))
            ),
        ]
        for row in summary["rows"]
    ]
    yield Table(
        ["Route", *(title for name in summary["metrics"] for title in (METRICS[name], "p against direct"))],
        rows,
    )
    yield from _signatures(summary)
