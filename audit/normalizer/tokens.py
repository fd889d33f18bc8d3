"""The paper's four tokenizations. Each turns text into ids and back without loss, or says that it cannot."""

import io
import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import regex

from audit.errors import InputError, require

PAD, END = 0, 1
RESERVED = 2
TOKENIZATIONS = ("alphabet", "sentencepiece", "bpe", "morphemes")

_SYLLABLES = {point: unicodedata.normalize("NFD", chr(point)) for point in range(0xAC00, 0xD7A4)}
_JAMO = regex.compile("[\u1100-\u11ff]+")


def letters(text: str) -> str:
    """Hangul syllables as their jamo. Archaic syllables are written as jamo already."""
    return text.translate(_SYLLABLES)


def _joined(pieces: Iterable[str]) -> str:
    return str(_JAMO.sub(lambda run: unicodedata.normalize("NFC", run[0]), "".join(pieces)))


@cache
def _tagger() -> Any:
    return require("mecab_ko", "ja-ko").Tagger("-Owakati")


def _morphemes(text: str) -> list[str]:
    """MeCab-ko's morphemes, and the spaces that it drops."""
    pieces, at = [], 0
    for morpheme in _tagger().parse(text).split():
        if (start := text.find(morpheme, at)) >= 0:
            pieces += [*text[at:start], morpheme]
            at = start + len(morpheme)
    return [*pieces, *text[at:]]


@dataclass(frozen=True)
class Tokens:
    kind: str
    state: bytes  # a list of pieces as JSON, or the library's own model

    @staticmethod
    def learn(kind: str, texts: Sequence[str], size: int) -> "Tokens":
        """`size` bounds the pieces of more than one character."""
        characters = set("".join(texts))
        if kind == "sentencepiece":
            require("sentencepiece", "models").SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=(model := io.BytesIO()),
                vocab_size=size + len(characters) + 3,
                hard_vocab_limit=False,
                character_coverage=1.0,
                normalization_rule_name="identity",
                add_dummy_prefix=False,
                remove_extra_whitespaces=False,
                num_threads=1,
                minloglevel=2,
            )
            return Tokens(kind, model.getvalue())
        if kind == "bpe":
            learner = require("tokenizers", "models").ByteLevelBPETokenizer()
            learner.train_from_iterator(texts, size + 256, show_progress=False)
            return Tokens(kind, learner.to_str().encode())
        pieces = set(letters("".join(characters)))
        if kind == "morphemes":
            counts = Counter(piece for text in texts for piece in _morphemes(text) if len(piece) > 1)
            pieces = characters | {piece for piece, _ in counts.most_common(size)}
        elif kind != "alphabet":
            raise InputError(f'"{kind}" is not a tokenization. Choose from: {", ".join(TOKENIZATIONS)}.')
        return Tokens(kind, json.dumps(sorted(pieces)).encode())

    @cached_property
    def _codec(self) -> tuple[int, Callable[[str], list[int]], Callable[[list[int]], str]]:
        if self.kind == "sentencepiece":
            model = require("sentencepiece", "models").SentencePieceProcessor(model_proto=self.state)
            return len(model), model.encode, model.decode
        if self.kind == "bpe":
            model = require("tokenizers", "models").Tokenizer.from_str(self.state.decode())
            return model.get_vocab_size(), lambda text: model.encode(text).ids, model.decode
        pieces = json.loads(self.state)
        index = {piece: at for at, piece in enumerate(pieces)}

        def encode(text: str) -> list[int]:
            split = letters(text) if self.kind == "alphabet" else _morphemes(text)
            return [index.get(part, 0) for piece in split for part in ([piece] if piece in index else piece)]

        return len(pieces), encode, lambda ids: _joined(pieces[at] for at in ids)

    def __len__(self) -> int:
        return self._codec[0] + RESERVED

    def encode(self, text: str) -> list[int] | None:
        """For text in NFC. None if the ids would not give it back."""
        ids = self._codec[1](text)
        return [at + RESERVED for at in ids] if self._codec[2](ids) == text else None

    def decode(self, ids: Sequence[int]) -> str:
        return self._codec[2]([at - RESERVED for at in ids])
