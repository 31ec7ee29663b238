"""Coverage and false positives of drift and history, in percent, on simulated observers.

A history's ``weight`` is its mean, in hundredths.
Run it as ``python benchmarks/drift_calibration.py [N_SIMULATIONS [STUDY...]]``.
"""

import numpy as np
from simulations import report, wander

import idealobserver as ido


def respond(rng, evidence, repeat=0.0, lapse=0.0):
    """Responses as ±1, from an observer who gives the last one the weight ``repeat``."""
    noisy = evidence + rng.normal(size=len(evidence))
    lapses = rng.random(len(evidence)) < lapse
    noisy[lapses] = rng.choice([-100, 100], lapses.sum())
    responses = [0]
    for value, weight in zip(noisy.tolist(), np.broadcast_to(repeat, len(noisy)).tolist(), strict=True):
        responses.append(1 if value + weight * responses[-1] > 0 else -1)
    return np.array(responses[1:])


def true_paths(rng, n_trials, course, n_features):
    """The weights and then the bias: (n_trials, n_features + 1)."""
    start = np.append(rng.uniform(0.3, 1.2, n_features) * np.sqrt(2 / n_features), rng.uniform(-0.3, 0.3))
    paths = np.tile(start, (n_trials, 1))
    if course == "walk":
        steps = rng.uniform(0.3, 1, len(start)) / np.sqrt(n_trials)
        paths += np.cumsum(rng.normal(size=paths.shape), axis=0) * steps
    elif course == "learning":
        paths[:, :-1] *= -1.5 * np.expm1(-np.linspace(0, rng.uniform(2, 5), n_trials))[:, None]
    elif course == "wander":
        paths[:, -1] += 0.5 * wander(rng, n_trials, 50)
    return paths


def drifting(rng, course, n_trials=2000, n_features=2, repeat=0.0, lapse=0.0):
    paths = true_paths(rng, n_trials, course, n_features)
    features = rng.normal(size=(n_trials, n_features)) * (2 if lapse else 1)
    responses = respond(rng, (features * paths[:, :-1]).sum(axis=1) + paths[:, -1], repeat, lapse)
    tables = ido.fit_weights(ido.Trials(features, response=responses), drift=True).tables
    found = {"drift": tables["comparisons"]["p"].item() <= 0.05, "measurable": len(tables["drift"]) > 0}
    if found["measurable"] and not repeat:
        low, high = tables["drift"][["low", "high"]].to_numpy().T.reshape(2, -1, n_trials)
        truths = np.roll(paths.T, 1, axis=0)  # the table has the bias first
        covered = (low <= truths) & (truths <= high)
        found |= {"weights": covered[1:].mean(), "bias": covered[0].mean()}
    return found


def history(rng, repeat=0.0, spread=0.5, memory=50, n_trials=2000, repeat_spread=0.0):
    features = rng.normal(size=(n_trials, 2))
    evidence = features @ rng.uniform(0.3, 1, 2) + spread * wander(rng, n_trials, memory)
    responses = respond(rng, evidence, repeat + repeat_spread * wander(rng, n_trials, memory))
    row = ido.fit_weights(ido.Trials(features, response=responses), history=1).tables["history"].iloc[0]
    return {"weight": row["weight"], "covered": row["low"] <= repeat <= row["high"]}


STUDIES = {
    "steady": (drifting, {"course": "steady"}),
    "steady_repeating": (drifting, {"course": "steady", "repeat": 0.6}),
    "walks_2000": (drifting, {"course": "walk"}),
    "walks_300": (drifting, {"course": "walk", "n_trials": 300}),
    "walks_with_lapses": (drifting, {"course": "walk", "lapse": 0.08}),
    "walks_30_features": (drifting, {"course": "walk", "n_trials": 5000, "n_features": 30}),
    "learning": (drifting, {"course": "learning"}),
    "wandering_bias": (drifting, {"course": "wander"}),
    "no_history_steady": (history, {"spread": 0}),
    "no_history_wandering": (history, {}),
    "no_history_fast": (history, {"memory": 15}),
    "no_history_20000": (history, {"n_trials": 20_000}),
    "history_steady": (history, {"repeat": 0.6, "spread": 0}),
    "history_wandering": (history, {"repeat": 0.6}),
    "history_that_wanders": (history, {"repeat": 0.3, "repeat_spread": 0.3, "spread": 0}),
}

if __name__ == "__main__":
    report(STUDIES, fewer={"walks_30_features": 30, "no_history_20000": 150})
