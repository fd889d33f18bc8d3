"""A trained identifier as a labeller: its model's scores, calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from audit.corpus.batch import Batch
from audit.debias.characters import CharacterModel
from audit.engine.labels import UNCLEAR, Labelled, Labeller
from audit.engine.options import PathLike
from audit.saved import Saved
from audit.simd import Bytes, Floats, Ints, buffers
from audit.training.models import load_once
from audit.training.pretrained import libraries

KIND = "dialect identifier"
_SLICE_BYTES = 2 << 20


class _Model(Protocol):
    def scores(self, data: Bytes, offsets: Ints) -> tuple[Floats, Ints, Ints]:
        """For each text: a score for each label, the words that count as evidence, and all its words."""


def probabilities(scores: Floats, evidence: Ints, calibration: Sequence[float]) -> Floats:
    """A row for each label. The temperature is a power of the text's length, since its words are not independent."""
    scale, power = calibration
    logits = np.ascontiguousarray(scores.T) * (scale * np.maximum(evidence, 1) ** -power)
    shares = np.exp(logits - logits.max(axis=0))
    return np.asarray(shares / shares.sum(axis=0))


@dataclass(frozen=True)
class Identifier(Labeller):
    saved: Saved

    @staticmethod
    def load(model: PathLike) -> "Identifier":
        return load_once(model, KIND, Identifier)

    def __reduce__(self) -> tuple[Any, ...]:
        return Identifier, (self.saved,)

    @property
    def labels(self) -> Sequence[str]:
        return [*self.saved.about["labels"], UNCLEAR]

    @property
    def signature(self) -> str:
        return f"cohorts:{self.saved.digest}"

    @cached_property
    def _model(self) -> _Model:
        if "encoder" not in self.saved.about:
            return CharacterModel(self.saved.arrays, self.saved.about["standard"])
        libraries()
        from audit.debias.networks import Classifier

        return Classifier.restore(self.saved)

    def prepare(self) -> None:
        _ = self._model

    def _judge(self, data: Bytes, offsets: Ints) -> tuple[Ints, Floats, Ints]:
        scores, evidence, words = self._model.scores(data, offsets)
        found = probabilities(scores, evidence, self.saved.about["calibration"])
        unclear = 2 * evidence <= words
        return (
            np.where(unclear, len(found), scores.argmax(axis=1)),
            np.where(unclear, np.nan, found.max(axis=0)),
            words,
        )

    def label(self, batch: Batch) -> Labelled:
        parts = [self._judge(data, offsets) for _, data, offsets in batch.slices(_SLICE_BYTES)]
        codes, confidence, words = map(np.concatenate, zip(*parts, strict=True))
        return Labelled(codes, words, {"confidence": confidence})

    def classify(self, texts: Sequence[str]) -> list[tuple[str, float]]:
        """Each text's label and its confidence."""
        labels, (codes, confidence, _) = (
            self.labels,
            self._judge(*buffers(pa.array(texts, pa.large_string()))),
        )
        return [(labels[code], sure) for code, sure in zip(codes.tolist(), confidence.tolist(), strict=True)]
