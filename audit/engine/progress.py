"""How far a run has come, read from its folder while it runs or after it stopped."""

from collections.abc import Mapping
from typing import Any

from audit.corpus.store import Store
from audit.engine.folder import SUMMARY, RunFolder
from audit.engine.lock import is_held
from audit.engine.options import PathLike
from audit.engine.plan import own_steps


def status(run: PathLike, *, storage_options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The state of a run (running, stopped, incomplete or complete), with its units and bytes done."""
    folder = RunFolder(Store.at(run, storage_options))
    outline, shard = folder.plan() if folder.has_plan else (None, None)  # only corpus commands have units
    steps = [outline.steps[index] for index in own_steps(outline, shard)] if outline else []
    saved = {key for _, results in folder.segments() for key in results}
    done = [step for step in steps if step.key in saved]
    if summary := folder.read_json(SUMMARY):
        state = "complete" if summary["complete"] else "incomplete"
    else:
        state = "running" if is_held(folder.store) else "stopped"
    return {
        "run": str(folder.store),
        "command": folder.command,
        "state": state,
        "complete": state == "complete",
        "sources": outline.sources if outline else [],
        "units": len(steps),
        "units_done": len(done),
        "bytes": sum(step.end - step.start for step in steps),
        "bytes_done": sum(step.end - step.start for step in done),
        "rejected": summary and summary.get("rejected"),
        "failures": summary.get("failures", []) if summary else [],
    }
