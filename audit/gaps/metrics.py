"""Metrics as additive counts for each segment, and a function of their sums.

Tokenization, formulas and signatures are sacrebleu's. Only its n-gram counting, which is most of its time, is ours.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import regex

from audit.errors import InputError, require
from audit.simd import U64, ZERO, Floats, Ints, extend_key, kernel

EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BERT = "google-bert/bert-base-multilingual-cased"
ERROR_RATES = ("wer", "cer")

Texts = Sequence[str]


@dataclass(frozen=True)
class Metric:
    counts: Callable[[Texts, Texts], Any]  # from hypotheses and references, a row for each segment
    score: Callable[[list[float]], float]
    signature: str


def _sample(texts: Texts) -> str:
    return "".join(texts[:: len(texts) // 500 + 1])


def is_unspaced(texts: Texts) -> bool:
    """Whether most letters are of a script that is written without spaces."""
    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
    return 2 * len(regex.findall(unspaced, _sample(texts))) > len(regex.findall(r"\p{L}", _sample(texts)))


def bleu_tokenizer(references: Texts) -> str:
    """By the references' script."""
    sample = _sample(references)
    letters, han, kana, hangul = (
        len(regex.findall(script, sample))
        for script in (r"\p{L}", r"\p{Han}", r"[\p{Hiragana}\p{Katakana}]", r"\p{Hangul}")
    )
    if han + kana + hangul <= letters / 3:
        return "13a"
    return "ko-mecab" if hangul > han + kana else "ja-mecab" if kana > han / 10 else "zh"


@kernel
def _matches(first: Ints, first_ends: Ints, second: Ints, second_ends: Ints, orders: int) -> Ints:
    """For each pair of sequences and each order: the n-grams of the first, of the second, and the clipped matches."""
    found = np.zeros((len(first_ends) - 1, orders, 3), np.int64)
    for row in range(len(found)):
        ours, theirs = (
            first[first_ends[row] : first_ends[row + 1]],
            second[second_ends[row] : second_ends[row + 1]],
        )
        size = 4
        while size < 4 * len(theirs):
            size *= 2
        ours_keys, theirs_keys = np.zeros(len(ours), np.uint64), np.zeros(len(theirs), np.uint64)
        for order in range(orders):
            keys, left = np.zeros(size, np.uint64), np.zeros(size, np.int64)
            for side in (1, 0):
                tokens, grams = (theirs, theirs_keys) if side else (ours, ours_keys)
                for at in range(len(tokens) - order):
                    key = grams[at] = extend_key(grams[at], U64(tokens[at + order] + 1))
                    slot = np.int64(key >> U64(32)) & (size - 1)
                    while keys[slot] != key and keys[slot] != ZERO:
                        slot = (slot + 1) & (size - 1)
                    found[row, order, side] += 1
                    if side:
                        keys[slot], left[slot] = key, left[slot] + 1
                    elif left[slot]:
                        found[row, order, 2], left[slot] = found[row, order, 2] + 1, left[slot] - 1
    return found


def _word_matches(hypotheses: Iterable[list[str]], references: Iterable[list[str]], orders: int) -> Ints:
    ids: dict[str, int] = defaultdict(lambda: len(ids))
    arrays: list[Any] = []
    for side in (list(hypotheses), list(references)):
        arrays += [
            np.array([ids[word] for words in side for word in words], np.int64),
            np.cumsum([0, *map(len, side)]),
        ]
    return _matches(arrays[0], arrays[1], arrays[2], arrays[3], orders)


def _character_matches(hypotheses: Texts, references: Texts, orders: int) -> Ints:
    arrays: list[Any] = []
    for side in (["".join(text.split()) for text in texts] for texts in (hypotheses, references)):
        points = np.frombuffer("".join(side).encode("utf-32-le", "surrogatepass"), np.uint32)
        arrays += [points.astype(np.int64), np.cumsum([0, *map(len, side)])]
    return _matches(arrays[0], arrays[1], arrays[2], arrays[3], orders)


