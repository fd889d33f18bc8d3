"""The Ray scheduler: a pool of actors that follows the cluster's size."""

import collections
import contextlib
import logging
import os
import time
import uuid
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from audit.corpus.store import PARTIAL, Store
from audit.corpus.units import MEMORY, Unit
from audit.engine.process import Failure, Measure, Result, process
from audit.engine.threads import TICK_SECONDS, Update
from audit.errors import AuditError, InputError, OutputError, require

ATTEMPTS = 3
QUEUE_DEPTH = 2  # an actor's next unit is already there when it finishes one
STALL_SECONDS = 1800
START_FAILURES = 8

# Sent as arguments: a Ray runtime environment would show them in its logs and dashboard.
_STORAGE_SETTINGS = ("AWS_", "GOOGLE_", "STORAGE_EMULATOR_HOST", "AZURE_STORAGE_")
_OF_THIS_MACHINE = ("AWS_CA_BUNDLE", "AWS_CONTAINER_", "AWS_WEB_IDENTITY_", "AWS_ROLE_")
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


def _sendable(unit: Unit) -> Unit:
    """Ray cannot serialize Arrow's view types, which a Polars frame's strings are."""
    if unit.file.format != MEMORY or "_view" not in str(unit.file.data.schema.types):
        return unit
    import polars as pl

    data = pl.DataFrame(unit.file.data).to_arrow(compat_level=pl.CompatLevel.oldest())
    return replace(unit, file=replace(unit.file, data=data))


class Worker:
    def start(
        self, measure: Measure, environment: Mapping[str, str], probe: tuple[Store, str] | None
    ) -> None:
        for name, value in environment.items():
            if not name.endswith(("_FILE", "_CREDENTIALS")) or os.path.exists(value):
                os.environ[name] = value
        if probe and probe[0].read(probe[1]) is None:
            raise InputError(
                f"Workers write to {probe[0]}, but a node of the cluster does not share that folder. "
                "Choose one on a shared disk, or an s3:// or gs:// URL."
            )
        self._measure = measure
        measure.prepare()

    def run(self, unit: Unit) -> bytes | Failure:
        if not (unit.file.access or unit.file.data is not None or os.path.exists(unit.file.location)):
            return Failure(f"{unit.name}: a worker node cannot see this file. Put it on shared storage.")
        outcome = process(self._measure, unit)
        return outcome.pack() if isinstance(outcome, Result) else outcome


@dataclass(eq=False)
class _Member:
    actor: Any
    starting: Any  # the reference of its `start` call, until that returns
    running: collections.deque[tuple[Any, int]] = field(default_factory=collections.deque)


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Ray, connected to `address`. A connection that is already open is used and left open."""
    if address is None:
        yield None
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    dashboard = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **dashboard)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot connect to Ray at {address}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def run_on_ray(
    measure: Measure, units: Mapping[int, Unit], workers: int | None, address: str, shared: Store | None
) -> Generator[Update, None, None]:
    """`shared` is a folder that workers write to, and so must be able to see."""
    if any(unit.file.read_once for unit in units.values()):
        raise InputError("A stream cannot be sent to Ray. Save it to a file, or leave out --ray.")
    probe = shared and (shared, f"{PARTIAL}/probe-{uuid.uuid4().hex}")
    if probe:
        probe[0].write(probe[1], b"")
    with connected(address) as ray, contextlib.closing(_Pool(ray, measure, units, workers, probe)) as pool:
        while pool.unfinished:
            pool.resize()
            pool.dispatch()
            yield Update(pool.collect())


class _Pool:
    def __init__(
        self, ray: Any, measure: Measure, units: Mapping[int, Unit], limit: int | None, probe: Any
    ) -> None:
        self._ray, self._units, self._limit = ray, units, limit or len(units)
        environment = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_STORAGE_SETTINGS) and not name.startswith(_OF_THIS_MACHINE)
        }
        self._arguments = ray.put(measure), environment, probe
        self._class = ray.remote(num_cpus=1, runtime_env={"env_vars": _ONE_THREAD})(Worker)
        self._waiting = collections.deque(units)
        self._members: list[_Member] = []
        self._deaths: collections.Counter[int] = collections.Counter()
        self._start_failures, self._cores, self._looked, self._active = 0, 0, 0.0, time.monotonic()
        self.unfinished = len(units)

    def resize(self) -> None:
        """Ask for a quarter more actors than fit. Those that wait tell an autoscaler to add nodes."""
        if time.monotonic() > self._looked + 2:
            self._cores, self._looked = int(self._ray.cluster_resources().get("CPU", 0)), time.monotonic()
        wanted = min(self._cores + self._cores // 4 + 1, self._limit, self.unfinished)
        while len(self._members) < wanted:
            actor = self._class.remote()
            self._members.append(_Member(actor, actor.start.remote(*self._arguments)))
        if not self._waiting:  # give nodes back during the tail
            idle = [member for member in self._members if not member.running]
            for member in sorted(idle, key=lambda member: not member.starting)[: len(self._members) - wanted]:
                self._drop(member)

    def dispatch(self) -> None:
        ready = [member for member in self._members if not member.starting]
        for depth in range(1, QUEUE_DEPTH + 1):
            for member in ready:
                if len(member.running) < depth and len(self._waiting) > (depth - 1) * len(self._members):
                    index = self._waiting.popleft()
                    member.running.append((member.actor.run.remote(_sendable(self._units[index])), index))
        if ready:
            self._active = time.monotonic()
        elif time.monotonic() > self._active + STALL_SECONDS:
            raise AuditError(
                f"Ray has had no free CPU for {STALL_SECONDS // 60} minutes. Check `ray status`."
            )

    def collect(self) -> list[tuple[int, Result | Failure]]:
        owners = {m.starting or m.running[0][0]: m for m in self._members if m.starting or m.running}
        done, rest = self._ray.wait(list(owners), timeout=TICK_SECONDS)
        if done and rest:
            done += self._ray.wait(rest, num_returns=len(rest), timeout=0)[0]
        ended = []
        for reference in done:
            member = owners[reference]
            try:
                outcome = self._ray.get(reference)
            except (InputError, OutputError) as error:
                raise getattr(error, "cause", error) from None
            except self._ray.exceptions.RayError as error:
                if isinstance(error, self._ray.exceptions.RayTaskError) and not isinstance(
                    error, MemoryError
                ):
                    raise
                ended += self._bury(member, error)
                continue
            if member.starting:
                member.starting, self._start_failures = None, 0
            else:
                index = member.running.popleft()[1]
                ended.append((index, Result.unpack(outcome) if isinstance(outcome, bytes) else outcome))
        self.unfinished -= len(ended)
        return ended

    def _bury(self, member: _Member, error: Exception) -> list[tuple[int, Result | Failure]]:
        """Put a dead actor's units back. Only the one that it was working on is blamed."""
        self._drop(member)
        if member.starting:
            self._start_failures += 1
            if self._start_failures > START_FAILURES + len(self._members):
                raise AuditError(f"Ray workers fail as they start. Is dialect-audit on every node? {error}")
            return []
        blamed, *queued = (index for _, index in member.running)
        self._deaths[blamed] += 1
        self._waiting.extendleft(queued)
        if self._deaths[blamed] < ATTEMPTS:
            self._waiting.appendleft(blamed)
            return []
        name = self._units[blamed].name
        return [(blamed, Failure(f"{name}: its worker died {ATTEMPTS} times ({type(error).__name__})."))]

    def _drop(self, member: _Member) -> None:
        self._members.remove(member)
        self._ray.kill(member.actor)

    def close(self) -> None:
        for member in list(self._members):
            self._drop(member)
