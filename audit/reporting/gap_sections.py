"""Gaps, their correlates, similarity, vowels and learning curves."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from audit.gaps.metrics import ERROR_RATES
from audit.reporting.blocks import Block, Chart, Charts, Heading, Table, Text
from audit.reporting.charts import AMERICAN, GREY, SERIES
from audit.reporting.wording import NONE, number, p_value

Row = Mapping[str, Any]

METRICS = {
    "bleu": "BLEU",
    "chrf_pp": "chrF++",
    "chrf": "chrF",
    "bertscore": "BERTScore",
    "wer": "WER",
    "cer": "CER",
    "similarity": "Embedding similarity",
}
_MOST_CHARTS = 24


def _axis(metric: str) -> str:
    return (
        f"% more errors than the standard ({METRICS[metric]})"
        if metric in ERROR_RATES
        else f"% of the standard's {METRICS[metric]}"
    )


def _system(row: Row) -> str:
    return " ".join(filter(None, (row["system"], row["direction"])))


def _range(bounds: Sequence[float] | None) -> str:
    return NONE if bounds is None else f"{bounds[0]:.1f} to {bounds[1]:.1f}"


def gap_blocks(summary: Row) -> Iterator[Block]:
    rows, first = summary["rows"], summary["metrics"][0]
    systems = {
        name: [row for row in rows if _system(row) == name] for name in dict.fromkeys(map(_system, rows))
    }
    for name, own in list(systems.items())[:3]:
        if others := [row for row in own if row["variety"] != row["standard"]]:
            worst = (max if summary["task"] == "asr" else min)(others, key=lambda row: row[first])
            standard = next(row for row in own if row["variety"] == row["standard"])
            scores = f"{METRICS[first]} {worst[first]:.1f} on {worst['variety']}, against {standard[first]:.1f} on {standard['variety']}"
            yield Text(
                f"{name} falls to {scores}."
                if (worst[first] > standard[first]) == (summary["task"] == "asr")
                else f"{name} has {scores}.",
                "finding",
            )
    for metric in summary["metrics"]:
        cells = [
            [
                _system(row),
                row["variety"] + " (standard)" * (row["variety"] == row["standard"]),
                number(row[metric]),
                _range(row[f"{metric}_interval"]),
                number(row[f"{metric}_relative"], 1),
                _range(row[f"{metric}_relative_interval"]),
                p_value(row[f"{metric}_p"]) + " paired" * bool(row["paired"] and row[f"{metric}_p"]),
            ]
            for row in rows
        ]
        relative = "% more errors" if metric in ERROR_RATES else "% of standard"
        yield Table(
            ["System", "Variety", METRICS[metric], "95% interval", relative, "95% interval", "p"], cells, 2
        )
    yield Charts([Chart(name, partial(_bars, own, first)) for name, own in systems.items()][:_MOST_CHARTS])
    if found := summary["correlates"]:
        yield Heading(f"Correlates of the gap in {METRICS[first]}", 3)
        cells = [
            [
                _system(row),
                row["factor"],
                number(row["r"], 2, True),
                p_value(row["p"]),
                row["n"],
                len(row["missing"]),
            ]
            for row in found
        ]
        yield Table(["System", "Factor", "r", "p", "Varieties", "Left out"], cells, 2)
        plots = [
            Chart(f"{_system(row)}: r = {row['r']:+.2f}", partial(_scatter, row, first))
            for row in found
            if row["r"] is not None
        ]
        yield Charts(plots[:_MOST_CHARTS])
    yield from (Text(f"{name}: {signature}", "code") for name, signature in summary["signatures"].items())
    yield Text(summary["signature"], "code")


def _bars(rows: list[Row], metric: str, axes: Any) -> None:
    known = sorted(
        (row for row in rows if row[f"{metric}_relative"] is not None),
        key=lambda row: row[f"{metric}_relative"],
    )
    axes.barh(
        [row["variety"] for row in known],
        [row[f"{metric}_relative"] for row in known],
        color=AMERICAN,
        alpha=0.7,
    )
    for place, row in enumerate(known):
        if bounds := row[f"{metric}_relative_interval"]:
            axes.plot(bounds, [place] * 2, color="black", linewidth=1)
    axes.set_xlabel(_axis(metric))


def _scatter(row: Row, metric: str, axes: Any) -> None:
    for variety, point in row["points"].items():
        axes.plot(*point, "o", color=AMERICAN, markersize=4)
        axes.annotate(variety, point, (4, 2), textcoords="offset points", fontsize=7, color=GREY)
    axes.set_xlabel(row["factor"].replace("_", " "))
    axes.set_ylabel(_axis(metric), fontsize=7)


def similarity_blocks(summary: Row) -> Iterator[Block]:
    first = summary["rows"][0]
    cells = [
        [
            row["variety"],
            *(
                [NONE] * 2
                if row is first
                else (number(row[key], 3) for key in ("similarity", "similarity_sd"))
            ),
            number(row["homogeneity"], 3),
            row["documents"],
        ]
        for row in summary["rows"]
    ]
    yield Table(["Corpus", f"Similarity to {first['variety']}", "SD", "Homogeneity", "Documents"], cells)
    yield Text(summary["signature"], "code")


def vowel_blocks(summary: Row) -> Iterator[Block]:
    distances = {(row["variety"], row["other"]): row["distance"] for row in summary["rows"]}
    names = list(dict.fromkeys(variety for variety, _ in distances))
    yield Table(
        ["Mean vowel distance, Hz", *names],
        [[one, *(number(distances.get((one, other)), 0) for other in names)] for one in names],
    )
    yield Charts([Chart("Mean vowel positions", partial(_vowel_chart, summary["positions"], names))])
    if summary["left_out"]:
        yield Text(f"{summary['left_out']:,} vowels lack a formant and are left out.", "note")
    yield Text(summary["signature"], "code")


def _vowel_chart(positions: list[Row], names: list[str], axes: Any) -> None:
    frame = pl.DataFrame(positions)
    for index, name in enumerate(names):
        own = frame.filter(variety=name)
        axes.plot(
            own["backness"], own["height"], "o", markersize=3, color=SERIES[index % len(SERIES)], label=name
        )
    for vowel, *point in (
        frame.group_by("vowel", maintain_order=True).agg(pl.mean("backness", "height")).rows()
    ):
        axes.annotate(vowel, point, ha="center", va="center", fontsize=8)
    axes.set(xlabel="F2 − F1, Hz", ylabel="F1, Hz", xinverted=True, yinverted=True)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=7, borderpad=0, handletextpad=0)


def curve_blocks(summary: Row) -> Iterator[Block]:
    rows, metrics = pl.DataFrame(summary["rows"], infer_schema_length=None), summary["metrics"]
    figures = [name + ending for name in metrics for ending in ("", "_relative")]
    spread = pl.col(figures).cast(pl.Float64)
    points = rows.group_by("variety", "mix", "size", maintain_order=True).agg(
        spread.mean(), spread.std().name.suffix("_sd"), runs=pl.len()
    )
    cells = [
        [
            row["variety"],
            row["mix"] or NONE,
            row["size"],
            row["runs"],
            *(f"{number(row[name], 1)} ± {number(row[f'{name}_sd'], 1)}" for name in figures),
        ]
        for row in points.sort("variety", maintain_order=True).iter_rows(named=True)
    ]
    relative = "% more errors" if summary["task"] == "asr" else f"% of {summary['standard']}"
    yield Table(
        [
            "Tested on",
            "Trained on",
            "Size",
            "Runs",
            *(title for name in metrics for title in (METRICS[name], relative)),
        ],
        cells,
        2,
    )
    gaps = points.filter(pl.col("variety") != summary["standard"])
    plots = [Chart(METRICS[name], partial(_curves, points, name, METRICS[name])) for name in metrics]
    yield Charts(
        plots
        + [
            Chart(f"The gap in {METRICS[name]}", partial(_curves, gaps, f"{name}_relative", _axis(name)))
            for name in metrics
        ]
    )
    yield Text("Mean ± standard deviation over subsets and seeds. Size 0 is the model as it came.", "note")
    yield Text(summary["signature"], "code")


def _curves(points: pl.DataFrame, figure: str, label: str, axes: Any) -> None:
    lines = points.drop_nulls("mix").select("variety", "mix").unique(maintain_order=True).rows()
    for index, (variety, mix) in enumerate(lines):
        line = points.filter(pl.col("variety") == variety, pl.col("mix").fill_null(mix) == mix).drop_nulls(
            figure
        )
        style = {"color": SERIES[index % len(SERIES)], "marker": "o", "markersize": 3, "capsize": 2}
        axes.errorbar(
            line["size"],
            line[figure],
            line[f"{figure}_sd"].fill_null(0),
            label=f"{variety}, trained on {mix}",
            **style,
        )
    axes.set_xlabel("training examples")
    axes.set_ylabel(label, fontsize=8)
    if lines:
        axes.legend(fontsize=7)
