"""`normalize train`: the network, the memory of seen words, and the gate that tells standard text apart."""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein

from audit.debias.identifying import trainer
from audit.engine.findings import Findings
from audit.engine.options import PathLike, Progress
from audit.engine.plan import digest
from audit.errors import InputError, require
from audit.normalizer.memory import Memory, Sentence
from audit.normalizer.pairs import COLUMNS, LONGEST_WORD, MAX_WORDS, Pair, aligned_words, read_pairs
from audit.normalizer.rewriter import KIND, best_forms, is_capitalized, key_of
from audit.normalizer.tokens import TOKENIZATIONS, Tokens, letters
from audit.tables import find_name
from audit.training.loop import Schedule, fit, weights_of
from audit.training.models import ModelFile, Parts, prefixed, train_seeds

Example = tuple[str, str]

_HELD_OUT, _CHECKED = (
    25,
    600,
)  # one example in so many is held out, and at most so many are decoded at a check


def _sentence(words: Sentence) -> Sentence:
    """Words in lower case. A form keeps only the capitals that its word lacks, as a German noun's."""
    return [(key_of(word), form if word.islower() else form.lower()) for word, form in words]


def _drops_capitals(aligned: Sequence[Sentence]) -> bool:
    dropped = [form.islower() for words in aligned for word, form in words[1:] if is_capitalized(word)]
    return len(dropped) >= 10 and sum(dropped) > 0.9 * len(dropped)


def _word_examples(sentences: Sequence[Sentence]) -> list[Example]:
    """The network meets only words that training never had, and those are like the rare ones: each counts once."""
    counts = Counter(example for sentence in sentences for example in sentence)
    totals = Counter(word for sentence in sentences for word, _ in sentence)
    return [
        (word, form)
        for (word, form), count in counts.items()
        if form and 5 * count >= totals[word] and max(len(word), len(form)) <= LONGEST_WORD
    ]


