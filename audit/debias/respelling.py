"""Standard utterances in the dialect cohort's spelling. The paper has only the cohort's own utterances as seeds."""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel, Levenshtein

from audit.debias.utterances import Utterance, holds_name

LIKENESS = 0.55  # that a dialect word must have to the standard word that it is taken for
CHANCE = 0.5  # that a word is respelled


def _words(utterances: Sequence[Utterance], names: Sequence[str]) -> dict[tuple[str, str], Counter[str]]:
    """By intent and slot, commonest first."""
    found: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for one in utterances:
        for word, tag in zip(one.tokens, one.tags, strict=True):
            if word.isalpha() and not holds_name(tag, names):
                found[one.intent, tag[2:]][word.lower()] += 1
    return defaultdict(Counter, {role: Counter(dict(words.most_common())) for role, words in found.items()})


class Respeller:
    """It pairs each dialect word with the likest standard word of its intent and slot, and learns how they differ."""

    def __init__(
        self, dialect: Sequence[Utterance], standard: Sequence[Utterance], names: Sequence[str] = ()
    ) -> None:
        self.names = names
        self.forms: dict[str, list[str]] = defaultdict(list)
        self.edits: dict[str, list[str]] = defaultdict(list)  # each with one unchanged character beside it
        theirs = _words(standard, names)
        for role, words in _words(dialect, names).items():
            choices = list(theirs[role])
            for word in words:
                match = process.extractOne(
                    word, choices, scorer=Indel.normalized_similarity, score_cutoff=LIKENESS
                )
                if match and match[0] != word:
                    self._learn(match[0], word)

    def _learn(self, standard: str, dialect: str) -> None:
        self.forms[standard].append(dialect)
        before, after = f"^{standard}$", f"^{dialect}$"
        same = Levenshtein.opcodes(before, after).as_matching_blocks()
        for left, right in itertools.pairwise(same[:-1]):
            old, new = (
                before[left.a + left.size - 1 : right.a + 1],
                after[left.b + left.size - 1 : right.b + 1],
            )
            if max(len(old), len(new)) <= 4:
                self.edits[old[1:]].append(new[1:])
                self.edits[old[:-1]].append(new[:-1])

    def _respell(self, word: str, rng: np.random.Generator) -> str:
        marked = f"^{word}$"
        edited = [
            (marked[:at] + new + marked[at + size :]).strip("^$")
            for size in (2, 3)
            for at in range(len(marked) - size + 1)
            for new in self.edits.get(marked[at : at + size], ())
        ]
        options = self.forms[word] if word in self.forms and rng.random() < 0.6 else edited
        return options[rng.integers(len(options))] or word if options else word

    def variants(self, utterances: Sequence[Utterance], seed: int) -> list[Utterance]:
        rng, found = np.random.default_rng(seed), []
        for one in utterances:
            tokens = list(one.tokens)
            for at, word in enumerate(tokens):
                if word.isalpha() and not holds_name(one.tags[at], self.names) and rng.random() < CHANCE:
                    new = self._respell(word.lower(), rng)
                    tokens[at] = (
                        word if new == word.lower() else new.capitalize() if word[0].isupper() else new
                    )
            found.append(dataclasses.replace(one, tokens=tuple(tokens)))
        return found
