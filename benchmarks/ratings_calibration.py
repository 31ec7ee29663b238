"""The ROC, and the efficiencies of ratings, choices, measurements and angles, for simulated observers.

Usage: python benchmarks/ratings_calibration.py [N_SIMULATIONS] [STUDY ...]

The figures are percentages: coverage, and each mean estimate as a share of the truth (`…_size`).
"""

from functools import cache

import numpy as np
import pandas as pd
from credit_calibration import gaussian_information
from efficiency_calibration import wander
from scipy import integrate, optimize, special, stats
from simulations import report

import idealobserver as ido
from idealobserver.behaviour.credit.detection.reading import Rated
from idealobserver.behaviour.credit.detection.tables import measure_detection

N_TRIALS = 1000
N_FOR_TRUTH = 1_000_000
CRITERIA = np.array([-1.3, -0.6, 0, 0.5, 1.2])
SIGNALS = np.array([1.2, 0.8, 0.4])
WEIGHTS = np.array([0.6, 1.0, 0.1])
COSINE = (WEIGHTS @ SIGNALS) ** 2 / (WEIGHTS @ WEIGHTS) / (SIGNALS @ SIGNALS)


def rate(rng, state, d_a, sd_ratio, shift=0):
    """Six ratings, with criteria that spread as the states move apart."""
    sds = np.where(state, sd_ratio, 1) * np.sqrt(2 / (1 + sd_ratio**2))
    evidence = d_a * (state - 0.5) + sds * rng.normal(size=len(state))
    return np.digitize(evidence + shift, CRITERIA * np.sqrt(1 + d_a**2 / 4))


def judged(name, value, low, high, truth):
    if np.isnan(value):
        return {name: np.nan}
    return {name: low <= truth <= high, f"{name}_size": value / truth}


def roc(rng, *, n_trials, d_a, drift=0.0):
    """One observer. A wandering criterion adds its variance to both states'."""
    d_a = rng.uniform(*d_a)
    sd_ratio = np.exp(rng.uniform(-0.4, 0.4))
    state = rng.integers(2, size=n_trials)
    rating = rate(rng, state, d_a, sd_ratio, drift * wander(rng, n_trials))
    trials = ido.Trials(rng.normal(size=n_trials), state=state, response=rating)
    row = measure_detection(trials, Rated((0, 1), False, {}, None)).tables["detection"].iloc[0]
    variances = np.array([1, sd_ratio**2]) * 2 / (1 + sd_ratio**2) + drift**2
    truths = {"d_a": d_a / np.sqrt(variances.mean()), "sd_ratio": np.sqrt(variances[1] / variances[0])}
    found = {}
    for name, truth in truths.items():
        found |= judged(name, *row[[name, f"{name}_low", f"{name}_high"]], truth)
    return found


