"""Wilcoxon's signed-rank test. It gives SciPy's default p-values without the second that scipy.stats takes to load."""

import math

import numpy as np
from numpy.typing import ArrayLike


def wilcoxon_p(differences: ArrayLike) -> float | None:
    """Two-sided, with zeros dropped. None if every difference is zero."""
    every = np.asarray(differences)
    values = every[every != 0]
    if not (n := len(values)):
        return None
    _, which, ties = np.unique(np.abs(values), return_inverse=True, return_counts=True)
    doubled = (2 * np.cumsum(ties) - ties + 1)[which]  # twice the mid-ranks, which are whole
    smaller = int(min(doubled[values > 0].sum(), doubled[values < 0].sum()))
    if len(every) <= 13 or len(every) == len(ties) <= 50:
        ways = np.zeros(n * (n + 1) + 1)
        ways[0] = 1
        for rank in doubled:
            ways[rank:] += ways[:-rank].copy()
        return min(2 * float(ways[: smaller + 1].sum()) / 2.0**n, 1.0)
    variance = (n * (n + 1) * (2 * n + 1) - float((ties.astype(float) ** 3 - ties).sum()) / 2) / 24
    return math.erfc((n * (n + 1) / 4 - smaller / 2) / math.sqrt(2 * variance))
