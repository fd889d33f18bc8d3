"""`identify train` and `identify predict`: which variety of any language a text is in."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from audit.corpus.batch import Batch
from audit.corpus.memory import memory_file
from audit.corpus.sources import Corpus
from audit.corpus.units import Unit
from audit.debias.characters import CharacterModel
from audit.debias.identifier import KIND, Identifier, probabilities
from audit.debias.utterances import is_conll, read_utterances
from audit.debias.words import Words, split_words
from audit.engine.findings import Findings
from audit.engine.labels import UNCLEAR
from audit.engine.options import CorpusOptions, PathLike, Progress, as_list, fields_for, open_corpus
from audit.engine.plan import digest, make_plan
from audit.engine.process import Counts, Measure
from audit.engine.run import execute
from audit.engine.side_files import Labelling, label_corpus
from audit.errors import InputError
from audit.simd import Flags, Floats, Ints, buffers
from audit.tables import find_name
from audit.training.loop import Schedule
from audit.training.models import ModelFile, Parts, train_seeds
from audit.training.pretrained import libraries

MIN_TEXTS, MAX_TEXT_BYTES = 5, 1 << 30
_FOLDS, _ENOUGH_HELD_OUT = 5, 2000


@dataclass(frozen=True)
class _Gather(Measure):
    def measure(self, unit: Unit, batches: Iterator[Batch]) -> Counts:
        frames, size = [], 0
        for batch in batches:
            frame = pl.DataFrame({"text": batch.text, "label": batch.columns[self.fields.extra[0]]})
            frames.append(frame.filter(batch.is_document))
            _refuse_large(size := size + len(batch.layout[0]))
        return Counts({"bytes": np.array(size)}, {"texts": pl.concat(frames)} if frames else {})


def _refuse_large(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"An identifier trains on at most {MAX_TEXT_BYTES >> 30} GiB of text. Pass a sample."
        )


def _open(
    sources: Any, options: CorpusOptions, output: PathLike | None, carrier: bool, names: Sequence[str] = ()
) -> Corpus:
    """Annotated utterances become a text and a label each, under their file's name."""
    items = sources if isinstance(sources, list | tuple) else [sources]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    if carrier and not are_paths:
        raise InputError("--carrier needs files of annotated utterances, in CoNLL or JSONL.")
    if not (carrier or (items and are_paths and all(map(is_conll, items)))):
        return open_corpus(sources, options, output)
    files = []
    for path in as_list(items):
        rows = [
            {"text": one.carrier(names) if carrier else one.text, "label": one.variety}
            for one in read_utterances(path)
        ]
        files.append(dataclasses.replace(memory_file(rows), name=path, uri=os.path.abspath(path)))
    return Corpus(files, as_list(items), [])


