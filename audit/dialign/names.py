"""Mark the words that are part of a name, which say what a text is about and not how it is written."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from audit.dialign.text import COMMON, MONTH, NAME, STOP, TITLE, WEEKDAY, Words
from audit.errors import InputError, require
from audit.lexicon.words import LOWER
from audit.simd import U64, Bytes, Ints, byte_set, inline, kernel

NER_MODEL = "dslim/bert-base-NER"

_ENDS_SENTENCE = byte_set(b'.!?:\n"*#|')
_SPACE, _DOT, _I = b" .I"


def mask_by_case(words: Words) -> None:
    _by_case(words.data, words.first, words.start, words.end, words.kinds)


@inline
def _is_capital(data: Bytes, at: int) -> bool:
    if data[U64(at)] < 0x80:
        return bool(data[U64(at)] <= 0x5A)
    point = (data[at] & 0x1F) << 6 | (data[at + 1] & 0x3F)
    return bool(data[at] < 0xE0 and LOWER[point] != point)


@inline
def _opens_sentence(data: Bytes, start: Ints, end: Ints, kinds: Bytes, word: int) -> bool:
    """After a full stop or an opening quote, unless the stop belongs to a title or an initial."""
    gap = end[word - 1]
    if data[gap] == _DOT and (
        kinds[word - 1] & TITLE or (kinds[word - 1] & NAME and gap - start[word - 1] == 1)
    ):
        return False
    for at in range(gap, start[word]):
        if _ENDS_SENTENCE[data[at]] or (data[at] == 0x9C and data[at - 1] == 0x80):
            return True
    return False


@kernel
def _by_case(data: Bytes, first: Ints, start: Ints, end: Ints, kinds: Bytes) -> None:
    """A capitalized word is a name, except for "I", a day or month, and a common word that opens a sentence alone.

    In a text with no lower case at all, capitals say nothing.
    """
    for document in range(len(first) - 1):
        head, tail = first[document], first[document + 1]
        word = head
        while word < tail and not 0x61 <= data[end[word] - 1] <= 0x7A:
            word += 1
        if word == tail:
            continue
        for word in range(head, tail):
            if not _is_capital(data, start[U64(word)]) or (
                data[start[word]] == _I and end[word] == start[word] + 1
            ):
                continue
            after_name = word > head and kinds[word - 1] & NAME and start[word] - end[word - 1] == 1
            if kinds[word] & (WEEKDAY | MONTH) and not (after_name and kinds[word] & MONTH):
                continue
            if kinds[word] & (COMMON | STOP) and (
                word == head or _opens_sentence(data, start, end, kinds, word)
            ):
                joined = word + 1 < tail and start[word + 1] - end[word] == 1 and data[end[word]] == _SPACE
                leads_name = (
                    joined
                    and _is_capital(data, start[word + 1])
                    and not kinds[word + 1] & (STOP | WEEKDAY | TITLE)
                )
                initial = (
                    end[word] == start[word] + 1 and end[word] < end[tail - 1] and data[end[word]] == _DOT
                )
                if not initial and (kinds[word] & STOP or not leads_name):
                    continue
            kinds[word] |= NAME


@cache
def _recognizer() -> Any:
    transformers, torch = require("transformers", "models"), require("torch", "models")
    try:
        return transformers.pipeline(
            "token-classification",
            NER_MODEL,
            aggregation_strategy="first",
            stride=64,
            device=0 if torch.cuda.is_available() else -1,
        )
    except OSError as error:
        raise InputError(f"Cannot load {NER_MODEL}: {str(error).splitlines()[0]}") from None


def mask_by_model(words: Words) -> None:
    """People, organizations and places, as a BERT model finds them."""
    for start, end in zip(words.offsets[:-1].tolist(), words.offsets[1:].tolist(), strict=True):
        text = words.data[start:end]
        byte_at = np.append(np.flatnonzero(text & 0xC0 != 0x80), len(text)) + start
        for entity in _recognizer()(decoded) if (decoded := text.tobytes().decode()).strip() else []:
            if entity["entity_group"] != "MISC":
                head = np.searchsorted(words.end, byte_at[entity["start"]], "right")
                words.kinds[head : np.searchsorted(words.start, byte_at[entity["end"]])] |= NAME


MASKS: dict[str, Callable[[Words], None]] = {
    "case": mask_by_case,
    "model": mask_by_model,
    "none": lambda words: None,
}
