import numpy as np
import pytest
from scipy import special

from idealobserver.energy.accuracy import weighted_accuracy


@pytest.mark.parametrize(("m", "s"), [(1, 1), (10, 0.5), (100, 0.2), (5000, 0.1), (3, 1000)])
def test_equal_pairs_give_the_incomplete_beta(m, s):
    assert weighted_accuracy(np.ones(1), np.full(1, s), np.full(1, m)) == pytest.approx(
        special.betainc(m, m, (1 + s) / (2 + s)), abs=1e-10
    )
