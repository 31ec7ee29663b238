"""Coverage and false positives of thresholds, in percent, on simulated observers.

Run it as ``python benchmarks/threshold_calibration.py [N_SIMULATIONS [STUDY...]]``.
"""

import numpy as np
import pandas as pd
from scipy import special
from simulations import report

import idealobserver as ido


def covered(row, truths):
    """Whether each interval holds its truth, among the fits that gave a threshold."""
    if np.isnan(row["threshold"]):
        return {"measurable": False}
    names = {
        name: ("low", "high") if name == "threshold" else (f"{name}_low", f"{name}_high") for name in truths
    }
    found = {name: row[names[name][0]] <= truth <= row[names[name][1]] for name, truth in truths.items()}
    return {"measurable": True, **found, "misfit": row["goodness_p"] <= 0.05}


def forced_choice(rng, n_trials, chance=0.5, n_levels=None, most_lapse=0.05, scatter=0.0, n_groups=1):
    slope, lapse, scale = rng.uniform(1.5, 4), rng.uniform(0, most_lapse), np.exp(rng.uniform(-0.3, 0.3))
    n_levels = n_levels or int(rng.choice([5, 8, 10]))
    levels = np.tile(np.geomspace(0.3, 2.5, n_levels), n_groups * (5 if scatter else 1))
    size = n_groups * n_trials // len(levels)
    chances = chance + (1 - chance - lapse) * -np.expm1(-((levels / scale) ** slope))
    if scatter:
        chances = rng.beta(chances / scatter, (1 - chances + 1e-9) / scatter)
    table = pd.DataFrame({"level": levels, "k": rng.binomial(size, chances), "n": size})
    table["group"] = np.arange(len(levels)) * n_groups // len(levels)
    trials = ido.read_levels(table, level="level", correct="k", n_trials="n")
    tables = ido.threshold(trials, chance=chance, by="group" if n_groups > 1 else None).tables
    if n_groups > 1:
        return {"a difference is significant": (tables["differences"]["p_corrected"] <= 0.05).any()}
    truth = scale * (-np.log1p(-(0.75 - chance) / (1 - chance - lapse))) ** (1 / slope)
    return covered(tables["thresholds"].iloc[0], {"threshold": truth, "slope": slope, "lapse": lapse})


def yes_no(rng, n_trials):
    centre, slope, lapse = rng.uniform(-1, 1), rng.uniform(0.6, 1.4), rng.uniform(0, 0.06)
    levels = np.resize(np.linspace(-3.5, 3.5, 10), n_trials)
    said = rng.random(n_trials) < lapse / 2 + (1 - lapse) * special.ndtr(slope * (levels - centre))
    row = ido.threshold(ido.Trials(levels, response=said)).tables["thresholds"].iloc[0]
    return covered(row, {"threshold": centre, "slope": slope, "lapse": lapse})


def guessing(rng):
    trials = ido.Trials(np.resize([1, 2, 4, 8], 320), state=np.ones(320), response=rng.integers(2, size=320))
    return {"measurable": ido.threshold(trials).tables["thresholds"]["threshold"].notna().item()}


def simulated_observer(rng):
    dots = ido.dots.RandomDots(
        int(rng.integers(10, 60)), positions=400, task=str(rng.choice(["2afc", "yes-no"]))
    )
    options = {"criterion": rng.uniform(0.65, 0.85), "seed": int(rng.integers(2**31))}
    exact, found = (
        ido.observer_threshold(dots.at, exact=each, **options).tables["thresholds"].iloc[0]
        for each in (True, False)
    )
    return {
        "measurable": found["status"] == "ok",
        "threshold": found["low"] <= exact["threshold"] <= found["high"],
    }


def simulated_smooth_observer(rng):
    person = ido.LinearObserver(rng.uniform(0.5, 2, 1), lapse=rng.uniform(0, 0.1))
    options = {"levels": (0, 20), "criterion": rng.uniform(0.65, 0.85), "seed": int(rng.integers(2**31))}
    exact, found = (
        ido.observer_threshold(lambda d: ido.cues.GaussianTask([d]), person, exact=each, **options)
        .tables["thresholds"]
        .iloc[0]
        for each in (True, False)
    )
    return {
        "measurable": found["status"] == "ok",
        "threshold": found["low"] <= exact["threshold"] <= found["high"],
    }


def detection(rng):
    d_prime, criterion, size = rng.uniform(0, 3), rng.uniform(-0.5, 0.5), int(rng.integers(20, 200))
    hits, alarms = rng.binomial(size, special.ndtr([d_prime / 2 - criterion, -d_prime / 2 - criterion]))
    found = ido.sensitivity(hits=hits, n_signal=size, false_alarms=alarms, n_noise=size)
    return {
        "d_prime": found.d_prime.low <= d_prime <= found.d_prime.high,
        "criterion": found.criterion.low <= criterion <= found.criterion.high,
    }


STUDIES = {
    "two_choices_200": (forced_choice, {"n_trials": 200}),
    "two_choices_1000": (forced_choice, {"n_trials": 1000}),
    "no_lapses_200": (forced_choice, {"n_trials": 200, "most_lapse": 0}),
    "many_lapses_1000": (forced_choice, {"n_trials": 1000, "most_lapse": 0.12}),
    "four_choices_200": (forced_choice, {"n_trials": 200, "chance": 0.25}),
    "distinct_levels_1000": (forced_choice, {"n_trials": 1000, "n_levels": 1000}),
    "overdispersed_1000": (forced_choice, {"n_trials": 1000, "scatter": 0.07}),
    "yes_no_200": (yes_no, {"n_trials": 200}),
    "yes_no_1000": (yes_no, {"n_trials": 1000}),
    "equal_conditions_400": (forced_choice, {"n_trials": 400, "n_groups": 2}),
    "guessing": (guessing, {}),
    "simulated_observer": (simulated_observer, {}),
    "simulated_smooth_observer": (simulated_smooth_observer, {}),
    "detection": (detection, {}),
}

if __name__ == "__main__":
    report(STUDIES)
