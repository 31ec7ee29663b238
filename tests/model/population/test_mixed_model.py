"""The mathematics of the population model, against closed forms and brute force."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_ndtr

from idealobserver.model.families import Probit
from idealobserver.model.observer_model import Model
from idealobserver.model.population.cells import Cells
from idealobserver.model.population.design import Design
from idealobserver.model.population.fitting import fit_estimates
from idealobserver.model.population.inference import Readout
from idealobserver.model.population.skew import corrections
from idealobserver.model.terms import Bias, Columns


def two_stage(participants, levels, values, errors=0.0, covariates=None):
    design = Design(participants, np.reshape(levels, (len(values), -1)), covariates)
    (population,) = fit_estimates(design, values[None], np.broadcast_to(errors, (1, len(values))))
    readout = Readout.linear(design, np.ones((1, 1)), np.zeros(1))
    tests = [
        population.tests(each.weights[None], readout, each.covariate).of(0, 0)
        for each in design.comparisons()
    ]
    return population, readout, tests


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(3, 30), st.floats(1e-6, 1e6), st.integers(0, 1000))
def test_exact_values_in_two_conditions_give_the_paired_t_test(n, unit, seed):
    values = unit * np.random.default_rng(seed).normal(5, 1, (n, 2))
    *_, (test,) = two_stage(np.arange(n).repeat(2), np.tile([0, 1], n), values.ravel())
    paired = stats.ttest_rel(values[:, 1], values[:, 0])
    assert (test.p, test.df) == pytest.approx((paired.pvalue, n - 1), rel=1e-3)
    assert test.limits == pytest.approx(tuple(paired.confidence_interval()), rel=1e-3, abs=1e-4 * unit)


def test_two_groups_get_welchs_standard_error_and_a_covariate_that_of_hc2():
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1], [5, 12])
    values = rng.normal(size=17) * (3 - 2 * group)
    *_, (test,) = two_stage(np.arange(17), group, values)
    assert test.estimate / test.se == pytest.approx(
        stats.ttest_ind(values[5:], values[:5], equal_var=False).statistic, rel=1e-4
    )
    # Bell and McCaffrey's degrees of freedom are Welch's for equal variances.
    assert test.df == pytest.approx((1 / 5 + 1 / 12) ** 2 / (1 / 100 + 1 / 1584), rel=1e-4)

    age = rng.uniform(20, 80, (17, 1))
    *_, tests = two_stage(np.arange(17), group, values, covariates=age)
    ols = sm.OLS(values, np.c_[np.ones(17), group, age]).fit(cov_type="HC2")
    assert [test.estimate for test in tests] == pytest.approx(ols.params[1:], rel=1e-4)
    assert [test.se for test in tests] == pytest.approx(ols.bse[1:], rel=1e-4)


def test_three_conditions_within_people_give_hotellings_test():
    values = np.random.default_rng(1).normal(size=(9, 3)) * [1, 2, 3]
    *_, (joint, *pairs) = two_stage(np.arange(9).repeat(3), np.tile([0, 1, 2], 9), values.ravel())
    steps = np.diff(values)
    t2 = 9 * steps.mean(axis=0) @ np.linalg.solve(np.cov(steps.T), steps.mean(axis=0))
    assert (joint.statistic, joint.df) == pytest.approx((t2 * 7 / 16, 7), rel=1e-4)
    assert [pair.estimate for pair in pairs] == pytest.approx(
        (values[:, [1, 2, 2]] - values[:, [0, 0, 1]]).mean(axis=0), abs=1e-4
    )


def test_equal_errors_give_the_textbook_variance_and_shrinkage():
    values = np.random.default_rng(2).normal(0, 2, 40)
    population, readout, _ = two_stage(np.arange(40), [], values, errors=1.0)
    between = values.var(ddof=1) - 1
    assert population.spreads(readout).item() ** 2 == pytest.approx(between, rel=1e-3)
    pooled = values.mean() + (values - values.mean()) * between / (between + 1)
    assert population.cells(readout)[0].ravel() == pytest.approx(pooled, abs=1e-3)


def test_chance_correlations_do_not_pass_for_variance():
    """People do not differ in their eleven effects, so only truncation at zero may leave any variance."""
    participants, levels = np.arange(18).repeat(12), np.tile(np.arange(12), 18)
    found, truncated = [], []
    for seed in range(20):
        values = np.random.default_rng(seed).normal(size=(18, 12))
        population, *_ = two_stage(participants, levels, values.ravel(), errors=1.0)
        effects = values @ population.design.within_coding / 12
        truncated.append(np.maximum(effects.var(axis=0, ddof=1) - 1 / 12, 0))
        found.append(np.diag(population._between) * values.var())
    assert np.mean(found) == pytest.approx(np.mean(truncated), rel=0.15)


def test_effects_are_averaged_over_the_levels_that_were_crossed():
    nested = Design(np.arange(8), np.array([[0, 0], [0, 1], [1, 2], [1, 3]] * 2))
    possible = {(each.factors, each.pair): len(each.weights) > 0 for each in nested.comparisons()}
    assert [key for key, can in possible.items() if can] == [((1,), (0, 1)), ((1,), (2, 3))]

    lacking = Design(np.arange(5), np.array([[0, 0], [0, 1], [0, 2], [1, 0], [1, 1]]))
    assert next(lacking.comparisons()).weights.tolist() == [[-0.5, -0.5, 0, 0.5, 0.5]]


def small_cells(sizes):
    rng = np.random.default_rng(3)
    cells = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    x = np.c_[np.ones(len(cells)), rng.normal(size=len(cells))]
    signs = np.sign(x[:, 1] + rng.normal(size=len(cells)))
    model = Model(Probit(signs > 0), [Bias(), Columns(x[:, 1], name="x")])
    return Cells(model, cells, model.channels, lambda *_: {}), [
        signs[cells == each, None] * x[cells == each] for each in range(len(sizes))
    ]


def test_gradients_are_averaged_over_each_cells_own_posterior():
    cells, designs = small_cells([3, 40, 700])
    means = np.array([[0.2, 0.8], [0, 1], [-0.3, 0.5]])
    covariance = np.array([[0.05, 0.02], [0.02, 0.04]])
    gradient, _ = cells.averaged(means[None, :, :, None], np.tile(covariance, (1, 3, 1, 1)))
    draws = stats.qmc.MultivariateNormalQMC([0, 0], covariance, seed=0).random(2048)
    for found, mean, design in zip(gradient[0], means, designs, strict=True):
        z = (mean + draws) @ design.T
        expected = np.exp(stats.norm.logpdf(z) - log_ndtr(z)).mean(axis=0) @ design
        assert found.ravel() == pytest.approx(expected, abs=0.002 * len(design))


def test_weighed_points_give_the_moments_of_a_skewed_posterior():
    cells, (design,) = small_cells([6])
    mean, covariance = np.array([0.1, 1.2]), np.diag([0.1, 0.15])
    arrays = mean.reshape(1, 1, 2, 1), covariance[None, None]
    gradient, information = cells.averaged(*arrays)
    more, surplus = (
        each[0, 0] for each in corrections(cells, np.arange(2), *arrays, gradient, 0.5 * information)
    )

    steps = stats.qmc.MultivariateNormalQMC([0, 0], covariance, seed=0).random(2**14)
    normal = steps @ gradient.ravel() - (steps @ information[0, 0] * steps).sum(axis=1) / 4
    weights = np.exp(log_ndtr((mean + steps) @ design.T).sum(axis=1) - normal)
    assert (covariance @ more).ravel() == pytest.approx(np.average(steps, axis=0, weights=weights), abs=0.002)
    assert covariance + covariance @ surplus @ covariance == pytest.approx(
        np.cov(steps.T, aweights=weights), abs=0.002
    )
