"""A lexicon: pairs of American and British forms, from the built-in table or a user's own."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from audit.errors import InputError
from audit.lexicon.groups import (
    CATEGORIES,
    DIFFERENT_WORDS,
    GROUPS,
    ORTHOGRAPHIC,
    VOCABULARY,
    classify,
    spelling_group,
)
from audit.lexicon.matcher import Matcher
from audit.lexicon.words import normal_form
from audit.simd import Flags, Ints
from audit.tables import read_rows, read_text

if TYPE_CHECKING:
    import polars as pl  # slow to import, and `check` needs none of it

BUILTIN = "builtin"
MAX_GROUPS = 60

_CATEGORY_NAMES = {
    **dict.fromkeys(["orthographic", "orthography", "spelling", "orthographic/spelling"], ORTHOGRAPHIC),
    **dict.fromkeys(["vocabulary", "lexical"], VOCABULARY),
}
_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "x"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", ""], False),
}

LexiconName = str | os.PathLike[str]


class Pair(NamedTuple):
    ame: str
    bre: str
    group: str
    category: str
    ambiguous: bool


@dataclass(frozen=True, eq=False)
class Lexicon:
    name: str
    pairs: tuple[Pair, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return Lexicon, (self.name, self.pairs)  # workers build their own matcher

    @cached_property
    def digest(self) -> str:
        """A hash of the pairs, so the same for every way of saving them."""
        return hashlib.sha256(json.dumps(self.pairs).encode()).hexdigest()[:12]

    @property
    def signature(self) -> str:
        return f"{self.name}:{self.digest}"

    @cached_property
    def frame(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(dict(zip(Pair._fields, map(list, zip(*self.pairs, strict=True)), strict=True)))

    @cached_property
    def groups(self) -> list[str]:
        present = {pair.group for pair in self.pairs}
        return [group for group in GROUPS if group in present] + sorted(present.difference(GROUPS))

    @cached_property
    def _numbered(self) -> tuple[list[str], Ints]:
        ids: dict[str, int] = {}
        table = [[ids.setdefault(normal_form(form), len(ids)) for form in pair[:2]] for pair in self.pairs]
        return list(ids), np.array(table, np.int64)

    @property
    def forms(self) -> list[str]:
        """Each distinct form once. The matcher reports indices into this list."""
        return self._numbered[0]

    @property
    def pair_forms(self) -> Ints:
        """For each pair, the index of its American form and of its British one."""
        return self._numbered[1]

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.forms)

    def sides(self, pairs: Flags) -> Flags:
        """For each form, whether it is the American and whether the British side of any of these pairs."""
        found = np.zeros((len(self.forms), 2), np.bool_)
        found[self.pair_forms[pairs], [0, 1]] = True
        return found

    def headline(self, name: str | None = None) -> Flags:
        """Which pairs count toward the figures of a category or group, or toward the overall ones."""
        return self._headlines[name]

    @cached_property
    def _headlines(self) -> dict[str | None, Flags]:
        groups, categories, ambiguous = map(np.array, list(zip(*self.pairs, strict=True))[2:])
        named: dict[str | None, Flags] = {
            name: ~ambiguous & ((groups == name) | (categories == name))
            for name in (*CATEGORIES, *self.groups)
        }
        return {None: ~ambiguous, **named}


def load_lexicon(source: LexiconName | Lexicon = BUILTIN) -> Lexicon:
    """The built-in lexicon, or a TSV or CSV file with the columns `ame` and `bre`."""
    if isinstance(source, Lexicon):
        return source
    return _builtin() if source == BUILTIN else _read(Path(source).expanduser())


@cache
def _builtin() -> Lexicon:
    """Our own table needs none of the checks that a user's gets, and every command starts by loading it."""
    rows = (line.split("\t") for line in read_text(Path(__file__).with_name("english.tsv")).splitlines()[1:])
    return Lexicon(
        BUILTIN, tuple(Pair(ame, bre, group, kind, flag == "true") for ame, bre, group, kind, flag in rows)
    )


def _read(path: Path) -> Lexicon:
    pairs: dict[tuple[str, str], Pair] = {}
    for line, row in read_rows(path, ["ame", "bre"]):
        where = f"{path}, line {line}"
        ame, bre = forms = _form(row["ame"], where), _form(row["bre"], where)
        if ame == bre:
            raise InputError(f'{where}: both sides read "{ame}" once case and punctuation are ignored.')
        ambiguous = _choice(row, "ambiguous", _TRUTH, where)
        written = [" ".join(row[side].lower().split()) for side in ("ame", "bre")]
        pair = Pair(written[0], written[1], *_grouping(row, ame, bre, where), ambiguous)
        if pairs.setdefault(forms, pair)[2:] != pair[2:]:
            raise InputError(
                f"{where}: {ame} / {bre} is listed earlier with another group, category or flag."
            )
    if not pairs:
        raise InputError(f"{path} has a header but no pairs.")
    lexicon = Lexicon(path.name, tuple(pairs.values()))
    if len(lexicon.groups) > MAX_GROUPS:
        raise InputError(f"{path} has {len(lexicon.groups)} groups. The limit is {MAX_GROUPS}.")
    return lexicon


def _form(cell: str, where: str) -> str:
    if not (form := normal_form(cell)):
        raise InputError(f'{where}: a pair needs a word in Latin letters on each side, but one is "{cell}".')
    return form


def _choice(row: dict[str, str], column: str, choices: dict[str, Any], where: str) -> Any:
    value = row.get(column, "")
    if value.lower() not in choices:
        allowed = " or ".join(dict.fromkeys(str(choice).lower() for choice in choices.values()))
        raise InputError(f'{where}: {column} is "{value}". Write {allowed}.')
    return choices[value.lower()]


def _grouping(row: dict[str, str], ame: str, bre: str, where: str) -> tuple[str, str]:
    """The file's own group and category, with whichever is missing worked out."""
    group = row.get("group", "").lower().removeprefix("'")  # spreadsheets guard a leading hyphen with '
    if group in CATEGORIES:
        group = f"{group} (group)"
    if row.get("category"):
        category = _choice(row, "category", _CATEGORY_NAMES, where)
    elif group in GROUPS:
        category = VOCABULARY if group == DIFFERENT_WORDS else ORTHOGRAPHIC
    else:
        category = classify(ame, bre)[1]
    return group or (spelling_group(ame, bre) if category == ORTHOGRAPHIC else DIFFERENT_WORDS), category