@cache
def bleu(tokenize: str) -> Metric:
    from sacrebleu.metrics.bleu import BLEU

    if tokenize not in ("13a", "zh", "ja-mecab", "ko-mecab", "intl", "char", "none"):
        raise InputError(
            f'--tokenize is "{tokenize}". Choose from: 13a, zh, ja-mecab, ko-mecab, intl, char, none.'
        )
    if tokenize.endswith("mecab"):
        require("MeCab" if tokenize == "ja-mecab" else "mecab_ko", "ja-ko")
    metric: Any = BLEU(tokenize=tokenize)
    metric.num_refs = 1

    def counts(hypotheses: Texts, references: Texts) -> Ints:
        sides = (
            [metric._preprocess_segment(text).split() for text in texts] for texts in (hypotheses, references)
        )
        found = _word_matches(next(sides), next(sides), 4)
        return np.column_stack([found[:, 0, :2], found[:, :, 2], found[:, :, 0]])

    return Metric(
        counts, lambda sums: metric._compute_score_from_stats(sums).score, str(metric.get_signature())
    )


@cache
def chrf(word_order: int = 2) -> Metric:
    from sacrebleu.metrics.chrf import CHRF

    metric: Any = CHRF(word_order=word_order)
    metric.num_refs = 1

    def counts(hypotheses: Texts, references: Texts) -> Ints:
        words = _word_matches(
            map(metric._remove_punctuation, hypotheses),
            map(metric._remove_punctuation, references),
            word_order,
        )
        found = np.concatenate([_character_matches(hypotheses, references, metric.char_order), words], axis=1)
        found[:, :, 0] *= (
            found[:, :, 1] > 0
        )  # sacrebleu does not count an order that the reference is too short for
        return found.reshape(len(found), -1)

    return Metric(counts, metric._compute_f_score, str(metric.get_signature()))


def normalize_transcript(text: str) -> str:
    """NFKC and lower case. Punctuation becomes a space, except for an apostrophe or hyphen inside a word."""
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    return " ".join(regex.sub(r"(?!(?<=\p{L})['-]\p{L})\p{P}", " ", text).split())


def error_rate(name: str, normalize: bool) -> Metric:
    import jiwer

    align: Any = jiwer.process_words if name == "wer" else jiwer.process_characters
    clean: Callable[[str], str] = (
        normalize_transcript if normalize else lambda text: re.sub(r"\s+", " ", text).strip()
    )

    def counts(hypotheses: Texts, references: Texts) -> Ints:
        found = (
            align(clean(reference), clean(heard))
            for heard, reference in zip(hypotheses, references, strict=True)
        )
        return np.array(
            [
                (f.substitutions + f.deletions + f.insertions, f.substitutions + f.deletions + f.hits)
                for f in found
            ]
        )

    how = "nfkc,lowercase,no-outer-punctuation" if normalize else "none"
    return Metric(counts, lambda sums: 100 * sums[0] / sums[1], f"jiwer:{version('jiwer')}|normalize:{how}")


def embedding_similarity() -> Metric:
    from audit.gaps.systems import embedder

    embed = embedder(EMBEDDER)

    def counts(hypotheses: Texts, references: Texts) -> Floats:
        return np.column_stack(
            [(embed(hypotheses) * embed(references)).sum(axis=1), np.ones(len(references))]
        )

    return Metric(counts, lambda sums: 100 * sums[0] / sums[1], f"cosine|model:{EMBEDDER}")


def bert_score(model: str = BERT) -> Metric:
    """The mean F1 of greedy token matching (Zhang et al. 2020), without idf weights or rescaling."""
    from audit.gaps.systems import TokenEmbedder

    embedder = TokenEmbedder(model)

    def f1(ours: Floats, theirs: Floats) -> float:
        if (
            min(len(ours), len(theirs)) <= 2
        ):  # nothing but the two special tokens, which only serve as matches
            return 0.0
        likeness = ours @ theirs.T
        precision, recall = likeness[1:-1].max(axis=1).mean(), likeness[:, 1:-1].max(axis=0).mean()
        return float(2 * precision * recall / (precision + recall))

    scores: dict[tuple[str, str], float] = {}

    def counts(hypotheses: Texts, references: Texts) -> Floats:
        pairs = list(zip(hypotheses, references, strict=True))
        scores.update({pair: 1.0 for pair in pairs if pair[0] == pair[1] and pair[0].strip()})
        new = sorted(set(pairs) - scores.keys(), key=lambda pair: (len(pair[1]), pair))
        for some in (new[at : at + 32] for at in range(0, len(new), 32)):
            scores.update(
                zip(some, map(f1, *(embedder(side) for side in zip(*some, strict=True))), strict=True)
            )
        return np.array([(scores[pair], 1) for pair in pairs])

    return Metric(
        counts, lambda sums: 100 * sums[0] / sums[1], f"f1|model:{model}|layer:{embedder.layers}|idf:no"
    )
