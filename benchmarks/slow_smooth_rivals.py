"""Whether `dots.fit` names the observer that gave the responses, and whether its intervals hold the truth.

Run it as ``python benchmarks/slow_smooth_rivals.py N_PEOPLE [DESIGN[:OBSERVER]...]``. Every simulated person
has parameters of their own, which lie on no grid, and lapses and has a response bias. Their percepts are
computed here from the definitions, except those of slow and smooth.
"""

import sys
import warnings
from math import factorial

import numpy as np
import pandas as pd

import idealobserver as ido
from idealobserver.dots import RandomDots, SlowSmooth

LEVELS = (0, 0.2, 0.4)
WEAK = (0, 0.1, 0.2)
# Each design's stimulus and number of trials.
DESIGNS = {
    "reports": (RandomDots(50, LEVELS, task="report"), 600),
    "choices": (RandomDots(50, WEAK, task="direction"), 600),
    "many_choices": (RandomDots(50, WEAK, task="direction"), 3000),
    "intervals": (RandomDots(50, (0.1, 0.2, 0.4), task="2afc"), 600),
    "movies": (RandomDots(30, WEAK, task="report", n_frames=5, size=8, displacement=0.4), 600),
    "interleaved": (
        RandomDots(15, WEAK, task="direction", n_frames=9, interleave=3, size=6, displacement=0.3),
        1500,
    ),
    "interleaved_reports": (
        RandomDots(15, WEAK, task="report", n_frames=9, interleave=3, size=6, displacement=0.3),
        600,
    ),
}
# The rule that names a model was chosen on people with lower numbers.
FIRST_PERSON = 100
LAPSES = 0.05
REPORT_NOISE_DEG = 25
# The standard deviation of late noise on a choice, over that of the evidence.
CHOICE_NOISE = 0.4


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def steps_over(trials, lag):
    """Every step as a complex number: (trial, interval, frame, dot, partner)."""
    dots = trials.positions[..., 0] + 1j * trials.positions[..., 1]
    return dots[:, :, lag:, None, :] - dots[:, :, :-lag, :, None]


def summed(steps, weights):
    return (steps * weights).sum(axis=(2, 3, 4))


def ideal(trials, rng, scale):
    """Follows the signal, more surely at a higher coherence, and ignores the noise dots."""
    strength = trials.level ** rng.uniform(0.5, 1.5)
    percept = strength * np.exp(1j * np.radians(trials.table["direction_deg"].to_numpy(float)))
    if trials.task == "2afc":
        return np.column_stack([percept * (trials.state == 0), percept * (trials.state == 1)])
    return percept[:, None]


def motion_energy(trials, rng, scale):
    a = scale * log_uniform(rng, 0.6, 1.5)
    radii, angles = np.linspace(0, 15, 1500), np.linspace(0, 2 * np.pi, 720, endpoint=False)
    x, y = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    profile = (((1 - 0.5j * x / a) ** -7).imag * np.exp(-(y**2) / (4 * (a / 7) ** 2))) @ np.cos(angles)
    u = 60 * np.arange(0, 0.3, 1 / trials.stimulus.frame_rate)
    fast, slow = (u**n * np.exp(-u) * (1 / factorial(n) - u**2 / factorial(n + 2)) for n in (3, 5))
    total = 0
    for lag in range(1, trials.stimulus.n_frames):
        steps = steps_over(trials, lag)
        in_time = slow[lag:] @ fast[:-lag] - fast[lag:] @ slow[:-lag]
        total += in_time * summed(np.sign(steps), np.interp(np.abs(steps), radii, profile))
    return total


def pair_sum(trials, rng, scale):
    steps = steps_over(trials, trials.stimulus.interleave)
    return summed(steps, np.abs(steps) < scale * rng.uniform(0.55, 1))


def attention(trials, rng, scale):
    """Each dot's weight, for a person who favours the middle of the display."""
    dots = trials.positions[:, :, : -trials.stimulus.interleave, :, None]
    return np.exp(-np.sum(dots**2, axis=-1) / (2 * (scale * log_uniform(rng, 2, 6)) ** 2))