def _labelled_texts(
    corpus: Corpus, field: str, options: CorpusOptions
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Labels that differ only in letter case or outer spaces are one, spelled as most texts have it."""
    frames, totals, measure = {}, Counts(), _Gather(fields_for(options, [field]))

    def collect(index: int, counts: Counts) -> None:
        totals.add(counts.sums)
        _refuse_large(int(totals.sums["bytes"]))
        frames[index] = counts.tables.get(
            "texts", pl.DataFrame(schema={"text": pl.String, "label": pl.String})
        )

    _refuse_large(sum(file.size for file in corpus.files) // 4)  # other fields may take up most of a file
    ledger, _ = execute(make_plan("identify train", corpus, measure), measure, collect, options)
    if not frames:
        raise InputError(
            ledger.summary["failures"][0]["error"] if ledger.summary["failures"] else "The input is empty."
        )
    label = pl.col("label")
    texts = (
        pl.concat(frames[index] for index in sorted(frames))
        .with_columns(label.str.strip_chars().str.normalize("NFC"))
        .filter(label != "")
    )
    if texts.is_empty():
        raise InputError(
            f'No document has a "{field}". Records have: {", ".join(ledger.field_names)}. Pass --label-field.'
        )
    texts = texts.with_columns(label.mode().min().over(label.str.to_lowercase()))
    return texts, {**ledger.summary, "unlabelled": ledger.summary["documents"] - len(texts)}


def _folds(words: Words, codes: Ints, labels: Sequence[str], seed: int) -> Ints:
    """Texts with the same words share a fold, and every fold has every label. Texts without words get -1."""
    sums = np.concatenate([np.zeros(1, np.uint64), words.keys.cumsum()])
    keys = np.diff(sums[words.bounds]) * np.uint64(2 * seed + 1)
    folds = np.full(len(codes), -1)
    for code, label in enumerate(labels):
        rows = np.flatnonzero((codes == code) & (np.diff(words.bounds) > 0))
        distinct, which = np.unique(keys[rows], return_inverse=True)
        if len(distinct) < MIN_TEXTS:
            raise InputError(
                f'The label "{label}" has {len(distinct)} distinct texts, and needs {MIN_TEXTS}.'
            )
        folds[rows] = which % _FOLDS
    return folds


def _calibrate(scores: Floats, evidence: Ints, truth: Ints, labels: Sequence[str]) -> dict[str, Any]:
    """Fit the temperature on held-out texts, with every label weighing the same, and say how they fared."""
    import scipy.optimize

    sizes, columns = np.bincount(truth), np.arange(len(truth))
    weights = 1 / sizes[truth] / len(sizes)
    doubt = 1 / (len(truth) + 2)  # Platt's targets: a few texts that are all right do not prove certainty

    def loss(point: Floats) -> float:
        logs = np.log(probabilities(scores, evidence, (np.exp(point[0]), point[1])) + 1e-300)
        return float(-weights @ ((1 - doubt) * logs[truth, columns] + doubt * logs.mean(axis=0)))

    point = scipy.optimize.minimize(loss, [0.0, 0.3], bounds=[(-8, 4), (0, 1)]).x
    calibration = [float(np.exp(point[0])), float(point[1])]
    confidence, right = (
        probabilities(scores, evidence, calibration).max(axis=0),
        scores.argmax(axis=1) == truth,
    )
    figures = {
        "held_out": len(truth),
        "accuracy": float(weights @ right),
        "calibration_error": float(
            np.abs(np.bincount((confidence * 9.999).astype(int), weights * (confidence - right))).sum()
        ),
        "recall": dict(zip(labels, (np.bincount(truth, right) / sizes).tolist(), strict=True)),
    }
    return {"labels": list(labels), "calibration": calibration, "figures": figures}


def _character_parts(
    words: Words, codes: Ints, folds: Ints, labels: Sequence[str], standard: int | None
) -> Parts:
    """The model learns from every text. Models that each lack a fold give the scores to calibrate on."""

    def trained(chosen: Flags) -> CharacterModel:
        return CharacterModel.train(words, np.flatnonzero(chosen), codes, len(labels), standard)

    held: list[tuple[Any, ...]] = []
    for fold in range(_FOLDS):
        if sum(len(part[0]) for part in held) < _ENOUGH_HELD_OUT:
            held.append(
                tuple(part[folds == fold] for part in (*trained(folds != fold).scores_of(words), codes))
            )
    scores, evidence, truth = map(np.concatenate, zip(*held, strict=True))
    return dict(trained(folds >= 0).arrays), _calibrate(scores, evidence, truth, labels) | {
        "standard": standard
    }


def trainer(
    texts: pl.DataFrame,
    standard: str | None,
    encoder: str | None = None,
    schedule: Schedule | None = None,
    progress: Progress | None = None,
) -> Callable[[int, ModelFile | None], Parts]:
    """For a frame of text and label. The result trains with a seed and a checkpoint."""
    labels = texts["label"].unique().sort().to_list()
    if len(labels) < 2 or UNCLEAR in map(str.lower, labels):
        raise InputError(
            f'An identifier needs two or more labels, none named "{UNCLEAR}". Found: {", ".join(labels[:20])}.'
        )
    standard_code = None if standard is None else labels.index(find_name(standard, labels, "a label"))
    codes = texts["label"].cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int64)
    words = split_words(*buffers(texts["text"].rechunk().to_arrow()))

    def train(seed: int, checkpoint: ModelFile | None) -> Parts:
        folds = _folds(words, codes, labels, seed)
        if not (encoder and schedule):
            return _character_parts(words, codes, folds, labels, standard_code)
        libraries()
        from audit.debias.networks import Classifier

        model = Classifier.start(encoder, len(labels), seed)
        model.learn(
            texts["text"].filter(folds > 0).to_list(), codes[folds > 0], schedule, seed, checkpoint, progress
        )
        scores, evidence, _ = model.scores(*buffers(texts["text"].filter(folds == 0).rechunk().to_arrow()))
        arrays, about = model.parts()
        return arrays, about | _calibrate(scores, evidence, codes[folds == 0], labels)

    return train


def identify_train(
    sources: Any,
    output: PathLike,
    *,
    label_field: str = "label",
    standard: str | None = None,
    encoder: str | None = None,
    epochs: float = 3,
    steps: int | None = None,
    batch_size: int = 32,
    learning_rate: float = 5e-5,
    seed: int = 0,
    **options: Unpack[CorpusOptions],
) -> Findings:
    """Train an identifier on labelled text: a character model, or with `encoder` a fine-tuned one from the Hub.

    Naming the `standard` tells the character model that dialects borrow its words, which finds more dialect.
    """
    texts, ledger = _labelled_texts(_open(sources, options, output, False), label_field, options)
    schedule = Schedule.of(len(texts), steps, epochs, batch_size, learning_rate, faster={"head": 10})
    recipe = [digest(texts.rows()), standard, encoder, encoder and vars(schedule)]
    about = {**ledger, "encoder": encoder, "labels": dict(texts["label"].value_counts().sort("label").rows())}
    train = trainer(texts, standard, encoder, schedule, options.get("progress"))
    return train_seeds(output, "identify train", KIND, recipe, train, about, seed)


def identify_predict(
    model: PathLike,
    sources: Any,
    output: PathLike | None = None,
    *,
    carrier: bool = False,
    name_slots: str | Sequence[str] = (),
    **options: Unpack[CorpusOptions],
) -> Labelling:
    """Label each document. With `carrier`, annotated utterances are read without the slots that hold names."""
    identifier = Identifier.load(model)
    corpus = _open(sources, options, output, carrier, as_list(name_slots))
    return label_corpus("identify predict", corpus, identifier, output, options)