def _split(examples: list[Example], developing: list[Example]) -> tuple[list[Example], list[Example]]:
    seen = {source for source, _ in examples}
    if held := [example for example in developing if example[0] not in seen]:
        return examples, held[:_CHECKED]
    chosen = set(
        sorted(seen, key=lambda source: zlib.crc32(source.encode()))[: min(len(seen) // _HELD_OUT, _CHECKED)]
    )
    return [one for one in examples if one[0] not in chosen], [one for one in examples if one[0] in chosen]


def _gate(pairs: Sequence[Pair], seed: int) -> Parts:
    """An identifier of the two sides. Too few sentences give none."""
    rows = [(pair.dialect, "dialect") for pair in pairs if pair.dialect != pair.standard]
    texts = pl.DataFrame(
        rows + [(pair.standard, "standard") for pair in pairs], ["text", "label"], orient="row"
    )
    try:
        return trainer(texts, None)(seed, None)
    except InputError:
        return {}, {}


def _selected(pairs: list[Pair], drop_identical: bool, min_words: int) -> tuple[list[Pair], dict[str, int]]:
    def fate(pair: Pair) -> str:
        words = len(pair.dialect.split())
        if drop_identical and pair.dialect == pair.standard:
            return "identical"
        return (
            "short"
            if words < min_words
            else "long"
            if max(words, len(pair.standard.split())) > MAX_WORDS
            else "used"
        )

    fates = [fate(pair) for pair in pairs]
    counts = {
        "read": len(pairs),
        **{name: fates.count(name) for name in ("used", "identical", "short", "long")},
    }
    return [pair for pair, found in zip(pairs, fates, strict=True) if found == "used"], counts


def normalize_train(
    pairs: Any,
    output: PathLike,
    *,
    dev: Any = None,
    columns: Sequence[str] = COLUMNS,
    unit: str = "word",
    tokenization: str = "alphabet",
    vocabulary: int = 1000,
    encoder: str = "mingru",
    layers: int | None = None,
    hidden: int = 128,
    drop_identical: bool = False,
    min_words: int = 1,
    epochs: float = 20,
    steps: int | None = None,
    batch_size: int = 64,
    learning_rate: float = 3e-3,
    seed: int = 0,
    seeds: int = 1,
    progress: Progress | None = None,
) -> Findings:
    """Train a normalizer for each seed. With `unit="sentence"` the network rewrites whole sentences, as the paper's does."""
    unit, encoder = (
        find_name(unit, ["word", "sentence"], "a unit"),
        find_name(encoder, ["mingru", "gru"], "an encoder"),
    )
    tokenization = find_name(tokenization, TOKENIZATIONS, "a tokenization")
    layers = {"mingru": 3, "gru": 1}[encoder] if layers is None else layers
    if min(layers, hidden, vocabulary) < 1:
        raise InputError("--layers, --hidden and --vocabulary must be above 0.")
    used, counts = _selected(read_pairs(pairs, columns), drop_identical, min_words)
    developing = [] if dev is None else _selected(read_pairs(dev, columns), drop_identical, min_words)[0]
    aligned = [aligned_words(pair) for pair in used]
    sentences = [_sentence(words) for words in aligned]
    if unit == "word":
        examples, held = _split(
            _word_examples(sentences), _word_examples([_sentence(aligned_words(p)) for p in developing])
        )
    else:
        examples, held = _split(*([(p.dialect, p.standard) for p in part] for part in (used, developing)))
    if not examples:
        raise InputError(
            f"No pair is left to train on: {', '.join(f'{n:,} {name}' for name, n in counts.items())}."
        )
    torch = require("torch", "models")
    from audit.normalizer.network import Network

    texts = [text for example in examples + held for text in example]
    tokens = Tokens.learn(tokenization, texts, vocabulary)
    encoded = [
        (ours, theirs)
        for one, other in examples
        if (ours := tokens.encode(one)) and (theirs := tokens.encode(other))
    ]
    schedule = Schedule.of(len(encoded), steps, epochs, batch_size, learning_rate, weight_decay=0.1)
    settings = {
        "unit": unit,
        "tokenization": tokenization,
        "encoder": encoder,
        "layers": layers,
        "hidden": hidden,
    }

    def train(seed: int, checkpoint: ModelFile) -> Parts:
        torch.manual_seed(seed)
        network = Network(len(tokens), encoder, layers, hidden)

        def error_rate() -> float:
            found = best_forms(network, tokens, (source for source, _ in held), 1)
            return sum(Levenshtein.distance(found[source], form) for source, form in held) / sum(
                len(f) for _, f in held
            )

        figures = fit(
            network,
            [len(source) + 2 * len(target) for source, target in encoded],
            lambda rows: network.loss(*zip(*(encoded[row] for row in rows), strict=True)),
            schedule,
            seed,
            development_loss=error_rate if held else None,
            checkpoint=checkpoint,
            progress=progress,
        )
        memory, gate = Memory.learn(sentences, seed), _gate(used, seed)
        blobs = {"tokens": tokens.state, "forms": json.dumps(memory.forms).encode()}
        arrays = {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()} | {
            "context": memory.weights
        }
        return arrays | prefixed("network", weights_of(network)) | prefixed("gate", gate[0]), settings | {
            "alphabet": "".join(sorted(set(letters("".join(source for source, _ in examples))))),
            "longest": int(np.percentile([len(source) for source, _ in examples], 95)),
            "drops_capitals": _drops_capitals(aligned),
            "gate": gate[1],
            "figures": figures,
        }

    recipe = [
        digest([[(p.dialect, p.standard) for p in used], sentences, held]),
        settings,
        vocabulary,
        vars(schedule),
    ]
    about = settings | {"pairs": counts, "examples": len(encoded), "vocabulary": len(tokens)}
    return train_seeds(output, "normalize train", KIND, recipe, train, about, seed, seeds)
