import numpy as np
import pytest
from scipy import special, stats

from idealobserver.model.small_samples import Expansion


@pytest.mark.parametrize(("z", "lapse"), [(0, 0), (0.8, 0), (-1, 0.1)])
def test_bartletts_term_matches_the_exact_mean_for_one_proportion(z, lapse):
    n, p = 2000, lapse / 2 + (1 - lapse) * stats.norm.cdf(z)
    k = np.arange(n + 1)
    deviance = 2 * (special.rel_entr(k, n * p) + special.rel_entr(n - k, n - n * p))
    found = Expansion(np.ones((n // 4, 1)), np.full(n // 4, z), lapse).excess() / 4
    assert found == pytest.approx(stats.binom.pmf(k, n, p) @ deviance - 1, rel=0.01)
