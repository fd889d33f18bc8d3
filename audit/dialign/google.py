"""Frequencies from the Google Books Ngram Viewer's JSON endpoint, which is unofficial and throttled."""

import math
import os
import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from audit.corpus.download import TIMEOUT, Transient, network_errors, raise_if_transient, retrying
from audit.errors import InputError, ReadError
from audit.lexicon.words import WORD

PHRASES_PER_REQUEST = 12
MISSING_SECONDS = (
    7 * 86400
)  # under load the service leaves phrases out, so their absence is asked about again

# The Viewer spells contractions out, and splits off 's and 're.
_NEGATIONS = {"can": "can", "won": "will", "shan": "shall", "ain": "is"}
_CLITICS = {"s", "re", "ve", "ll", "d", "m"}


def _default_cache() -> Path:
    return Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dialect-audit", "google-ngrams.sqlite"
    )


@dataclass(frozen=True)
class GoogleOptions:
    corpora: tuple[str, str] = (
        "en-US-2019",
        "en-GB-2019",
    )  # the newest pair that is frozen, and of one edition
    years: tuple[int, int] = (1950, 2019)
    pause: float = 2.0  # seconds between requests
    cache: Path = field(default_factory=_default_cache)
    url: str = field(
        default_factory=lambda: os.environ.get(
            "DIALECT_AUDIT_GOOGLE_URL", "https://books.google.com/ngrams/json"
        )
    )
    retries: int = 8

    @property
    def signature(self) -> str:
        return f"google:{'/'.join(self.corpora)}:{self.years[0]}-{self.years[1]}"


def as_query(ngram: str) -> str:
    """An n-gram of our words as the Viewer tokenizes it. It holds letters only, so never an operator."""
    words = ngram.replace("cannot", "can not").split()
    for at, word in enumerate(words):
        if word == "t" and at and words[at - 1].endswith("n"):
            words[at - 1 : at + 1] = _NEGATIONS.get(words[at - 1], words[at - 1][:-1]), "not"
        elif word in _CLITICS:
            words[at] = f"'{word}"
    return " ".join(words)


def _identity(phrase: str) -> str:
    """A phrase as it is matched to the name in a reply, which may be recased or respaced."""
    return " ".join(WORD.findall(re.sub(r" \(All\)$", "", phrase).lower()))


def parse_reply(rows: Any) -> dict[str, float]:
    """Each phrase's mean yearly frequency. EXPANSION rows repeat their parent's total, so they are passed over."""
    try:
        kept = sorted(
            (row for row in rows if row["type"] in ("NGRAM", "CASE_INSENSITIVE")),
            key=lambda row: row["type"] != "NGRAM",
        )
        found = {
            _identity(row["ngram"]): math.fsum(row["timeseries"]) / max(len(row["timeseries"]), 1)
            for row in kept
        }
    except (KeyError, TypeError):
        found = None
    if found is None or not isinstance(rows, list):
        raise Transient("the reply was not a list of n-grams")
    return found


def _is_sound(response: Any) -> bool:
    """Whether to cache a reply. A series of zeros is a known effect of load."""
    try:
        return all(parse_reply(response.json()).values())
    except (Transient, ValueError):
        return False


