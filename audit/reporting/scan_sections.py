"""Scans in a report: one corpus, or several side by side."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import polars as pl

from audit.lexicon.groups import CATEGORIES
from audit.reporting import charts, scan_view, tokenizer_sections, wording
from audit.reporting.blocks import Block, Chart, Charts, Heading, Share, Table, Text
from audit.reporting.wording import NONE, number, percent
from audit.skew.scanning import ScanResult
from audit.stats.shares import difference_interval

Scans = Mapping[str, ScanResult]

ROWS = 12


def findings(scans: Scans) -> Iterator[Block]:
    for name, scan in scans.items():
        yield Text(wording.finding(scan.summary, name), "finding")
        if not scan.complete:
            yield Text(f"The scan of {name} is incomplete: see the ledger below.", "warning")
        if scan.summary["shard"]:
            yield Text(f"{name} is only shard {scan.summary['shard']} of its corpus.", "warning")
    if len({scan.summary["signature"].split("|")[1].rpartition(":")[2] for scan in scans.values()}) > 1:
        yield Text("These scans used different lexicons, so their figures cannot be compared.", "warning")


def corpus_blocks(scans: Scans) -> Iterator[Block]:
    yield Heading("How much of the text is American")
    rows = [
        [
            name + " (sampled)" * scan.summary["sampled"],
            *scan_view.skew_row(category, scan.summary["skew"][category]),
        ]
        for category in CATEGORIES
        for name, scan in scans.items()
    ]
    yield Table(["Corpus", "Category", *scan_view.SKEW_HEADER], rows, 2)
    left_out = ", ".join(
        f"{percent(scan.summary['ambiguous']['share_of_hits'])} in {name}" for name, scan in scans.items()
    )
    yield Text(
        "Pooled is the American share of all hits; its interval treats documents (in a sample, units) as the "
        "independent draws. Pair mean gives every pair that occurs the same weight. p is Wilcoxon's signed-rank test "
        f"on the pairs' counts. Hits on ambiguous pairs, such as check/cheque, are left out: {left_out}.",
        "note",
    )
    if len(scans) > 1:
        yield from _differences(scans)
    yield Heading("The spread over word pairs", 3)
    yield Charts(
        [
            Chart(name, partial(charts.violins, shares=_pair_shares(scan.pairs)))
            for name, scan in scans.items()
        ]
    )
    yield Heading("American share by kind of difference (pair mean)", 3)
    groups = dict.fromkeys(group for scan in scans.values() for group in scan.summary["groups"])
    means = [
        [g, *(Share(s.summary["groups"].get(g, {}).get("ame_mean")) for s in scans.values())] for g in groups
    ]
    yield Table(["Group", *scans], means)
    for name, scan in scans.items():
        yield Heading(f"Inside {name}")
        yield from _drivers(scan.summary["drivers"])
        for key, table in scan.by.items():
            yield from scan_view.group_blocks(key, table.head(ROWS), scan.summary["by"][key])
        yield from scan_view.extra_blocks(scan.summary)
        if scan.summary["fertility"]:
            yield Heading(f"Tokenizers on {name}")
            yield from tokenizer_sections.tokenizer_blocks(scan.summary["fertility"])


def _pair_shares(pairs: pl.DataFrame) -> dict[str, list[float]]:
    total = pl.col("ame_count") + pl.col("bre_count")
    seen = pairs.filter(~pl.col("ambiguous"), total > 0).with_columns(share=pl.col("ame_count") / total)
    return {category: seen.filter(category=category)["share"].to_list() for category in CATEGORIES}


def _differences(scans: Scans) -> Iterator[Block]:
    (first, base), *others = scans.items()
    rows = []
    for category in CATEGORIES:
        for name, scan in others:
            one, other = scan.summary["skew"][category], base.summary["skew"][category]
            cells = [NONE, NONE]
            if one["ame_pooled_interval"] and other["ame_pooled_interval"]:
                shares = [side[key] for side in (one, other) for key in ("ame_pooled", "ame_pooled_interval")]
                low, high = (number(100 * bound, 1, True) for bound in difference_interval(*shares))
                cells = [number(100 * (one["ame_pooled"] - other["ame_pooled"]), 1, True), f"{low} to {high}"]
            rows.append([name, category, *cells])
    yield Heading(f"Pooled share against {first}", 3)
    yield Table(["Corpus", "Category", "Difference, points", "95% interval"], rows, 2)


def _drivers(drivers: Mapping[str, list[dict[str, Any]]]) -> Iterator[Block]:
    pairs = {
        (pair["ame"], pair["bre"]): (pair["ame_count"], pair["bre_count"])
        for side in drivers.values()
        for pair in side
    }
    ranked = sorted(pairs.items(), key=lambda item: -sum(item[1]))
    rows = [[" / ".join(forms), ame, bre, Share(ame / (ame + bre))] for forms, (ame, bre) in ranked]
    yield Table(["Top pairs", "AmE", "BrE", "American"], rows)


def ledger_blocks(name: str, summary: Mapping[str, Any]) -> Iterator[Block]:
    """Files go by their own names: a page gets passed on, and a folder's path says things about its machine."""
    yield Text(f"{name}: {wording.accounting(summary)}")
    if summary.get("sample"):
        yield Text(wording.estimate(summary["sample"]))
    problems = [
        [wording.place(record | {"file": wording.short_name(record["file"])}), record["reason"]]
        for record in summary["rejected_records"]
    ]
    problems += [
        [
            wording.short_name(failure["file"]),
            failure["error"].replace(failure["file"], wording.short_name(failure["file"])),
        ]
        for failure in summary["failures"][:20]
    ]
    if problems:
        yield Table(["Not counted", "Why"], problems, 2)
    yield Text(f"Source: {', '.join(map(wording.short_name, summary['sources'][:10]))}", "note")
