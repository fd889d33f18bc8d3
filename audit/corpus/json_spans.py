"""Find values in JSON without building them.

The grammar is that of `json.loads(strict=False)`: NaN, Infinity and raw control characters are allowed.
Values that are not asked for are checked and stepped over, so they can be anything.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from audit.corpus.batch import BAD_JSON, DOCUMENT, NOT_OBJECT, Spans, strings
from audit.corpus.blocks import copy, room_for, skip_spaces
from audit.simd import ONE, U64, ZERO, Bytes, Flags, Ints, below, copy64, equal, inline, kernel, load8, lowest

QUOTE, BACKSLASH, ARRAY, OBJECT, NULL = b'"\\[{n'
_COMMA, _COLON, _MINUS, _PLUS, _DOT, _DIGIT_0, _E, _U = b",:-+.0eu"
_CLOSE = 2  # a closing bracket's byte, less its opening one's

_ESCAPES = np.zeros(256, np.uint8)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.array([int(chr(byte), 16) if byte in b"0123456789abcdefABCDEF" else -1 for byte in range(256)])
_LITERALS = np.array(
    [
        (int.from_bytes(word, "little"), len(word))
        for word in (b"null", b"true", b"false", b"NaN", b"Infinity")
    ]
)
_INFINITY = _LITERALS[-1, 0]
_ODD = U64(0xAAAAAAAAAAAAAAAA)


@inline
def _hex4(data: Bytes, at: int) -> int:
    """Four hexadecimal digits, or a negative number."""
    return int(_HEX[data[at]] << 12 | _HEX[data[at + 1]] << 8 | _HEX[data[at + 2]] << 4 | _HEX[data[at + 3]])


@inline
def _string_end(data: Bytes, at: int, end: int) -> int:
    """The position after the string whose opening quote is at `at`, or -1."""
    at, carry = at + 1, ZERO
    while at < end:
        quotes, slashes = equal(data, at, QUOTE), equal(data, at, BACKSLASH)
        # Which bytes follow an odd run of backslashes (Langdale and Lemire's method, from simdjson).
        opening = slashes & ~carry
        runs = (((opening << ONE) | _ODD) - opening) ^ _ODD
        escaped, carry = runs ^ (slashes | carry), (runs & slashes) >> U64(63)
        closing = quotes & ~escaped
        unusual = escaped & ~(quotes | slashes | equal(data, at, NULL)) & (closing ^ (closing - ONE))
        while unusual:
            where = at + lowest(unusual)
            if not (_ESCAPES[data[where]] or (data[where] == _U and _hex4(data, where + 1) >= 0)):
                return -1
            unusual &= unusual - ONE
        if closing:
            return int(at + lowest(closing) + 1) if at + lowest(closing) < end else -1
        at += 64
    return -1


@inline
def _digits_end(data: Bytes, at: int, end: int) -> int:
    """The position after one or more digits, or -1."""
    start = at
    while at < end and _DIGIT_0 <= data[at] <= _DIGIT_0 + 9:
        at += 1
    return at if at > start else -1


@inline
def _scalar_end(data: Bytes, at: int, end: int) -> int:
    if data[at] == QUOTE:
        return _string_end(data, at, end)
    if data[at] > _DIGIT_0 + 9:
        for index in range(len(_LITERALS)):
            word, length = _LITERALS[index, 0], _LITERALS[index, 1]
            if at + length <= end and (load8(data, at) ^ U64(word)) << U64(64 - 8 * length) == ZERO:
                return int(at + length)
        return -1
    at += int(data[at] == _MINUS)
    if at + 8 <= end and load8(data, at) == U64(_INFINITY):
        return at + 8
    at = at + 1 if at < end and data[at] == _DIGIT_0 else _digits_end(data, at, end)
    if 0 <= at < end and data[at] == _DOT:
        at = _digits_end(data, at + 1, end)
    if 0 <= at < end and data[at] | 32 == _E:
        at = _digits_end(data, at + 1 + (data[at + 1] == _PLUS or data[at + 1] == _MINUS), end)
    return at


@inline
def _key(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where the key at `at` ends, and where its value starts or -1."""
    close = _string_end(data, at, end) if at < end and data[at] == QUOTE else -1
    colon = skip_spaces(data, close, end) if close >= 0 else end
    return close, skip_spaces(data, colon + 1, end) if colon < end and data[colon] == _COLON else -1


