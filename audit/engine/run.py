"""Carry out a plan: take up saved results, schedule the rest, save and account for each."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence

from audit.corpus.units import Unit
from audit.engine.folder import RunFolder, RunWriter
from audit.engine.ledger import Books, Ledger
from audit.engine.options import CorpusOptions
from audit.engine.plan import Outline, Plan, own_steps
from audit.engine.process import Counts, Failure, Measure, Result
from audit.engine.threads import Update, run_on_threads
from audit.errors import InputError, OutputError

Collect = Callable[[int, Counts], None]

GIVE_UP_AFTER = 32  # units in a row that are unusable, with none that worked


def execute(
    plan: Plan,
    measure: Measure,
    collect: Collect,
    options: CorpusOptions,
    folder: RunWriter | None = None,
    outputs: Sequence[str] = (),
) -> tuple[Ledger, Books]:
    """Hand `collect` the counts of each step that succeeds, exactly once.

    `outputs` names the subfolders that the measure writes to. They end up holding this plan's files only.
    """
    books, steps = Books(plan.outline), plan.outline.steps
    superseded: dict[str, set[str]] = {}
    if folder:
        folder.begin(plan.outline, plan.shard)
        superseded = _resume(plan, folder, outputs, books, collect)
    pending = sorted(
        (index for index in plan.own if index not in books.lines), key=lambda i: -plan.units[i].size
    )
    units = {index: plan.units[index] for index in pending}
    total = sum(plan.units[index].size for index in plan.own)
    done = total - sum(unit.size for unit in units.values())
    progress = options.get("progress") or (lambda *_: None)
    progress(done, total, "bytes")
    try:
        with contextlib.closing(_schedule(measure, units, options, folder if outputs else None)) as updates:
            for update in updates:
                for index, outcome in update.ended:
                    done += units[index].size
                    if isinstance(outcome, Failure):
                        books.failures[index] = outcome
                        continue
                    if folder:
                        folder.save(steps[index].key, outcome.pack())
                    books.add(index, outcome.tally)
                    collect(index, outcome.counts)
                _refuse_unusable(books, min(len(units), GIVE_UP_AFTER))
                if folder:
                    folder.flush_if_due()
                progress(done + update.partial_bytes, total, "bytes")
    except BaseException:
        with contextlib.suppress(OutputError):  # the first error is the one to report
            if folder:
                folder.flush()
        raise
    if folder:
        folder.flush()
        folder.forget(superseded)
    return books.close(plan.own, options.get("max_rejected", 0)), books


def _schedule(
    measure: Measure, units: Mapping[int, Unit], options: CorpusOptions, written: RunWriter | None
) -> Generator[Update, None, None]:
    if units and (address := options.get("ray")):
        from audit.engine.cluster import run_on_ray

        yield from run_on_ray(
            measure, units, options.get("workers"), address, written.store if written else None
        )
    elif units:
        yield from run_on_threads(measure, units, options.get("workers"))


def _refuse_unusable(books: Books, enough: int) -> None:
    """Input of which nothing can be read is a usage error. One odd file among good ones only fails."""
    failures = books.failures
    if not books.lines and len(failures) >= enough and all(failure.unusable for failure in failures.values()):
        raise InputError(failures[min(failures)].message)


def _resume(
    plan: Plan, folder: RunWriter, outputs: Sequence[str], books: Books, collect: Collect
) -> dict[str, set[str]]:
    """Take up the saved results of this plan whose files are still there. Returns the other keys, by segment."""
    index_of = {step.key: index for index, step in enumerate(plan.outline.steps)}
    present = {name for subfolder in outputs for name in folder.store.names(subfolder)}
    superseded: dict[str, set[str]] = defaultdict(set)
    kept: set[str] = set()
    for name, results in folder.segments():
        if not results:
            superseded[name] = set()
        for key, packed in results.items():
            index = index_of.get(key)
            result = None if index is None or index in books.lines else Result.unpack(packed)
            if index is None or result is None or not present.issuperset(result.counts.outputs):
                superseded[name].add(key)
            elif index in plan.own:
                kept.update(result.counts.outputs)
                books.add(index, result.tally)
                collect(index, result.counts)
    if not outputs:
        return superseded  # kept until the run ends, so that a mistyped command and Ctrl-C lose nothing
    folder.forget(superseded)  # new files take old names, and an old result must not vouch for them
    folder.store.remove(*sorted(present - kept))
    return {}


def gather(
    outline: Outline, sources: Iterable[RunFolder], target: RunWriter, collect: Collect, max_rejected: int
) -> Ledger:
    """Bring the results of a plan's shards together in one folder."""
    books, index_of = Books(outline), {step.key: index for index, step in enumerate(outline.steps)}
    target.begin(outline, None)
    superseded = _resume(Plan(outline, []), target, (), books, collect)
    for source in sources:
        for _, results in source.segments():
            for key, packed in results.items():
                if (index := index_of.get(key)) is not None and index not in books.lines:
                    result = Result.unpack(packed)
                    books.add(index, result.tally)
                    collect(index, result.counts)
                    target.save(key, packed)
            target.flush_if_due()
    target.flush()
    target.forget(superseded)
    return books.close(own_steps(outline, None), max_rejected)
