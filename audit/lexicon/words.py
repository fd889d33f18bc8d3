"""What counts as a word: a run of Latin letters outside tags, URLs and e-mail addresses.

Text is valid UTF-8, laid out as in Arrow: one buffer, and the offsets of the documents in it.
The answer is a bitmap with one bit per byte.
"""

import re
import string
from typing import Any

import numpy as np

from audit.simd import (
    CAN_SHUFFLE,
    CASE,
    ONE,
    U64,
    ZERO,
    Bits,
    Bytes,
    Ints,
    below,
    between,
    byte_set,
    eight_heads,
    equal,
    inline,
    kernel,
    load8,
    lowest,
    mix,
    popcount,
    prefetch,
)

WORD = re.compile("[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u027f\u0300-\u033f\u1e00-\u1eff]+")
TAG_BYTES = 512

# U+0130, the dotted capital I, is the one letter whose lower case is two characters. It stays as it is.
LOWER = np.array([point if point == 0x130 else ord(chr(point).lower()) for point in range(0x2000)], np.uint16)
_KEEP = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)

_ASCII_LETTERS = string.ascii_letters.encode()
_ALPHANUMERIC = _ASCII_LETTERS + string.digits.encode() + bytes([*range(0x80, 0xC0), *range(0xC3, 0xCA)])
_IS_LETTER = byte_set(_ASCII_LETTERS)
_OPENS_TAG = byte_set(_ASCII_LETTERS + b"/!")
_IN_MAILBOX = byte_set(_ALPHANUMERIC + b"._%+-")
_IN_LABEL = byte_set(_ALPHANUMERIC + b"-")
# Lead bytes C2 and E2 upward start non-ASCII spaces, quotes and dashes, and scripts without spaces.
_IN_URL = ~byte_set(bytes([*range(0x21), 0xC2, *range(0xE2, 0x100)]) + b'<>"')

_LESS, _GREATER, _AT, _COLON, _SLASH, _DOT, _W = b"<>@:/.w"


def normal_form(entry: str) -> str:
    """An entry as the matcher sees it: lower-case words, one space apart."""
    if entry.isascii() and entry.isalpha():
        return entry.lower()
    return " ".join("".join(chr(LOWER[ord(letter)]) for letter in word) for word in WORD.findall(entry))


@inline
def next_bit(bitmap: Bits, at: int, end: int, flip: Any) -> int:
    """The first position in [at, end) whose bit is set (or clear, if `flip` is all ones), else `end`."""
    while at < end:
        bits = (bitmap[at >> 6] ^ flip) >> U64(at & 63)
        if bits:
            return min(at + int(lowest(bits)), end)
        at = (at | 63) + 1
    return end


@inline
def word_end(inside: Bits, at: int) -> int:
    """Where the word that starts at `at` ends."""
    length = 1 + lowest(~load8(inside, (at + 1) >> 3) >> U64((at + 1) & 7))
    return int(at + length) if length < 57 else next_bit(inside, at + 1, len(inside) * 64, ~ZERO)


@inline
def chunk(data: Bytes, at: int, end: int) -> Any:
    """Up to eight bytes, each with bit 0x20 set: lower case, for ASCII letters."""
    if at + 8 <= len(data):
        return (load8(data, at) | CASE) & _KEEP[U64(min(max(end - at, 0), 8))]
    tail = ZERO
    for byte in range(at, end):
        tail |= U64(data[byte] | 0x20) << U64(8 * (byte - at))
    return tail


@inline
def hash_word(data: Bytes, start: int, end: int) -> Any:
    """A 64-bit hash of one word in lower case."""
    head, rest = chunk(data, start, end), chunk(data, start + 8, end)
    if end - start <= 16 and not (head | rest) & U64(0x8080808080808080):
        return mix(head + mix(rest))
    state = ONE
    while start < end:
        point = np.int64(data[start])
        if point < 0x80:
            start += 1
        elif point < 0xE0:
            point = (point & 0x1F) << 6 | (data[start + 1] & 0x3F)
            start += 2
        else:
            point = (point & 0x0F) << 12 | (data[start + 1] & 0x3F) << 6 | (data[start + 2] & 0x3F)
            start += 3
        state = mix(state ^ U64(LOWER[point & 0x1FFF]))
    return state


@inline
def list_words(data: Bytes, starts: Bits, inside: Bits, block: int, out: Bits, count: int) -> tuple[int, int]:
    """Append words from the 64-byte `block` on until `out` is nearly full. Returns the new count and block.

    out[0] gets each word's first eight bytes, as `chunk` gives them, and out[1] its position.
    """
    while block * 64 < len(data) and count + 64 < out.shape[1]:
        base, bits = block * 64, starts[U64(block)]
        prefetch(data, base + 2048)
        if CAN_SHUFFLE and base + 128 <= len(data) and popcount(bits) <= 16:
            here, after = inside[U64(block)], inside[U64(block + 1)]
            eight_heads(data, base, bits, here, after, 0, out, count)
            eight_heads(data, base, bits, here, after, 8, out, count + 8)
            count += popcount(bits)
        else:
            while bits:
                at = base + lowest(bits)
                out[0, U64(count)], out[1, U64(count)] = chunk(data, at, word_end(inside, at)), at
                count += 1
                bits &= bits - ONE
        block += 1
    return count, block


