"""The 95% interval of a share whose hits come in clusters: documents, or sampled units."""

import math
from typing import NamedTuple

from scipy.special import stdtrit

Interval = tuple[float, float]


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


def t_quantile(freedom: float) -> float:
    return float(stdtrit(freedom, 0.975))


def wilson(share: float, draws: float, quantile: float = 1.959963984540054) -> Interval:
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
