"""The character model, slowly and with strings."""

import math
import unicodedata
from collections import Counter, defaultdict

import regex

from audit.debias.characters import BORROWED, DISCOUNT, FOREIGN, NOVELTY, TEMPER


def words(text):
    """For text without markup."""
    runs = regex.findall(r"[\p{L}\p{M}]{1,24}", unicodedata.normalize("NFC", text))
    return ["".join(letter.lower()[0] for letter in run) for run in runs]


def scores(training, text, standard):
    """`training` has a list of texts for each label."""
    counts = [Counter(word for one in texts for word in words(one)) for texts in training]
    alphabet = {letter for own in counts for word in own for letter in f"{word} "}

    def likelihood(word, own):
        after = defaultdict(Counter)
        for padded in (f" {known} " for known in own):
            for at in range(1, len(padded)):
                for start in range(max(at - 4, 0), at + 1):
                    after[padded[start:at]][padded[at]] += 1
        total, padded = 1.0, f" {word} "
        for at in range(1, len(padded)):
            chance = 1 / (len(alphabet) + 1)
            for start in range(at, max(at - 4, 0) - 1, -1):
                if start == at and padded[at] not in alphabet:
                    chance = 1.0
                elif seen := after.get(padded[start:at]):
                    chance = (seen[padded[at]] + NOVELTY * len(seen) * chance) / (
                        seen.total() + NOVELTY * len(seen)
                    )
            total *= chance
        return (max(own[word] - DISCOUNT, 0) + DISCOUNT * len(own) * total) / own.total()

    found, voters = [0.0] * len(counts), 0
    for word in words(text):
        if 2 * sum(letter not in alphabet for letter in word) <= len(word):
            shares = [likelihood(word, own) ** TEMPER for own in counts]
            shares = [
                ((1 - FOREIGN) * share + FOREIGN * sum(shares) / len(shares)) / max(shares)
                for share in shares
            ]
            if standard is not None:
                shares = [(1 - BORROWED) * share + BORROWED * shares[standard] for share in shares]
            found, voters = (
                [total + math.log(share) for total, share in zip(found, shares, strict=True)],
                voters + 1,
            )
    return found, voters
