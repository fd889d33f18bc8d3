"""DiAlign as the paper writes it, in plain Python."""

import math
from collections import Counter

from audit.dialign.text import STOPWORDS

STOP = set(STOPWORDS.split())


def ngrams(tokens, orders=range(2, 6)):
    """None stands for a word of a name."""
    found = (tuple(tokens[at : at + n]) for n in orders for at in range(len(tokens) - n + 1))
    return [gram for gram in found if None not in gram and not STOP.issuperset(gram)]


def dialign(tokens, frequencies, variants, orders=range(2, 6), boost=1.5, divergence=True):
    american = british = 0.0
    for gram in set(ngrams(tokens, orders)):
        a, b = frequencies.get(gram, (0, 0))
        if a and b:
            weight = (abs(a - b) / (a + b) if divergence else 1) * (1 if variants.isdisjoint(gram) else boost)
            american += max(math.log2(a / b), 0) * weight
            british += max(math.log2(b / a), 0) * weight
    return american / (american + british) if american + british else None


def frequencies(american, british, min_count):
    """From two lists of token lists."""
    counts = [Counter(gram for tokens in side for gram in ngrams(tokens)) for side in (american, british)]
    totals = [sum(map(len, side)) for side in (american, british)]
    return {
        gram: (count / totals[0], counts[1][gram] / totals[1])
        for gram, count in counts[0].items()
        if counts[1][gram] and count + counts[1][gram] >= min_count
    }