@inline
def _value_end(data: Bytes, at: int, end: int, stack: Bytes) -> int:
    """The position after the value at `at`, or -1 if it is not valid."""
    depth = 0
    while 0 <= at < end:
        opening = data[at]
        if opening == ARRAY or opening == OBJECT:  # noqa: SIM109
            at = skip_spaces(data, at + 1, end)
            if at >= end or data[at] != opening + _CLOSE:
                stack[depth], depth = opening, depth + 1
                at = _key(data, at, end)[1] if opening == OBJECT else at
                continue
            at += 1
        else:
            at = _scalar_end(data, at, end)
        while depth and at >= 0:
            at = skip_spaces(data, at, end)
            if at >= end or data[at] != stack[depth - 1] + _CLOSE:
                break
            at, depth = at + 1, depth - 1
        if not depth or at < 0:
            return at
        if at >= end or data[at] != _COMMA:
            return -1
        at = skip_spaces(data, at + 1, end)
        at = _key(data, at, end)[1] if stack[depth - 1] == OBJECT else at
    return -1


@inline
def _same(data: Bytes, at: int, other: Bytes, start: int, length: int) -> bool:
    step = 0
    while step < length and data[at + step] == other[start + step]:
        step += 1
    return step == length


@inline
def _object_end(
    data: Bytes, at: int, end: int, stack: Bytes, keys: Bytes, bounds: Ints, out: Ints, row: int
) -> int:
    """As `_value_end` for an object, noting the spans of the wanted members in `out`."""
    at = skip_spaces(data, at + 1, end)
    if at < end and data[at] == OBJECT + _CLOSE:
        return at + 1
    while True:
        key_end, start = _key(data, at, end)
        stop = _value_end(data, start, end, stack)
        if stop < 0:
            return -1
        for key in range(len(bounds) - 1):
            length = bounds[key + 1] - bounds[key]
            if key_end - at == length and _same(data, at, keys, bounds[key], length):
                out[key // 2, 0, row], out[key // 2, 1, row] = start, stop
        at = skip_spaces(data, stop, end)
        if at >= end or data[at] != _COMMA:
            return at + 1 if at < end and data[at] == OBJECT + _CLOSE else -1
        at = skip_spaces(data, at + 1, end)


@inline
def _longest(starts: Ints, ends: Ints) -> int:
    longest = 0
    for row in range(len(starts)):
        longest = max(longest, ends[row] - starts[row])
    return longest


@kernel
def _members(data: Bytes, starts: Ints, ends: Ints, keys: Bytes, bounds: Ints) -> tuple[Bytes, Ints]:
    status = np.empty(len(starts), np.uint8)
    out = np.zeros((len(bounds) // 2, 2, len(starts)), np.int64)
    stack = np.empty(_longest(starts, ends), np.uint8)
    for row in range(len(starts)):
        end = ends[row]
        at = skip_spaces(data, starts[row], end)
        if at < end and data[at] == OBJECT:
            status[row], stop = DOCUMENT, _object_end(data, at, end, stack, keys, bounds, out, row)
        else:
            status[row], stop = NOT_OBJECT, _value_end(data, at, end, stack)
        if stop < 0 or skip_spaces(data, stop, end) < end:
            status[row] = BAD_JSON
            for key in range(len(out)):
                out[key, 0, row] = out[key, 1, row] = 0
    return status, out


@cache
def _encode_keys(names: tuple[str, ...]) -> tuple[Bytes, Ints]:
    keys = [json.dumps(name, ensure_ascii=escape).encode() for name in names for escape in (False, True)]
    return np.frombuffer(b"".join(keys), np.uint8), np.cumsum([0, *map(len, keys)])


def members(objects: Spans, names: Sequence[str]) -> tuple[Bytes, list[Spans]]:
    """Whether each span is a valid object, and where it has each of these members. The last duplicate wins."""
    status, found = _members(*objects, *_encode_keys(tuple(names)))
    return status, [Spans(objects.data, starts, ends) for starts, ends in found]


@kernel
def _elements(data: Bytes, starts: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
    stack = np.empty(_longest(starts, ends), np.uint8)
    found = np.empty((3, 4 * len(starts) + 1), np.int64)
    count = 0
    for row in range(len(starts)):
        end = ends[row] - 1
        at = skip_spaces(data, starts[row] + 1, end)
        while at < end:
            stop = _value_end(data, at, end, stack)
            if count == found.shape[1]:
                found = np.concatenate((found, found), axis=1)
            found[0, count], found[1, count], found[2, count] = row, at, stop
            at, count = skip_spaces(data, skip_spaces(data, stop, end) + 1, end), count + 1
    return found[0][:count], found[1][:count], found[2][:count]


def elements(arrays: Spans) -> tuple[Ints, Spans]:
    """The elements of valid arrays, each with the index of its array."""
    owners, starts, ends = _elements(*arrays)
    return owners, Spans(arrays.data, starts, ends)


def kinds(values: Spans) -> Bytes:
    """The first byte of each value, which tells its type. Zero where it is absent."""
    return values.data[values.starts] * (values.starts < values.ends)


def first_present(choices: Sequence[Spans]) -> Spans:
    """In each row, the first value that is there and not null; failing that, a null if there is one."""
    best = choices[0]
    for other in choices[1:]:
        if (present := other.starts < other.ends).any():
            swap = present & ((best.starts == best.ends) | (kinds(best) == NULL))
            best = Spans(
                best.data, np.where(swap, other.starts, best.starts), np.where(swap, other.ends, best.ends)
            )
    return best


@inline
def _put_point(point: int, out: Bytes, to: int) -> int:
    """Write a code point as UTF-8. A lone surrogate becomes one invalid byte, which is repaired and counted."""
    if point < 0x80 or 0xD800 <= point < 0xE000:
        out[to] = min(point, 0xFF)
        return to + 1
    extra = 1 + (point >= 0x800) + (point >= 0x10000)
    out[to] = (0xFF80 >> extra | point >> 6 * extra) & 0xFF
    for step in range(1, extra + 1):
        out[to + step] = 0x80 | (point >> 6 * (extra - step)) & 0x3F
    return to + extra + 1


@inline
def _unescape(data: Bytes, at: int, end: int, out: Bytes, to: int) -> Any:
    while at < end:
        copy64(data, at, out, to)
        slashes = equal(data, at, BACKSLASH)
        if end - at < 64:
            slashes &= below(end - at)
        if not slashes:
            at, to = at + 64, to + 64
            continue
        at, to = at + lowest(slashes), to + lowest(slashes)
        while data[at] == BACKSLASH:
            if data[at + 1] != _U:
                out[to], at, to = _ESCAPES[data[at + 1]], at + 2, to + 1
                continue
            point, at = _hex4(data, at + 2), at + 6
            if point >> 10 == 0x36 and data[at] == BACKSLASH and data[at + 1] == _U:
                low = _hex4(data, at + 2)
                if low >> 10 == 0x37:
                    point, at = 0x10000 + ((point & 0x3FF) << 10 | low & 0x3FF), at + 6
            to = _put_point(point, out, to)
    return to - (at - end)


@kernel
def _decode(data: Bytes, starts: Ints, ends: Ints, only_strings: bool, out: Bytes) -> tuple[Ints, Flags]:
    offsets, valid = np.zeros(len(starts) + 1, np.int64), np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        at, end, to = starts[row], ends[row], offsets[row]
        valid[row] = at < end and data[at] != NULL
        if valid[row] and data[at] == QUOTE:
            to = _unescape(data, at + 1, end - 1, out, to)
        elif valid[row] and not only_strings:
            to = copy(data, at, end, out, to)
        offsets[row + 1] = to
    return offsets, valid


def as_text(values: Spans) -> pa.Array:
    """The strings among these values, decoded, and "" for the rest."""
    out = room_for(values)
    return strings(out, _decode(*values, True, out)[0])


def as_column(values: Spans) -> pa.Array:
    """Strings decoded, other values as they are written, and null for null or absent."""
    out = room_for(values)
    return strings(out, *_decode(*values, False, out))
