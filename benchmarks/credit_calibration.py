"""Coverage of every interval, and false positives of every test, on simulated observers.

Usage: python benchmarks/credit_calibration.py [N_SIMULATIONS] [STUDY ...]

Each simulation draws new true parameters. True efficiencies come from closed forms and quadrature.
"""

import numpy as np
from scipy import special
from simulations import report

import idealobserver as ido

N_FEATURES = 5
COUNT_SHARES = np.array([0.35, 0.25, 0.18, 0.12, 0.10])


def direction(rng, size=N_FEATURES):
    vector = rng.normal(size=size)
    return vector / np.linalg.norm(vector)


def gaussian_information(d_prime):
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    return np.log(2) - weights @ np.logaddexp(0, -d_prime * (nodes + d_prime / 2)) / weights.sum()


def true_efficiencies(task, observer, shares):
    """For trials that show the first n features with probability shares[n - 1]."""
    w, ideal, rates, ideal_rate, offered = observer.weights, task.ideal.weights, 0, 0, 0
    noise = np.zeros_like(task.covariance)
    for n, share in enumerate(shares, 1):
        shift, covariance = task.shift[:n], task.covariance[:n, :n]
        spread = np.sqrt(w[:n] @ covariance @ w[:n] + n**observer.delta)
        rates += share * special.ndtr((observer.bias + np.array([-0.5, 0.5]) * (w[:n] @ shift)) / spread)
        d_prime = np.sqrt(shift @ np.linalg.solve(covariance, shift))
        ideal_rate += share * special.ndtr(d_prime / 2)
        offered += share * gaussian_information(d_prime)
        noise[:n, :n] += share * covariance
    rates = observer.lapse / 2 + (1 - observer.lapse) * rates
    joint = np.array([rates, 1 - rates]) / 2
    used = special.xlogy(joint, joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True)).sum()
    return {
        "d_prime": (np.diff(special.ndtri(rates))[0] / (2 * special.ndtri(ideal_rate))) ** 2,
        "weights": (w @ noise @ ideal) ** 2 / (w @ noise @ w) / (ideal @ noise @ ideal),
        "information": used / offered,
    }


def experiment(
    rng,
    *,
    n_trials=3000,
    n_features=N_FEATURES,
    lapses=False,
    counts=False,
    known=False,
    easy=False,
    most_delta=2,
):
    """Simulated trials, the observer who answered them, the task, and the share of each trial length."""
    mixing = np.eye(n_features) + (0 if counts else 0.6 / n_features**0.5) * rng.normal(
        size=(n_features,) * 2
    )
    axis = np.abs(direction(rng, n_features)) if counts else direction(rng, n_features)
    d_prime = rng.uniform(5, 9) if easy else rng.uniform(1.2, 3)
    task = ido.cues.GaussianTask(mixing @ axis * d_prime, covariance=mixing @ mixing.T)
    # One observer in five has the ideal's weights, which puts the cosine on its bound.
    used = axis + direction(rng, n_features) * rng.uniform(0, 0.9) * (rng.random() > 0.2)
    size = rng.uniform(0.15, 0.35) if easy else rng.uniform(0.7, 2.5)
    observer = ido.LinearObserver(
        np.linalg.solve(mixing.T, used / np.linalg.norm(used)) * size * (2 if counts else 1),
        bias=rng.normal(0, 0.2),
        variance="count" if counts else "constant",
        delta=rng.uniform(0, most_delta) if counts else 0,
        lapse=rng.uniform(0.02, 0.1) if lapses else 0,
    )
    sample = task.sample(n_trials, seed=int(rng.integers(2**31)))
    shares = COUNT_SHARES if counts else np.eye(n_features)[-1]
    count = rng.choice(n_features, n_trials, p=shares) + 1
    features = np.where(np.arange(n_features) < count[:, None], sample.features, np.nan)
    stimuli = ido.Trials(features, state=sample.state, count=count, ideal=task.ideal if known else None)
    return ido.simulate(stimuli, observer, seed=int(rng.integers(2**31))), observer, task, shares


def covers(table, low, high, truth):
    """The share of intervals that hold the truth, among those that were reported."""
    inside = (table[low] - 1e-9 <= truth) & (truth <= table[high] + 1e-9)
    return inside[table[low].notna()].mean()


def model_rates(tables, observer):
    weights, fit = tables["weights"], tables["fit"].query("chosen")
    w = observer.weights
    return {
        "weights": covers(weights, "low", "high", w),
        "bootstrap": covers(weights, "bootstrap_low", "bootstrap_high", w),
        "unit length": covers(weights, "relative_low", "relative_high", w / np.linalg.norm(w)),
        **{
            name: covers(fit, f"{name}_low", f"{name}_high", getattr(observer, name))
            for name in ("bias", "delta", "lapse")
        },
        "misfit p<.05": (fit["goodness_p"].dropna() < 0.05).mean(),
    }


