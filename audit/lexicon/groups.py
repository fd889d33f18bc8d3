"""The paper's groups of variant pairs, applied so that an inflected form falls in its stem's group."""

import re

from rapidfuzz.distance import Levenshtein

ORTHOGRAPHIC, VOCABULARY = CATEGORIES = ("orthographic", "vocabulary")
SUBLEXICAL, DIFFERENT_WORDS = "sublexical", "different words"

# In the paper's order of precedence. Each rewrite takes a British spelling toward the American one.
_REWRITES = [
    ("-or/-our", [("our", "or")]),
    ("-ize/-ise", [("is(?=[aei])", "iz")]),
    ("-er/-re", [("(?<=[bcghtv])r(?=ed|ing|abl|abi)", "er"), ("(?<=[bcghtv])re", "er")]),
    ("-og/-ogue", [("ogu", "og")]),
    ("l/ll", [("ll(?=[aeiou])", "l")]),
    ("-ense/-ence", [("enc(?=[ei])", "ens")]),
    ("e/ae", [("ae(?!$)", "e")]),
    (SUBLEXICAL, [("que", "ck"), ("ough", "ow"), ("aught", "aft"), ("oe", "e"), ("mme", "m"), ("ph", "f")]),
]
GROUPS = (*(group for group, _ in _REWRITES), DIFFERENT_WORDS)


def spelling_group(ame: str, bre: str) -> str:
    """The first group whose rewrite brings the two spellings closer."""
    return _compare(ame, bre)[0]


def classify(ame: str, bre: str) -> tuple[str, str]:
    """The group and category of a pair: a respelling, if at most two edits remain after the rewrites."""
    group, distance = _compare(ame, bre)
    if distance <= min(2, max(len(ame), len(bre)) // 2) and (distance < 2 or _same_onset(ame, bre)):
        return group, ORTHOGRAPHIC
    return DIFFERENT_WORDS, VOCABULARY


def _same_onset(ame: str, bre: str) -> bool:
    """Whether two words can start with one sound: curb and kerb, but not baggage and luggage."""
    return ame[0] == bre[0] or any({ame[0], bre[0]} <= set(alike) for alike in ("ckqst", "gj", "aeiouy"))


def _compare(ame: str, bre: str) -> tuple[str, int]:
    group, distance = None, Levenshtein.distance(ame, bre)
    for name, rules in _REWRITES:
        forms = [ame, bre]
        for pattern, replacement in rules:
            forms = [re.sub(pattern, replacement, form) for form in forms]
        if (closer := Levenshtein.distance(*forms)) < distance:
            group, distance, (ame, bre) = group or name, closer, forms
    return group or SUBLEXICAL, distance
