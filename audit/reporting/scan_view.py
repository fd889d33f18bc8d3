"""A scan, its plan and its state in the terminal."""

import shlex
from collections.abc import Mapping
from typing import Any

from audit.corpus.listing import public
from audit.engine.plan import DryRun
from audit.reporting import wording
from audit.reporting.terminal import say, table
from audit.reporting.wording import counted, percent, size
from audit.skew.scanning import ScanResult

ROWS = 10
SKEW_HEADER = ["", "AmE", "BrE", "Pooled", "95% interval", "Pair mean", "p"]


def skew_row(name: str, figures: Mapping[str, Any]) -> list[Any]:
    return [
        name,
        figures["ame_count"],
        figures["bre_count"],
        percent(figures["ame_pooled"]),
        wording.interval(figures["ame_pooled_interval"]),
        percent(figures["ame_mean"]),
        wording.p_value(figures["wilcoxon_p"]),
    ]


def show_scan(result: ScanResult | DryRun, output: str | None) -> None:
    summary = result.summary
    if isinstance(result, DryRun):
        show_dry_run(summary)
        return
    say(wording.finding(summary, f"Shard {summary['shard']}" if summary["shard"] else "This corpus"), "bold")
    rows = [skew_row(name, figures) for name, figures in summary["skew"].items()]
    rows += [
        skew_row(f"  {name}", figures) for name, figures in summary["groups"].items() if figures["pairs_seen"]
    ]
    table(["Sampled hits" if summary["sampled"] else "Hits", *SKEW_HEADER[1:]], rows)
    say()
    for side, variety in (("ame", "American"), ("bre", "British")):
        if pairs := summary["drivers"][side][:6]:
            say(f"Top {variety}: " + ", ".join(f"{pair[side]} {pair[f'{side}_count']:,}" for pair in pairs))
    if summary["ambiguous"]["hits"]:
        share = percent(summary["ambiguous"]["share_of_hits"])
        say(f"Left out: {share} of all hits, on ambiguous pairs (such as check/cheque).")
    for key, groups in result.by.items():
        _show_groups(key, groups.head(ROWS).to_dicts(), summary["by"][key])
    say()
    say(f"{wording.accounting(summary)} {counted(summary['words'], 'word')}.")
    if sample := summary["sample"]:
        estimated = sample["estimated"]
        say(
            f"The sample is {sample['units']:,} of {sample['corpus_units']:,} units. Estimated for the corpus: "
            f"{estimated['documents']:,} documents, {estimated['words']:,} words."
        )
    say(summary["signature"], "dim")
    if output:
        say(f"Saved in {shlex.quote(public(output))}.")


def _show_groups(key: str, rows: list[dict[str, Any]], about: Mapping[str, Any]) -> None:
    cells = [
        [
            row["value"] or "(none)",
            row["documents"],
            row["ame_count"],
            row["bre_count"],
            percent(row["ame_pooled"]),
        ]
        for row in rows
    ]
    table([f"By {key} ({counted(about['values'], 'value')})", "Documents", "AmE", "BrE", "Pooled"], cells)
    if about["other_documents"]:
        say(
            f"The {about['listed']:,} largest are kept; {about['other_documents']:,} documents fall under (other)."
        )
    if not about["exact"]:
        say("One unit had over a million values and kept its largest, so small groups are undercounted.")


def show_dry_run(summary: Mapping[str, Any]) -> None:
    say(
        f"{counted(summary['files'], 'file')}, {size(summary['bytes'])}, {counted(summary['units'], 'unit')}."
    )
    if summary["units_to_read"] != summary["units"]:
        say(
            f"This run would read {counted(summary['units_to_read'], 'unit')}, {size(summary['bytes_to_read'])}."
        )
    if summary["skipped_files"]:
        say(f"It would skip {counted(len(summary['skipped_files']), 'file')} of unknown format.")
    for warning in summary["warnings"]:
        say(f"Warning: {warning}", "yellow")


def show_status(summary: Mapping[str, Any]) -> None:
    say(f"{summary['command']} of {', '.join(summary['sources'][:3])}: {summary['state']}", "bold")
    share = percent(summary["bytes_done"] / summary["bytes"] if summary["bytes"] else None)
    say(
        f"{summary['units_done']:,} of {counted(summary['units'], 'unit')} done, {share} of {size(summary['bytes'])}."
    )
    if summary["rejected"]:
        say(f"{counted(summary['rejected'], 'record')} rejected.")
    for failure in summary["failures"][:ROWS]:
        say(f"Failed: {failure['error']}", "yellow")
    if summary["state"] == "stopped" or summary["failures"]:
        say("Run the same command again to continue.")
