"""The semantic error rate, (D + I + S) / (C + D + S), with the intent as one more slot."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from audit.debias.utterances import Utterance
from audit.simd import Ints

KINDS = ("correct", "substitutions", "deletions", "insertions")


def _counts(truth: Utterance, guess: Utterance) -> tuple[int, int, int, int]:
    """A slot with the right name and a wrong value is a substitution. One with a wrong name is lost, and inserted."""
    wanted, given = Counter(truth.slots), Counter(guess.slots)
    missing, extra = (
        Counter(name for name, _ in left.elements()) for left in (wanted - given, given - wanted)
    )
    replaced, right_intent = (missing & extra).total(), truth.intent == guess.intent
    return (
        (wanted & given).total() + right_intent,
        replaced + (not right_intent),
        missing.total() - replaced,
        extra.total() - replaced,
    )


def error_counts(truths: Sequence[Utterance], guesses: Sequence[Utterance]) -> Ints:
    """A row for each utterance, with the columns of KINDS."""
    return np.array([_counts(*pair) for pair in zip(truths, guesses, strict=True)], np.int64)


def semer(counts: Ints) -> float:
    return float(counts[:, 1:].sum() / counts[:, :3].sum())
