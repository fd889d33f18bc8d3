"""The labeller that says whether a document is American or British."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from audit.corpus.batch import Batch
from audit.dialign import calibration
from audit.dialign.formula import Evidence, Formula, terms, weigh
from audit.dialign.markers import KINDS, Markers, find_markers
from audit.dialign.names import MASKS
from audit.dialign.reference import Reference
from audit.dialign.text import NAME, Words, builtin_kinds, layout_of, read_words
from audit.engine.labels import UNCLEAR, Labelled, Labeller
from audit.errors import InputError
from audit.lexicon.pairs import Lexicon, load_lexicon
from audit.simd import Bytes, Ints

LABELS = ("AmE", "BrE", UNCLEAR)
SHOWN = 25
SLICE_BYTES = 1 << 20  # the working arrays of this much text stay in the cache


class Reading(NamedTuple):
    words: Words
    markers: Markers


def read(data: Bytes, offsets: Ints, lexicon: Lexicon, names: str) -> Reading:
    if names not in MASKS:
        raise InputError(f'--names is "{names}". Choose from: {", ".join(MASKS)}.')
    words, hits = read_words(data, offsets, lexicon)
    MASKS[names](words)
    return Reading(words, find_markers(words, hits, lexicon))


@dataclass(frozen=True)
class Scorer(Labeller):
    """With a calibrated reference the label follows `p_ame`. With any other it follows `dialign`, as in the paper."""

    reference: Reference
    lexicon: Lexicon = field(default_factory=load_lexicon)
    formula: Formula = field(default_factory=Formula)
    names: str = "case"

    @property
    def labels(self) -> tuple[str, ...]:
        return LABELS

    @property
    def signature(self) -> str:
        return f"lexicon:{self.lexicon.signature}|reference:{self.reference.signature}|{self.formula.signature}|names:{self.names}"

    def prepare(self) -> None:
        builtin_kinds()
        self.read(*layout_of("a"))

    def read(self, data: Bytes, offsets: Ints) -> Reading:
        return read(data, offsets, self.lexicon, self.names)

    def label(self, batch: Batch) -> Labelled:
        parts = [self.judge(self.read(data, offsets))[0] for _, data, offsets in batch.slices(SLICE_BYTES)]
        return Labelled(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.words for part in parts]),
            {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns},
        )

    def judge(self, reading: Reading) -> tuple[Labelled, Evidence]:
        words, markers = reading
        evidence, counts = (
            weigh(words, self.reference.ngrams, self.formula, self.reference.nested),
            np.diff(words.first),
        )
        dialign, hits = evidence.score, markers.hits
        if model := self.reference.calibration:
            p_ame = model.probability(self._features(reading, evidence, model))
            p_ame[~calibration.is_english(words)] = np.nan
            codes = calibration.decide(p_ame, markers, counts)
        else:
            p_ame = np.full(len(counts), np.nan)
            codes = np.where(
                dialign > 0.5, calibration.AME, np.where(dialign < 0.5, calibration.BRE, calibration.UNCLEAR)
            )
        columns = {
            "ame_hits": hits[:, 0],
            "bre_hits": hits[:, 1],
            "dialign": dialign,
            "p_ame": p_ame,
            "mixed": markers.mixed,
        }
        return Labelled(codes, counts, columns), evidence

    def _features(self, reading: Reading, evidence: Evidence, model: calibration.Calibration) -> Any:
        """The model was fitted on the paper's parameters, so an ablation moves `dialign` alone."""
        fitted = (
            evidence if self.formula == Formula() else weigh(reading.words, self.reference.ngrams, Formula())
        )
        return model.features(*reading, fitted)

    def explain(self, text: str) -> dict[str, Any]:
        """One text's scores, and the n-grams and words that decided them. Positive weights are American."""
        reading = words, markers = self.read(*layout_of(text))
        labelled, evidence = self.judge(reading)
        scores = {name: values[0].item() for name, values in labelled.columns.items()}
        found = {
            "label": LABELS[labelled.codes[0]],
            **{name: None if value != value else value for name, value in scores.items()},
            "words": int(labelled.words[0]),
            "markers": [
                {
                    "text": words.spell(start, end - start),
                    "kind": KINDS[marker // 2],
                    "variety": LABELS[marker % 2],
                }
                for marker, start, end in zip(
                    *(part[: 4 * SHOWN].tolist() for part in markers[:3]), strict=True
                )
            ],
            "ngrams": terms(words, evidence, self.reference.ngrams, self.formula)[:SHOWN],
            "names": [words.spell(word) for word in np.flatnonzero(words.kinds & NAME)[: 4 * SHOWN].tolist()],
        }
        if model := self.reference.calibration:
            parts = self._features(reading, evidence, model)[0] * model.weights
            slots = model.usage_slots(words)
            weights = np.where(slots >= 0, model.usage.values[slots], 0).ravel()
            strongest = [divmod(at, 2) for at in np.argsort(-np.abs(weights))[:SHOWN].tolist() if weights[at]]
            found["log_odds"] = {
                name: float(part) for name, part in zip(calibration.FEATURES, parts, strict=True) if part
            }
            found["usage"] = [
                {
                    "text": words.spell(max(word - pair, 0), 1 + min(pair, word)),
                    "weight": float(weights[2 * word + pair]),
                }
                for word, pair in strongest
            ]
        return found
