"""The scan beside datatrove, Hyperscan and the cost of reading: python benchmarks/scan.py [COPIES]"""

import sys
import time
from functools import partial

import peers
from harness import Timing, best, corpus, process_seconds, real_rows, table, timed


def ours(folder: str, workers: int = 1) -> int:
    import audit

    result = audit.scan(folder, workers=workers)
    assert result.complete
    return result.summary["documents"]


def our_read(folder: str) -> int:
    from audit.corpus.batch import Fields
    from audit.corpus.reader import read_unit
    from audit.corpus.sources import SourceOptions, resolve
    from audit.corpus.units import split

    return sum(
        len(batch)
        for unit in split(resolve(folder, SourceOptions()).files)
        for batch in read_unit(unit, Fields())
    )


def whole_jobs(copies: int) -> None:
    rates, processes = [], []
    for suffix in ("jsonl.gz", "parquet", "jsonl.zst", "zstd.parquet", "jsonl"):
        (small, _), (folder, megabytes) = corpus(suffix, 1), corpus(suffix, copies)
        found = best(
            3,
            ours=partial(timed, ours, [small], [folder]),
            two=partial(timed, ours, [small, 2], [folder, 2], cores=2),
            arrow=partial(timed, peers.arrow_read, [small], [folder]),
            read=partial(timed, our_read, [small], [folder]),
        )
        found["peer"] = timed(peers.datatrove_scan, [small], [folder])
        rate = {name: megabytes / timing.seconds for name, timing in found.items()}
        of_reading = f"{rate['ours'] / max(rate['arrow'], rate['read']):.0%}"
        ratios = [rate["ours"] / rate["peer"], of_reading, rate["two"] / rate["ours"]]
        rates.append([suffix, rate["ours"], rate["peer"], rate["arrow"], rate["read"], *ratios])
        if suffix in ("jsonl.gz", "parquet"):
            command = best(3, ours=partial(process_seconds, [sys.executable, "-m", "audit", "scan", folder]))[
                "ours"
            ]
            peer = process_seconds(
                [sys.executable, "-c", f"import peers; peers.datatrove_scan({str(folder)!r})"]
            )
            processes.append([suffix, command.seconds, peer.seconds, peer.seconds / command.seconds])
    print(f"{megabytes:,.0f} MB of text, in MB/s on one core")
    table(
        [
            "Input",
            "scan",
            "datatrove",
            "isal + Arrow",
            "Our reader",
            "x datatrove",
            "Of reading",
            "x on 2 cores",
        ],
        rates,
    )
    table(["Whole process, seconds", "scan", "datatrove", "x datatrove"], processes)


def matcher() -> None:
    import pyarrow as pa

    import audit
    from audit.simd import buffers

    texts = [row["text"] for row in real_rows()]
    blocks = [buffers(pa.array(texts[at : at + 500])) for at in range(0, len(texts), 500)]
    raw, find, hits = [data.tobytes() for data, _ in blocks], audit.load_lexicon().matcher.find, []

    def clock(work) -> Timing:
        start = time.perf_counter()
        work()
        return Timing(time.perf_counter() - start, 0, None)

    def hyperscan(database) -> None:
        for data in raw:
            database.scan(data, lambda form, *_: hits.append(form))

    literals, expressions = peers.hyperscan_counter()
    found = best(
        3,
        ours=partial(clock, lambda: [len(find(*block)) for block in blocks]),
        literals=partial(clock, partial(hyperscan, literals)),
        expressions=partial(clock, partial(hyperscan, expressions)),
    )
    rate, *others = (sum(map(len, raw)) / 1e6 / timing.seconds for timing in found.values())
    table(
        ["Matcher", "Hyperscan, literals", "Hyperscan, \\b", "x Hyperscan"],
        [[rate, *others, rate / max(others)]],
    )


def memory() -> None:
    rows = []
    for suffix in ("jsonl.gz", "parquet"):
        sizes = [corpus(suffix, copies) for copies in (3, 30)]
        rows.append([suffix, *(timed(ours, [], [folder, 2], cores=2).peak_mb for folder, _ in sizes)])
    table(["Peak MB, two workers", *(f"{megabytes:,.0f} MB" for _, megabytes in sizes)], rows)


if __name__ == "__main__":
    whole_jobs(int(sys.argv[1]) if len(sys.argv) > 1 else 6)
    matcher()
    memory()
