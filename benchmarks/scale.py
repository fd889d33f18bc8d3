"""Ray, the Hub and the driver beside the local scheduler: .ci/loopback-only python benchmarks/scale.py"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import corpus, table

ROOT = Path(__file__).parent.parent
SERVE = """
import sys
from pathlib import Path
from tests.servers.hub import Hub
with Hub() as hub:
    for folder in map(Path, sys.argv[1:]):
        hub.publish(f"bench/{folder.name}", {path.name: path.read_bytes() for path in folder.iterdir()})
    print(hub.url, flush=True)
    sys.stdin.read()
"""


def steady_rate(source, megabytes: float, **options) -> float:
    """MB/s from when the first unit is under way or done, so without listing files or starting workers."""
    import audit

    marks = []
    assert audit.scan(
        source, progress=lambda *mark: marks.append((time.perf_counter(), *mark[:2])), **options
    ).complete
    (start, before, total), end = next(mark for mark in marks if mark[1] > mark[2] / 8), marks[-1][0]
    return megabytes * (1 - before / total) / (end - start)


def schedulers() -> None:
    import ray

    corpora = {suffix: corpus(suffix, 24) for suffix in ("jsonl.gz", "parquet")}
    serve = [sys.executable, "-c", SERVE, *(folder for folder, _ in corpora.values())]
    rates: dict[tuple[str, str], float] = {}

    def measure(route: str, **options) -> None:
        for suffix, (folder, megabytes) in corpora.items():
            source = f"hf://datasets/bench/{folder.name}/*" if route == "hub" else folder
            rates[route, suffix] = max(
                rates.get((route, suffix), 0), steady_rate(source, megabytes, workers=2, **options)
            )

    with subprocess.Popen(
        serve, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        os.environ["HF_ENDPOINT"] = server.stdout.readline().strip()
        for route in ("local", "hub") * 3:
            measure(route)
    ray.init("local", num_cpus=2, include_dashboard=False, log_to_driver=False)
    for _ in range(3):
        measure("ray", ray="local")
    ray.shutdown()
    rows = [
        [suffix, local := rates["local", suffix]]
        + [
            cell
            for route in ("ray", "hub")
            for cell in (rates[route, suffix], f"{rates[route, suffix] / local:.0%}")
        ]
        for suffix in corpora
    ]
    table(["MB/s on two cores", "Local", "Ray", "Of local", "Hub on loopback", "Of local"], rows)


def driver(units: int = 50_000) -> None:
    """The main thread's CPU time, which is all that a driver does while workers work elsewhere."""
    import audit

    folder, _ = corpus("jsonl", 1)
    options = {
        "split_bytes": sum(path.stat().st_size for path in folder.iterdir()) // units,
        "by": "tld",
        "workers": 1,
    }
    with tempfile.TemporaryDirectory() as scratch:
        clock = [time.thread_time()]
        found = audit.scan(folder, f"{scratch}/run", **options)
        clock.append(time.thread_time())
        audit.scan(folder, f"{scratch}/run", **options)
        clock.append(time.thread_time())
        audit.merge([f"{scratch}/run"], f"{scratch}/merged")
        clock.append(time.thread_time())
    seconds = [end - start for start, end in itertools.pairwise(clock)]
    table(
        ["Units", "Plan, save and add up, s", "Resume, s", "Merge, s"],
        [[f"{found.summary['units']:,}", *seconds]],
    )


def gil_share() -> None:
    """py-spy's samples of a worker that hold the GIL, over all of its samples."""
    rows = []
    for suffix in ("jsonl.gz", "parquet"):
        folder, _ = corpus(suffix, 24)
        counts = []
        for only in (["--gil"], []):
            with tempfile.NamedTemporaryFile("r") as out:
                spy = [
                    Path(sys.executable).with_name("py-spy"),
                    "record",
                    "-f",
                    "raw",
                    "-r",
                    "250",
                    "--nonblocking",
                ]
                scan = [sys.executable, "-m", "audit", "scan", folder, "--workers", "1"]
                subprocess.run([*spy, *only, "-o", out.name, "--", *scan], capture_output=True, check=False)
                stacks = [
                    line for line in out if "work (audit/engine/threads" in line and "numba/" not in line
                ]
                counts.append(sum(int(line.rpartition(" ")[2]) for line in stacks if "importlib" not in line))
        rows.append([suffix, f"{counts[0] / counts[1]:.1%}"])
    table(["Input", "Share of a worker's time under the GIL"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["schedulers", "driver", "gil_share"]:
        globals()[part]()
