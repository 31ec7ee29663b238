"""False positives of trial-by-trial agreement, and recovery by `dots.fit`, on simulated people.

Run it as ``python benchmarks/dots_calibration.py [N_SIMULATIONS [STUDY...]]``. The study ``fit`` runs on a
fiftieth of the simulations.
"""

import numpy as np
from simulations import report

import idealobserver as ido


def unrelated_reports(rng):
    """The person follows any signal, prefers the cardinal directions and reverses, but ignores the noise."""
    trials = ido.dots.RandomDots(30, [0, 0.3], task="report").sample(200, seed=int(rng.integers(2**31)))
    reports = np.where(trials.level > 0, trials.state, 90 * rng.integers(4, size=200))
    reports = (reports + 180 * (rng.random(200) < 0.1) + rng.normal(0, 20, 200)) % 360
    table = ido.dots.predict(trials.with_response(reports), n_permutations=199).tables["agreement"]
    return {
        "no signal": table["p"][0] <= 0.05,
        "as axes": table["axial_p"][0] <= 0.05,
        "beyond the signal": table["residual_p"][1] <= 0.05,
    }


def unrelated_choices(rng):
    trials = ido.dots.RandomDots(30, 0.25, task="direction").sample(200, seed=int(rng.integers(2**31)))
    choices = np.where(rng.random(200) < 0.8, trials.state, 1 - trials.state)
    return {
        "beyond the state": ido.dots.predict(trials.with_response(choices), n_permutations=199).tables[
            "agreement"
        ]["p"][0]
        <= 0.05
    }


def fit(rng):
    if rng.random() > 0.02:
        return {}
    sigma, stiffness, temperature = np.exp(rng.uniform(np.log([2.5, 3, 0.03]), np.log([10, 60, 0.15])))
    own = (sigma, stiffness, temperature, temperature * rng.uniform(0.5, 4))
    stimulus, seed = ido.dots.RandomDots(50, [0, 0.2, 0.4], task="report"), int(rng.integers(2**31))
    result = ido.dots.fit(
        ido.simulate(stimulus, ido.dots.SlowSmooth(*own, report_noise_deg=25), n_trials=600, seed=seed)
    )
    fitted, fresh = ido.dots.SlowSmooth.from_result(result), stimulus.at(0).sample(500, seed=seed + 1)
    gaps = np.abs((fitted.respond(fresh) - ido.dots.SlowSmooth(*own).respond(fresh) + 180) % 360 - 180)
    factors = np.abs(np.log(np.divide([fitted.sigma, fitted.stiffness, fitted.temperature], own[:3])))
    return {
        "new zero-coherence predictions within 10°": np.mean(gaps <= 10),
        **{
            f"{name} within a factor of 1.5": factor <= np.log(1.5)
            for name, factor in zip("σλT", factors, strict=True)
        },
        "beats its rivals": result.tables["scores"].set_index("model")["best"]["slow_smooth"],
    }


STUDIES = {
    "unrelated_reports": (unrelated_reports, {}),
    "unrelated_choices": (unrelated_choices, {}),
    "fit": (fit, {}),
}

if __name__ == "__main__":
    report(STUDIES)
