from itertools import combinations, product

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from idealobserver.core.errors import NotMeasurableError
from idealobserver.stats.participant_permutations import ParticipantContrast


def contrast_of(sizes, contrast, covariates=None, n_permutations=999):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    if covariates is None:
        covariates = np.zeros((len(groups), 0))
    return ParticipantContrast(
        groups, covariates, np.array(contrast, dtype=float), n_permutations=n_permutations, seed=0
    )


def test_two_groups_give_welchs_t_and_no_less_than_the_enumerated_p():
    values = np.random.default_rng(0).normal(size=(9, 20))
    values[4:, 3] += 4
    found = contrast_of((4, 5), [-1, 1]).test(values)
    welch = stats.ttest_ind(values[4:], values[:4], equal_var=False)
    np.testing.assert_allclose(found.t, welch.statistic)
    assert found.df == pytest.approx(welch.df[3])
    members = [np.isin(range(9), chosen) for chosen in combinations(range(9), 4)]
    largest = [np.abs(stats.ttest_ind(values[m], values[~m], equal_var=False)[0]).max() for m in members]
    plain = (np.array(largest)[:, None] >= np.abs(found.t) - 1e-9).mean(axis=0)
    assert (found.p_corrected >= plain).all()
    np.testing.assert_allclose(found.p_corrected, plain, atol=0.1)


def test_one_group_gives_students_t_and_the_p_of_every_flip():
    values = np.random.default_rng(1).normal(size=(8, 20)) + np.linspace(0, 2, 20)
    found = contrast_of((8,), [1]).test(values)
    np.testing.assert_allclose(found.t, stats.ttest_1samp(values, 0).statistic)
    flips = np.array(list(product([1, -1], repeat=8)))[:, :, None]
    largest = np.abs(stats.ttest_1samp(flips * values, 0, axis=1).statistic).max(axis=1)
    np.testing.assert_allclose(found.p_corrected, np.mean(largest[:, None] >= np.abs(found.t) - 1e-9, axis=0))
    assert found.df == pytest.approx(7)


def test_a_slope_has_the_sandwich_error():
    rng = np.random.default_rng(2)
    ages, values = rng.normal(size=(2, 12, 1))
    fit = sm.OLS(values, np.hstack([np.repeat(np.eye(2), 6, axis=0), ages])).fit(cov_type="HC2")
    assert contrast_of((6, 6), [0, 0, 1], ages).test(values).t.item() == pytest.approx(fit.tvalues[2])


def test_a_small_variable_group_is_not_found_different():
    rng = np.random.default_rng(3)
    contrast = contrast_of((5, 15), [-1, 1], n_permutations=99)
    spreads = np.repeat([3, 1], [5, 15])[:, None]
    p = [contrast.test(spreads * rng.normal(size=(20, 100))).p_corrected.min() for _ in range(400)]
    assert np.mean(np.less_equal(p, 0.05)) < 0.09


@pytest.mark.parametrize(
    ("sizes", "contrast"), [((3, 3), [-1, 1]), ((1, 30), [-1, 1]), ((5,), [1]), ((0, 9), [-1, 1])]
)
def test_too_few_people_are_not_tested(sizes, contrast):
    with pytest.raises(NotMeasurableError, match="too few participants"):
        contrast_of(sizes, contrast)


def test_a_covariate_that_follows_from_the_groups_is_confounded():
    with pytest.raises(NotMeasurableError, match="confounded"):
        contrast_of((6, 6), [-1, 1, 0], np.repeat([[-1.0], [1.0]], 6, axis=0))
