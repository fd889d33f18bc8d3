"""The standard forms that training showed for each word, and a model that chooses among them by context."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audit.simd import U64, Bits, Floats, Ints, extend_key, inline, kernel

Sentence = Sequence[tuple[str, str]]  # each word with its standard form, or the best guess at it

MOST_FORMS = 8
_EPOCHS, _RATE = 6, 0.2

# What a word offers as context: as written; its standard form's first and last word; their endings; a constant.
_WRITTEN, _FIRST, _LAST, _ENDING, _LETTER, _CONSTANT = range(6)
# A feature joins something of the candidate to one or two things of its neighbours, each as (offset, what).
_FEATURES = np.array(
    [
        (own, *one, *(other or (0, _CONSTANT)))
        for own, one, other in [
            (_WRITTEN, (0, _WRITTEN), None),
            *((_WRITTEN, (offset, _WRITTEN), None) for offset in (-1, 1)),
            *((_WRITTEN, (offset, _FIRST), None) for offset in (-2, 2, 3)),
            *((_WRITTEN, (offset, what), None) for offset in (-1, 1) for what in (_ENDING, _LETTER)),
            (_WRITTEN, (-1, _LAST), (1, _FIRST)),
            (_FIRST, (-1, _LAST), None),
            (_LAST, (1, _FIRST), None),
            *((_LETTER, (offset, _LAST), None) for offset in (-2, -1, 1)),
            *((_LETTER, (offset, _ENDING), None) for offset in (-1, 1)),
        ]
    ]
)


@lru_cache(1 << 18)
def _traits(written: str, form: str) -> tuple[int, ...]:
    words = form.split() or [""]
    return (*(zlib.crc32(part.encode()) for part in (written, words[0], words[-1], form[-2:], form[-1:])), 0)


@inline
def _bucket(context: Bits, start: int, end: int, place: int, candidate: Any, feature: int) -> Any:
    key = extend_key(U64(feature), candidate[_FEATURES[feature, 0]])
    for column in (1, 3):
        at = place + _FEATURES[feature, column]
        key = extend_key(key, context[at, _FEATURES[feature, column + 1]] if start <= at < end else U64(1))
    return key >> U64(32)


@kernel
def _buckets(context: Bits, places: Ints, candidates: Bits, bounds: Ints) -> Ints:
    """Each candidate's features. A row of `places` holds a word's index and the range of its sentence."""
    found = np.empty((len(candidates), len(_FEATURES)), np.int64)
    for word in range(len(places)):
        for row in range(bounds[word], bounds[word + 1]):
            for feature in range(len(_FEATURES)):
                found[row, feature] = _bucket(
                    context, places[word, 1], places[word, 2], places[word, 0], candidates[row], feature
                )
    return found


@kernel
def _descend(buckets: Ints, priors: Floats, bounds: Ints, right: Ints, order: Ints, weights: Any) -> None:
    """Softmax regression over each word's candidates, by stochastic descent."""
    for step, word in enumerate(order):
        scores = priors[bounds[word] : bounds[word + 1]].copy()
        for at in range(len(scores)):
            scores[at] += weights[buckets[bounds[word] + at]].sum()
        slope = np.exp(scores - scores.max())
        slope /= slope.sum()
        slope[right[word]] -= 1
        for at in range(len(scores)):
            for bucket in buckets[bounds[word] + at]:
                weights[bucket] -= _RATE * (1 - step / len(order)) * slope[at]


@dataclass(frozen=True)
class Memory:
    forms: Mapping[str, Mapping[str, int]]  # each word's forms and their counts, the commonest first
    weights: NDArray[np.float32]

    @staticmethod
    def learn(sentences: Sequence[Sentence], seed: int) -> "Memory":
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for sentence in sentences:
            for word, form in sentence:
                counts[word][form] += 1
        forms = {word: dict(found.most_common(MOST_FORMS)) for word, found in counts.items()}
        memory = Memory(forms, np.zeros(min(16 * sum(map(len, sentences)) + 1, 1 << 24), np.float32))
        doubtful, *problem = memory._problem(
            [[(word, memory.commonest(word)) for word, _ in one] for one in sentences]
        )
        truth = [(list(forms[word]), form) for word, form in (sentences[row][at] for row, at in doubtful)]
        right = np.array([known.index(form) if form in known else -1 for known, form in truth], np.int64)
        order = np.random.default_rng(seed).permutation(np.tile(np.flatnonzero(right >= 0), _EPOCHS))
        _descend(problem[0], problem[1], problem[2], right, order, memory.weights)
        return memory

    def commonest(self, word: str) -> str:
        return next(iter(self.forms.get(word, [word])))

    def _problem(self, sentences: Sequence[Sentence]) -> tuple[list[tuple[int, int]], Any, Any, Any]:
        """The words with several forms, and for those forms: their features, their priors and each word's bounds."""
        doubtful, places, start = [], [], 0
        for row, sentence in enumerate(sentences):
            for at, (word, _) in enumerate(sentence):
                if len(self.forms.get(word, ())) > 1:
                    doubtful.append((row, at))
                    places.append((start + at, start, start + len(sentence)))
            start += len(sentence)
        options = [self.forms[sentences[row][at][0]] for row, at in doubtful]
        context, candidates = (
            np.array(traits, np.uint64).reshape(-1, _CONSTANT + 1)
            for traits in (
                [_traits(*pair) for sentence in sentences for pair in sentence],
                [_traits(form, form) for forms in options for form in forms],
            )
        )
        bounds, priors = (
            np.cumsum([0, *map(len, options)]),
            np.log([n for forms in options for n in forms.values()]),
        )
        return (
            doubtful,
            _buckets(context, np.array(places, np.int64).reshape(-1, 3), candidates, bounds)
            % len(self.weights),
            priors,
            bounds,
        )

    def choose(self, guesses: Sequence[Sentence]) -> list[list[str]]:
        """The forms of each sentence. A word with several gets the one that fits the guesses around it."""
        doubtful, buckets, priors, bounds = self._problem(guesses)
        scores, bounds = (priors + self.weights[buckets].sum(axis=1)).tolist(), bounds.tolist()
        chosen = [[form for _, form in sentence] for sentence in guesses]
        for (row, at), start, end in zip(doubtful, bounds, bounds[1:], strict=False):
            own = scores[start:end]
            chosen[row][at] = list(self.forms[guesses[row][at][0]])[own.index(max(own))]
        return chosen
