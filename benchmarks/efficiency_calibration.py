"""Information, ideal weights, efficiencies and internal noise, for simulated observers under real designs.

Usage: python benchmarks/efficiency_calibration.py [N_SIMULATIONS] [STUDY ...]

The figures are percentages: false positives, coverage, and the mean widths of intervals.
"""

import numpy as np
from credit_calibration import covers, direction, gaussian_information
from scipy import signal, special
from simulations import report

import idealobserver as ido

N_TRIALS = 2000
MEMORY = 50


def wander(rng, n_trials=N_TRIALS):
    """A slow series of unit variance."""
    kept = np.exp(-1 / MEMORY)
    steps = rng.normal(size=n_trials + 10 * MEMORY) * np.sqrt(1 - kept**2)
    return signal.lfilter([1], [1, -kept], steps)[-n_trials:]


def showings(rng, passes):
    """The stimulus of each trial. Two passes follow one another; other numbers are mixed."""
    if passes == "unequal":
        return rng.integers(N_TRIALS // 3, size=N_TRIALS)
    if passes == "40 stimuli":
        return rng.integers(40, size=N_TRIALS)
    if passes == "replayed":
        return np.arange(N_TRIALS) % (N_TRIALS // 2)
    if passes == 2:
        return np.append(np.arange(N_TRIALS // 2), rng.permutation(N_TRIALS // 2))
    return np.arange(N_TRIALS) if passes == 1 else rng.permutation(N_TRIALS) // passes


def null(rng, *, slow=False, passes=1, swapped=False, states="random", blocks=False, axes=0):
    """Three useless features. The observer sees the state through a fourth, which the table lacks."""
    state = {
        "random": rng.choice([-1, 1], N_TRIALS),
        "runs": rng.choice([-1, 1], N_TRIALS // 50).repeat(50),
        "alternating runs": np.resize(np.repeat([-1, 1], 100), N_TRIALS),
    }[states]
    features = rng.normal(size=(N_TRIALS, 3))
    if slow:
        features[:, 0] = wander(rng)
    seen = 0.6 * state + rng.normal(size=N_TRIALS)
    shown = showings(rng, passes)
    signs = rng.choice([-1, 1], N_TRIALS) if swapped else np.ones(N_TRIALS, dtype=int)
    response = np.sign(signs * seen[shown] + slow * 0.5 * wander(rng) + 0.7 * rng.normal(size=N_TRIALS))
    first = features[shown]
    second = None
    if swapped:
        other = rng.normal(size=features.shape)[shown]
        first, second = np.where(signs[:, None] > 0, [first, other], [other, first])
    trials = ido.Trials(
        first,
        versus=second,
        state=signs * state[shown],
        response=response,
        groups=np.arange(N_TRIALS) // 100 if blocks else None,
    )
    tables = ido.information(trials, axes=axes, n_permutations=0 if axes else 99, jobs=1).tables
    if axes:
        return dict(tables["axis_information"].set_index("target")["p"] <= 0.05)
    return dict(tables["information"].groupby("target", sort=False)["p_corrected"].min() <= 0.05)


def decisions(rng, evidence, *, bias=0.0, gain=0.0, repeat=0.0):
    """Responses of ±1 along the last axis, with an internal noise of 1."""
    n_trials = evidence.shape[-1]
    drive = evidence * np.exp(gain * wander(rng, n_trials)) + bias * wander(rng, n_trials)
    drive += rng.normal(size=n_trials)
    for trial in range(1, n_trials if repeat else 0):
        drive[trial] += repeat * np.sign(drive[trial - 1])
    return np.sign(drive)


def hit_rate(mean, variance, *, bias=0.0, gain=0.0, repeat=0.0):
    """The long-run accuracy of `decisions` on Gaussian evidence of mean ±``mean``."""
    nodes, shares = np.polynomial.hermite_e.hermegauss(40)
    gains = np.exp(gain * nodes)
    spread = np.sqrt(gains**2 * variance + 1 + bias**2)
    rates = special.ndtr((gains * mean + np.array([[-repeat], [repeat]])) / spread).mean(axis=0)
    return rates @ shares / shares.sum()


def rates_of(tables, ideal, truths):
    weights = tables["weights"]
    rates = {"ideal": covers(weights, "ideal_relative_low", "ideal_relative_high", ideal)}
    widths = {"ideal width": (weights["ideal_relative_high"] - weights["ideal_relative_low"]).mean()}
    for name, truth in truths.items():
        row = tables["efficiency"][tables["efficiency"]["measure"] == name]
        rates[name] = covers(row, "low", "high", truth)
        widths[f"{name} width"] = (row["high"] - row["low"]).item()
    return rates | widths


def analysed(rng, trials):
    options = {"lapse": 0, "n_permutations": 0, "n_resamples": 0, "jobs": 1}
    return ido.credit(trials, seed=int(rng.integers(2**31)), **options).tables


def coverage(rng, *, passes=1, **habits):
    """Four features with white noise, and an observer whose weights are up to about 60° from the ideal."""
    ideal = direction(rng, 4)
    d_prime = rng.uniform(1.2, 2.5)
    weights = (ideal + direction(rng, 4) * rng.uniform(0, 0.9)) * rng.uniform(0.7, 2)
    state = rng.choice([-1, 1], N_TRIALS)
    features = rng.normal(size=(N_TRIALS, 4)) + np.outer(state, ideal) * d_prime / 2
    shown = showings(rng, passes)
    response = decisions(rng, features[shown] @ weights, **habits)
    tables = analysed(rng, ido.Trials(features[shown], state=state[shown], response=response))

    hits = hit_rate(weights @ ideal * d_prime / 2, weights @ weights, **habits)
    truths = {
        "d_prime": (2 * special.ndtri(hits) / d_prime) ** 2,
        "weights": (weights @ ideal) ** 2 / (weights @ weights),
        "information": (np.log(2) - special.entr([hits, 1 - hits]).sum()) / gaussian_information(d_prime),
    }
    rates = rates_of(tables, ideal, truths)
    if passes != 1 and not habits.keys() - {"bias"}:  # a wandering bias is internal noise
        noise = np.sqrt((1 + habits.get("bias", 0) ** 2) / (weights @ weights))
        rates["internal noise"] = covers(tables["internal_noise"], "low", "high", noise)
    return rates


def levels(rng, *, design, named=True):
    """A linear observer's d′ is the same share of the ideal's at every level."""
    ideal = direction(rng, 4)
    weights = (ideal + direction(rng, 4) * rng.uniform(0, 0.9)) * rng.uniform(0.7, 2)
    state = rng.choice([-1, 1], N_TRIALS)
    noise = rng.normal(size=(N_TRIALS, 4))
    rest = noise @ weights + rng.normal(size=N_TRIALS)
    level = (
        rng.choice([0.125, 0.25, 0.5, 1, 2], N_TRIALS) if design == "five" else rng.uniform(0, 2, N_TRIALS)
    )
    for trial in range(N_TRIALS - 1 if design == "staircase" else 0):  # it settles at 75% correct
        correct = level[trial] * (weights @ ideal) + state[trial] * rest[trial] > 0
        level[trial + 1] = min(level[trial] * np.exp(-0.051 if correct else 0.15), 4)
    response = np.sign(state * level * (weights @ ideal) + rest)
    features = noise + np.outer(state * level, ideal)
    trials = ido.Trials(features, state=state, response=response, level=state * level if named else None)
    tables = analysed(rng, trials)
    if not named:
        return {"refused": "level" in tables["efficiency"]["status"].iloc[0]}
    along = (weights @ ideal) ** 2
    truths = {"d_prime": along / (weights @ weights + 1), "weights": along / (weights @ weights)}
    return rates_of(tables, ideal, truths)


STUDIES = {
    "null-independent": (null, {}),
    "null-slow": (null, {"slow": True}),
    "null-slow-in-blocks": (null, {"slow": True, "blocks": True}),
    "null-runs-of-states": (null, {"slow": True, "states": "runs"}),
    "null-alternating-runs": (null, {"slow": True, "states": "alternating runs"}),
    "null-double-pass": (null, {"passes": 2}),
    "null-unequal-swapped": (null, {"passes": "unequal", "swapped": True}),
    "null-40-stimuli": (null, {"passes": "40 stimuli"}),
    "null-axes-five-passes": (null, {"passes": 5, "axes": 1}),
    "null-axes-slow": (null, {"slow": True, "states": "runs", "axes": 1}),
    "independent": (coverage, {}),
    "wandering-bias": (coverage, {"bias": 0.5}),
    "wandering-gain": (coverage, {"gain": 0.5}),
    "repeated-responses": (coverage, {"repeat": 0.6}),
    "double-pass": (coverage, {"passes": 2}),
    "five-passes": (coverage, {"passes": 5}),
    "replayed-wandering-bias": (coverage, {"passes": "replayed", "bias": 0.5}),
    "five-levels": (levels, {"design": "five"}),
    "continuous-levels": (levels, {"design": "continuous"}),
    "staircase": (levels, {"design": "staircase"}),
    "five-levels-unnamed": (levels, {"design": "five", "named": False}),
    "staircase-unnamed": (levels, {"design": "staircase", "named": False}),
}


if __name__ == "__main__":
    report(STUDIES)
