"""`filter` beside datatrove and beside a plain copy, and the start-up of `check`: python benchmarks/curate.py"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import peers
from harness import SCRATCH, best, corpus, data_folder, process_seconds, table, timed

EVERYTHING = ["AmE", "BrE", "unclear"]


def ours(folder: str, keep: list[str], scores: str | None) -> int:
    import audit

    with tempfile.TemporaryDirectory() as out:
        return audit.filter(folder, out, keep=keep, scores=scores, workers=1).summary["kept"]


def datatrove(folder: str) -> None:
    from datatrove.pipeline.filters import LambdaFilter
    from datatrove.pipeline.writers import JsonlWriter, ParquetWriter

    find, votes = peers.word_finder(), peers.forms()
    with tempfile.TemporaryDirectory() as out:
        writer = (ParquetWriter if "parquet" in folder else JsonlWriter)(out)
        peers.run_datatrove(
            folder, LambdaFilter(lambda document: sum(map(votes.get, find(document.text))) < 0), writer
        )


def copy(folder: str) -> None:
    """Through the same codecs, at the same settings."""
    import pyarrow.parquet as pq
    from isal import igzip

    with tempfile.TemporaryDirectory() as out:
        for path in Path(folder).iterdir():
            if path.suffix == ".parquet":
                pq.write_table(pq.ParquetFile(path).read(use_threads=False), Path(out, path.name))
                continue
            with igzip.open(path) as source, igzip.open(Path(out, path.name), "wb") as target:
                shutil.copyfileobj(source, target, 4 << 20)


def filtering() -> None:
    import audit

    rows, warm = [], data_folder() / "web/c4"
    for suffix in ("jsonl.gz", "parquet"):
        folder, megabytes = corpus(suffix, 1)
        audit.score(folder, scores := SCRATCH / f"scores-{suffix}")
        found = best(
            2,
            ours=partial(timed, ours, [warm, ["BrE"], None], [folder, ["BrE"], None]),
            peer=partial(timed, datatrove, [data_folder() / "web/dolma"], [folder]),
            saved=partial(timed, ours, *[[folder, EVERYTHING, scores]] * 2),
            copy=partial(timed, copy, [folder], [folder]),
        )
        rate = {name: megabytes / timing.seconds for name, timing in found.items()}
        saved = [rate["saved"], rate["copy"], f"{rate['saved'] / rate['copy']:.0%}"]
        rows.append([suffix, rate["ours"], rate["peer"], rate["ours"] / rate["peer"], *saved])
    table(
        ["MB/s", "filter --keep BrE", "datatrove", "Ratio", "Keep all, saved scores", "Copy", "Of copying"],
        rows,
    )


def start_up() -> None:
    check = [sys.executable, "-m", "audit", "check", "../examples/corpus/british.jsonl", "--expect", "BrE"]
    imports = [sys.executable, "-c", "import numba, polars, pyarrow"]
    found = best(10, check=partial(process_seconds, check, 2), imports=partial(process_seconds, imports, 2))
    seconds = [timing.seconds for timing in found.values()]
    table(["check, s", "Importing Numba, Polars and pyarrow", "Ratio"], [[*seconds, seconds[0] / seconds[1]]])


if __name__ == "__main__":
    for part in sys.argv[1:] or ["filtering", "start_up"]:
        globals()[part]()
