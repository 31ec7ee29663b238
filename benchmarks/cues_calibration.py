"""Coverage and false positives of `fuse` and `InformativeAxes`, in percent, on simulated observers.

Run it as ``python benchmarks/cues_calibration.py [N_SIMULATIONS [STUDY...]]``.
"""

import numpy as np
from simulations import report

import idealobserver as ido


def fusion(rng, n_trials, n_cues=2, weights="optimal", lapse=0.0, fit=None, **observer):
    sigmas = rng.uniform(1.5, 3, n_cues)
    levels = np.linspace(-5, 5, 9) * (2 if lapse else 1)
    task = ido.cues.CueConflict(levels, [-3, 0, 3], names="abc"[:n_cues])
    person = ido.cues.FusionObserver(sigmas, weights=weights, lapse=lapse * rng.random(), **observer)
    trials = ido.simulate(task, person, n_trials=n_trials, seed=int(rng.integers(2**31)))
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


STUDIES = {
    "binary_150": (fusion, {"n_trials": 150}),
    "binary_300": (fusion, {"n_trials": 300}),
    "binary_1500": (fusion, {"n_trials": 1500}),
    "best_cue_1500": (fusion, {"n_trials": 1500, "weights": "best"}),
    "three_cues_1500": (fusion, {"n_trials": 1500, "n_cues": 3}),
    "lapses_1500": (fusion, {"n_trials": 1500, "lapse": 0.1, "fit": {"lapse": "fit"}}),
    "unfitted_lapses_1500": (fusion, {"n_trials": 1500, "lapse": 0.1}),
    "continuous_200": (fusion, {"n_trials": 200, "continuous": True}),
    "prior_600": (fusion, {"n_trials": 600, "continuous": True, "prior_sigma": 3}),
    "prior_unit_gain_600": (
        fusion,
        {"n_trials": 600, "continuous": True, "prior_sigma": 3, "fit": {"unit_gain": True}},
    ),
    "axes_on_noise": (axes_on_noise, {"n_trials": 300, "n_features": 10, "n_classes": 2}),
    "simulated_accuracy": (simulated_accuracy, {}),
}

if __name__ == "__main__":
    report(STUDIES)
