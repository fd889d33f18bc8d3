"""A whole study from one TOML file: a list of commands, all checked before the first one runs."""

import difflib
import inspect
import re
import tomllib
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

import audit
from audit.corpus.listing import public
from audit.corpus.sources import Location
from audit.engine.cluster import connected
from audit.engine.options import PathLike, Progress, as_list
from audit.errors import AuditError, InputError
from audit.tables import read_text

_NOT_STEPS = ("run", "status", "load_")


@dataclass(frozen=True)
class Step:
    name: str
    command: str
    arguments: dict[str, Any]  # "@name" stands for an earlier step's output


@dataclass(frozen=True)
class JobResult:
    summary: dict[str, Any]
    results: dict[str, Any]  # what each step's function returned


def run(
    job: PathLike,
    output: PathLike | None = None,
    *,
    ray: str | None = None,
    workers: int | None = None,
    sample: float | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
    on_step: Callable[[str], None] | None = None,
) -> JobResult:
    """Run a job file. A step that fails is named, and the steps that do not need it still run."""
    overrides = {"ray": ray, "workers": workers, "sample": sample}
    steps = load_job(
        Path(job), output, {name: value for name, value in overrides.items() if value is not None}
    )
    if dry_run:
        listed = [{"name": step.name, "command": step.command, "state": "valid"} for step in steps]
        return JobResult({"complete": True, "steps": listed}, {})
    results: dict[str, Any] = {}
    outputs: dict[str, str] = {}
    reports = []
    with connected(next((step.arguments["ray"] for step in steps if step.arguments.get("ray")), None)):
        for step in steps:
            if on_step:
                on_step(f"{step.name}: {step.command}")
            report: dict[str, Any] = {"name": step.name, "command": step.command}
            try:
                arguments = {name: _resolved(value, outputs) for name, value in step.arguments.items()}
                if "progress" in _parameters(step.command):
                    arguments["progress"] = progress
                results[step.name] = _function(step.command)(**arguments)
            except AuditError as error:
                reports.append(report | {"state": "failed", "error": str(error)})
                continue
            summary = results[step.name].summary
            outputs[step.name] = str(arguments.get("output"))
            state = (
                "complete" if summary.get("complete", True) and summary.get("passed", True) else "incomplete"
            )
            reports.append(
                report | {"state": state, "output": public(outputs[step.name]), "summary": summary}
            )
    return JobResult(
        {"complete": all(report["state"] == "complete" for report in reports), "steps": reports}, results
    )


def _resolved(value: Any, outputs: Mapping[str, str]) -> Any:
    """A list goes on without the outputs of steps that failed, as long as something is left of it."""
    if isinstance(value, list) and any(map(_reference, value)):
        usable = [item for item in value if not (name := _reference(item)) or name in outputs]
        return [_resolved(item, outputs) for item in usable or value]
    if not (name := _reference(value)):
        return value
    if name not in outputs:
        raise InputError(f'It needs step "{name}", which failed.')
    return Location(outputs[name] + value[len(name) + 1 :])


def _reference(value: Any) -> str | None:
    return value[1:].partition("/")[0] if isinstance(value, str) and value.startswith("@") else None


def _function(command: str) -> Any:
    return getattr(audit, command.replace(" ", "_"))


def _parameters(command: str) -> dict[str, tuple[Any, bool]]:
    """Each parameter's type, and whether it is required."""
    function = _function(command)
    hints = typing.get_type_hints(function)
    found: dict[str, tuple[Any, bool]] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            shared = typing.get_type_hints(typing.get_args(hints[name])[0])
            found = {key: (hint, False) for key, hint in shared.items()} | found
        else:
            found[name] = (
                str | list[str] if name == "sources" else hints[name],
                parameter.default is parameter.empty,
            )
    return found


def _table(value: Any, where: str) -> dict[str, Any]:
    """Keys may be written as in Python or as on the command line."""
    if not isinstance(value, dict):
        raise InputError(f"{where} must be a table.")
    return {key.strip().lower().replace("-", "_"): item for key, item in value.items()}


def _unknown(key: str, known: Any, where: str) -> InputError:
    close = difflib.get_close_matches(key, known, 1)
    advice = f'Did you mean "{close[0]}"?' if close else f"Choose from: {', '.join(sorted(known))}."
    return InputError(f'{where}: "{key}" is not known. {advice}')


def load_job(path: Path, output: PathLike | None, overrides: Mapping[str, Any]) -> list[Step]:
    try:
        job = _table(tomllib.loads(read_text(path)), str(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    for key in job.keys() - {"output", "defaults", "step"}:
        raise _unknown(key, ["output", "defaults", "step"], str(path))
    if not isinstance(job.get("step"), list) or not job["step"]:
        raise InputError(f"{path} has no steps. Start each with [[step]].")
    root = str(output or job.get("output", f"runs/{path.stem}")).rstrip("/")
    defaults = _table(job.get("defaults", {}), f"{path}: defaults")
    steps: list[Step] = []
    for number, entry in enumerate(job["step"], 1):
        where = f"{path}, step {number}"
        steps.append(
            _step(_table(entry, where), defaults, overrides, root, [step.name for step in steps], where)
        )
    taken = {name for step in steps for name in _parameters(step.command)}
    for key in defaults.keys() - taken:
        raise _unknown(key, taken, f"{path}, defaults")
    return steps


def _step(
    entry: dict[str, Any],
    defaults: Mapping[str, Any],
    overrides: Mapping[str, Any],
    root: str,
    earlier: list[str],
    where: str,
) -> Step:
    commands = [
        name.replace("_", " ")
        for name in audit.__all__
        if name[0].islower() and not name.startswith(_NOT_STEPS)
    ]
    command = " ".join(str(entry.pop("command", "")).lower().replace("_", " ").split())
    if command not in commands:
        raise _unknown(command, commands, f"{where}, command")
    name = str(entry.pop("name", command.replace(" ", "-")))
    if name in earlier or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(
            f'{where}: give it a name of its own, of letters, digits, "-" and ".", not "{name}".'
        )
    parameters = _parameters(command)
    for key in entry.keys() - parameters.keys():
        raise _unknown(key, parameters, where)
    arguments = {key: value for key, value in {**defaults, **entry, **overrides}.items() if key in parameters}
    if "output" in parameters:
        arguments.setdefault("output", f"{root}/{name}")
    for key, (hint, required) in parameters.items():
        if key in arguments:
            arguments[key] = _checked(arguments[key], hint, earlier, f"{where}, {key}")
        elif required:
            raise InputError(f'{where}: {command} needs "{key}".')
    if "sources" in arguments:
        arguments["sources"] = [Location(source) for source in as_list(arguments["sources"])]
    return Step(name, command, arguments)


def _checked(value: Any, hint: Any, earlier: list[str], where: str) -> Any:
    adapter: Any = pydantic.TypeAdapter(list[hint], config=pydantic.ConfigDict(arbitrary_types_allowed=True))
    try:
        checked = adapter.validate_python([value], strict=True)
    except pydantic.ValidationError as error:
        raise InputError(
            f"{where}: {error.errors()[0]['msg']}{_inside(error) if isinstance(value, dict) else ''}."
        ) from None
    for item in value if isinstance(value, list) else [value]:
        if (name := _reference(item)) and name not in earlier:
            raise InputError(f'{where}: no earlier step is named "{name}".')
    return checked[0]


def _inside(error: pydantic.ValidationError) -> str:
    return f" ({error.errors()[0]['loc'][-1]})"
