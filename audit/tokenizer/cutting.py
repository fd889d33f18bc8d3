"""Which tokenizers never join a non-space to the space after it, so that text can be counted piece by piece.

This is a list of what is known to be safe. Any other tokenizer gets whole documents, which is slower and as exact.
"""

import re
from collections.abc import Iterator
from typing import Any

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

SAFE_PATTERNS = {
    # r50k_base and p50k_base, then cl100k_base
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    # Llama 3 and Qwen; o200k_base and Mistral's Tekken
    *(
        pattern
        for digits in (r"\p{N}{1,3}", r"\p{N}")
        for suffix in (f"{_CONTRACTION}?", "")
        for pattern in (
            rf"{_CONTRACTION}|{_LEAD}?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
            rf"{_LEAD}?{_UPPER}*{_LOWER}+{suffix}|{_LEAD}?{_UPPER}+{_LOWER}*{suffix}|{digits}|"
            rf" ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",
        )
    ),
}
_DROP_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_BY_CHARACTER = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled", "StripAccents"}


def steps(part: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """A normalizer's or pre-tokenizer's steps, with sequences unrolled."""
    if part and part["type"] == "Sequence":
        for step in part.get("normalizers") or part.get("pretokenizers") or []:
            yield from steps(step)
    elif part:
        yield part


def cuts_at_spaces(spec: dict[str, Any]) -> bool:
    added = [token for token in spec.get("added_tokens") or [] if not token["special"]]
    if any(token["rstrip"] or re.search(r"\S ", token["content"]) for token in added):
        return False
    normalizers = {step["type"] for step in steps(spec.get("normalizer"))}
    splitters = [step for step in steps(spec.get("pre_tokenizer")) if step["type"] != "Digits"]
    if not splitters:
        return False
    first, later = splitters[0], splitters[1:]
    if any(step.get("prepend_scheme") == "first" for step in later):  # it depends on the place in the text
        return False
    if first["type"] in _DROP_SPACES:
        return normalizers <= _BY_CHARACTER
    if first["type"] == "Split":
        splits = first["behavior"] == "Isolated" and first["pattern"].get("Regex") in SAFE_PATTERNS
    else:
        splits = first["type"] == "ByteLevel" and first.get("use_regex", True)
    return bool(splits) and normalizers <= {"NFC"}
