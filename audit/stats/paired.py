"""The change in a yes-or-no outcome when the same items are tried twice."""

import math
from typing import Any

import scipy.special

from audit.simd import Flags
from audit.stats.shares import Z


def paired_change(before: Flags, after: Flags) -> dict[str, Any]:
    """After minus before, with Bonett and Price's adjusted 95% interval and McNemar's exact test."""
    count, gained, lost = len(before), int((after & ~before).sum()), int((before & ~after).sum())
    if not count:
        return {"pairs": 0, "change": None, "interval": None, "p": None}
    up, down = (gained + 1) / (count + 2), (lost + 1) / (count + 2)
    half = Z * math.sqrt((up + down - (up - down) ** 2) / (count + 2))
    p = min(2 * float(scipy.special.bdtr(min(gained, lost), gained + lost, 0.5)), 1.0)
    interval = [max(up - down - half, -1.0), min(up - down + half, 1.0)]
    return {"pairs": count, "change": (gained - lost) / count, "interval": interval, "p": p}
