"""One face for tiktoken, tokenizers 0.2x and tokenizers 1.x: no special tokens, no truncation, no padding."""

import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from audit.errors import InputError
from audit.simd import Ints
from audit.tables import read_text
from audit.tokenizer.cutting import SAFE_PATTERNS, cuts_at_spaces

PAPER = {
    "gpt-4": "cl100k_base",
    "gpt-4o": "o200k_base",
    "llama-3.3": "meta-llama/Llama-3.3-70B-Instruct",
    "gemma-3": "google/gemma-3-27b-it",
    "deepseek-v3": "deepseek-ai/DeepSeek-V3",
    "mistral-small": "mistralai/Mistral-Small-24B-Instruct-2501",
    "stablelm-2": "stabilityai/stablelm-2-1_6b",
    "velvet": "Almawave/Velvet-2B",
    "falcon3": "tiiuae/Falcon3-7B-Instruct",
}
_SHORT_NAMES = PAPER | {"gpt2": "openai-community/gpt2", "gpt-2": "openai-community/gpt2"}
_DOWNLOAD_SECONDS = 300
_MARK = " September"


class Tokenizer(Protocol):
    """Pickles whole, so that Ray workers download nothing."""

    @property
    def digest(self) -> str: ...

    @property
    def cuts_at_spaces(self) -> bool:
        """Whether a text's tokens are those of its pieces, cut before each space that follows a non-space."""

    def ids(self, text: str) -> Ints: ...

    def lengths(self, texts: Sequence[str]) -> Ints: ...

    def piece_lengths(self, pieces: pl.Series) -> Ints:
        """`lengths` in one call, for pieces that start with a space and end in a non-space, if it cuts at spaces."""


