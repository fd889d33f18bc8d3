"""The scorer's speed, accuracy and name masking: python benchmarks/score.py [speed] [accuracy] [names]"""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import best, corpus, data_folder, real_rows, table, timed

sys.path.insert(0, str(Path(__file__).parent.parent))


def ours(folder: str) -> int:
    import audit

    with tempfile.TemporaryDirectory() as out:
        return audit.score(folder, out, workers=1).summary["documents"]


def plain_python(step: int):
    """The tests' slow twin, with the built-in table's entries for these texts in a dict."""
    import numpy as np

    import audit
    from audit.dialign.formula import Formula, weigh
    from audit.dialign.reference import builtin_reference
    from audit.dialign.scorer import read
    from tests.dialign import twin

    texts, lexicon, ngrams = (
        [row["text"] for row in real_rows()[::step]],
        audit.load_lexicon(),
        builtin_reference().ngrams,
    )
    data = np.frombuffer("\n".join(texts).encode(), np.uint8)
    words = read(data, np.array([0, len(data)]), lexicon, "none").words
    known = {
        tuple(words.spell(at, level.n).split()): (2 ** float(ngrams.values[slot]), 1)
        for level in weigh(words, ngrams, Formula()).ngrams
        for at, slot in zip(level.at.tolist(), level.slots.tolist(), strict=True)
        if slot >= 0
    }
    variants = set(lexicon.forms)

    def work() -> float:
        for text in texts:
            twin.dialign(
                [word if word.islower() else None for word in re.findall("[A-Za-z]+", text)], known, variants
            )
        return len(data) / 1e6

    return work


def speed() -> None:
    (folder, megabytes), (large, more) = corpus("jsonl.gz", 1), corpus("jsonl.gz", 10)
    warm = data_folder() / "web/c4"
    found = best(2, ours=partial(timed, ours, [warm], [folder]), plain=partial(timed, plain_python, [], [20]))
    rate, slow = megabytes / found["ours"].seconds, found["plain"].value / found["plain"].seconds
    peaks = [found["ours"].peak_mb, timed(ours, [warm], [large]).peak_mb]
    header = ["score, MB/s", "Plain Python", "Ratio", f"Peak MB at {megabytes:,.0f} MB", f"At {more:,.0f} MB"]
    table(header, [[rate, slow, rate / slow, *peaks]])


def held_out():
    from audit.dialign import fitting

    return fitting.load(data_folder() / "english").filter(fold=fitting.TEST)


def accuracy() -> None:
    import abclf
    import polars as pl

    import audit
    from tests.dialign.swaps import swap_names

    rows, texts = [], held_out()
    for genre in ("articles", "passages", "summaries", "GOV.UK"):
        part = texts.filter(genre=genre)
        summary = audit.reference_evaluate(part).summary
        methods = summary["methods"]
        calls = pl.Series([abclf.get_variant(text) for text in part["text"]])
        peer = (
            part.select("label", right=calls == pl.col("label").str.head(1))
            .group_by("label")
            .mean()["right"]
            .mean()
        )
        shares = [*(methods[name]["balanced_accuracy"] for name in ("p_ame", "spelling", "dialign")), peer]
        shares += [methods["label"][key] for key in ("coverage", "when_decided")]
        error = summary["calibration"] and summary["calibration"]["expected_error"]
        rows.append(
            [genre, summary["texts"], *(f"{share:.1%}" for share in shares), f"{error:.3f}" if error else "–"]
        )
    table(
        [
            "Set",
            "Texts",
            "p_ame",
            "Spelling alone",
            "Plain DiAlign",
            "abclf",
            "Labelled",
            "Of those, right",
            "ECE",
        ],
        rows,
    )
    articles = texts.filter(genre="articles")["text"]
    labels = [
        audit.score(pl.Series(side)).scores["label"] for side in (articles, list(map(swap_names, articles)))
    ]
    print(f"Swapping names changes {(labels[0] != labels[1]).sum()} of {len(articles):,} article labels.")


def names() -> None:
    """The default mask against the NER model's, word by word."""
    import time

    import audit
    from audit.dialign.scorer import read
    from audit.dialign.text import NAME
    from audit.simd import buffers

    layout = buffers(held_out().filter(genre="passages")["text"].sample(200, seed=0).to_arrow())
    masks, rates = [], []
    for method in ("case", "model"):
        read(layout[0][: layout[1][1]], layout[1][:2], audit.load_lexicon(), method)
        start = time.perf_counter()
        masks.append(read(*layout, audit.load_lexicon(), method).words.kinds & NAME > 0)
        rates.append(len(layout[0]) / 1e6 / (time.perf_counter() - start))
    both = (masks[0] & masks[1]).sum()
    row = [len(masks[0]), f"{both / masks[1].sum():.1%}", f"{both / masks[0].sum():.1%}", rates[0] / rates[1]]
    table(
        ["Words", "Of the model's names, masked", "Of the masked, the model's names", "Times as fast"], [row]
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "accuracy", "names"]:
        globals()[part]()