def population(rng, *, mean, n_people=12, n_trials=200):
    """People differ in d_a, the ratio of SDs and their bias."""
    state = np.tile([0, 1], n_trials // 2)
    ratings = [
        rate(rng, state, rng.normal(mean, 0.5), np.exp(rng.normal(0.2, 0.2)), rng.normal(0, 0.3))
        for _ in range(n_people)
    ]
    table = pd.DataFrame({"rating": np.ravel(ratings), "state": np.tile(state, n_people)})
    table["subject"] = table.index // n_trials
    tables = ido.credit(table, response="rating", state="state", response_type="ordinal").tables
    means = tables["population"].set_index("parameter")[["mean", "low", "high"]]
    truths = {"d_a": mean, "area": special.ndtr(mean / np.sqrt(2 + 0.5**2)), "sd_ratio": np.exp(0.2)}
    found = {"without_own_fit": tables["detection"]["d_a"].isna().mean()}
    for name in means.index:
        found |= judged(name, *means.loc[name], truths[name])
    return found


def efficiencies(table, truths, ideal, **options):
    options = {"features": "x*", "response": "response", "state": "state"} | options
    tables = ido.credit(table, n_permutations=0, n_resamples=0, **options).tables
    rows = tables["efficiency"].set_index("measure")[["efficiency", "low", "high"]]
    ideal = ideal / np.linalg.norm(ideal)
    weights = tables["weights"]
    found = {
        "ideal": ((weights["ideal_relative_low"] <= ideal) & (ideal <= weights["ideal_relative_high"])).mean()
    }
    for name, truth in truths.items():
        found |= judged(name, *rows.loc[name], truth)
    return found


def as_table(features, **columns):
    return pd.DataFrame(features).add_prefix("x").assign(**columns)


def ratings(rng, *, levels=False):
    state = rng.integers(2, size=N_TRIALS)
    level = rng.choice([0.4, 1, 1.6], N_TRIALS) if levels else np.ones(N_TRIALS)
    features = np.outer((state - 0.5) * level, SIGNALS) + rng.normal(size=(N_TRIALS, 3))
    spread = np.sqrt(WEIGHTS @ WEIGHTS + 1)
    response = np.digitize((features @ WEIGHTS + rng.normal(size=N_TRIALS)) / spread, CRITERIA)
    d_a = WEIGHTS @ SIGNALS / spread
    truths = {"d_prime": d_a**2 / (SIGNALS @ SIGNALS), "weights": COSINE}
    if not levels:
        given = np.diff(special.ndtr(np.r_[-np.inf, CRITERIA, np.inf] + np.array([[d_a], [-d_a]]) / 2))
        information = special.rel_entr(given, given.mean(axis=0)).sum() / 2
        truths["information"] = information / gaussian_information(np.linalg.norm(SIGNALS))
    table = as_table(features, state=state, response=response, level=level)
    return efficiencies(table, truths, SIGNALS, response_type="ordinal", level="level" if levels else "none")


def choose(rng, n_trials):
    """Four alternatives with three features each, and 3% lapses."""
    state = rng.integers(4, size=n_trials)
    features = np.eye(4)[state][:, :, None] * SIGNALS + rng.normal(size=(n_trials, 4, 3))
    response = (1.5 * features @ WEIGHTS + rng.gumbel(size=(n_trials, 4))).argmax(axis=1)
    return features, state, np.where(rng.random(n_trials) < 0.03, rng.integers(4, size=n_trials), response)


@cache
def truths_of_choices():
    features, state, response = choose(np.random.default_rng(0), N_FOR_TRUTH)
    correct = np.mean(state == response)

    def excess(d):
        return integrate.quad(lambda x: stats.norm.pdf(x - d) * special.ndtr(x) ** 3, -9, 15)[0] - correct

    offered = special.log_softmax(features @ SIGNALS, axis=1)[np.arange(len(state)), state].mean() + np.log(4)
    used = special.rel_entr([correct, 1 - correct], [0.25, 0.75]).sum()
    d_prime = optimize.brentq(excess, 0, 5)
    return {"d_prime": d_prime**2 / (SIGNALS @ SIGNALS), "weights": COSINE, "information": used / offered}


def choices(rng):
    features, state, response = choose(rng, N_TRIALS)
    names = [f"{feature}_{place}" for place in range(4) for feature in "abc"]
    table = pd.DataFrame(features.reshape(N_TRIALS, -1), columns=names).assign(state=state, response=response)
    return efficiencies(table, truths_of_choices(), SIGNALS, features=["a_{}", "b_{}", "c_{}"])


def classes(rng):
    """One stimulus with two correlated features is given one of three names."""
    means = np.array([[-1.0, 0.0, 1.0], [0.5, -1.0, 0.5]])
    used = np.array([[-1.0, -0.5, 1.5], [0.3, -0.4, 0.1]])
    noise = np.array([[1, 0.4], [0.4, 1.5]])
    ideal = np.linalg.solve(noise, means)
    state = rng.integers(3, size=N_TRIALS)
    features = means.T[state] + rng.multivariate_normal([0, 0], noise, N_TRIALS)
    response = (features @ used + rng.gumbel(size=(N_TRIALS, 3))).argmax(axis=1)
    cosine = np.sum(used * means) ** 2 / np.sum(used * (noise @ used)) / np.sum(ideal * means)
    table = as_table(features, state=state, response=response)
    return efficiencies(table, {"weights": cosine}, ideal.ravel(), response_type="nominal")


def measurements(rng):
    """3% of the decimal points slip."""
    state = rng.uniform(30, 70, N_TRIALS)
    sds = 3 / SIGNALS
    weights = np.array([0.3, 0.4, 0.3])
    features = state[:, None] + sds * rng.normal(size=(N_TRIALS, 3))
    response = features @ weights + 2 * rng.normal(size=N_TRIALS)
    response *= np.where(rng.random(N_TRIALS) < 0.03, 10, 1)
    least = 1 / np.sum(sds**-2)
    external = weights**2 @ sds**2
    truths = {"d_prime": least / (external + 4), "weights": least / external}
    return efficiencies(as_table(features, state=state, response=response), truths, sds**-2)


def angles(rng):
    """The features have von Mises noise, and 15% of the responses are guesses."""
    kappas = np.array([16.0, 8, 4])
    weights = np.array([0.3, 0.3, 0.4])
    errors, truths = direction_errors(rng, N_TRIALS, kappas, weights), truths_of_angles(*kappas, *weights)
    state = rng.uniform(0, 360, N_TRIALS)
    features, response, _ = ((state + np.degrees(each.T)).T % 360 for each in errors)
    response = np.where(rng.random(N_TRIALS) < 0.15, rng.uniform(0, 360, N_TRIALS), response)
    return efficiencies(as_table(features, state=state, response=response), truths, kappas, period=360)


def direction_errors(rng, n_trials, kappas, weights):
    """Those of the features, the observer and the ideal."""
    features = rng.vonmises(0, kappas, (n_trials, len(kappas)))
    vectors = np.exp(1j * features)
    return features, np.angle(vectors @ weights) + rng.vonmises(0, 20, n_trials), np.angle(vectors @ kappas)


@cache
def truths_of_angles(*numbers):
    kappas, weights = np.reshape(numbers, (2, -1))
    features, observer, ideal = direction_errors(np.random.default_rng(0), N_FOR_TRUTH, kappas, weights)
    noise = np.sin(features).var(axis=0)
    cosine = (weights * kappas @ noise) ** 2 / (weights**2 @ noise) / (kappas**2 @ noise)
    return {"d_prime": (stats.circstd(ideal) / stats.circstd(observer)) ** 2, "weights": cosine}


STUDIES = {
    "roc": (roc, {"n_trials": 400, "d_a": (0.5, 2)}),
    "roc-few-trials": (roc, {"n_trials": 100, "d_a": (0.5, 2)}),
    "roc-easy": (roc, {"n_trials": 400, "d_a": (2.5, 3.5)}),
    "roc-wandering": (roc, {"n_trials": 1000, "d_a": (0.5, 2), "drift": 0.5}),
    "population": (population, {"mean": 1.5}),
    "population-easy": (population, {"mean": 3.5}),
    "ratings": (ratings, {}),
    "ratings-levels": (ratings, {"levels": True}),
    "choices": (choices, {}),
    "classes": (classes, {}),
    "measurements": (measurements, {}),
    "angles": (angles, {}),
}


if __name__ == "__main__":
    report(STUDIES)
