"""Numbers and findings in words, the same in the terminal and in reports."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

NONE = "–"

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text with the characters that would steer a terminal or reorder a line shown as escapes."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def percent(share: float | None) -> str:
    return NONE if share is None else f"{share:.1%}"


def change(ratio: float | None) -> str:
    return NONE if ratio is None else f"{ratio:+.1%}"


def interval(bounds: Sequence[float] | None) -> str:
    return NONE if bounds is None else f"{bounds[0] * 100:.1f}–{bounds[1]:.1%}"


def p_value(p: float | None) -> str:
    return NONE if p is None else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def number(value: float | None, digits: int = 2, signed: bool = False) -> str:
    return NONE if value is None else f"{value:{'+' if signed else ''},.{digits}f}"


def size(count: float) -> str:
    power = min((len(str(int(count))) - 1) // 3, 5)
    return f"{count / 1000**power:.1f} {' kMGTP'[power]}B" if power else f"{count:.0f} bytes"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def finding(summary: Mapping[str, Any], subject: str = "This corpus") -> str:
    """A scan's result in one sentence. A lean is claimed only where the interval excludes an even split."""
    skew = summary["skew"]
    parts = [
        f"{percent(skew[category]['ame_pooled'])} of its {noun}"
        for category, noun in (("orthographic", "variant spellings"), ("vocabulary", "variant vocabulary"))
        if skew[category]["ame_pooled"] is not None
    ]
    if not parts:
        return f"{subject} holds no unambiguous American or British variants."
    low, high = summary["overall"]["ame_pooled_interval"] or (0, 1)
    lean = "leans American" if low > 0.5 else "leans British" if high < 0.5 else "shows no clear lean"
    verb = "is" if len(parts) == 1 and "vocabulary" in parts[0] else "are"
    return f"{subject} {lean}: {'an estimated ' * summary['sampled']}{' and '.join(parts)} {verb} American."


def accounting(summary: Mapping[str, Any]) -> str:
    """The ledger in one line."""
    text = (
        f"{counted(summary['records'], 'record')} in {counted(summary['files'], 'file')}: "
        f"{counted(summary['documents'], 'document')}, {summary['empty']:,} empty, {summary['rejected']:,} rejected"
    )
    if summary["repaired"]:
        text += f"; invalid UTF-8 repaired in {summary['repaired']:,}"
    if summary["failed_units"]:
        text += f"; {counted(summary['failed_units'], 'unit')} failed"
    return f"{'Sampled: ' if summary.get('sampled') else ''}{text}."


def estimate(sample: Mapping[str, Any]) -> str:
    found = sample["estimated"]
    tokens = "".join(f", {count:,} tokens of {name}" for name, count in found["tokens"].items())
    return (
        f"The sample is {sample['units']:,} of {sample['corpus_units']:,} units. "
        f"Estimated for the corpus: {found['documents']:,} documents, {found['words']:,} words{tokens}."
    )


def short_name(source: str) -> str:
    """A URL whole, or the last part of a local path."""
    return source if "://" in source else source.rstrip("/").rpartition("/")[2] or source


def place(record: Mapping[str, Any]) -> str:
    """Where a rejected record is. Its line is unknown if an earlier part of the file was not read."""
    if record["line"] is not None:
        return f"{record['file']}, line {record['line']}"
    return (
        f"{record['file']}, line {record['unit_line']} of those that start from byte {record['unit_start']}"
    )
