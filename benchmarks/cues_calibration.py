"""Coverage and false positives of `fuse` and `InformativeAxes`, in percent, on simulated observers.

Run it as ``python benchmarks/cues_calibration.py [N_SIMULATIONS [STUDY...]]``.
"""

from functools import cache

import numpy as np
from simulations import report, wander

import idealobserver as ido


def fusion(rng, n_trials, n_cues=2, weights="optimal", reach=5, fit=None, scattered=0.0, **observer):
    """A `scattered` share of the responses lies anywhere on a screen, which the model does not assume."""
    sigmas = rng.uniform(1.5, 3, n_cues)
    levels = np.linspace(-reach, reach, 9)
    task = ido.cues.CueConflict(levels, [-3, 0, 3], names="abc"[:n_cues])
    person = ido.cues.FusionObserver(sigmas, weights=weights, **observer)
    trials = ido.simulate(task, person, n_trials=n_trials, seed=int(rng.integers(2**31)))
    if scattered:
        anywhere = rng.uniform(-30, 30, n_trials)
        trials.response = np.where(rng.random(n_trials) < scattered, anywhere, trials.response)
    tables = ido.cues.fuse(trials, **(fit or {})).tables
    row, models = tables["fusion"].iloc[0], tables["models"].set_index("model")
    predicted = ido.cues.weak_fusion(np.zeros(n_cues), sigmas)
    used = predicted.weights if weights == "optimal" else 1.0 * (sigmas == sigmas.min())
    combined = np.linalg.norm(used * sigmas)
    truths = {
        "sigma": sigmas[0],
        "predicted_weight": predicted.weights[0],
        "observed_weight": used[0],
        "weight_difference": used[0] - predicted.weights[0],
        "predicted_sigma": predicted.sigma,
        "combined_sigma": combined,
        "sigma_difference": combined - predicted.sigma,
        "sigma_ratio": combined / predicted.sigma,
    }
    if row["status"] != "ok":
        return {"measurable": False}
    return {
        "measurable": True,
        **{name: row[f"{name}_low"] <= truth <= row[f"{name}_high"] for name, truth in truths.items()},
        **{f"{name} rejected": models.loc[name, "p"] <= 0.05 for name in ("optimal", "best_cue")},
        **{f"{name} chosen": models.loc[name, "chosen"] for name in ("optimal", "best_cue")},
    }


ESTIMATES = ("sigma", "predicted_weight", "observed_weight", "weight_difference")
ESTIMATES += ("predicted_sigma", "combined_sigma", "sigma_difference", "sigma_ratio")


