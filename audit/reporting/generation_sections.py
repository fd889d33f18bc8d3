"""The generation study's tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from audit.reporting.blocks import Block, Heading, Share, Table, Text
from audit.reporting.wording import NONE, counted, interval, number, p_value, percent

Row = Mapping[str, Any]

_METHODS = {
    "dialign": "American answers by DiAlign, as in the paper",
    "p_ame": "By the calibrated probability",
    "label": "By the calibrated label, which needs clear evidence",
}
_KEYS = ("model", "set", "condition")


def _finding(rows: list[Row], model: str) -> str:
    method = "p_ame" if any(row["p_ame"]["scored"] for row in rows) else "dialign"
    parts = []
    for condition in list(dict.fromkeys(row["condition"] for row in rows))[:2]:
        cells = [row[method] for row in rows if (row["model"], row["condition"]) == (model, condition)]
        scored = sum(cell["scored"] for cell in cells)
        american = sum(cell["scored"] * (cell["ame_share"] or 0) for cell in cells)
        parts.append(f"{percent(american / scored if scored else None)} when asked for {condition}")
    return f"The answers of {model} lean American in {' and '.join(parts)}."


def _effect(effect: Row | None) -> list[str]:
    if not effect or not effect["pairs"]:
        return [NONE, NONE]
    change, low, high = (number(100 * value, 0, True) for value in (effect["change"], *effect["interval"]))
    return [f"{change} ({low} to {high})", p_value(effect["p"])]


def study_blocks(summary: Row) -> Iterator[Block]:
    rows = summary["rows"]
    models = list(dict.fromkeys(row["model"] for row in rows))
    keys = _KEYS[len(models) == 1 :]
    names = [key.title() for key in keys]
    yield from (Text(_finding(rows, model), "finding") for model in models)
    if summary["missing"]:
        yield Text(
            f"Incomplete: {counted(len(summary['missing']), 'answer')} missing. Run it again to ask for them.",
            "warning",
        )
    for method, title in _METHODS.items():
        if any(row[method]["scored"] for row in rows):
            yield Heading(title, 3)
            cells = [
                [
                    *(row[key] for key in keys),
                    Share(found["ame_share"]),
                    interval(found["interval"]),
                    number(found["ame_confidence"]),
                    found["scored"],
                    found["no_evidence"],
                    *_effect(found.get("effect")),
                ]
                for row, found in ((row, row[method]) for row in rows)
            ]
            header = ["AmE", "95% interval", "Confidence", "Scored", "No evidence", "Change, points", "p"]
            yield Table([*names, *header], cells, len(keys))
    yield Text(
        "Confidence is the mean over American answers. Change is paired, against the first condition.", "note"
    )
    yield Heading(f"Length against the {summary['words']} words asked for, and answers not scored", 3)
    cells = [
        [
            *(row[key] for key in keys),
            f"{number((length := row['length'])['mean'], 1)} [{number(length['sd'], 1)}]",
            f"{number(length['min'], 0)}–{number(length['max'], 0)}",
            *(row[state] for state in ("empty", "refused", "cut_off", "missing")),
        ]
        for row in rows
    ]
    yield Table([*names, "Words [SD]", "Range", "Empty", "Refused", "Cut off", "Missing"], cells, len(keys))
    for found in summary["survivors"]:
        forms = ", ".join(f"{form} {count}" for form, count in found["answers_with"].items()) or "none"
        yield Text(f"American forms that {found['model']} still wrote under “{found['condition']}”: {forms}")
    yield Text(summary["signature"], "code")