def central_pair_sum(trials, rng, scale):
    steps = steps_over(trials, trials.stimulus.interleave)
    weights = np.exp(-((np.abs(steps) / (scale * rng.uniform(0.4, 0.8))) ** 2))
    return summed(steps, weights * attention(trials, rng, scale))


def central_nearest_neighbour(trials, rng, scale):
    return nearest_neighbour(trials, rng, scale, attention(trials, rng, scale))


def nearest_neighbour(trials, rng, scale, attended=1):
    steps = steps_over(trials, trials.stimulus.interleave)
    temperature = scale**2 * log_uniform(rng, 0.04, 0.2)
    weights = np.exp(-(np.abs(steps) ** 2) / temperature)
    return summed(
        steps, attended * weights / (weights.sum(axis=-1, keepdims=True) + np.exp(-rng.uniform(4, 10)))
    )


def slow_smooth(rng, scale):
    temperature = scale**2 * log_uniform(rng, 0.03, 0.15)
    sigma, stiffness = scale * log_uniform(rng, 2.5, 10), log_uniform(rng, 2, 20)
    return SlowSmooth(sigma, stiffness, temperature, temperature * rng.uniform(1, 4))


WITHOUT_PRIOR = {
    each.__name__: each
    for each in (
        ideal,
        motion_energy,
        pair_sum,
        nearest_neighbour,
        central_pair_sum,
        central_nearest_neighbour,
    )
}


def responses(trials, percept, rng):
    n_trials = len(trials)
    lapsed = rng.random(n_trials) < LAPSES
    if trials.task == "report":
        seen = np.degrees(np.angle(percept[:, 0])) + rng.normal(0, REPORT_NOISE_DEG, n_trials)
        seen += rng.uniform(-5, 5) - 5 * np.sin(np.radians(4 * seen))  # turned, and drawn to the cardinals
        return np.where(lapsed | (percept[:, 0] == 0), rng.uniform(0, 360, n_trials), seen) % 360
    if trials.task == "2afc":
        evidence = np.abs(percept[:, 1]) - np.abs(percept[:, 0])
    else:
        evidence = (percept[:, 0] * np.exp(-1j * np.radians(trials.stimulus.directions[1]))).real
    chosen = evidence / evidence.std() + rng.uniform(-0.3, 0.3) + rng.normal(0, CHOICE_NOISE, n_trials) > 0
    return np.where(lapsed, rng.integers(2, size=n_trials), chosen)


def one_person(design, observer, index):
    rng = np.random.default_rng([*f"{design} {observer}".encode(), index])
    stimulus, n_trials = DESIGNS[design]
    trials = stimulus.sample(n_trials, seed=int(rng.integers(2**31)))
    scale = trials.extent / 10
    if observer == "slow_smooth":
        model = slow_smooth(rng, scale)
        percept = model.mean_velocity(trials) @ [1, 1j]
    else:
        percept = WITHOUT_PRIOR[observer](trials, rng, scale)
    with warnings.catch_warnings(action="ignore", category=ido.IdealObserverWarning):
        result = ido.dots.fit(trials.with_response(responses(trials, percept, rng)), seed=index)
    scores = result.tables["scores"].set_index("model")
    row = {
        "named": scores["best"].idxmax() if scores["best"].any() else "none",
        "not beaten": not scores["beaten"][observer.removeprefix("central_")],
    }
    if observer == "slow_smooth":
        found = result.tables["parameters"].iloc[0]
        for name in ("sigma", "stiffness", "temperature", "outlier_cost"):
            low, high = found[f"{name}_low"], found[f"{name}_high"]
            row[f"{name} covered"] = np.nan if np.isnan(low) else float(low <= getattr(model, name) <= high)
    return row


if __name__ == "__main__":
    people = range(FIRST_PERSON, FIRST_PERSON + int(sys.argv[1]))
    for study in sys.argv[2:] or DESIGNS:
        design, *observers = study.split(":")
        for observer in observers or [*WITHOUT_PRIOR, "slow_smooth"]:
            table = pd.DataFrame(one_person(design, observer, index) for index in people)
            named = table.pop("named").value_counts().to_dict()
            counts = [f"{name} {int(column.sum())} of {column.count()}" for name, column in table.items()]
            print(f"{design}, {observer}: named {named}; {', '.join(counts)}", flush=True)