def coverage(rng, *, n_resamples=0, **design):
    trials, observer, task, shares = experiment(rng, **design)
    tables = ido.credit(
        trials, n_permutations=0, n_resamples=n_resamples, seed=int(rng.integers(2**31))
    ).tables
    ideal = task.ideal.weights / np.linalg.norm(task.ideal.weights)
    rates = model_rates(tables, observer)
    rates["ideal"] = covers(tables["weights"], "ideal_relative_low", "ideal_relative_high", ideal)
    for name, truth in true_efficiencies(task, observer, shares).items():
        rates[f"eff. {name}"] = covers(tables["efficiency"].query("measure == @name"), "low", "high", truth)
    return rates


def tied(rng):
    """Two intervals at five signal levels, so that their sum and difference are correlated."""
    level = rng.choice([0.25, 0.5, 1, 2, 3], size=(3000, 1)) * np.eye(N_FEATURES)[0]
    signal_first = rng.random((3000, 1)) < 0.5
    first, second = (
        rng.normal(size=(3000, N_FEATURES)) + level * side for side in (signal_first, ~signal_first)
    )
    weights = (np.eye(N_FEATURES)[0] + 0.7 * direction(rng)) * rng.uniform(0.6, 1.2)
    observer = ido.LinearObserver(
        weights, bias=rng.normal(0, 0.2), variance="tied", delta=rng.uniform(0, 0.6)
    )
    trials = ido.simulate(ido.Trials(first, versus=second), observer, seed=int(rng.integers(2**31)))
    return model_rates(ido.fit_weights(trials).tables, observer)


def levels(rng):
    """Five signal levels, named as such. A linear observer's d′ is the same share of the ideal's at each."""
    shift = direction(rng) * rng.uniform(0.5, 1.5)
    state, level = rng.integers(2, size=3000), rng.choice([0.25, 0.5, 1, 2, 4], 3000)
    stimuli = ido.Trials(
        rng.normal(size=(3000, N_FEATURES)) + np.outer((state - 0.5) * level, shift), state=state, level=level
    )
    w = (shift / np.linalg.norm(shift) + direction(rng) * rng.uniform(0, 0.9)) * rng.uniform(0.7, 2)
    trials = ido.simulate(stimuli, ido.LinearObserver(w), seed=int(rng.integers(2**31)))
    table = ido.credit(trials, n_permutations=0, n_resamples=0).tables["efficiency"]
    signal = (w @ shift) ** 2 / (shift @ shift)
    truths = {"d_prime": signal / (w @ w + 1), "weights": signal / (w @ w)}
    return {
        f"eff. {name}": covers(table[table["measure"] == name], "low", "high", truth)
        for name, truth in truths.items()
    }


def null(rng, *, n_trials, two_intervals=False):
    """Correlated features, some discrete, that neither the state nor the response depends on."""
    first, second = (rng.normal(size=(n_trials, 8)) + rng.normal(size=(n_trials, 1)) for _ in range(2))
    first[:, :2], first[:, 2] = first[:, :2].round(), first[:, 2] > 1
    state = rng.random(n_trials) < 0.4
    response = state ^ (rng.random(n_trials) < 0.3)
    trials = ido.Trials(first, versus=second if two_intervals else None, state=state, response=response)
    tables = ido.credit(trials, n_permutations=199, n_resamples=0, seed=int(rng.integers(2**31))).tables
    smallest = tables["information"].groupby("target", sort=False)["p_corrected"].min()
    smallest["weights"] = tables["weights"]["p_corrected"].min()
    return dict(smallest.add_suffix(" p≤.05") <= 0.05)


def null_within_state(rng):
    """Informative features and a competent observer, who uses none of them."""
    trials = ido.cues.GaussianTask([1.5, 1.0, 0.5, 0.0]).sample(600, seed=int(rng.integers(2**31)))
    trials = trials.with_response(trials.state ^ (rng.random(600) < 0.2))
    table = ido.information(trials, n_permutations=199, seed=int(rng.integers(2**31))).tables["information"]
    smallest = table.query("target == 'response_within_state'")["p_corrected"].min()
    return {"response_within_state p≤.05": smallest <= 0.05}


STUDIES = {
    "plain": (coverage, {"n_resamples": 500}),
    "lapses": (coverage, {"lapses": True, "n_resamples": 500}),
    "count": (coverage, {"counts": True}),
    "count-constant-noise": (coverage, {"counts": True, "most_delta": 0}),
    "tied": (tied, {}),
    "known-ideal": (coverage, {"known": True}),
    "easy-task": (coverage, {"easy": True}),
    "30-features": (coverage, {"n_features": 30}),
    "400-trials": (coverage, {"n_trials": 400}),
    "levels": (levels, {}),
    "null-3000": (null, {"n_trials": 3000}),
    "null-200": (null, {"n_trials": 200}),
    "null-two-intervals": (null, {"n_trials": 600, "two_intervals": True}),
    "null-within-state": (null_within_state, {}),
}


if __name__ == "__main__":
    report(STUDIES)
