"""Every input shape and every entry point: python benchmarks/matrix.py shapes|formats|commands|memory|small|growth"""

import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import SCRATCH, best, process_seconds, table, timed
from scan import our_read
from shapes import SHAPES, shaped

MB = 100
ROOT = Path(__file__).parent.parent
GERMAN, IDENTIFIER = (
    ROOT / "examples/german",
    SCRATCH / "identify/standard",
)  # benchmarks/identify.py trains it

CORPUS_COMMANDS = {
    "scan": lambda audit, source, output: audit.scan(source, output),
    "scan --by host": lambda audit, source, output: audit.scan(source, output, by="host"),
    "scan --tokenizer": lambda audit, source, output: audit.scan(source, output, tokenizers="cl100k_base"),
    "score": lambda audit, source, output: audit.score(source, output),
    "check": lambda audit, source, _: audit.check(source, expect="AmE"),
    "filter": lambda audit, source, output: audit.filter(source, output, keep="BrE"),
    "rebalance": lambda audit, source, output: audit.rebalance(source, output, bre_share=0.3),
    "identify predict": lambda audit, source, output: audit.identify_predict(IDENTIFIER, source, output),
    "similarity": lambda audit, source, _: audit.similarity(source, [ROOT / "examples/corpus"], splits=10),
    "reference build": lambda audit, source, output: audit.reference_build(
        source, output, split_by="spelling"
    ),
}


def run(command: str, folder: str) -> None:
    import audit

    with tempfile.TemporaryDirectory() as scratch:
        CORPUS_COMMANDS[command](audit, Path(folder), Path(scratch, "run"))


def _timing(command: str, shape: str, suffix: str, size: int = MB, copies: int = 1, rounds: int = 1):
    warm, (folder, megabytes) = (
        shaped(
            "hosts" if "host" in command else "articles",
            suffix,
            MB if command in ("rebalance", "reference build") else 1,
        )[0],
        shaped(shape, suffix, size, copies),
    )
    return best(rounds, job=partial(timed, run, [command, warm], [command, folder]))["job"], megabytes


def _rate(*arguments, **options) -> float:
    timing, megabytes = _timing(*arguments, **options)
    return megabytes / timing.seconds


def shapes() -> None:
    suffixes = ("jsonl.gz", "parquet")
    rates = {
        shape: [
            _rate(
                "scan --by host" if shape == "hosts" else "scan",
                shape,
                suffix,
                copies=1 if shape in ("tiny files", "one file", "hosts") else 3,
                rounds=2,
            )
            for suffix in suffixes
        ]
        for shape in SHAPES
    }
    rows = [
        [
            shape,
            *(
                cell
                for rate, usual in zip(own, rates["articles"], strict=True)
                for cell in (rate, f"{rate / usual:.0%}")
            ),
        ]
        for shape, own in rates.items()
    ]
    table(["scan, MB/s", *(title for suffix in suffixes for title in (suffix, "Of articles"))], rows)


def formats() -> None:
    rows = []
    for suffix in ("txt", "csv", "tsv", "wet", "arrow", "jsonl.bz2", "jsonl.xz"):
        size, copies = (20, 1) if "." in suffix else (MB, 3)
        folder, megabytes = shaped("articles", suffix, size, copies)
        rows.append(
            [
                suffix,
                _rate("scan", "articles", suffix, size, copies),
                megabytes / timed(our_read, [folder], [folder]).seconds,
            ]
        )
    table(["MB/s", "scan", "Reading alone"], rows)


def commands() -> None:
    some = ["articles", "sentences", "books", "html", "foreign"]
    rows = []
    for command in list(CORPUS_COMMANDS)[2:]:
        needs_both = command in ("rebalance", "reference build")
        rows.append(
            [
                command,
                *(
                    "" if needs_both and shape == "foreign" else _rate(command, shape, "parquet")
                    for shape in some
                ),
            ]
        )
    table(["Parquet, MB/s", *some], rows)


def in_memory(kind: str, folder: str):
    import datasets
    import polars as pl

    import audit

    frame = pl.read_parquet(f"{folder}/*.parquet").select("text")
    make = {
        "Polars frame": lambda: frame,
        "Arrow table": lambda: frame.to_arrow(),
        "datasets object": lambda: datasets.Dataset.from_polars(frame),
        "List of strings": lambda: frame["text"].to_list(),
        "Iterator of strings": lambda: iter(frame["text"].to_list()),
    }[kind]
    audit.scan(frame.head(50))
    source = make()
    return lambda: audit.scan(source).summary["documents"]


