"""Search for one setting of the slow-and-smooth model with a person's threshold and a precise direction.

Each setting is run once at each number of dots and coherence. Late noise on the speed is then added in closed
form. It takes some minutes; the optional argument is the number of settings.
"""

import sys

import joblib
import numpy as np
import pandas as pd
from scipy import special

import idealobserver as ido

SIZES, COHERENCES = (50, 200, 1000), np.array([0, 0.15, 0.25, 0.3, 0.35, 0.4, 0.5, 0.65])
NOISES = (1e-9, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.13, 0.16, 0.2, 0.25, 0.3)


def direction_errors(velocity, truth):
    return np.abs(np.degrees(np.angle((velocity @ [1, 1j]) * np.exp(-1j * np.radians(truth)))))


def crossing(accuracies):
    above = np.flatnonzero(accuracies >= 0.75)
    pair = slice(above[0] - 1, above[0] + 1) if len(above) else None
    return np.interp(0.75, accuracies[pair], COHERENCES[pair]) if pair else 1.0


def try_setting(seed):
    rng = np.random.default_rng(seed)
    sigma, stiffness, temperature = np.exp(rng.uniform(np.log([3, 1, 0.025]), np.log([12, 100, 0.08])))
    model = ido.dots.SlowSmooth(
        sigma, stiffness, temperature, temperature * rng.uniform(0, 5), max_iterations=1000
    )
    speeds, error = {}, np.nan
    for n_dots in SIZES:
        for coherence in COHERENCES:
            trials = ido.dots.RandomDots(n_dots, coherence, task="report").sample(
                100 + 30_000 // n_dots, seed=seed
            )
            velocity = model.mean_velocity(trials)[:, 0]
            speeds[n_dots, coherence] = np.linalg.norm(velocity, axis=1)
            if (n_dots, coherence) == (50, 0.4):
                error = np.median(direction_errors(velocity, trials.state))
        if error > 10:
            return []
    rows = []
    for noise in NOISES:
        thresholds = [
            crossing(
                np.array(
                    [
                        special.ndtr((speeds[n, c][:, None] - speeds[n, 0]) / (noise * 2**0.5)).mean()
                        for c in COHERENCES
                    ]
                )
            )
            for n in SIZES
        ]
        miss = max(0.3 - min(thresholds), max(thresholds) - 0.5)
        rows.append([sigma, stiffness, temperature, model.outlier_cost, noise, error, *thresholds, miss])
    return [min(rows, key=lambda row: row[-1])]


if __name__ == "__main__":
    found = joblib.Parallel(-1)(joblib.delayed(try_setting)(seed) for seed in range(int([*sys.argv, 120][1])))
    columns = [
        "sigma",
        "stiffness",
        "temperature",
        "outlier_cost",
        "decision_noise",
        "error_deg",
        *SIZES,
        "miss",
    ]
    table = pd.DataFrame([row for rows in found for row in rows], columns=columns)
    print(f"{len(table)} of {len(found)} settings had a median direction error under 10° at N = 50, C = 0.4.")
    print(table.sort_values("miss").head(12).round(3).to_string(index=False))
