"""What the benchmarks share: real text on disk, and timing a contender in a process of its own."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

TEXT_FILES = ["english/us_news", "english/uk_speeches", "web/wikipedia_2015"]
SCRATCH = Path(
    os.environ.get("DIALECT_AUDIT_SCRATCH", Path(tempfile.gettempdir(), "dialect-audit-benchmarks"))
)


def data_folder() -> Path:
    if not (folder := os.environ.get("DIALECT_AUDIT_DATA")):
        sys.exit("Set DIALECT_AUDIT_DATA to the folder of public data (see docs/benchmarks.md).")
    return Path(folder)


def real_rows(names: Sequence[str] = TEXT_FILES) -> list[dict[str, str]]:
    rows = []
    for name in names:
        with gzip.open(data_folder() / f"{name}.jsonl.gz") as lines:
            rows += [{"text": row["text"], "url": row.get("url", "")} for row in map(json.loads, lines)]
    return rows


def write_shard(path: Path, rows: list[dict[str, Any]]) -> None:
    """Save rows with each format's usual library and settings."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from audit.corpus.streams import zstd

    if path.suffix == ".parquet":
        codec = "zstd" if ".zstd" in path.suffixes else "snappy"
        pq.write_table(
            pa.Table.from_pylist(rows), path, row_group_size=max(len(rows) // 5, 1000), compression=codec
        )
        return
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    path.write_bytes(
        {".gz": lambda data: gzip.compress(data, 6), ".zst": zstd.compress}.get(path.suffix, bytes)(lines)
    )


def corpus(suffix: str, copies: int) -> tuple[Path, float]:
    """A folder of copies of about 170 MB of real text in four shards, and its megabytes of text."""
    first, folder = SCRATCH / f"{suffix}-original", SCRATCH / f"{suffix}-{copies}"
    if not (first / "size").exists():
        first.mkdir(parents=True, exist_ok=True)
        rows = real_rows()
        for shard in range(4):
            write_shard(first / f"{shard}.{suffix}", rows[shard::4])
        (first / "size").write_text(str(sum(len(row["text"].encode()) for row in rows)))
    folder.mkdir(exist_ok=True)
    for copy in range(copies):
        for shard in first.glob(f"*.{suffix}"):
            if not (link := folder / f"{copy}-{shard.name}").exists():
                link.hardlink_to(shard)
    return folder, copies * int((first / "size").read_text()) / 1e6


class Timing(NamedTuple):
    seconds: float  # of the job, in a process that has already done it once on a small input
    peak_mb: float
    value: Any


def _pin(cores: int) -> Callable[[], None]:
    return lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def timed(
    job: Callable[..., Any], warm: Sequence[Any], real: Sequence[Any], cores: int = 1, env: Any = None
) -> Timing:
    """Time job(*real) after job(*warm), in a new process pinned to `cores`."""
    module = Path(sys.modules[job.__module__].__file__).stem
    code = f"import harness, {module}; harness.report({module}.{job.__name__})"
    done = subprocess.run(
        [sys.executable, "-c", code, json.dumps([warm, real], default=str)],
        cwd=Path(__file__).parent,
        preexec_fn=_pin(cores),
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Timing(*json.loads(done.stdout.splitlines()[-1]))


def report(job: Callable[..., Any]) -> None:
    warm, real = json.loads(sys.argv[1])
    if warm:
        job(*warm)
    start = time.perf_counter()
    value = job(*real)
    if callable(value):  # the job has set itself up, and this is the part to time
        start = time.perf_counter()
        value = value()
    seconds = time.perf_counter() - start
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    print(json.dumps([seconds, peak, value]))


def best(rounds: int, **contenders: Callable[[], Timing]) -> dict[str, Timing]:
    """Each contender's fastest of several rounds. They take turns, so that a slow spell hits them alike."""
    results = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds)]
    return {
        name: min((result[name] for result in results), key=lambda timing: timing.seconds)
        for name in contenders
    }


def process_seconds(command: Sequence[Any], cores: int = 1, codes: Sequence[int] = (0,)) -> Timing:
    """A whole process, start-up included."""
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), preexec_fn=_pin(cores), capture_output=True, cwd=Path(__file__).parent
    )
    if done.returncode not in codes:
        sys.exit(done.stderr.decode())
    return Timing(time.perf_counter() - start, 0, None)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print()
    for row in [header, ["---"] * len(header), *rows]:
        cells = (
            f"{cell:,.{0 if cell >= 100 else 1 if cell >= 10 else 2}f}" if isinstance(cell, float) else cell
            for cell in row
        )
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