class Google:
    def __init__(self, options: GoogleOptions) -> None:
        import requests_cache

        if not options.years[0] <= options.years[1] or options.corpora[0] == options.corpora[1]:
            raise InputError(
                "--years goes from the first to the last, and --google-corpora names two different ones."
            )
        self.options, self._last = options, 0.0
        self._session: Any = requests_cache.CachedSession(
            options.cache, "sqlite", serializer="json", filter_fn=_is_sound
        )
        self._known: dict[str, dict[str, float]] = {corpus: {} for corpus in options.corpora}
        for (
            response
        ) in self._session.cache.filter():  # by phrase, so that batches need not fall the same way twice
            asked = {name: values[0] for name, values in parse_qs(urlsplit(response.url).query).items()}
            phrases, corpus = asked.get("content", "").split(","), asked.get("corpus", "")
            if (
                corpus in self._known
                and asked == self._parameters(phrases, corpus)
                and response.url.startswith(options.url)
            ):
                if time.time() < response.created_at.timestamp() + MISSING_SECONDS:
                    self._known[corpus] = dict.fromkeys(map(_identity, phrases), 0.0) | self._known[corpus]
                self._known[corpus] |= parse_reply(response.json())

    def close(self) -> None:
        self._session.close()

    def _parameters(self, phrases: Sequence[str], corpus: str) -> dict[str, str]:
        first, last = map(str, self.options.years)
        fixed = {"smoothing": "0", "case_insensitive": "true"}
        return {
            "content": ",".join(phrases),
            "corpus": corpus,
            "year_start": first,
            "year_end": last,
            **fixed,
        }

    def _batches(self, queries: Collection[str], corpus: str) -> list[list[str]]:
        """What is still to be asked. A phrase that American books lack is not asked of British ones."""
        american = self._known[self.options.corpora[0]]
        unknown = {_identity(query): query for query in sorted(queries) if query.count(" ") < 5}
        wanted = [
            query
            for name, query in unknown.items()
            if name not in self._known[corpus] and american.get(name, 1)
        ]
        return [wanted[at : at + PHRASES_PER_REQUEST] for at in range(0, len(wanted), PHRASES_PER_REQUEST)]

    def requests_needed(self, ngrams: Collection[str]) -> int:
        """At most, not counting retries."""
        groups = [["color", "colour"], set(map(as_query, ngrams))] if ngrams else []
        return sum(
            len(self._batches(queries, corpus)) for queries in groups for corpus in self.options.corpora
        )

    def _ask(self, phrases: list[str], corpus: str) -> None:
        def once() -> dict[str, float]:
            time.sleep(max(self._last + self.options.pause - time.monotonic(), 0))
            with network_errors():
                parameters = self._parameters(phrases, corpus)
                response = self._session.get(
                    self.options.url, params=parameters, timeout=TIMEOUT, force_refresh=True
                )
                self._last = time.monotonic()
                raise_if_transient(response.status_code, response.headers)
                if not response.ok:
                    raise ReadError(f"the server answered HTTP {response.status_code}.")
                return parse_reply(response.json())

        try:
            found = retrying(once, self.options.retries)
            if not all(found.values()):
                found = retrying(once, self.options.retries)
        except ReadError as error:
            raise ReadError(f"Google Books: {error} Answers so far are cached.") from None
        self._known[corpus] |= dict.fromkeys(map(_identity, phrases), 0.0) | found

    def _ratio(self, phrase: str) -> float | None:
        american, british = (self._known[corpus].get(_identity(phrase), 0) for corpus in self.options.corpora)
        return math.log2(american / british) if american > 0 and british > 0 else None

    def log_ratios(self, ngrams: Collection[str], progress: Callable[[int, int], None]) -> dict[str, float]:
        """For the n-grams that both corpora have. It raises rather than take a failure for a zero."""
        total, done = self.requests_needed(ngrams), 0

        def fetch(queries: Collection[str]) -> None:
            nonlocal done
            for corpus in self.options.corpora:
                for batch in self._batches(queries, corpus):
                    self._ask(batch, corpus)
                    progress(done := done + 1, total)

        if ngrams:
            fetch(["color", "colour"])
            # An unknown corpus silently gives general English.
            american, british = (self._known[corpus] for corpus in self.options.corpora)
            if not (american["color"] > 2 * american["colour"] and british["colour"] > british["color"]):
                raise InputError(
                    f"{' and '.join(self.options.corpora)} do not differ on color and colour as American and British "
                    "books do. Check --google-corpora (American first) and --years."
                )
            fetch(set(map(as_query, ngrams)))
        return {ngram: ratio for ngram in ngrams if (ratio := self._ratio(as_query(ngram))) is not None}
