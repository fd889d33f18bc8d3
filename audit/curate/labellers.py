"""Where a curating command gets its labels: the scorer, an identifier, saved scores or the URL."""

import dataclasses
import json
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
import polars as pl

from audit.corpus.batch import URL, Batch
from audit.corpus.domains import url_variety
from audit.corpus.sources import Corpus
from audit.corpus.store import Store
from audit.corpus.units import Unit
from audit.debias.identifier import Identifier
from audit.dialign.choice import choose_scorer, layouts_of
from audit.dialign.scorer import LABELS
from audit.engine.folder import RunFolder
from audit.engine.labels import Labelled, Labeller
from audit.engine.options import CorpusOptions, PathLike, fields_for
from audit.engine.plan import source_key
from audit.engine.rows import numbered
from audit.engine.side_files import INDEX
from audit.errors import InputError, ReadError
from audit.lexicon.pairs import BUILTIN
from audit.lexicon.words import find_words
from audit.tables import find_name


class LabelOptions(TypedDict, total=False):
    reference: PathLike
    scores: PathLike | None  # the folder of an earlier `score` or `identify predict` of the same files
    label_by: str  # "text", or "url" for .uk against .us, .gov and .edu
    cohorts: PathLike | None  # a trained identifier


class CurateOptions(CorpusOptions, LabelOptions, total=False):
    pass


@dataclass(frozen=True)
class Labels:
    """A labeller, the extra fields that it reads, and the units that it needs the corpus cut into."""

    labeller: Labeller
    extra: tuple[str, ...]
    units: list[Unit]


@dataclass(frozen=True)
class UrlLabeller(Labeller):
    @property
    def labels(self) -> Sequence[str]:
        return LABELS

    @property
    def signature(self) -> str:
        return "labels:url"

    def label(self, batch: Batch) -> Labelled:
        return Labelled(np.where(batch.is_document, url_variety(batch), 2), find_words(*batch.layout)[2], {})


@dataclass(frozen=True)
class SavedLabeller(Labeller):
    store: Store
    names: Sequence[str]
    made_by: str
    files: Mapping[tuple[str, int], str | None]
    _loaded: threading.local = field(default_factory=threading.local, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedLabeller, (self.store, self.names, self.made_by, self.files)

    @property
    def labels(self) -> Sequence[str]:
        return self.names

    @property
    def signature(self) -> str:
        return self.made_by

    def _columns(self, unit: Unit) -> dict[str, Any]:
        if getattr(self._loaded, "unit", None) is not unit:
            name = self.files[unit.file.uri, unit.start]
            if (data := self.store.read(name) if name else b"") is None:
                raise ReadError(f"{unit.name}: its scores, {self.store}/{name}, are missing.")
            frame = (
                pl.read_parquet(data).drop("file")
                if data
                else pl.DataFrame({"row": [], "label": [], "words": []})
            )
            frame = frame.with_columns(
                pl.col("label").cast(pl.String).cast(pl.Enum(self.names)).to_physical()
            )
            self._loaded.unit, self._loaded.columns = (
                unit,
                {column.name: column.to_numpy() for column in frame},
            )
        return dict(self._loaded.columns)

    def label(self, batch: Batch) -> Labelled:
        assert batch.unit
        saved, rows = self._columns(batch.unit), np.flatnonzero(~batch.is_rejected)
        first = int(np.searchsorted(saved["row"], batch.first_row))
        if not np.array_equal(saved.pop("row")[first : first + len(rows)], rows + batch.first_row):
            raise InputError(
                f"The scores in {self.store} do not line up with {batch.unit.name}. Score it again."
            )
        columns = {}
        for name, values in saved.items():
            columns[name] = np.full(len(batch), len(self.names) - 1 if name == "label" else 0, values.dtype)
            columns[name][rows] = values[first : first + len(rows)]
        return Labelled(columns.pop("label").astype(np.int64), columns.pop("words").astype(np.int64), columns)


def _saved(corpus: Corpus, scores: PathLike, options: CorpusOptions) -> Labels:
    folder = RunFolder(Store.at(scores, options.get("storage_options")))
    summary, index = folder.summary(), folder.read_json(INDEX)
    if index is None:
        raise InputError(f"{folder.store} holds the results of `{folder.command}`, not scores.")
    wanted = json.loads(json.dumps(dataclasses.asdict(fields_for(options))))
    if any(index["fields"][name] != wanted[name] for name in ("text", "roles")):
        raise InputError(f"{folder.store} was scored with another --text-field or --role.")
    parts = defaultdict(list)
    for key, *part in index["units"]:
        parts[key].append(part)
    units, files = [], {}
    for file in corpus.files:
        found = parts.get(source_key(file))
        if not found or sum(end - start for start, end, *_ in found) != file.size:
            raise InputError(f"{folder.store} has no scores for {file.name} as it is now. Score it again.")
        for number, (start, end, first_row, name) in enumerate(found):
            units.append(Unit(file, start, end, number, first_row))
            files[file.uri, start] = name
    return Labels(SavedLabeller(folder.store, list(summary["labels"]), index["labeller"], files), (), units)


def choose_labels(corpus: Corpus, options: CurateOptions) -> Labels:
    reference, scores, label_by = (
        options.get("reference", BUILTIN),
        options.get("scores"),
        options.get("label_by", "text"),
    )
    if label_by not in ("text", URL):
        raise InputError(f'--label-by is "{label_by}". Write text or url.')
    cohorts = options.get("cohorts")
    if sum([reference != BUILTIN, scores is not None, label_by == URL, cohorts is not None]) > 1:
        raise InputError("Labels come from one place: --reference, --scores, --cohorts or --label-by url.")
    if cohorts is not None:
        return Labels(Identifier.load(cohorts), (), numbered(corpus, options))
    if scores is not None:
        return _saved(corpus, scores, options)
    if label_by == URL:
        return Labels(UrlLabeller(), (URL,), numbered(corpus, options))
    return Labels(
        choose_scorer({"reference": reference}, layouts_of(corpus, options)), (), numbered(corpus, options)
    )


def code_of(label: str, labels: Sequence[str]) -> int:
    return labels.index(find_name(label, labels, "a label"))
