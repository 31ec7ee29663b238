"""Recovery of band weights from a simulated observer with the paper's variance. Figures are percentages.

Run it as ``python benchmarks/energy_calibration.py [N_SIMULATIONS [STUDY...]]``.
"""

import numpy as np
from simulations import report

import idealobserver as ido

WEIGHTS = np.array([-0.3, 0, 0.3, 1, 0.3, -0.25, 0, 0, 0, 0, 0, 0, -0.3])
TASK = ido.energy.FilteredNoise(ido.energy.component(), [25, 50, 100, 200, 300])


def recovery(rng, n_trials, **options):
    """Internal noise equals the external, and its variance is proportional to the weighted total energy."""
    counts, unit = TASK.partition.counts[1:], WEIGHTS / np.linalg.norm(WEIGHTS)
    noise, total = (
        np.sqrt(4 * WEIGHTS**2 @ counts),
        WEIGHTS @ (2 * counts + TASK.levels.mean() * TASK.shares[1:]),
    )
    person = ido.LinearObserver(
        WEIGHTS / noise, bias=0.2, variance="linear", delta=noise / total, labels=(0, 1)
    )
    trials = ido.simulate(TASK, person, n_trials=n_trials, seed=int(rng.integers(2**31)))
    tables = ido.credit(trials, n_permutations=0, n_resamples=0, **options).tables
    weights = tables["weights"]
    if weights["relative"].isna().any():
        return {"fitted": False}
    return {
        "fitted": True,
        "error in degrees": np.degrees(np.arccos(weights["relative"] @ unit)) / 100,
        "coverage": ((weights["relative_low"] <= unit) & (unit <= weights["relative_high"])).mean(),
        "negative weights found": (weights["high"][WEIGHTS < 0] < 0).mean(),
        "level check significant": tables["level_check"]["p"].item() <= 0.05,
    }


STUDIES = {
    "tied_1000": (recovery, {"n_trials": 1000, "variance": "tied", "lapse": 0}),
    "tied_3000": (recovery, {"n_trials": 3000, "variance": "tied", "lapse": 0}),
    "linear_3000": (recovery, {"n_trials": 3000, "variance": "linear", "lapse": 0}),
    "defaults_3000": (recovery, {"n_trials": 3000}),
}

if __name__ == "__main__":
    report(STUDIES)
