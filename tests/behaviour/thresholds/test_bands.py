"""The confidence bands of psychometric curves."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import ndtr, ndtri
from scipy.stats import ttest_1samp

import idealobserver as ido

LEVELS = np.linspace(-2.5, 2.5, 7)
COUNTS = {"level": "x", "response": "k", "n_trials": "n", "jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")


def counts(probabilities, n_trials, seed=0):
    """From an array of shape (n_observers, n_levels)."""
    successes = np.random.default_rng(seed).binomial(n_trials, probabilities)
    observer, level = np.indices(successes.shape).reshape(2, -1)
    return pd.DataFrame({"who": observer, "x": LEVELS[level], "k": successes.ravel(), "n": n_trials})


@pytest.mark.parametrize(("curve", "link"), [("normal", "Probit"), ("logistic", "Logit")])
def test_without_lapses_it_is_that_of_a_generalised_linear_model(curve, link):
    table = counts(ndtr([0.8 * LEVELS - 0.3]), 400)
    ours = ido.threshold(table, curve=curve, lapse=0, overdispersion="never", **COUNTS).tables["curve"]
    family = sm.families.Binomial(getattr(sm.families.links, link)())
    outcomes = np.c_[table["k"], table["n"] - table["k"]]
    fit = sm.GLM(outcomes, sm.add_constant(table["x"].to_numpy()), family).fit(method="newton")
    theirs = fit.get_prediction(sm.add_constant(ours["level"].to_numpy())).conf_int()
    np.testing.assert_allclose(ours[["low", "high"]], theirs, atol=1e-5)


def test_overdispersion_widens_it():
    table = counts(ndtr([0.8 * LEVELS + np.resize([0.4, -0.4], 7)]), 400)
    plain, wide = (
        ido.threshold(table, lapse=0, overdispersion=choice, **COUNTS) for choice in ("never", "always")
    )
    widths = [
        np.ptp(ndtri(each.tables["curve"][["low", "high"]].to_numpy()), axis=1) for each in (plain, wide)
    ]
    assert (widths[1] / widths[0] > np.sqrt(wide.tables["thresholds"]["dispersion"].item())).all()


def test_it_covers_the_true_curve_where_lapses_are_fitted():
    table = counts(np.tile(0.02 + 0.96 * ndtr(LEVELS), (40, 1)), 40)
    curve = ido.threshold(table, by="who", participant="none", **COUNTS).tables["curve"]
    truth = 0.02 + 0.96 * ndtr(curve["level"])
    assert 0.9 < truth.between(curve["low"], curve["high"]).mean() < 0.995


def test_with_ample_trials_the_populations_is_students_interval():
    thresholds = np.random.default_rng(1).normal(0, 0.4, 8)
    table = counts(ndtr(LEVELS - thresholds[:, None]), 20_000)
    result = ido.threshold(table, participant="who", lapse=0, fix={"slope": 1}, **COUNTS)
    curve = result.tables["population_curve"]
    lowest, highest = ttest_1samp(thresholds, 0).confidence_interval()
    theirs = ndtr(curve[["level"]].to_numpy() - [thresholds.mean(), highest, lowest])
    np.testing.assert_allclose(curve[["fitted", "low", "high"]], theirs, atol=0.004)


def test_that_of_a_peak_covers_the_true_curve():
    def truth(levels):
        return 0.02 + 0.96 * (ndtr((levels + 1.2) / 0.7) - ndtr((levels - 1.2) / 0.7))

    table = counts(np.tile(truth(LEVELS), (30, 1)), 100)
    curve = ido.threshold(table, curve="peak", by="who", participant="none", **COUNTS).tables["curve"]
    assert curve["fitted"].between(curve["low"], curve["high"]).all()
    assert 0.88 < truth(curve["level"]).between(curve["low"], curve["high"]).mean() < 0.995
