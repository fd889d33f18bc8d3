"""What counts as a word and a hit, written slowly and plainly."""

import re

LETTERS = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u027f\u0300-\u033f\u1e00-\u1eff"
ALNUM = rb"A-Za-z0-9\x80-\xbf\xc3-\xc9"
URL_REST = rb'[^\x00-\x20<>"\xc2\xe2-\xff]*'
MARKUP = [
    rb"<[A-Za-z/!][^<>]{0,509}>",
    rb"[A-Za-z]+://" + URL_REST,
    rb"(?<![A-Za-z])[wW]{3}\." + URL_REST,
    rb"[%s._%%+-]+@[%s-]+(?:\.[%s-]+)+" % (ALNUM, ALNUM, ALNUM),
]


def without_markup(text):
    data = text.encode()
    cleaned = bytearray(data)
    for pattern in MARKUP:
        for found in re.finditer(b"(?=(%s))" % pattern, data):
            cleaned[found.start(1) : found.end(1)] = b" " * len(found[1])
    return cleaned.decode(errors="replace")


def lower(word):
    return "".join(letter if letter == "İ" else letter.lower() for letter in word)


def words(text):
    return [lower(word) for word in re.findall(f"[{LETTERS}]+", without_markup(text))]


def hits(text, forms):
    """The forms found, left to right, the longest first."""
    tokens, found, at = words(text), [], 0
    while at < len(tokens):
        fits = [n for n in range(1, min(6, len(tokens) - at + 1)) if " ".join(tokens[at : at + n]) in forms]
        if fits:
            found.append(" ".join(tokens[at : at + fits[-1]]))
        at += fits[-1] if fits else 1
    return found
