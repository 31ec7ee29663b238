import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from idealobserver import cues


@given(st.floats(-8, 8), st.floats(-8, 8), st.floats(0, 1))
def test_causal_inference_is_strong_fusion_with_a_ridge_in_the_prior(first, second, p_common):
    grid = np.linspace(-30, 30, 241)
    density = stats.norm.pdf(grid, 1, 5)
    prior = p_common * np.diag(density) / 0.25 + (1 - p_common) * np.outer(density, density)
    logs = stats.norm.logpdf(first, grid, 1)[:, None], stats.norm.logpdf(second, grid, 2.5)
    found = cues.causal_inference([first, second], [1, 2.5], prior_sigma=5, prior_mean=1, p_common=p_common)
    assert found.estimates == pytest.approx(
        cues.strong_fusion(*logs, grid=(grid, grid), prior=prior).mean, abs=1e-6
    )
