"""`extend`: give the British words that cost most a token each, and change nothing else."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from audit.corpus.store import Store
from audit.engine.folder import open_run, to_json
from audit.engine.options import PathLike
from audit.errors import InputError
from audit.lexicon.pairs import BUILTIN, Lexicon, LexiconName, load_lexicon
from audit.lexicon.words import WORD
from audit.tokenizer.cutting import steps
from audit.tokenizer.fairness import Weights, figures, form_lengths, pair_costs
from audit.tokenizer.loading import JsonTokenizer, hub_file, load_tokenizer
from audit.version import __version__

# GPT-2's printable stand-in for each byte.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_STAND_IN = {byte: chr(byte) for byte in _PRINTABLE} | {
    byte: chr(0x100 + index) for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
_BYTE = {letter: byte for byte, letter in _STAND_IN.items()}

# Roles that transformers' model-specific classes fill in, and that its generic class would lose.
_USUAL_ROLES = {
    "<|endoftext|>": ["bos", "eos", "unk"],
    "<s>": ["bos", "cls"],
    "</s>": ["eos", "sep"],
    **{f"[{role.upper()}]": [role] for role in ("unk", "sep", "pad", "cls", "mask")},
    **{f"<{role}>": [role] for role in ("unk", "pad", "mask")},
}


@dataclass(frozen=True)
class ExtendResult:
    summary: dict[str, Any]  # what --json prints
    tokens: pl.DataFrame  # id, word, old_ids


def extend(
    tokenizer: str,
    output: PathLike,
    *,
    budget: int = 500,
    weights: PathLike | None = None,
    lexicon: LexiconName | Lexicon = BUILTIN,
) -> ExtendResult:
    """Save a copy of a tokenizer with up to `budget` more tokens. `weights` is a scan's folder."""
    if budget < 1:
        raise InputError("--budget must be at least 1.")
    loaded, old = load_lexicon(lexicon), load_tokenizer(str(tokenizer))
    if not isinstance(old, JsonTokenizer):
        raise InputError(
            f"{tokenizer} is a tiktoken encoding. Pass a tokenizer.json of it, such as a Hub copy."
        )
    frequencies = None if weights is None else Weights.load(loaded, weights)
    before = form_lengths(old, loaded)
    words = _choose(pair_costs(loaded, before, "spaced", frequencies), old, budget)
    spec = json.loads(old.text)
    ids = _add(spec, words, tokenizer)
    new = JsonTokenizer(old.origin, json.dumps(spec, ensure_ascii=False))
    _verify(old, new, spec, dict(zip(words, ids, strict=True)), tokenizer)
    added = [
        {"id": token, "word": word, "old_ids": old.ids(f" {word}").tolist()}
        for token, word in zip(ids, words, strict=True)
    ]
    after = form_lengths(new, loaded)
    cost = [_extra_cost(pair_costs(loaded, lengths, "spaced", frequencies)) for lengths in (before, after)]
    summary = {
        "complete": True,
        "tokenizer": str(tokenizer),
        "added": len(added),
        "vocabulary_size": ids.stop,
        "before": figures(loaded, before, frequencies),
        "after": figures(loaded, after, frequencies),
        "extra_cost_removed": 1 - cost[1] / cost[0] if cost[0] else None,
        "signature": f"version:{__version__}|lexicon:{loaded.signature}|tokenizer:{tokenizer}:{old.digest}",
    }
    files = {
        "tokenizer.json": new.text.encode(),
        "new_tokens.json": to_json(added),
        **_companions(old.origin, spec),
    }
    store = Store.at(output)
    if store.local and store.local.resolve() == Path(old.origin):
        raise InputError(f"{store} holds the tokenizer being extended. Choose another folder.")
    with open_run(store, "extend", exclusive=True) as folder:
        assert folder
        store.remove("chat_template.jinja")
        for name, data in files.items():
            store.write(name, data)
        folder.finish(summary)
    return ExtendResult(summary, pl.DataFrame(added))


def _extra_cost(pairs: pl.DataFrame) -> float:
    return float(
        pairs.filter(~pl.col("ambiguous")).select(pl.col("extra").clip(0).dot(pl.col("uses"))).item()
    )


