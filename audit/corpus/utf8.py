"""Find the rows of a string column that may not be UTF-8. Unlike Arrow's check, it is as fast in any script."""

from typing import Any

import numpy as np

from audit.simd import ONE, U64, ZERO, Bytes, Ints, between, equal, inline, kernel, lowest, prefetch


@inline
def _faults(data: Bytes, at: int, owed: Any) -> tuple[Any, Any]:
    """The wrong bytes among 64, and the continuation bytes that the next 64 owe."""
    two, three, four = (
        between(data, at, 0xC0, 0xFF),
        between(data, at, 0xE0, 0xFF),
        between(data, at, 0xF0, 0xFF),
    )
    low, lowest_quarter = between(data, at + 1, 0x00, 0x9F), between(data, at + 1, 0x00, 0x8F)
    out_of_range = (  # overlong forms, surrogates, and points past U+10FFFF
        between(data, at, 0xC0, 0xC1)
        | between(data, at, 0xF5, 0xFF)
        | (equal(data, at, 0xE0) & low)
        | (equal(data, at, 0xED) & ~low)
        | (equal(data, at, 0xF0) & lowest_quarter)
        | (equal(data, at, 0xF4) & ~lowest_quarter)
    )
    expected = owed | two << ONE | three << U64(2) | four << U64(3)
    return out_of_range | expected ^ between(data, at, 0x80, 0xBF), two >> U64(63) | three >> U64(
        62
    ) | four >> U64(61)


@kernel
def invalid_rows(data: Bytes, offsets: Ints) -> Ints:
    """Every row that is invalid, with some neighbours of such rows. Nothing, if all rows are valid."""
    suspect = np.zeros(len(offsets), np.bool_)
    whole = max(len(data) - 1, 0) // 64 * 64
    tail = np.zeros(192, np.uint8)
    for at in range(whole, len(data)):
        tail[at - whole] = data[at]
    owed, row, at = ZERO, 0, 0
    while at <= len(data):
        prefetch(data, at + 2048)
        wrong, owed = _faults(data, at, owed) if at < whole else _faults(tail, at - whole, owed)
        while wrong:
            where = at + lowest(wrong)
            while (
                row + 2 < len(offsets) and offsets[row + 1] <= where - 3
            ):  # a cut character shows up to 3 later
                row += 1
            last = row
            while last + 1 < len(offsets) and offsets[last] <= where:
                suspect[last], last = True, last + 1
            wrong &= wrong - ONE
        at += 64
    for row in range(1, len(offsets) - 1):  # a character that is whole, but lies across two rows
        if offsets[row] < offsets[row + 1] and data[offsets[row]] & 0xC0 == 0x80:
            before = row - 1
            while before and offsets[before] == offsets[row]:
                before -= 1
            suspect[before] = suspect[row] = True
    rows, count = np.empty(len(offsets), np.int64), 0
    for row in range(len(offsets) - 1):
        rows[count], count = row, count + suspect[row]
    return rows[:count]
