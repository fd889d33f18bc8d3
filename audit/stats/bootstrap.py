"""The bootstrap, for any score that is a function of sums."""

import math
from collections.abc import Iterator

import numpy as np

from audit.simd import Floats
from audit.stats.shares import Z, t_quantile

_CELLS = 1 << 23  # of the matrix of draws that is held at once


def resampled_sums(rows: Floats, resamples: int, seed: list[int]) -> Floats:
    """Column sums of rows drawn with replacement. The same seed and number of rows give the same draws, to pair on."""
    return np.concatenate([draws @ rows for draws in _draws(len(rows), resamples, seed)])


def _draws(count: int, resamples: int, seed: list[int]) -> Iterator[Floats]:
    rng, step = np.random.default_rng(seed), max(_CELLS // count, 1)
    for done in range(0, resamples, step):
        some = min(step, resamples - done)
        cells = rng.integers(count, size=(some, count)) + np.arange(some)[:, None] * count
        yield np.bincount(cells.ravel(), minlength=some * count).reshape(some, count).astype(np.float64)


def widened(resampled: Floats, observed: float, count: int) -> Floats:
    """Resamples of few rows spread too little. This stretches them as Student's t stretches the normal."""
    stretch = t_quantile(count - 1) / Z * math.sqrt(count / (count - 1)) if count > 1 else 1.0
    return observed + stretch * (resampled - observed)


def percentile_interval(values: Floats) -> list[float] | None:
    return np.percentile(values, [2.5, 97.5]).tolist() if len(values) and np.isfinite(values).all() else None


def shift_p(observed: float, resampled: Floats) -> float:
    """Two-sided: how often a resampled difference lies as far from the observed one as that lies from zero."""
    return float((1 + np.count_nonzero(np.abs(resampled - observed) >= abs(observed))) / (1 + len(resampled)))