def in_a_loop(name: str) -> float:
    import audit

    text, scorer = "My favourite colour is the grey of the harbour in winter.", audit.ScoreBatch()
    call = {
        "scan([text])": lambda: audit.scan([text]),
        "score(text=text)": lambda: audit.score(text=text),
        "ScoreBatch()": lambda: scorer({"text": [text]}),
        "identify_predict(model, [text])": lambda: audit.identify_predict(IDENTIFIER, [text]).scores,
        "normalize_apply(model, text=text)": lambda: audit.normalize_apply(
            SCRATCH / "normalize/archimob1a/default", text="das isch nöd eifach"
        ),
    }[name]
    call()
    start = time.perf_counter()
    for _ in range(200):
        call()
    return (time.perf_counter() - start) / 200 * 1000


def memory() -> None:
    kinds, inputs = (
        ["Polars frame", "Arrow table", "datasets object", "List of strings", "Iterator of strings"],
        ["articles", "sentences"],
    )
    rows = [
        [
            kind,
            *(MB / timed(in_memory, [], [kind, shaped(shape, "parquet", MB)[0]]).seconds for shape in inputs),
        ]
        for kind in kinds
    ]
    table(["scan, MB/s", *inputs], rows)
    calls = [
        "scan([text])",
        "score(text=text)",
        "ScoreBatch()",
        "identify_predict(model, [text])",
        "normalize_apply(model, text=text)",
    ]
    table(
        ["One sentence in a loop", "ms a call"],
        [[name, timed(in_a_loop, [], [name]).value] for name in calls],
    )


def small() -> None:
    """Whole processes on the example files."""
    corpus, out = ROOT / "examples/corpus", SCRATCH / "small"
    lines = [
        "--version",
        f"scan {corpus} -o {out}/scan",
        f"status {out}/scan",
        f"merge {out}/scan -o {out}/merged",
        f"report {out}/scan -o {out}/report.html",
        f"score {corpus} -o {out}/scores",
        f"check {corpus}/british.jsonl --expect BrE",
        f"filter {corpus} --keep BrE -o {out}/kept",
        f"rebalance {corpus} --bre-share 0.5 --by documents -o {out}/balanced",
        f"reference build {corpus} --split-by spelling --min-count 1 -o {out}/reference",
        "fertility cl100k_base",
        f"gap {ROOT}/examples/transcripts.csv --task asr",
        f"similarity {corpus}/american.jsonl {corpus}/british.jsonl",
        f"identify train {GERMAN}/labelled.tsv -o {out}/identifier",
        f"identify predict {out}/identifier {GERMAN}/labelled.tsv",
        f"augment {GERMAN}/utterances.jsonl --standard de --rounds 0 -o {out}/more",
        f"nlu evaluate {GERMAN}/utterances.jsonl --predictions {GERMAN}/predictions.jsonl",
        f"normalize apply {ROOT}/tests/saved/normalizer-1.bin --text Gaarte",
        f"run {ROOT}/jobs/debias.toml --dry-run",
    ]
    rounds = []
    for _ in range(3):
        shutil.rmtree(out, ignore_errors=True)
        rounds.append(
            [process_seconds([sys.executable, "-m", "audit", *line.split()], 2).seconds for line in lines]
        )
    names = [
        " ".join(word for word in line.split()[:2] if "/" not in word and "_" not in word) for line in lines
    ]
    table(["Command", "Seconds"], zip(names, map(min, zip(*rounds, strict=True)), strict=True))


def growth() -> None:
    rows = []
    for command in (
        "scan",
        "scan --tokenizer",
        "score",
        "filter",
        "rebalance",
        "identify predict",
        "similarity",
    ):
        few, many = (_timing(command, "sentences", "parquet", copies=copies)[0] for copies in (1, 10))
        rows.append([command, many.seconds / few.seconds, few.peak_mb, many.peak_mb])
    table(["From 100 MB to 1 GB of sentences", "Time, x", "Peak MB before", "After"], rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["shapes", "formats", "commands", "memory", "small", "growth"]:
        globals()[name]()
