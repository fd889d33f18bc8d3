"""What filter, rebalance and check did."""

from collections.abc import Iterator, Mapping
from typing import Any

from audit.reporting import wording
from audit.reporting.blocks import Block, Table, Text
from audit.reporting.wording import counted, percent

Summary = Mapping[str, Any]

_VERDICTS = {0: "Passed", 1: "Failed", 3: "Incomplete", 4: "Too little evidence"}
ROWS = 10


def selection_blocks(summary: Summary) -> Iterator[Block]:
    if plan := summary.get("plan"):
        yield from _plan_blocks(plan, "would go" if summary.get("dry_run") else "went")
    if "kept" not in summary:
        yield Text(f"Nothing was written. {wording.accounting(summary)}")
        return
    repeats = f" ({summary['written']:,} with repeats)" if summary["written"] > summary["kept"] else ""
    yield Text(
        f"Of {counted(summary['read'], 'record')}, {summary['kept']:,} were kept{repeats}, "
        f"{summary['dropped']:,} dropped and {summary['rejected']:,} rejected.",
        "body" if plan else "finding",
    )
    rows = [
        [
            label,
            *(
                summary[stage][label][unit]
                for unit in ("documents", "words")
                for stage in ("before", "after")
            ),
        ]
        for label in summary["before"]
    ]
    yield Table(["Label", "Documents before", "After", "Words before", "After"], rows)
    totals = {stage: sum(row[stage] for row in summary["lengths"]) or 1 for stage in ("before", "after")}
    for title, key in (("Length in words", "lengths"), ("Domain", "domains")):
        rows = [
            [row["value"] or "(none)", *(percent(row[stage] / totals[stage]) for stage in totals)]
            for row in summary[key][:ROWS]
        ]
        yield from [Table([title, "Documents before", "After"], rows)] if rows else []
    yield Text(summary["signature"], "code")


def _plan_blocks(plan: Summary, verb: str) -> Iterator[Block]:
    yield Text(
        f"{plan['label']} {verb} from {percent(plan['share_before'])} to {percent(plan['share_after'])} of the labelled "
        f"{plan['by']}, and the corpus from {plan['size_before']:,} to {plan['size_after']:,} {plan['by']}.",
        "finding",
    )
    rows = [
        [(row["value"] or "(none)") if plan["within"] else "all", *map(percent, row["keep_rates"])]
        for row in plan["strata"][: 3 * ROWS]
    ]
    yield Table(["Keep rates", f"Not {plan['label']}", plan["label"], "Unclear"], rows)


def verdict_blocks(summary: Summary) -> Iterator[Block]:
    shares = [f"{label} {row['documents']:,}" for label, row in summary["labels"].items()]
    share = (
        f" {summary['expect']} has {percent(summary['share'])} of the labelled ones."
        if summary["share"] is not None
        else ""
    )
    yield Text(" ".join([f"{_VERDICTS[summary['exit_code']]}.", *summary["reasons"]]), "finding")
    yield Text(f"Documents: {', '.join(shares)}; {summary['mixed']['documents']:,} mix spellings.{share}")
    for offender in summary["offenders"]:
        what = offender["label"] + ", mixed" * offender["mixed"]
        yield Text(f"{wording.place(offender)}: {what}: {', '.join(offender['words']) or 'by its phrasing'}")
