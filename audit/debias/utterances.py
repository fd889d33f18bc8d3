"""Utterances with an intent and a slot tag for each token, in xSID's CoNLL or in JSONL."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from audit.engine.options import PathLike, as_list
from audit.errors import InputError
from audit.tables import column_name, read_records, read_text

OUTSIDE = "O"
MAX_TOKENS = 256

_NAME_SLOT = re.compile(
    r"name|artist|album|track|playlist|song|title|service|location$|city|country|person|contact", re.I
)
_TAG = re.compile(r"O|[BI]-\S+")
# xSID's other intents start with their domain. These are grouped as in the paper's Table 2.
_DOMAINS = {
    "AddToPlaylist": "music",
    "PlayMusic": "music",
    "RateBook": "books",
    "SearchCreativeWork": "creative works",
    "SearchScreeningEvent": "events",
    "BookRestaurant": "reservations",
}


@dataclass(frozen=True)
class Utterance:
    tokens: tuple[str, ...]
    tags: tuple[str, ...]  # O, B-slot or I-slot
    intent: str
    variety: str = field(default="", compare=False)
    domain: str = field(default="", compare=False)
    place: str = field(default="", compare=False)

    @property
    def text(self) -> str:
        return " ".join(self.tokens)

    @property
    def segments(self) -> list[tuple[str, list[str]]]:
        """Each slot's name and tokens, and each other token under "". An I- tag that continues nothing starts a slot."""
        found: list[tuple[str, list[str]]] = []
        for token, tag in zip(self.tokens, self.tags, strict=True):
            if tag[0] == "I" and found and found[-1][0] == tag[2:]:
                found[-1][1].append(token)
            else:
                found.append((tag[2:], [token]))
        return found

    @property
    def slots(self) -> list[tuple[str, str]]:
        return [(name, " ".join(tokens)) for name, tokens in self.segments if name]

    def carrier(self, names: Sequence[str] = ()) -> str:
        """The text without the slots that hold names, which say nothing of the speaker's variety."""
        tagged = zip(self.tokens, self.tags, strict=True)
        return " ".join(token for token, tag in tagged if not holds_name(tag, names))


def holds_name(tag: str, names: Sequence[str] = ()) -> bool:
    return tag[2:].lower() in map(str.lower, names) if names else bool(_NAME_SLOT.search(tag[2:]))


def is_conll(path: PathLike) -> bool:
    return bool(re.search(r"\.conll(\.gz)?$", str(path), re.I))


def _utterance(record: Mapping[str, Any], path: Path, line: int) -> Utterance:
    place = f"{path}, line {line}"
    tokens, tags, intent = (
        record.get("tokens", record.get("text")),
        record.get("slots", record.get("tags")),
        record.get("intent"),
    )
    tokens, tags = (value.split() if isinstance(value, str) else value for value in (tokens, tags))
    if not (isinstance(tokens, list) and isinstance(tags, list) and tokens and intent):
        raise InputError(f'{place}: an utterance needs "tokens" (or "text"), "slots" and "intent".')
    if len(tokens) != len(tags) or len(tokens) > MAX_TOKENS:
        raise InputError(
            f"{place}: {len(tokens)} tokens and {len(tags)} slot tags. They must match, and be at most {MAX_TOKENS}."
        )
    tokens, tags = ([" ".join(str(item).split()) for item in items] for items in (tokens, tags))
    tags = [tag[:1].upper() + tag[1:] for tag in tags]
    if odd := [tag for tag in tags if not _TAG.fullmatch(tag)]:
        raise InputError(f'{place}: "{odd[0]}" is not a slot tag. Write O, B-name or I-name.')
    intent = " ".join(str(intent).split())
    variety, domain = (" ".join(str(record.get(name) or "").split()) for name in ("variety", "domain"))
    domain = domain or _DOMAINS.get(intent, intent.partition("/")[0])
    return Utterance(
        tuple(tokens), tuple(tags), intent, variety or path.name.partition(".")[0], domain, place
    )


def _conll_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    record: dict[str, Any] = {}
    first = 1
    for number, line in enumerate([*read_text(path).split("\n"), ""], 1):
        if not (line := line.strip()):
            if "tokens" in record:
                yield first, record
                record = {}
            continue
        first = first if record else number
        if line.startswith("#"):
            if note := re.fullmatch(r"#\s*(intent|variety|domain)\s*[=:](.*)", line, re.I):
                record[column_name(note[1])] = note[2]
            continue
        cells = [cell.strip() for cell in line.split("\t")] if "\t" in line else line.split()
        if len(cells) < 3 or not cells[0].isdigit():
            raise InputError(f"{path}, line {number}: expected a number, a token, an intent and a slot tag.")
        record.setdefault("tokens", []).append(cells[1])
        record.setdefault("slots", []).append(cells[min(3, len(cells) - 1)])
        if len(cells) > 3:
            record.setdefault("intent", cells[2])


def read_utterances(paths: PathLike | Sequence[PathLike]) -> list[Utterance]:
    """Without a variety of its own, an utterance takes its file's name up to the first dot."""
    found = []
    for path in (Path(name).expanduser() for name in as_list(paths)):
        is_json = {".jsonl", ".json", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]}
        if not (records := list(read_records(path) if is_json else _conll_records(path))):
            raise InputError(f"{path} holds no utterances.")
        found += [_utterance(record, path, line) for line, record in records]
    if not found:
        raise InputError("Name at least one file of utterances.")
    return found


def as_conll(utterances: Sequence[Utterance]) -> str:
    return "".join(
        f"# text = {one.text}\n# intent = {one.intent}\n# variety = {one.variety}\n# domain = {one.domain}\n"
        + "".join(f"{at + 1}\t{token}\t{one.intent}\t{one.tags[at]}\n" for at, token in enumerate(one.tokens))
        + "\n"
        for one in utterances
    )


def as_jsonl(utterances: Sequence[Utterance]) -> str:
    records = (
        {
            "text": u.text,
            "tokens": u.tokens,
            "slots": u.tags,
            "intent": u.intent,
            "variety": u.variety,
            "domain": u.domain,
        }
        for u in utterances
    )
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