def _choose(pairs: pl.DataFrame, tokenizer: JsonTokenizer, budget: int) -> list[str]:
    """The words of British forms, by the extra tokens that each would save.

    Pairs that the corpus lacks come last, those whose American form is one token, and so is common, first.
    An ambiguous pair weighs only as much as its British form is used.
    """
    savings: Counter[str] = Counter()
    for pair in pairs.filter(pl.col("extra") > 0).iter_rows(named=True):
        uses = (pair["bre_count"] if pair["ambiguous"] else pair["uses"]) + 0.01 / pair["ame_tokens"] ** 2
        words = [word for word in pair["bre"].split() if WORD.fullmatch(word)]
        for word, length in zip(
            words, tokenizer.lengths([f" {word}" for word in words]).tolist(), strict=True
        ):
            savings[word] += uses * min(length - 1, pair["extra"])
    return sorted(+savings, key=lambda word: (-savings[word], len(word), word))[:budget]


def _add(spec: dict[str, Any], words: list[str], name: str) -> range:
    """Put the words into a tokenizer's JSON so that each matches only as a whole word."""
    model, added = spec["model"], spec.setdefault("added_tokens", [])
    is_byte_level = "merges" in model and any(
        step["type"] == "ByteLevel" for step in steps(spec.get("pre_tokenizer"))
    )
    if not (is_byte_level or "max_input_chars_per_word" in model):
        raise InputError(
            f"{name} is neither byte-level BPE nor WordPiece. In a SentencePiece vocabulary a new token would also "
            "match inside longer words, so text without the added words would change."
        )
    first = max([*model["vocab"].values(), *(token["id"] for token in added)]) + 1
    ids = range(first, first + len(words))
    if (
        not is_byte_level
    ):  # WordPiece would match a vocabulary entry as a prefix, and it keeps no spaces to lose
        flags = {"single_word": True, "lstrip": False, "rstrip": False, "normalized": True, "special": False}
        added += [{"id": token, "content": word, **flags} for token, word in zip(ids, words, strict=True)]
        return ids
    # An added token that the model's vocabulary lacks is numbered after it on loading, so it would move.
    taken = set(model["vocab"].values())
    model["vocab"] |= {token["content"]: token["id"] for token in added if token["id"] not in taken}
    for token, word in zip(ids, words, strict=True):
        model["vocab"].setdefault("".join(_STAND_IN[byte] for byte in f" {word}".encode()), token)
    model["ignore_merges"] = True  # no merge leads to the new entries, so only a whole word finds one
    return ids


def _verify(
    old: JsonTokenizer, new: JsonTokenizer, spec: dict[str, Any], added: dict[str, int], name: str
) -> None:
    """With ignore_merges, any entry that merges never built would start to match. So try them all."""
    entries = [
        entry for entry in spec["model"]["vocab"] if "merges" in spec["model"] and _BYTE.keys() >= set(entry)
    ]
    texts = [bytes(map(_BYTE.__getitem__, entry)).decode(errors="ignore") for entry in entries]
    texts = [text for text in texts if text[1:] not in added or text[0] != " "]
    changed = [
        text for text, a, b in zip(texts, old.encode(texts), new.encode(texts), strict=True) if a.ids != b.ids
    ]
    missed = [word for word, token in added.items() if new.ids(f" {word}").tolist() != [token]]
    if changed or missed:
        what = (
            f"{changed[0]!r} would tokenize differently"
            if changed
            else f"{missed[0]!r} would not be one token"
        )
        raise InputError(f"{name} cannot be extended safely: {what}.")


def _companions(origin: str, spec: dict[str, Any]) -> dict[str, bytes]:
    """The settings and chat template that transformers reads beside tokenizer.json."""

    def read(name: str) -> bytes | None:
        try:
            return (Path(origin, name) if Path(origin).is_absolute() else hub_file(origin, name)).read_bytes()
        except (InputError, FileNotFoundError):
            return None

    special = [token["content"] for token in spec["added_tokens"] if token["special"]]
    config = {
        **json.loads(read("special_tokens_map.json") or "{}"),
        **json.loads(read("tokenizer_config.json") or "{}"),
    }
    if not any(key.endswith("_token") and isinstance(value, str | dict) for key, value in config.items()):
        config |= {f"{role}_token": content for content in special for role in _USUAL_ROLES.get(content, [])}
    for stale in ("auto_map", "added_tokens_decoder", "tokenizer_file", "vocab_file", "merges_file"):
        config.pop(stale, None)
    config |= {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    template = read("chat_template.jinja")
    return {"tokenizer_config.json": to_json(config)} | (
        {"chat_template.jinja": template} if template else {}
    )