@inline
def _classify(data: Bytes, at: int) -> Any:
    """For 64 bytes: the letters, the letter bytes that spill into the next 64, and where markup may be."""
    times_or_divide = equal(data, at, 0xC3) & (equal(data, at + 1, 0x97) | equal(data, at + 1, 0xB7))
    two = (between(data, at, 0xC3, 0xC9) | equal(data, at, 0xCC)) & ~times_or_divide
    three = equal(data, at, 0xE1) & between(data, at + 1, 0xB8, 0xBB)
    lead = two | three
    letters = (
        between(data, at, 0x41, 0x5A) | between(data, at, 0x61, 0x7A) | lead | lead << ONE | three << U64(2)
    )
    double_u = equal(data, at, _W) | equal(data, at, _W - 32)
    markup = (
        equal(data, at, _LESS)
        | equal(data, at, _AT)
        | (equal(data, at, _COLON) & equal(data, at + 1, _SLASH))
        | (double_u & equal(data, at + 3, _DOT) & (equal(data, at + 1, _W) | equal(data, at + 1, _W - 32)))
    )
    return letters, lead >> U64(63) | three >> U64(62), markup


@inline
def _forward(data: Bytes, at: int, end: int, allowed: Any) -> int:
    while at < end and allowed[data[at]]:
        at += 1
    return at


@inline
def _backward(data: Bytes, at: int, start: int, allowed: Any) -> int:
    while at > start and allowed[data[at - 1]]:
        at -= 1
    return at


@inline
def _tag_end(data: Bytes, at: int, end: int) -> int:
    if at + 1 < end and _OPENS_TAG[data[at + 1]]:
        for close in range(at + 2, min(end, at + TAG_BYTES)):
            if data[close] == _GREATER:
                return close + 1
            if data[close] == _LESS:
                break
    return at


@inline
def _address(data: Bytes, at: int, start: int, end: int) -> tuple[int, int]:
    first = _backward(data, at, start, _IN_MAILBOX)
    last, labels = at, 0
    while last < end and (labels == 0 or data[last] == _DOT):
        after = _forward(data, last + 1, end, _IN_LABEL)
        if after == last + 1:
            break
        last, labels = after, labels + 1
    return (first, last) if first < at and labels > 1 else (at, at)


@inline
def _url(data: Bytes, at: int, start: int, end: int) -> tuple[int, int]:
    first = _backward(data, at, start, _IS_LETTER) if data[at] == _COLON else at
    if data[at] == _COLON:
        found = first < at and at + 2 < end and data[at + 2] == _SLASH
    else:
        found = at + 3 < end and data[at + 2] | 32 == _W and not (at > start and _IS_LETTER[data[at - 1]])
    return (first, _forward(data, at, end, _IN_URL)) if found else (at, at)


@inline
def _clear(bitmap: Bits, start: int, end: int) -> None:
    while start < end:
        stop = min(end, (start | 63) + 1)
        bitmap[start >> 6] &= ~((~ZERO >> U64(64 - (stop - start))) << U64(start & 63))
        start = stop


@inline
def _erase_markup(data: Bytes, offsets: Ints, letters: Bits, markup: Bits) -> None:
    document, url_end = 0, 0
    for block in range(len(markup)):
        bits = markup[block]
        while bits:
            at = block * 64 + lowest(bits)
            bits &= bits - ONE
            while offsets[document + 1] <= at:
                document += 1
            start, end = offsets[document], offsets[document + 1]
            if data[at] == _LESS:
                first, last = at, _tag_end(data, at, end)
            elif data[at] == _AT:
                first, last = _address(data, at, start, end)
            elif at >= url_end:
                first, last = _url(data, at, start, end)
                url_end = last
            else:
                continue
            _clear(letters, first, last)


@kernel
def _classified(data: Bytes) -> tuple[Bits, Bits]:
    """The bytes of Latin letters, and those where markup may lie."""
    blocks = len(data) // 64 + 1
    letters, starts = np.empty(blocks + 2, np.uint64), np.empty(blocks + 2, np.uint64)
    letters[blocks:] = starts[blocks:] = 0
    whole = max(len(data) - 3, 0) // 64
    tail = np.zeros(196, np.uint8)
    tail[: len(data) - whole * 64] = data[whole * 64 :]
    spill = ZERO
    for block in range(whole):
        found, carry, starts[block] = _classify(data, block * 64)
        letters[block], spill = found | spill, carry
    for block in range(whole, blocks):
        found, carry, starts[block] = _classify(tail, (block - whole) * 64)
        letters[block], spill = found | spill, carry
    return letters, starts


@kernel
def outside_markup(data: Bytes, offsets: Ints) -> Bits:
    """The bytes that are not part of a tag, URL or e-mail address, for readers of other scripts."""
    text, markup = _classified(data)
    text[:] = ~ZERO
    _erase_markup(data, offsets, text, markup)
    return text


@kernel
def find_words(data: Bytes, offsets: Ints) -> tuple[Bits, Bits, Ints]:
    """Where words start, which bytes continue them, and how many words each document has.

    No word crosses from one document into the next. Both bitmaps end in two words of zeros.
    """
    blocks = len(data) // 64 + 1
    letters, starts = _classified(data)
    _erase_markup(data, offsets, letters, starts)

    previous = ZERO
    for block in range(blocks):
        found = letters[block]
        starts[block] = found & ~(found << ONE | previous)
        previous = found >> U64(63)
    for at in offsets:
        starts[at >> 6] |= letters[at >> 6] & (ONE << U64(at & 63))
    for block in range(blocks):
        letters[block] &= ~starts[block]

    words = np.empty(len(offsets) - 1, np.int64)
    done, passed, before = 0, 0, 0
    for document in range(len(words)):
        end = offsets[document + 1]
        for block in range(done, end >> 6):
            passed += popcount(starts[U64(block)])
        done = end >> 6
        total = passed + popcount(starts[done] & below(end & 63))
        words[document], before = total - before, total
    return starts, letters, words
