"""Fertility and vocabulary extension, for the terminal and for reports."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from audit.lexicon.groups import CATEGORIES
from audit.reporting import charts
from audit.reporting.blocks import Block, Chart, Charts, Heading, Table, Text
from audit.reporting.wording import change, counted, number, p_value, percent

_CONTEXTS = {"spaced": "After a space, as in running text", "bare": "The bare word, as in the paper"}
_SIZES = ("1", "2", "3+")

Figures = Mapping[str, Mapping[str, Any]]


def fertility_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    yield from tokenizer_blocks(summary["tokenizers"])
    yield Text(summary["signature"], "code")


def finding(tokenizers: Figures) -> str:
    gaps = {name: found["spaced"]["orthographic"]["gap"] for name, found in tokenizers.items()}
    parts = [
        f"{percent(abs(gap))} {'fewer' if gap < 0 else 'more'} tokens with {name}"
        for name, gap in gaps.items()
        if gap is not None
    ]
    return (
        f"Against American spellings, British ones take {', '.join(parts)}."
        if parts
        else "No spelling pairs."
    )


def tokenizer_blocks(tokenizers: Figures) -> Iterator[Block]:
    yield Text(finding(tokenizers), "finding")
    for context, title in _CONTEXTS.items():
        yield Heading(f"Tokens per word: {title[0].lower()}{title[1:]}", 3)
        rows = [
            [
                name,
                category,
                number(row["ame"]),
                number(row["bre"]),
                change(row["gap"]),
                p_value(row["wilcoxon_p"]),
            ]
            + ["/".join(f"{row['granularity'][side][size]}" for size in _SIZES) for side in ("ame", "bre")]
            for name, found in tokenizers.items()
            for category in CATEGORIES
            if (row := found[context][category])["pairs"]
        ]
        yield Table(
            ["Tokenizer", "Category", "AmE", "BrE", "Gap", "p", "AmE in 1/2/3+", "BrE in 1/2/3+"], rows, 2
        )
    yield Charts(
        [Chart(f"{name}, after a space", partial(_granularity, found)) for name, found in tokenizers.items()]
    )
    if weighted := {name: row for name, found in tokenizers.items() if (row := found["spaced"]["weighted"])}:
        yield Heading("Weighted by the corpus: extra tokens per million words", 3)
        keys = ("extra_tokens_per_million_words", "paid_tokens_per_million_words")
        rows = [
            [name, change(row["gap"]), *(number(row[key], 0, True) for key in keys)]
            for name, row in weighted.items()
        ]
        yield Table(["Tokenizer", "Gap", "All British against all American", "As the corpus stands"], rows)
    yield Heading("Worst pairs", 3)
    for name, found in tokenizers.items():
        pairs = [
            f"{p['bre']} {p['bre_tokens']} ({p['ame']} {p['ame_tokens']})"
            for p in found["spaced"]["worst"][:6]
        ]
        yield Text(f"{name}: {', '.join(pairs) or 'none'}")


def _granularity(found: Mapping[str, Any], axes: Any) -> None:
    series = {
        variety: [
            sum(found["spaced"][name]["granularity"][side][size] for name in CATEGORIES) for size in _SIZES
        ]
        for side, variety in (("ame", "American"), ("bre", "British"))
    }
    charts.grouped_bars(axes, ["1 token", "2 tokens", "3 or more"], series, "forms")


def extension_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    removed = percent(summary["extra_cost_removed"])
    added = counted(summary["added"], "token")
    yield Text(
        f"Adding {added} to {summary['tokenizer']} removes {removed} of the extra cost of British forms.",
        "finding",
    )
    stages = [summary[stage]["spaced"] for stage in ("before", "after")]
    rows = [[f"Gap, {name}", *(change(stage[name]["gap"]) for stage in stages)] for name in CATEGORIES]
    if stages[0]["weighted"]:
        rows.append(["Gap, weighted", *(change(stage["weighted"]["gap"]) for stage in stages)])
        costs = (number(stage["weighted"]["extra_tokens_per_million_words"], 0, True) for stage in stages)
        rows.append(["Extra tokens per million words", *costs])
    yield Table(["After a space", "Before", "After"], rows)
    yield Text(
        f"Resize the model's embeddings to at least {summary['vocabulary_size']:,} rows. "
        "new_tokens.json has each new token's old pieces, to start its embedding from their mean."
    )
    yield Text(summary["signature"], "code")
