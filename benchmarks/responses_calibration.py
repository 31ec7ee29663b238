"""Coverage and false positives for ratings, choices, measurements and angles, on simulated trials.

    python benchmarks/responses_calibration.py [N_SIMULATIONS [STUDY ...]]

The last feature has no weight. Unless a study says otherwise, 4% of trials are lapses.
"""

import numpy as np
import pandas as pd
from population_calibration import FREE, cohort_of, drawn, layout, scored, wandering
from simulations import report

import idealobserver as ido
from idealobserver.behaviour.credit.population import cell_model
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.responses import drawing
from idealobserver.behaviour.responses.choosing import response_type_of

WEIGHTS = {
    "ordinal": [1.5, 0.7, 0],
    "nominal": [1.5, 0.7, 0],
    "continuous": [1.5, 0.7, 0],
    "circular": [0.7, 0.3, 0],
}
CLASSES = np.array([1, 0, -1])  # each feature's weight times these
NOISE = {"continuous": 1.0, "circular": 20.0}


def answered(rng, name, weights, bias, lapse):
    """Trials of an observer whose weights, (n_trials, 3), and bias may change from trial to trial."""
    x = rng.normal(size=weights.shape)
    if name == "circular":
        x = (30 * x + rng.uniform(0, 360, (len(x), 1))) % 360
        means = np.angle((np.exp(1j * np.radians(x)) * weights).sum(axis=1), deg=True) + NOISE[name] * bias
        return x, drawing.angles(means, 360, NOISE[name], lapse, rng)
    means = (x * weights).sum(axis=1) + bias
    if name == "ordinal":
        return x, drawing.ratings(means, np.array([-2, -0.8, 0, 0.5, 1.6]), 1, lapse, rng)
    if name == "nominal":
        return x, drawing.choices(means[:, None] * CLASSES, 1, lapse, rng)
    # Slips of the decimal point, which are not the model's Cauchy guesses.
    return x, (10 + means + rng.normal(size=len(x))) * np.where(rng.random(len(x)) < lapse, 10, 1)


def options_for(name):
    return {"response_type": name, "period": 360 if name == "circular" else None}


def observer(rng, name, *, n_trials=500, strength=1.0, lapse=0.04, drift=False, history=0):
    truth = strength * np.array(WEIGHTS[name])
    bias = wandering(rng, layout(1, n_trials)) * drift
    x, response = answered(rng, name, np.tile(truth, (n_trials, 1)), bias, lapse)
    tables = ido.fit_weights(ido.Trials(x, response=response), history=history, **options_for(name)).tables
    weights, fit = tables["weights"], tables["fit"].iloc[0]
    if name == "nominal":
        truth = np.outer(truth, CLASSES).ravel()
    found = {"measured": fit["status"] == "ok", "false": (weights["p_corrected"][truth == 0] <= 0.05).any()}
    if history:
        found["history false"] = tables["history"]["p"].item() <= 0.05
    if drift and name in ("ordinal", "nominal"):  # drift then counts as noise, and shrinks the true weights
        truth = np.where(truth == 0, 0, truth / np.hypot(1, 0.5) if name == "ordinal" else np.nan)
    covered = (weights["low"] <= truth) & (truth <= weights["high"])
    found["weights covered"] = covered[np.isfinite(truth)].mean()
    found["first covered"] = covered[0] if np.isfinite(truth[0]) else np.nan
    found["first size"] = weights["weight"][0] / truth[0]
    if name in NOISE and not drift:
        found["sigma covered"] = fit["sigma_low"] <= NOISE[name] <= fit["sigma_high"]
    if name != "continuous" and not drift:
        found["lapse covered"] = fit["lapse_low"] <= lapse <= fit["lapse_high"]
    return found


def uniform_angles(rng):
    table = pd.DataFrame(rng.uniform(0, 360, (200, 3)), columns=["x1", "x2", "r"])
    return {"not at chance": ido.fit_weights(table, features="x*", response="r", period=360).status == "ok"}


def population(rng, name, *, size=(12, 100), factors=None):
    """By default, twelve people in two groups that do not differ, with 100 trials each."""
    table = layout(*size, factors)
    own = drawn(
        rng, table, [*WEIGHTS[name], 0], [0.1, 0, 0.05, 0.2] if name == "circular" else [0.4, 0.2, 0.2, 0.2]
    )
    if name == "circular":
        own[:, 1] = 1 - own[:, 0] - own[:, 2]
    x, response = answered(rng, name, own[:, :3], own[:, 3], 0.04)
    trials, cohort = cohort_of(ido.Trials(x, response=response, table=table))
    model = WeightModel("constant", responses=response_type_of(trials, *options_for(name).values()))
    fits = cohort.of_trials(cell_model(trials, cohort.cells, model=model, constraints=FREE, centred=False))
    names = [f"x{number}{' for 0' * (name == 'nominal')}" for number in (1, 2, 3)]
    return scored(cohort, fits, dict(zip(names, WEIGHTS[name], strict=True)))


STUDIES = {"uniform_angles": (uniform_angles, {})}
for each in WEIGHTS:
    STUDIES[each] = (observer, {"name": each})
    STUDIES[f"{each}_attentive"] = (observer, {"name": each, "lapse": 0.0})
    STUDIES[f"{each}_drift"] = (observer, {"name": each, "drift": True, "history": 1})
    STUDIES[f"{each}_population"] = (population, {"name": each})
for each in ("ordinal", "nominal"):
    STUDIES[f"{each}_population_factors"] = (
        population,
        {"name": each, "size": (18, 120), "factors": ["site", "load"]},
    )
    STUDIES[f"{each}_weak"] = (observer, {"name": each, "strength": 0.3})
    STUDIES[f"{each}_weak_attentive"] = (
        observer,
        {"name": each, "strength": 0.3, "lapse": 0.0, "n_trials": 2000},
    )
STUDIES["circular_guessing"] = (observer, {"name": "circular", "lapse": 0.6})

if __name__ == "__main__":
    report(STUDIES)
