"""The 95% interval of a share whose hits come in clusters: documents, or sampled units."""

import math
from typing import NamedTuple

Interval = tuple[float, float]

Z = 1.959963984540054
_T = (12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157, 2.228139)


class Moments(NamedTuple):
    """Sums over clusters that have `a` hits of one kind and `b` of the other."""

    n: int = 0
    a: int = 0
    b: int = 0
    aa: int = 0
    ab: int = 0
    bb: int = 0

    def plus(self, a: int, b: int) -> "Moments":
        return Moments(self.n + 1, self.a + a, self.b + b, self.aa + a * a, self.ab + a * b, self.bb + b * b)

    @property
    def share(self) -> float | None:
        return self.a / (self.a + self.b) if self.a + self.b else None

    def variance(self) -> float:
        """Of the ratio estimator, by linearization. In integers, so that nothing cancels in rounding."""
        n, a, b, aa, ab, bb = self
        return n * (b * b * aa - 2 * a * b * ab + a * a * bb) / ((n - 1) * (a + b) ** 4)


def t_quantile(freedom: int) -> float:
    """The 97.5th percentile of Student's t, within 1e-5. Importing SciPy for it would slow a short run by a third.

    Past the table it is Fisher's expansion (Abramowitz and Stegun, 26.7.5).
    """
    if freedom <= len(_T):
        return _T[freedom - 1]
    z = Z
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for term, power in zip(terms, (1, 2, 3, 4), strict=True))


def wilson(share: float, draws: float, quantile: float = Z) -> Interval:
    spread = quantile**2 / draws
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(min(centre - half, share), 0.0), min(max(centre + half, share), 1.0)


def share_interval(moments: Moments, population: int | None = None) -> Interval | None:
    """Wilson's interval with Student's t, at the number of independent draws that the clusters are worth.

    With `population`, the clusters are a sample of that many, drawn without replacement.
    """
    if (share := moments.share) is None:
        return None
    if moments.n == population:
        return share, share
    if moments.n < 2:
        return None
    hits = moments.a + moments.b
    if variance := moments.variance():
        draws = min(share * (1 - share) / variance, hits)
    else:  # all clusters agree, so nothing shows how far hits cluster: assume the worst
        draws = hits**2 / (moments.aa + 2 * moments.ab + moments.bb)
    unseen = 1 - moments.n / population if population else 1
    return wilson(share, draws / unseen, t_quantile(moments.n - 1))


def difference_interval(
    first: float, around_first: Interval, second: float, around_second: Interval
) -> Interval:
    """For first - second, from the intervals of two independent shares (Newcombe's method)."""
    down = math.hypot(first - around_first[0], around_second[1] - second)
    up = math.hypot(around_first[1] - first, second - around_second[0])
    return first - second - down, first - second + up
