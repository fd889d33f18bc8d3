"""Identifiers, augmentation and the semantic error rate."""

from collections.abc import Iterator, Mapping
from typing import Any

from audit.reporting import charts, wording
from audit.reporting.blocks import Block, Chart, Charts, Table, Text
from audit.reporting.model_sections import with_spread
from audit.reporting.wording import change, counted, percent

Summary = Mapping[str, Any]


def identifier_blocks(summary: Summary) -> Iterator[Block]:
    (found,) = summary["rows"]
    yield Text(
        f"{percent(found['accuracy'])} balanced accuracy on {counted(found['held_out'], 'held-out text')}, "
        f"with a calibration error of {found['calibration_error']:.3f}.",
        "finding",
    )
    yield Table(
        ["Label", "Texts", "Recall"],
        [[name, count, percent(found["recall"][name])] for name, count in summary["labels"].items()],
    )
    yield Text(f"{wording.accounting(summary)} {summary['unlabelled']:,} had no label.")
    yield Text(summary["signature"], "code")


def augment_blocks(summary: Summary) -> Iterator[Block]:
    yield Text(
        f"{counted(summary['rows'][-1]['generated'], 'utterance')} generated for a dialect cohort of "
        f"{summary['dialect']:,} in {summary['training']:,}.",
        "finding",
    )
    rows = [
        [
            row["method"],
            row["generated"],
            percent(row["of_training"]),
            row["unique"],
            row["novel"],
            percent(row["novel_share"]),
            row["novel_unique"],
            percent(row["novel_unique_share"]),
        ]
        for row in summary["rows"]
    ]
    yield Table(
        ["Method", "Generated", "Of training", "Unique", "Novel", "Share", "Novel and unique", "Share"], rows
    )
    yield Text("The utterances are model-made. Novel ones are not in the training data.", "note")
    yield Text(summary["signature"], "code")


def semer_blocks(summary: Summary) -> Iterator[Block]:
    cells = {(row["cohort"], row["domain"], row["system"]): row for row in summary["rows"]}
    systems, cohorts = list(summary["disparity"]), list(dict.fromkeys(cohort for cohort, *_ in cells))

    def figure(row: Summary) -> str:
        return with_spread(row, "semer", 3) + ("" if row["change"] is None else f" ({change(row['change'])})")

    for system in systems[1:]:
        parts = [
            f"{change(cells[cohort, 'overall', system]['change'])} on {cohort}"
            for cohort in reversed(cohorts)
        ]
        yield Text(f"SemER of {system} against {systems[0]}: {', '.join(parts)}.", "finding")
    rows = [
        [
            system,
            *(figure(cells[cohort, "overall", system]) for cohort in cohorts),
            *map(change, summary["disparity"][system].values()),
        ]
        for system in systems
    ]
    sizes = [f"{cohort} ({cells[cohort, 'overall', systems[0]]['utterances']:,})" for cohort in cohorts]
    yield Table(["SemER", *sizes, "Disparity", "By domain"], rows)
    yield Text(
        "Lower is better. ± is the standard deviation over seeds. Disparity is dialect against standard.",
        "note",
    )
    series = {
        system: [100 * cells[cohort, "overall", system]["semer"] for cohort in cohorts] for system in systems
    }
    yield Charts(
        [
            Chart(
                "SemER by cohort",
                lambda axes: charts.grouped_bars(axes, cohorts, series, "Errors in 100 slots"),
            )
        ]
    )
    rows = [
        [cohort, domain, row["utterances"], *(figure(cells[cohort, domain, name]) for name in systems)]
        for (cohort, domain, system), row in cells.items()
        if system == systems[0] and domain != "overall"
    ]
    yield Table(["Cohort", "Domain", "Utterances", *systems], rows, labels=2)
    yield Text(summary["signature"], "code")
