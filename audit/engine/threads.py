"""The local scheduler: a thread for each core. Readers and kernels release the GIL, so threads scale."""

import collections
import contextlib
import math
import os
import queue
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from audit.corpus.units import Unit
from audit.engine.process import Failure, Measure, Result, process

TICK_SECONDS = 0.2
SMALL_UNIT_BYTES, TINY_UNIT_BYTES = 1 << 17, 1 << 14


class Update(NamedTuple):
    """Units that have ended since the last update, and the bytes read so far of those under way."""

    ended: list[tuple[int, Result | Failure]]
    partial_bytes: int = 0


class _Stopped(BaseException):
    pass


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores that this process may use, by its affinity and by the quotas of its control groups."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [[cgroups / "cpu.max"], [cgroups / "cpu/cpu.cfs_quota_us", cgroups / "cpu/cpu.cfs_period_us"]]
    with contextlib.suppress(OSError):
        group = Path(membership.read_text().rpartition("0::")[2].strip().lstrip("/"))
        quotas += [[cgroups / level / "cpu.max"] for level in (group, *group.parents)]
    for files in quotas:
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def _errands(units: Mapping[int, Unit], workers: int) -> Iterator[list[tuple[int, Unit]]]:
    """Many tiny local units go together, to one thread at a time. Their cost is Python's, which threads only add to."""
    small, most = [], min(len(units) // (16 * workers) + 1, 32)
    for index, unit in units.items():
        if 0 < unit.size < TINY_UNIT_BYTES and not unit.file.access:
            small.append((index, unit))
        else:
            yield [(index, unit)]
    yield from (small[at : at + most] for at in range(0, len(small), most))


def run_on_threads(
    measure: Measure, units: Mapping[int, Unit], workers: int | None
) -> Generator[Update, None, None]:
    measure.prepare()
    workers = min(workers or usable_cores(), len(units))
    if len(units) == 1 and 0 < (only := next(iter(units.items())))[1].file.size < SMALL_UNIT_BYTES:
        yield Update([(only[0], process(measure, only[1]))])
        return
    waiting = collections.deque(_errands(units, workers))
    ended: queue.Queue[list[tuple[int, Result | Failure]] | BaseException] = queue.Queue(2 * workers + 64)
    stop, partial, one_at_a_time = threading.Event(), [0] * workers, threading.Lock()

    def work(slot: int) -> None:
        def advance(read: int) -> None:
            partial[slot] += read
            if stop.is_set():
                raise _Stopped

        try:
            while not stop.is_set():
                try:
                    taken = waiting.popleft()
                except IndexError:
                    return
                with one_at_a_time if len(taken) > 1 else contextlib.nullcontext():
                    outcomes = [(index, process(measure, unit, advance)) for index, unit in taken]
                partial[slot] = 0
                ended.put(outcomes)
        except _Stopped:
            pass
        except BaseException as error:
            ended.put(error)

    threads = [threading.Thread(target=work, args=(slot,), daemon=True) for slot in range(workers)]
    for thread in threads:
        thread.start()
    try:
        left = len(units)
        while left:
            try:
                outcome = ended.get(timeout=TICK_SECONDS)
            except queue.Empty:
                yield Update([], sum(partial))
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            left -= len(outcome)
            yield Update(outcome, sum(partial))
    finally:
        stop.set()
        deadline = time.monotonic() + 2  # one that is waiting out a 429 is left behind
        for thread in threads:
            while thread.is_alive() and time.monotonic() < deadline:
                with contextlib.suppress(queue.Empty):
                    ended.get_nowait()
                thread.join(0.01)
