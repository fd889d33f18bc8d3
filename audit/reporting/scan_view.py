"""A scan, its plan and its state in brief, as the terminal shows them."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from audit.corpus.listing import public
from audit.engine.plan import DryRun
from audit.reporting import wording
from audit.reporting.blocks import Block, Share, Table, Text
from audit.reporting.wording import counted, number, percent, size
from audit.skew.scanning import ScanResult

ROWS = 10
SKEW_HEADER = ["Pooled", "95% interval", "Pair mean", "p", "AmE hits", "BrE hits"]


def skew_row(name: str, figures: Mapping[str, Any]) -> list[Any]:
    return [
        name,
        Share(figures["ame_pooled"]),
        wording.interval(figures["ame_pooled_interval"]),
        percent(figures["ame_mean"]),
        wording.p_value(figures["wilcoxon_p"]),
        figures["ame_count"],
        figures["bre_count"],
    ]


def scan_blocks(result: ScanResult | DryRun, output: str | None) -> Iterator[Block]:
    summary = result.summary
    if isinstance(result, DryRun):
        yield from _dry_run(summary)
        return
    yield Text(
        wording.finding(summary, f"Shard {summary['shard']}" if summary["shard"] else "This corpus"),
        "finding",
    )
    rows = [skew_row(name, figures) for name, figures in summary["skew"].items()]
    yield Table(["AmE share" + ", sampled" * summary["sampled"], *SKEW_HEADER], rows)
    if rows := [
        skew_row(name, figures) for name, figures in summary["groups"].items() if figures["pairs_seen"]
    ]:
        yield Table(["By group", *SKEW_HEADER], rows)
    for side, variety in (("ame", "American"), ("bre", "British")):
        if pairs := summary["drivers"][side][:6]:
            yield Text(
                f"Top {variety}: " + ", ".join(f"{pair[side]} {pair[f'{side}_count']:,}" for pair in pairs)
            )
    if summary["ambiguous"]["hits"]:
        share = percent(summary["ambiguous"]["share_of_hits"])
        yield Text(f"Left out: {share} of all hits, which are on ambiguous pairs such as check/cheque.")
    for key, groups in result.by.items():
        yield from group_blocks(key, groups.head(ROWS), summary["by"][key])
    yield from extra_blocks(summary)
    yield Text(f"{wording.accounting(summary)} {counted(summary['words'], 'word')}.")
    if summary["sample"]:
        yield Text(wording.estimate(summary["sample"]))
    yield Text(summary["signature"], "code")
    if output:
        yield Text(f"For a report: dialect-audit report {shlex.quote(public(output))} -o report.html")
    else:
        yield Text("For a report, save the scan with -o RUN, then: dialect-audit report RUN -o report.html")


def extra_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    """What the scan counted besides variants."""
    for key, title in (("score", "Label"), ("cohorts", "Cohort")):
        if key in summary:
            yield from label_blocks(summary[key], title)
    if summary["tokens"]:
        rows = [
            [name, count, number(summary["tokens_per_word"][name], 3)]
            for name, count in summary["tokens"].items()
        ]
        yield Table(["Tokenizer", "Tokens" + ", sampled" * summary["sampled"], "Per word"], rows)


def label_blocks(found: Mapping[str, Any], title: str = "Label") -> Iterator[Block]:
    rows = [
        [label, row["documents"], percent(row["document_share"]), row["words"], percent(row["word_share"])]
        for label, row in found["labels"].items()
    ]
    yield Table([title, "Documents", "Share", "Words", "Share"], rows)
    if mixed := found.get("mixed"):
        yield Text(
            f"Mixed spelling: {counted(mixed['documents'], 'document')} ({percent(mixed['document_share'])})."
        )


def group_blocks(key: str, groups: pl.DataFrame, about: Mapping[str, Any]) -> Iterator[Block]:
    tokenizers = [name for name in groups.columns if name.startswith("tokens_per_word.")]
    rows = [
        [
            row["value"] or "(none)",
            row["documents"],
            row["ame_count"],
            row["bre_count"],
            Share(row["ame_pooled"]),
        ]
        + [number(row[name], 3) for name in tokenizers]
        for row in groups.iter_rows(named=True)
    ]
    per_word = [f"Tokens per word, {name.partition('.')[2]}" for name in tokenizers]
    yield Table(
        [f"By {key} ({counted(about['values'], 'value')})", "Documents", "AmE", "BrE", "Pooled", *per_word],
        rows,
    )
    if about["other_documents"]:
        yield Text(
            f"The {about['listed']:,} largest are kept; {about['other_documents']:,} documents are (other).",
            "note",
        )
    if not about["exact"]:
        yield Text(
            "A unit had over a million values and kept its largest, so small groups are undercounted.",
            "warning",
        )


def _dry_run(summary: Mapping[str, Any]) -> Iterator[Block]:
    yield Text(
        f"{counted(summary['files'], 'file')}, {size(summary['bytes'])}, {counted(summary['units'], 'unit')}."
    )
    if summary["units_to_read"] != summary["units"]:
        yield Text(
            f"This run would read {counted(summary['units_to_read'], 'unit')}, {size(summary['bytes_to_read'])}."
        )
    if summary["skipped_files"]:
        yield Text(f"It would skip {counted(len(summary['skipped_files']), 'file')} of unknown format.")
    yield from (Text(f"Warning: {warning}", "warning") for warning in summary["warnings"])


def status_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    yield Text(f"{' '.join([summary['command'], *summary['sources'][:3]])}: {summary['state']}", "finding")
    if summary["units"]:
        share = percent(summary["bytes_done"] / summary["bytes"] if summary["bytes"] else None)
        done = f"{summary['units_done']:,} of {counted(summary['units'], 'unit')} done"
        yield Text(f"{done}, {share} of {size(summary['bytes'])}.")
    if summary["rejected"]:
        yield Text(f"{counted(summary['rejected'], 'record')} rejected.")
    yield from (Text(f"Failed: {failure['error']}", "warning") for failure in summary["failures"][:ROWS])
    if summary["state"] == "stopped" or summary["failures"]:
        yield Text("Run the same command again to continue.")