@dataclass(frozen=True)
class TiktokenEncoding:
    name: str
    pattern: str
    ranks: dict[bytes, int] = field(repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return TiktokenEncoding, (self.name, self.pattern, self.ranks)

    @property
    def digest(self) -> str:
        return self.name  # tiktoken checks each file against a fixed hash

    @property
    def cuts_at_spaces(self) -> bool:
        return self.pattern in SAFE_PATTERNS

    @cached_property
    def _encoding(self) -> Any:
        import tiktoken

        return tiktoken.Encoding(
            self.name, pat_str=self.pattern, mergeable_ranks=self.ranks, special_tokens={}
        )

    @cached_property
    def _token_bytes(self) -> Ints:
        sizes = np.zeros(max(self.ranks.values()) + 1, np.int64)
        sizes[list(self.ranks.values())] = list(map(len, self.ranks))
        return sizes

    def piece_lengths(self, pieces: pl.Series) -> Ints:
        token_ends = self._token_bytes[self.ids(pieces.str.join().item())].cumsum()
        piece_ends = pieces.str.len_bytes().to_numpy().cumsum(dtype=np.int64)
        return np.diff(np.searchsorted(token_ends, piece_ends, "right"), prepend=0)

    def ids(self, text: str) -> Ints:
        try:
            return np.asarray(self._encoding.encode_to_numpy(text, disallowed_special=()), np.int64)
        except (
            ValueError
        ):  # its regular expression gives up on a very long run, which the `regex` module can split
            import regex

            pieces = regex.findall(self.pattern, text)
            return np.array(
                [token for piece in pieces for token in self._encoding._encode_single_piece(piece)], np.int64
            )

    def lengths(self, texts: Sequence[str]) -> Ints:
        encode = self._encoding.encode_ordinary
        return np.array(
            [len(encode(text) if len(text) < 256 else self.ids(text)) for text in texts], np.int64
        )


@dataclass(frozen=True)
class JsonTokenizer:
    """A tokenizer.json. `origin` is the folder or Hub repository that it came from."""

    origin: str
    text: str = field(repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return JsonTokenizer, (self.origin, self.text)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:12]

    @cached_property
    def cuts_at_spaces(self) -> bool:
        return cuts_at_spaces(json.loads(self.text))

    @cached_property
    def encode(self) -> Callable[[Sequence[str]], list[Any]]:
        import tokenizers

        loaded: Any = tokenizers.Tokenizer.from_str(self.text)
        if getattr(loaded.model, "dropout", None):
            raise ValueError("it has BPE dropout, so its counts are random. Set dropout to null")
        if hasattr(loaded, "compile"):
            compiled = loaded.compile()
            options = {"encode_special_tokens": True, "padding": None, "truncation": None}
            return lambda texts: compiled.encode_batch(texts, add_special_tokens=False, **options)
        loaded.no_truncation()
        loaded.no_padding()
        loaded.encode_special_tokens = True
        return lambda texts: loaded.encode_batch_fast(texts, add_special_tokens=False)

    def ids(self, text: str) -> Ints:
        encoding = self.encode([text])[0]
        ids = np.from_dlpack(encoding.ids_dlpack) if hasattr(encoding, "ids_dlpack") else encoding.ids
        return np.asarray(ids, np.int64)

    def lengths(self, texts: Sequence[str]) -> Ints:
        return np.fromiter(map(len, self.encode(texts)), np.int64, len(texts))

    def piece_lengths(self, pieces: pl.Series) -> Ints:
        """Normalizers hide where tokens lie in the text, so a one-token word marks the end of each piece."""
        apart = pieces.str.contains_any([_MARK.strip()], ascii_case_insensitive=True).to_numpy()
        mark, joined = self.ids(_MARK), pieces.filter(~apart).str.join(_MARK).item() + _MARK
        ends = np.flatnonzero(self.ids(joined) == mark[0]) if len(mark) == 1 else None
        if ends is None or len(ends) != len(pieces) - apart.sum():  # some piece holds the mark's token
            return self.lengths(pieces.to_list())
        counts = np.empty(len(pieces), np.int64)
        counts[~apart], counts[apart] = (
            np.diff(ends, prepend=-1) - 1,
            self.lengths(pieces.filter(apart).to_list()),
        )
        return counts


def expand_names(names: Sequence[str]) -> list[str]:
    """`paper` stands for the paper's nine."""
    return list(dict.fromkeys(short for name in names for short in (PAPER if name == "paper" else [name])))


def load_tokenizer(name: str) -> Tokenizer:
    """A tokenizer.json or its folder, a short name, a tiktoken encoding, or a Hub repository."""
    path = Path(name).expanduser()
    if (
        path.is_file()
        or (path / "tokenizer.json").is_file()
        or name.endswith(".json")
        or name.startswith((".", "/", "~"))
    ):
        file = path / "tokenizer.json" if path.is_dir() else path
        return _checked(name, JsonTokenizer(str(file.parent.resolve()), read_text(file)))
    full = _SHORT_NAMES.get(name.lower(), name)
    if "/" not in full:
        from tiktoken_ext.openai_public import ENCODING_CONSTRUCTORS

        if full in ENCODING_CONSTRUCTORS:
            return _tiktoken(full, ENCODING_CONSTRUCTORS[full])
    return _checked(name, JsonTokenizer(full, read_text(hub_file(full, "tokenizer.json"))))


def _checked(name: str, tokenizer: JsonTokenizer) -> JsonTokenizer:
    try:
        tokenizer.encode(["a"])
    except Exception as error:  # the library raises plain Exception
        raise InputError(f"{name} is not a usable tokenizer.json: {error}.") from None
    return tokenizer


def _tiktoken(name: str, construct: Callable[[], dict[str, Any]]) -> TiktokenEncoding:
    loaded: Future[dict[str, Any]] = Future()

    def load() -> None:  # on a thread, because tiktoken downloads without a timeout
        try:
            loaded.set_result(construct())
        except Exception as error:
            loaded.set_exception(error)

    threading.Thread(target=load, daemon=True).start()
    try:
        parts = loaded.result(_DOWNLOAD_SECONDS)
    except (OSError, ValueError) as error:
        advice = "Without a network, point TIKTOKEN_CACHE_DIR at a copy."
        raise InputError(f"Cannot download the encoding {name} ({type(error).__name__}). {advice}") from None
    return TiktokenEncoding(name, parts["pat_str"], parts["mergeable_ranks"])


def hub_file(repo: str, name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    log_in = "accept its terms on its Hub page and run `hf auth login`"
    try:
        return Path(hf_hub_download(repo, name))
    except errors.GatedRepoError:
        reason = f"it is gated, so {log_in}"
    except errors.RemoteEntryNotFoundError:
        reason = f"it has no {name}"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        reason = f"it is not a file, a tiktoken encoding, a Hub repository or one of {', '.join(PAPER)}"
    except Exception as error:  # the client's transport has its own classes
        reason = f"the Hub did not serve it ({type(error).__name__}). If it is gated, {log_in}"
    raise InputError(f"Cannot load {repo}: {reason}.")
