"""Utterances with their slots filled from other utterances of the same intent."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from audit.debias.utterances import OUTSIDE, Utterance

CHANCE = 0.7  # that a slot gets another value


def recombined(
    utterances: Sequence[Utterance], training: Sequence[Utterance], copies: int, seed: int
) -> list[Utterance]:
    values = defaultdict(list)
    for one in training:
        for name, words in one.segments:
            values[one.intent, name].append(words)
    rng, found = np.random.default_rng(seed), []
    for one in list(utterances) * copies:
        tokens, tags = list[str](), list[str]()
        for name, words in one.segments:
            if name and rng.random() < CHANCE:
                words = values[one.intent, name][rng.integers(len(values[one.intent, name]))]
            tokens += words
            tags += [f"B-{name}", *[f"I-{name}"] * (len(words) - 1)] if name else [OUTSIDE]
        found.append(dataclasses.replace(one, tokens=tuple(tokens), tags=tuple(tags)))
    return found
