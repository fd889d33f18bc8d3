import functools

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from audit.stats.shares import Moments, difference_interval, share_interval, t_quantile, wilson
from audit.stats.wilcoxon import wilcoxon_p


def moments(clusters):
    return functools.reduce(lambda sums, cluster: sums.plus(*map(int, cluster)), clusters, Moments())


@settings(max_examples=60)
@given(st.lists(st.integers(-9, 9) | st.integers(-999, 999), min_size=1, max_size=70).filter(any))
def test_wilcoxon_equals_scipy(differences):
    if not 8 < len(differences) <= 13:  # SciPy enumerates these slowly
        assert wilcoxon_p(differences) == pytest.approx(scipy.stats.wilcoxon(differences).pvalue)


def test_t_quantiles_equal_scipy():
    freedoms = [*range(1, 60), 10**9]
    assert list(map(t_quantile, freedoms)) == pytest.approx(scipy.stats.t.ppf(0.975, freedoms), abs=1e-5)


def test_wilcoxon_is_undefined_without_differences():
    assert wilcoxon_p([0, 0]) is wilcoxon_p([]) is None


def test_the_interval_covers_the_share_when_hits_cluster_in_documents():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        hits, american = rng.geometric(0.1, 150), rng.random(150) < 0.7
        low, high = share_interval(moments(zip(hits * american, hits * ~american, strict=True)))
        covered += low <= 0.7 <= high
    assert 0.92 <= covered / 400 <= 0.98


def test_repeating_words_within_documents_does_not_narrow_the_interval():
    once = [(1, 0)] * 30 + [(0, 1)] * 10
    assert share_interval(moments(once)) == pytest.approx(share_interval(moments(np.array(once) * 1000)))


def test_unanimous_documents_leave_doubt_and_one_document_gives_no_interval():
    assert 0.4 < share_interval(moments([(50, 0)] * 10))[0] < 0.8
    assert share_interval(moments([(50, 3)])) is None


def test_newcombes_published_example():
    """56/70 against 48/80, from Newcombe (1998), table II, method 10."""
    found = difference_interval(56 / 70, wilson(56 / 70, 70), 48 / 80, wilson(48 / 80, 80))
    assert found == pytest.approx((0.0524, 0.3339), abs=1e-4)
