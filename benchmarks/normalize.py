"""The normalizer: python benchmarks/normalize.py train|quality|batching|encoders. `train` takes about 40 minutes."""

import sys
import time
from functools import partial

from harness import SCRATCH, best, data_folder, table, timed

FOLDER = SCRATCH / "normalize"
# Every arm on a corpus has the steps of the default's 20 epochs.
ARMS = {
    "archimob1a": {
        "default": {"seeds": 3},
        "sentencepiece": {"tokenization": "sentencepiece"},
        "bpe": {"tokenization": "bpe"},
        "gru": {"encoder": "gru"},
        "sentence": {"unit": "sentence", "batch_size": 16},
    },
    "gos1a": {"default": {"seeds": 3}},
}


def _file(corpus: str, name: str):
    return data_folder() / "normalize" / corpus / name


def train(*only: str) -> None:
    """`only` takes CORPUS/ARM, to share the work between processes."""
    import audit

    for corpus, arms in ARMS.items():
        for name, settings in arms.items():
            if not only or f"{corpus}/{name}" in only:
                files = _file(corpus, "train.norm.gz"), FOLDER / corpus / name
                steps = {"archimob1a": 3180, "gos1a": 3620}[corpus]
                print(
                    audit.normalize_train(
                        *files, dev=_file(corpus, "dev.norm"), steps=steps, **settings
                    ).table,
                    flush=True,
                )


def quality() -> None:
    import audit
    from audit.reporting import normalizer_sections, terminal

    for corpus, arms in ARMS.items():
        found = audit.normalize_evaluate(
            _file(corpus, "test.norm"), models=[FOLDER / corpus / name for name in arms]
        )
        terminal.show(normalizer_sections.evaluation_blocks(found.summary))


def epoch(encoder: str, unit: str):
    import tempfile

    import audit

    with tempfile.TemporaryDirectory() as scratch:
        found = audit.normalize_train(
            _file("archimob1a", "train.norm.gz"), scratch, encoder=encoder, unit=unit, epochs=1
        )
    return found.summary["rows"][0]["seconds"]


def encoding(encoder: str, length: int):
    import torch

    from audit.normalizer.network import Network

    network, ids = (
        Network(156, encoder, 3 if encoder == "mingru" else 1, 128).eval(),
        torch.full((1, length), 5),
    )
    seconds = []
    with torch.inference_mode():
        for _ in range(60):
            start = time.perf_counter()
            network.encode(ids)
            seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds)


def applying(arm: str, batched: bool):
    """The test sentences, with the model loaded. Neither way decodes a word twice."""
    import audit
    from audit.normalizer.pairs import read_pairs
    from audit.normalizer.rewriter import load_rewriter

    model, texts = (
        FOLDER / "archimob1a" / arm,
        [pair.dialect for pair in read_pairs(_file("archimob1a", "test.norm"))],
    )
    audit.normalize_apply(model, ["chuchichäschtli ufmache"])

    def singly() -> int:
        rewriter = load_rewriter(model)
        return len([rewriter.rewrite([text]) for text in texts])

    return (lambda: len(audit.normalize_apply(model, texts).texts)) if batched else singly


def batching() -> None:
    rows = []
    for arm in ("default", "sentence"):
        found = best(
            3,
            **{
                name: partial(timed, applying, [], [arm, name == "batched"], cores=2)
                for name in ("batched", "single")
            },
        )
        rates = [timing.value / timing.seconds for timing in found.values()]
        rows.append([arm, *rates, rates[0] / rates[1]])
    table(["Sentences a second", "apply", "One at a time", "Ratio"], rows)


def encoders() -> None:
    jobs = [(f"An epoch by {unit}, s", epoch, unit) for unit in ("word", "sentence")]
    jobs += [(f"Encoding {length:,} tokens, ms", encoding, length) for length in (10, 100, 400, 1600)]
    found = [
        (title, *(timed(job, [], [name, size], cores=2).value for name in ("mingru", "gru")))
        for title, job, size in jobs
    ]
    table(
        ["", "Three minGRU layers", "One GRU layer", "minGRU's time"],
        [[*row, f"{row[1] / row[2]:.0%}"] for row in found],
    )


if __name__ == "__main__":
    {"train": train, "quality": quality, "batching": batching, "encoders": encoders}[sys.argv[1]](
        *sys.argv[2:]
    )