def unsteady_trials(rng, n_trials, habit, continuous, block=1):
    """An optimal observer with σ of 2 and 3, whose habit acts in units of each trial's noise.

    The three sets of cues come in runs of `block` trials, each once in every three runs.
    """
    turns = rng.permuted(np.tile(np.arange(3), (n_trials // (3 * block), 1)), axis=1)
    sets = turns.ravel().repeat(block)
    conflicts = rng.choice([-1.5, 0, 1.5], n_trials) * (sets == 2)
    values = rng.choice(np.linspace(-5, 5, 9), n_trials)[:, None] + np.outer(conflicts, [1, -1])
    weights = np.array([[1, 0], [0, 1], [9 / 13, 4 / 13]])[sets]
    sigma = np.array([2, 3, 6 / 13**0.5])[sets]
    noise = rng.normal(size=n_trials)
    if habit == "bias":
        noise += 0.5 * wander(rng, n_trials)
    if habit == "noise":
        noise *= np.exp(0.3 * wander(rng, n_trials))
    responses = ((values * weights).sum(axis=1) + sigma * noise).tolist()
    if habit == "repeats":
        pulls = (sigma * (0.15 if continuous else 0.6)).tolist()
        for trial in range(1, n_trials):
            last = responses[trial - 1]
            responses[trial] += pulls[trial] * (last if continuous else (last > 0) * 2 - 1)
    responses = responses if continuous else np.sign(responses)
    return ido.Trials(np.where(weights > 0, values, np.nan), response=responses)


@cache
def long_run(habit, continuous, block):
    """What the estimates tend to, as a habit adds to every σ."""
    trials = unsteady_trials(np.random.default_rng(0), 600_000, habit, continuous, block)
    tables = ido.cues.fuse(trials).tables
    return tables["fusion"].iloc[0], tables["conflict"].iloc[0]


def unsteady(rng, habit, continuous, block):
    truth, true_conflict = long_run(habit, continuous, block)
    tables = ido.cues.fuse(unsteady_trials(rng, 3000, habit, continuous, block)).tables
    row, conflict = tables["fusion"].iloc[0], tables["conflict"].iloc[0]
    return {
        **{name: row[f"{name}_low"] <= truth[name] <= row[f"{name}_high"] for name in ESTIMATES},
        "weight at a conflict": conflict["low"] <= true_conflict["weight"] <= conflict["high"],
        "optimal rejected": tables["models"]["p"][0] <= 0.05,
    }


def without_memory(rng, continuous):
    """The bias wanders about zero, alike in two interleaved groups. None of these effects is real."""
    trials = unsteady_trials(rng, 3000, "bias", continuous)
    trials.table["group"] = rng.integers(2, size=len(trials))
    trials.table["pupil"] = wander(rng, len(trials))
    terms = ido.cues.fuse(trials, history=1, control="pupil").tables
    fixed = ido.cues.fuse(trials, fix={"bias": 0}).tables
    common = ido.cues.fuse(trials, by="group", common="bias").tables
    return {
        "history found": terms["history"]["p"][0] <= 0.05,
        "control found": terms["controls"]["p"][0] <= 0.05,
        "no bias rejected": fixed["comparisons"]["p"][0] <= 0.05,
        "common bias rejected": common["comparisons"]["p"][0] <= 0.05,
    }


def axes_on_noise(rng, n_trials, n_features, n_classes):
    X, y = rng.standard_t(5, size=(n_trials, n_features)), rng.integers(n_classes, size=n_trials)
    axes = ido.InformativeAxes().fit(X, y)
    return {"p <= 0.05": axes.pvalues_[0] <= 0.05, "hundredths of a nat": axes.information_[0]}


def simulated_accuracy(rng):
    """Equal covariances that differ by rounding force simulation, where the answer is known."""
    shift = rng.uniform(0.3, 2, 2)
    exact = ido.cues.GaussianTask(shift).performance()
    task = ido.cues.GaussianTask(shift, covariance=[np.eye(2), np.eye(2) * (1 + 1e-12)])
    found = task.performance(n_trials=2000, seed=int(rng.integers(2**31)))
    return {
        name: getattr(found, name).low <= getattr(exact, name).value <= getattr(found, name).high
        for name in ("accuracy", "features_nats")
    }


RATINGS = {"n_trials": 600, "reach": 8, "criteria": [-5, -2, 0, 1, 4], "fit": {"response_type": "ordinal"}}
# On so small a circle the levels go all the way round, and σ is from 22° to 45°.
ANGLES = {"n_trials": 600, "reach": 12, "period": 24, "fit": {"period": 24}}
STUDIES = {
    "binary_150": (fusion, {"n_trials": 150}),
    "binary_300": (fusion, {"n_trials": 300}),
    "binary_1500": (fusion, {"n_trials": 1500}),
    "best_cue_1500": (fusion, {"n_trials": 1500, "weights": "best"}),
    "three_cues_1500": (fusion, {"n_trials": 1500, "n_cues": 3}),
    "wide_1500": (fusion, {"n_trials": 1500, "reach": 10}),
    "lapses_300": (fusion, {"n_trials": 300, "reach": 10, "lapse": 0.04}),
    "lapses_1500": (fusion, {"n_trials": 1500, "reach": 10, "lapse": 0.04}),
    "lapses_no_plateau_1500": (fusion, {"n_trials": 1500, "lapse": 0.04}),
    "unfitted_lapses_1500": (fusion, {"n_trials": 1500, "reach": 10, "lapse": 0.04, "fit": {"lapse": 0}}),
    "ratings_600": (fusion, RATINGS),
    "ratings_lapses_600": (fusion, {**RATINGS, "lapse": 0.04}),
    "ratings_prior_600": (fusion, {**RATINGS, "prior_sigma": 4}),
    "angles_600": (fusion, ANGLES),
    "angles_lapses_600": (fusion, {**ANGLES, "lapse": 0.04}),
    "outliers_600": (fusion, {"n_trials": 600, "continuous": True, "scattered": 0.04}),
    "continuous_120": (fusion, {"n_trials": 120, "continuous": True}),
    "continuous_200": (fusion, {"n_trials": 200, "continuous": True}),
    "prior_600": (fusion, {"n_trials": 600, "continuous": True, "prior_sigma": 3}),
    "prior_unit_gain_600": (
        fusion,
        {"n_trials": 600, "continuous": True, "prior_sigma": 3, "fit": {"unit_gain": True}},
    ),
    **{
        f"{kind}_{habit}_{design}": (
            unsteady,
            {"habit": habit, "continuous": kind == "continuous", "block": block},
        )
        for kind in ("binary", "continuous")
        for habit in ("bias", "noise", "repeats")
        for design, block in {"interleaved": 1, "blocks": 100, "in_turn": 1000}.items()
    },
    "binary_without_memory": (without_memory, {"continuous": False}),
    "continuous_without_memory": (without_memory, {"continuous": True}),
    "axes_on_noise": (axes_on_noise, {"n_trials": 300, "n_features": 10, "n_classes": 2}),
    "simulated_accuracy": (simulated_accuracy, {}),
}

if __name__ == "__main__":
    report(STUDIES)
