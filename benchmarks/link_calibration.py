"""The link from brain to behaviour, and the decoding of quantities and angles, on simulated experiments.

Usage: python benchmarks/link_calibration.py [N_SIMULATIONS] [STUDY ...]
"""

import numpy as np
from scipy.signal import lfilter
from simulations import report

import idealobserver as ido

N_VOXELS = 10


def wander(rng, *shape):
    """Drift of unit variance along the second axis, with a memory of ten trials."""
    white = rng.normal(size=(shape[0], shape[1] + 40, *shape[2:]))
    return lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], white, axis=1)[:, 40:]


def choices(
    rng, *, weight=0, n_runs=8, n=40, n_states=2, length=1, drift=0, carry=0, trend=0, one_label=False
):
    """A region that knows the stimulus, and an observer who reads its noise with this weight.

    Both may drift, carry the last stimulus, and follow run offsets and a trend, without any link.
    """
    state = rng.permuted(np.tile(np.arange(n) % n_states, (n_runs, 1)), axis=1)
    if one_label:
        state[:] = np.arange(n_runs)[:, None] % n_states
    shown = np.eye(n_states)[state]
    shared = carry * np.pad(shown, [(0, 0), (1, 0), (0, 0)])[:, :-1]
    shared[..., 1] += trend * np.linspace(-1, 1, n)
    axes = np.linalg.qr(rng.normal(size=(N_VOXELS, n_states)))[0].T
    noise = rng.normal(size=(n_runs, n, N_VOXELS))
    X = np.sqrt(2) * (shown + shared) @ axes + noise + drift * wander(rng, n_runs, n, N_VOXELS)
    X += trend * rng.normal(size=(n_runs, 1, N_VOXELS))
    own = (
        rng.normal(size=shown.shape)
        + drift * wander(rng, *shown.shape)
        + trend * rng.normal(size=(n_runs, 1, n_states))
    )
    drive = 0.6 * shown + shared + (own + weight * noise @ axes.T) / np.sqrt(2)

    trial = np.arange(state.size).repeat(length)
    volumes = X.reshape(-1, N_VOXELS)[trial] + (length > 1) * rng.normal(size=(len(trial), N_VOXELS))
    table = {"choice": drive.argmax(axis=2).ravel()[trial], "block": trial, "early": trial < state.size / 3}
    return ido.Trials(volumes, state=state.ravel()[trial], groups=trial // n, table=table)


def linked(trials, **options):
    return ido.fmri.decode(
        trials, response="choice", block="block", contrasts="all", permutations=0, **options
    ).tables


def link(rng, *, train=None, **design):
    table = linked(choices(rng, **design), train=train)["behaviour"].dropna(subset="p")
    return {
        "p<.05": (table["p"] < 0.05).mean(),
        "any corrected": (table["p_corrected"] < 0.05).any(),
        "covers": table["low"]
        .le(design.get("weight", 0))
        .mul(table["high"].ge(design.get("weight", 0)))
        .mean(),
        "weight": table["weight"].mean(),
    }


def population(rng, *, mean):
    """Eight people who differ in their weight, and in their numbers of runs."""
    subjects = {
        number: choices(rng, weight=rng.normal(mean, 0.15), n_runs=rng.integers(3, 7)) for number in range(8)
    }
    row = linked(subjects, shrinkage=0.5)["group_behaviour"].iloc[0]
    return {"p<.05": row["p"] < 0.05, "covers": row["low"] <= mean <= row["high"], "weight": row["weight"]}


def tuned(rng, signal, *, period=180, n_runs=8, n=25, n_voxels=300, levels=None, drift=0, carry=0, read=0):
    """Voxels that mix eight noisy channels, with private noise, five shared sources, and run offsets."""
    label = rng.uniform(0, 180, (n_runs, n))
    if levels:
        label = np.floor(label * levels / 180) * 180 / levels
    # The brain and the report are both drawn to the last label, and both biased by the present one.
    pull = carry * (
        np.sin(np.radians(2 * (np.roll(label, 1, axis=1) - label))) + np.sin(np.radians(4 * label))
    )
    sensed = 5 * rng.normal(size=label.shape)
    distance = (label + pull + sensed + 5 * drift * wander(rng, n_runs, n))[..., None] / 180 - np.arange(
        8
    ) / 8
    channels = np.maximum(np.cos(2 * np.pi * distance / (1 if period else 2)), 0) ** 5
    X = signal * (channels + 0.15 * rng.normal(size=channels.shape)) @ rng.normal(size=(8, n_voxels))
    X += rng.normal(size=X.shape) + rng.normal(size=(n_runs, n, 5)) @ rng.normal(size=(5, n_voxels)) / 3
    X += rng.normal(size=(n_runs, 1, n_voxels)) / 2 + drift * wander(rng, *X.shape) / 2
    report = (
        label + pull + read * sensed + 8 * (rng.normal(size=label.shape) + drift * wander(rng, n_runs, n))
    )
    runs = np.arange(label.size) // n
    table = {"report": report.ravel(), "early": runs < n_runs / 2}
    return ido.Trials(X.reshape(label.size, -1), state=label.ravel(), groups=runs, table=table)


def estimated(trials, period=180, **options):
    return ido.fmri.decode(
        trials, label_type="circular" if period else "continuous", period=period, **options
    ).tables


def estimates(rng, *, signal, train=None, **design):
    trials = tuned(rng, signal, **design)
    options = {"permutations": 0 if signal else 39, "seed": int(rng.integers(2**31)), "train": train}
    row = estimated(trials, design.get("period", 180), **options)["accuracy"].iloc[0]
    return {
        "coverage": row["coverage"],
        "error/100": row["mean_error"] / 100,
        "p≤.05": np.nan if signal else row["p"] <= 0.05,
        "its interval covers chance": np.nan if signal else row["low"] <= row["chance_error"] <= row["high"],
    }


def wandering(rng):
    """A label that drifts, as a rating may, and voxels that drift without any link to it."""
    X = wander(rng, 6, 40, 20) + 0.5 * rng.normal(size=(6, 40, 20))
    trials = ido.Trials(X.reshape(240, 20), state=wander(rng, 6, 40).ravel(), groups=np.arange(240) // 40)
    row = estimated(trials, None, permutations=39, seed=int(rng.integers(2**31)))["accuracy"].iloc[0]
    return {"p≤.05": row["p"] <= 0.05}


def errors(rng, **design):
    trials = tuned(rng, 0.6, n=40, n_voxels=60, **design)
    row = estimated(trials, design.get("period", 180), response="report", permutations=0)["behaviour"].iloc[0]
    return {"p<.05": row["p"] < 0.05}


EVERYTHING = {"drift": 1, "carry": 0.5, "trend": 0.7}
SMALL = {"signal": 0, "n_voxels": 60, "drift": 1}
STUDIES = {
    "no-link": (link, {}),
    "drift": (link, {"drift": 1}),
    "carry-over": (link, {"carry": 0.5}),
    "everything": (link, EVERYTHING),
    "four-runs": (link, {"n_runs": 4, "n": 80, **EVERYTHING}),
    "true-weight": (link, {"weight": 0.25}),
    "four-states": (link, {"n_states": 4, "n": 80, **EVERYTHING}),
    "blocks": (link, {"length": 5, "n": 10, "n_runs": 12, **EVERYTHING}),
    "one-run": (link, {"n_runs": 1, "n": 320, **EVERYTHING}),
    "one-label-a-run": (link, {"one_label": True, **EVERYTHING}),
    "transfer": (link, {"train": {"early": True}, "n_runs": 9, **EVERYTHING}),
    "population-null": (population, {"mean": 0}),
    "population": (population, {"mean": 0.3}),
    "angles-null": (estimates, {"signal": 0}),
    "angles-null-drifting": (estimates, SMALL),
    "angles-null-one-run": (estimates, {**SMALL, "n_runs": 1, "n": 200}),
    "angles-null-transfer": (estimates, {**SMALL, "train": {"early": True}}),
    "quantities-null": (estimates, {**SMALL, "period": None}),
    "quantities-null-wandering": (wandering, {}),
    "angles-weak": (estimates, {"signal": 0.15}),
    "angles-strong": (estimates, {"signal": 0.3}),
    "angles-stronger": (estimates, {"signal": 1}),
    "angles-few-trials": (estimates, {"signal": 0.3, "n_runs": 4, "n": 16}),
    "angles-six-levels": (estimates, {"signal": 0.3, "levels": 6}),
    "angles-two-runs": (estimates, {"signal": 0.3, "n_runs": 2, "n": 100}),
    "angles-one-run": (estimates, {"signal": 0.3, "n_runs": 1, "n": 200, "drift": 1}),
    "quantities": (estimates, {"signal": 0.3, "period": None}),
    "quantities-five-levels": (estimates, {"signal": 0.3, "period": None, "levels": 5}),
    "errors-null": (errors, {"drift": 1, "carry": 8}),
    "errors-null-quantities": (errors, {"drift": 1, "carry": 8, "period": None}),
    "errors-linked": (errors, {"read": 1}),
}

if __name__ == "__main__":
    report(STUDIES)
