"""Coverage of `credit`'s weights for simulated observers who drift, repeat themselves and see stimuli again.

Usage: python benchmarks/design_calibration.py [N_SIMULATIONS] [STUDY ...]

Each observer has 2,000 trials, and is fitted with the default options. Where the model leaves out a source
of variance, the true weights are those in units of all the noise. Widths are given in thousandths.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr
from simulations import report

import idealobserver as ido

N_TRIALS = 2000
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def wandering(rng, memory, n_trials=N_TRIALS):
    """A stationary series of unit variance, whose correlation falls to 1/e over this many trials."""
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=n_trials), zi=[kept * rng.normal()])[0]


def covers(table, truth, prefix=""):
    return ((table[f"{prefix}low"] <= truth) & (truth <= table[f"{prefix}high"])).mean()


def rates(fit, weights, bias=0.0):
    """The last weight is zero."""
    table = fit.tables["weights"]
    chosen = fit.tables["fit"].query("chosen")
    found = {
        "used": covers(table.iloc[:-1], weights[:-1]),
        "unused": covers(table.iloc[-1:], 0),
        "unit length": covers(table, weights / np.linalg.norm(weights), "relative_"),
        "bias": covers(chosen, bias, "bias_"),
        "unused p≤.05": table["p_corrected"].iloc[-1] <= 0.05,
        "width": 10 * (table["high"] - table["low"]).mean(),
    }
    if table["bootstrap_low"].notna().any():
        found["bootstrap"] = covers(table, weights, "bootstrap_")
    return found


def observer(rng, *, bias_sd=0.0, memory=50, slow=False, repeats=0.0, passes=1, missing=0.0, n_resamples=0):
    weights = np.append(rng.uniform(0.5, 1.2, 2), 0)
    shown = rng.permutation(N_TRIALS) % (N_TRIALS // passes)
    features = rng.normal(size=(N_TRIALS, 3))[shown]
    if slow:
        features[:, -1] = wandering(rng, 50)
    drive = features @ weights + bias_sd * wandering(rng, memory) + missing * rng.normal(size=N_TRIALS)[shown]
    drive += rng.normal(size=N_TRIALS)
    said = np.sign(drive)
    for trial in range(1, N_TRIALS if repeats else 0):
        said[trial] = np.sign(drive[trial] + repeats * said[trial - 1])
    fit = ido.fit_weights(ido.Trials(features, response=said), n_resamples=n_resamples)
    return rates(fit, weights / np.sqrt(1 + bias_sd**2 + missing**2 + repeats**2))


def wandering_gain(rng):
    """The true weights are those of the probit that best fits the mixture of gains."""
    weights = np.append(rng.uniform(0.3, 0.7, 2), 0)
    features = rng.normal(size=(N_TRIALS, 3))
    gain = 1 + 0.5 * wandering(rng, 50)
    said = gain * (features @ weights) + rng.normal(size=N_TRIALS) > 0
    evidence = np.linalg.norm(weights) * NODES
    chance = ndtr(evidence / np.sqrt(1 + (0.5 * evidence) ** 2))
    factors = np.linspace(0.5, 1.1, 601)[:, None]
    predicted = ndtr(factors * evidence).clip(1e-15, 1 - 1e-15)
    fits = (chance * np.log(predicted) + (1 - chance) * np.log1p(-predicted)) @ NODE_WEIGHTS
    fit = ido.fit_weights(ido.Trials(features, response=said), lapse=0)
    return rates(fit, weights * factors[fits.argmax(), 0])


def with_state(rng, *, gain=0.0, levels=(1.0,), n_features=5):
    """Features that go with the state. A column `coherence` holds the level, and is not named."""
    state = rng.choice([-1, 1], N_TRIALS)
    level = rng.choice(levels, N_TRIALS)
    shift = rng.uniform(1.2, 3) / 2 / np.sqrt(n_features)
    features = rng.normal(size=(N_TRIALS, n_features)) + (shift * state * level)[:, None]
    weights = np.append(rng.uniform(0.3, 0.9, n_features - 1), 0)
    said = np.sign(features @ weights + gain * state * level + rng.normal(size=N_TRIALS)).astype(int)
    fit = ido.fit_weights(ido.Trials(features, state=state, response=said, table={"coherence": level}))
    return rates(fit, weights)


def common(rng, *, bias_sd=0.0, gain_sd=0.0, blocked=False, lapse=0.0):
    """Two conditions share a weight and a bias, and both constraints are true, as is the fixed weight."""
    condition = np.arange(N_TRIALS) // 100 % 2 if blocked else rng.integers(2, size=N_TRIALS)
    table = pd.DataFrame(rng.normal(size=(N_TRIALS, 3)), columns=["a", "b", "c"]).assign(condition=condition)
    weight = rng.uniform(0.6, 1.2)
    drive = (weight + gain_sd * wandering(rng, 50)) * table["a"] + (0.3 + 0.5 * condition) * table["b"]
    chance = lapse / 2 + (1 - lapse) * ndtr(drive + bias_sd * wandering(rng, 50))
    table["said"] = rng.random(N_TRIALS) < chance
    tables = ido.credit(
        table,
        features=["a", "b", "c"],
        response="said",
        by="condition",
        common=["a", "bias"],
        fix={"c": 0},
        n_permutations=0,
    ).tables
    p = tables["comparisons"].set_index("parameter")["p"]
    found = {f"{name} p≤.05": p[name] <= 0.05 for name in p.index}
    found["bias"] = covers(tables["fit"], 0, "bias_")
    if not gain_sd:  # which bends the curve, so that no weight is true
        weights = tables["weights"].set_index("feature")
        noise = np.sqrt(1 + bias_sd**2)
        found["common weight"] = covers(weights.loc["a"], weight / noise)
        found["own weight"] = covers(weights.loc["b"], np.array([0.3, 0.8]) / noise)
    return found


def near_separation(rng):
    """A nearly ideal observer, with one feature unused."""
    features = rng.normal(size=(200, 4))
    said = features[:, :3].sum(axis=1) + 0.2 * rng.normal(size=200) > 0
    p = ido.fit_weights(ido.Trials(features, response=said)).tables["weights"]["p_corrected"]
    if p.isna().any():
        return {}
    return {"unused p≤.05": p.iloc[-1] <= 0.05, "used p≤.002": (p.iloc[:-1] <= 0.002).mean()}


STUDIES = {
    "steady": (observer, {}),
    "repeats-responses": (observer, {"repeats": 0.6}),
    "bias-wanders": (observer, {"bias_sd": 0.5}),
    "slow-feature": (observer, {"bias_sd": 0.5, "slow": True, "n_resamples": 200}),
    "gain-wanders": (wandering_gain, {}),
    "double-pass": (observer, {"passes": 2, "missing": 1.0, "n_resamples": 200}),
    "bias-wanders-slowly": (observer, {"bias_sd": 0.5, "memory": 200}),
    "state": (with_state, {}),
    "state-levels": (with_state, {"levels": (0.1, 0.3, 0.6, 1)}),
    "state-gain": (with_state, {"levels": (0.1, 0.3, 0.6, 1), "gain": 1.0}),
    "small-state-gain": (with_state, {"gain": 0.15}),
    "common": (common, {}),
    "common-lapses": (common, {"lapse": 0.04}),
    "common-bias-wanders": (common, {"bias_sd": 0.5}),
    "common-blocked": (common, {"bias_sd": 0.5, "gain_sd": 0.3, "blocked": True}),
    "near-separation": (near_separation, {}),
}


if __name__ == "__main__":
    report(STUDIES)
