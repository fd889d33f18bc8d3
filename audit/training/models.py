"""Model folders: a file for each seed, a checkpoint while one trains, and a summary."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

from audit.corpus.store import Store
from audit.engine.findings import Findings
from audit.engine.folder import SUMMARY, RunFolder, open_run
from audit.engine.options import PathLike, as_list
from audit.engine.plan import digest
from audit.errors import InputError
from audit.saved import Saved, read_arrays, write_arrays
from audit.version import __version__

Arrays = dict[str, NDArray[Any]]
Parts = tuple[Arrays, dict[str, Any]]  # a model's arrays, and JSON about them
Loaded = TypeVar("Loaded")

_LAST: dict[str, tuple[str, Any]] = {}


@dataclass(frozen=True)
class ModelFile:
    """A file that is only of use if the same data and settings made it."""

    store: Store
    name: str
    kind: str
    key: str

    def load(self) -> Saved | None:
        with contextlib.suppress(InputError):
            saved = read_arrays(Path(self.store.location, self.name), self.kind)
            return saved if saved.about["key"] == self.key else None
        return None

    def save(self, arrays: Arrays, about: Mapping[str, Any]) -> None:
        with self.store.create(self.name) as target:
            pieces = {name: [array] for name, array in arrays.items()}
            write_arrays(target, self.kind, pieces, {**about, "key": self.key})


def checkpoint_in(store: Store, recipe: Any) -> ModelFile:
    if not store.local:
        raise InputError(f"{store} is not a local folder. Models and their checkpoints need one.")
    return ModelFile(store, "checkpoint.bin", "checkpoint", digest([__version__, recipe]))


def train_seeds(
    output: PathLike,
    command: str,
    kind: str,
    recipe: Any,
    train: Callable[[int, ModelFile], Parts],
    about: Mapping[str, Any],
    seed: int = 0,
    seeds: int = 1,
) -> Findings:
    """Train a model for each seed that has none from this recipe. Its "figures" become a row of the summary."""
    if seed < 0 or seeds < 1:
        raise InputError("--seed starts at 0, and --seeds at 1.")
    store, rows = Store.at(output), []
    checkpoints = [checkpoint_in(store, [recipe, seed + number]) for number in range(seeds)]
    with open_run(store, command) as folder:
        assert folder
        for number, checkpoint in enumerate(checkpoints):
            file = ModelFile(store, f"model-{number}.bin" if number else "model.bin", kind, checkpoint.key)
            if file.load() is None:
                parts = train(seed + number, checkpoint)
                store.remove(SUMMARY)
                file.save(*parts)
                store.remove(checkpoint.name)
            saved = file.load()
            assert saved
            rows.append(
                {"file": file.name, "seed": seed + number, "digest": saved.digest, **saved.about["figures"]}
            )
        signature = f"version:{__version__}|model:{','.join(row['digest'] for row in rows)}"
        summary = {"complete": True, **about, "model": str(store), "rows": rows, "signature": signature}
        folder.finish(summary)
    return Findings(summary)


def model_files(model: PathLike) -> list[Path]:
    """One file, or the file of each seed in a folder."""
    path = Path(model).expanduser()
    if not path.is_dir():
        return [path]
    folder = RunFolder(Store.at(path))
    if "model" not in (summary := folder.summary()) or not folder.command.endswith("train"):
        raise InputError(f"{model} holds the results of `{folder.command}`, not a model.")
    return [path / Path(row["file"]).name for row in summary["rows"]]


def load_model(model: PathLike, kind: str) -> Saved:
    """Of a folder, the first seed's."""
    return read_arrays(model_files(model)[0], kind)


def load_once(model: PathLike, kind: str, make: Callable[[Saved], Loaded]) -> Loaded:
    """For a model that is used call after call. A file that has changed is loaded anew."""
    saved = load_model(model, kind)
    if (last := _LAST.get(kind)) is None or last[0] != saved.digest:
        last = _LAST[kind] = saved.digest, make(saved)
    return cast(Loaded, last[1])


def by_system(given: PathLike | Sequence[PathLike]) -> dict[str, list[str]]:
    """Paths under their own names, or under NAME for NAME=PATH. Those that share a NAME are one system's seeds."""
    systems: dict[str, list[str]] = {}
    for item in as_list(given):
        name, path = item.split("=", 1) if "=" in item and not os.path.exists(item) else ("", item)
        if not name and (name := Path(path).resolve().name) in systems:
            raise InputError(f'Two systems are named "{name}". Give each its own name, as NAME=PATH.')
        systems.setdefault(name, []).append(path)
    return systems


def prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """The reverse of `prefixed`."""
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
