"""A trained normalizer at work. It changes words and nothing between them."""

import importlib.util
import json
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import regex

from audit.debias.identifier import Identifier
from audit.engine.options import PathLike
from audit.errors import require
from audit.normalizer.memory import Memory
from audit.normalizer.pairs import LONGEST_WORD, WORD
from audit.normalizer.tokens import Tokens, letters
from audit.saved import Saved
from audit.training.loop import set_weights
from audit.training.models import load_once, under

KIND = "normalizer"
BEAM, KNOWN_BONUS = 4, 1.5  # the bonus goes to a hypothesis made of words from the standard side of training
SURE = 0.99  # that a sentence amid standard text is dialect, to rewrite it
BATCH_TOKENS, REMEMBERED = 4000, 1_000_000

_SENTENCE = regex.compile(r"(?<=[.!?…؟]\s|[。！？\n])(?<!\b\p{Lu}\p{Ll}?\.\s)")  # not after an initial or Dr.


def key_of(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower()


def is_capitalized(word: str) -> bool:
    return word[0].isupper() and not word.isupper()


def _cased(form: str, word: str) -> str:
    if len(word) > 1 and word.isupper():
        return form.upper()
    return form[:1].upper() + form[1:] if word[0].isupper() else form


def _replaced(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Where a word goes, so does the space after it, or failing that the space before it."""
    pieces, done = [], 0
    for start, end, new in changes:
        before, done = text[done:start], end
        if not new and text[end : end + 1] == " ":
            done += 1
        elif not new:
            before = before.removesuffix(" ")
        pieces += [before, new]
    return "".join([*pieces, text[done:]])


def best_forms(
    network: Any, tokens: Tokens, texts: Iterable[str], beam: int, known: Any = ()
) -> dict[str, str]:
    """Decode in batches of like length. A text that cannot be encoded, or never comes to an end, stays as it is."""
    found = {text: text for text in texts}
    waiting = sorted(
        ((ids, text) for text in found if (ids := tokens.encode(text))),
        key=lambda item: (len(item[0]), item[1]),
    )
    while waiting:
        size = max(BATCH_TOKENS // (len(waiting[-1][0]) + 1) // beam, 1)
        batch, waiting[-size:] = waiting[-size:], []
        for (_, text), hypotheses in zip(batch, network.decode([ids for ids, _ in batch], beam), strict=True):
            forms = [(" ".join(tokens.decode(ids).split()), score) for ids, score in hypotheses]
            scored = [
                (score + KNOWN_BONUS * all(word in known for word in form.split()), form)
                for form, score in forms
                if form and not {"\ufffd", "\u2047"} & (set(form) - set(text))  # half a character, or <unk>
            ]
            found[text] = max(scored)[1] if scored else text
    return found


class Rewriter:
    def __init__(self, saved: Saved) -> None:
        self.saved, self._about = saved, saved.about
        self._alphabet = frozenset(saved.about["alphabet"])
        self._decoded: dict[str, str] = {}
        self._lock = threading.Lock()  # torch spreads one call over the cores by itself

    def __reduce__(self) -> tuple[Any, ...]:
        return Rewriter, (self.saved,)

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self._about["tokenization"], self.saved.arrays["tokens"].tobytes())

    @cached_property
    def network(self) -> Any:
        from audit.normalizer.network import Network

        empty = Network(len(self.tokens), *(self._about[name] for name in ("encoder", "layers", "hidden")))
        return set_weights(empty, under("network", self.saved.arrays))

    @cached_property
    def memory(self) -> Memory:
        return Memory(json.loads(self.saved.arrays["forms"].tobytes()), self.saved.arrays["context"])

    @cached_property
    def _standard_words(self) -> frozenset[str]:
        return frozenset(
            word for forms in self.memory.forms.values() for form in forms for word in key_of(form).split()
        )

    @cached_property
    def _gate(self) -> Identifier | None:
        about = self._about["gate"]
        return Identifier(Saved(under("gate", self.saved.arrays), about, "")) if about else None

    def _is_readable(self, text: str) -> bool:
        return len(text) <= LONGEST_WORD and self._alphabet.issuperset(letters(text))

    def _decode(self, texts: set[str]) -> dict[str, str]:
        by_word = self._about["unit"] == "word"
        with self._lock:
            if len(self._decoded) > REMEMBERED:
                self._decoded.clear()
            if new := texts - self._decoded.keys():
                known = self._standard_words if by_word else ()
                self._decoded |= best_forms(self.network, self.tokens, new, BEAM if by_word else 1, known)
            return {text: self._decoded[text] for text in texts}

    def _by_word(self, sentences: Sequence[str]) -> list[str]:
        matches = [list(WORD.finditer(sentence)) for sentence in sentences]
        keys = {word: key_of(word) for word in {match[0] for found in matches for match in found}}
        new = set(keys.values()) - self.memory.forms.keys()
        forms = self._decode(
            {key for key in new if key not in self._standard_words and self._is_readable(key)}
        )
        guesses = {word: (key, forms.get(key) or self.memory.commonest(key)) for word, key in keys.items()}
        chosen = self.memory.choose([[guesses[match[0]] for match in found] for found in matches])
        return [
            _replaced(sentence, self._changes(found, own, keys))
            for sentence, found, own in zip(sentences, matches, chosen, strict=True)
        ]

    def _changes(
        self, matches: Sequence[Any], forms: Sequence[str], keys: Mapping[str, str]
    ) -> Iterator[tuple[int, int, str]]:
        """A form takes its word's capitals, unless the training pairs drop those of names inside a sentence."""
        opening = WORD.search(matches[0].string).start() if matches else 0
        for match, form in zip(matches, forms, strict=True):
            word = match[0]
            if self._about["drops_capitals"] and match.start() > opening and is_capitalized(word):
                yield match.start(), match.end(), form
            elif form != keys[word]:
                yield match.start(), match.end(), _cased(form, word)

    def _stretches(self, sentence: str) -> list[tuple[int, int]]:
        """Runs of space-separated tokens in known characters, no longer than the training sentences."""
        spans: list[tuple[int, int]] = []
        for token in regex.finditer(r"\S+", sentence):
            if self._is_readable(unicodedata.normalize("NFC", token[0])):
                joins = (
                    spans
                    and sentence[spans[-1][1] : token.start()] == " "
                    and token.end() - spans[-1][0] <= self._about["longest"]
                )
                spans.append((spans.pop()[0] if joins else token.start(), token.end()))
        return spans

    def _by_sentence(self, sentences: Sequence[str]) -> list[str]:
        spans = [
            {span: unicodedata.normalize("NFC", one[slice(*span)]) for span in self._stretches(one)}
            for one in sentences
        ]
        forms = self._decode({text for found in spans for text in found.values()})
        return [
            _replaced(sentence, [(*span, forms[text]) for span, text in found.items() if forms[text] != text])
            for sentence, found in zip(sentences, spans, strict=True)
        ]

    def most_frequent(self, texts: Sequence[str]) -> list[str]:
        """The baseline: each word becomes the form that it most often had in training."""
        found = []
        for text in texts:
            matches = [match for match in WORD.finditer(text) if key_of(match[0]) in self.memory.forms]
            keys = {match[0]: key_of(match[0]) for match in matches}
            forms = [self.memory.commonest(keys[match[0]]) for match in matches]
            found.append(_replaced(text, self._changes(matches, forms, keys)))
        return found

    def _wanted(self, texts: Sequence[str], split: Sequence[list[str]]) -> list[set[str]]:
        """Each text's sentences that are not standard. Amid standard text, a doubtful one gets the benefit."""
        if not self._gate:
            return [set(sentences) for sentences in split]
        distinct = list({*texts, *(sentence for sentences in split for sentence in sentences)})
        judged, wanted = dict(zip(distinct, self._gate.classify(distinct), strict=True)), []
        for text, sentences in zip(texts, split, strict=True):
            least = SURE if judged[text][0] == "standard" else 0
            wanted.append(
                {one for one in sentences if judged[one][0] != "standard" and not judged[one][1] < least}
            )
        return wanted

    def rewrite(self, texts: Sequence[str]) -> list[str]:
        """Texts of any length. Sentences that are standard already stay as they are."""
        split = [_SENTENCE.split(text) for text in texts]
        wanted = self._wanted(texts, split)
        waiting = list(set().union(*wanted))
        rewrite = self._by_word if self._about["unit"] == "word" else self._by_sentence
        done = dict(zip(waiting, rewrite(waiting), strict=True))
        return [
            "".join(done[one] if one in own else one for one in sentences)
            for sentences, own in zip(split, wanted, strict=True)
        ]


def load_rewriter(model: PathLike) -> Rewriter:
    rewriter = load_once(model, KIND, Rewriter)
    if not importlib.util.find_spec("torch"):  # importing it takes seconds, and seen words do without it
        require("torch", "models")
    return rewriter
