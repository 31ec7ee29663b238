"""Coverage and model recovery of `fuse`'s causal model, in percent, on simulated observers.

Run it as ``python benchmarks/causal_calibration.py [N_SIMULATIONS [STUDY...]]``.
"""

from functools import partial

import numpy as np
import pandas as pd
from cues_calibration import wander
from scipy.special import expit, logit
from simulations import report

import idealobserver as ido
from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.core.findings import Findings
from idealobserver.cues.inferring.population import cell_model
from idealobserver.cues.inferring.reading import Coding, for_model

CUES = ["a", "b"]


def session(rng, task, n_trials, sigmas, prior_sigma, p_common, drift=0.0):
    """A third of the trials have one cue, and 2% are lapses. `drift` is the SD of a wandering bias."""
    points = task in ("pointing", "buttons")
    if points:
        cues = rng.choice([-20.0, -10, 0, 10, 20], (n_trials, 2))
    else:
        level = rng.choice([-10.0, -4, -1, 1, 4, 10], n_trials)
        cues = np.column_stack([level, level + rng.choice([-25, -12, -6, 6, 12, 25], n_trials)])
    alone = rng.permutation(n_trials) % 6
    cues[alone == 0, 1] = np.nan
    cues[alone == 1] = cues[alone == 1, ::-1] * [np.nan, 1]
    sensed = cues + rng.normal(size=cues.shape) * sigmas + drift * wander(rng, n_trials)[:, None]
    belief = ido.cues.causal_inference(sensed, sigmas, prior_sigma=prior_sigma, p_common=p_common)
    judged = np.where(alone < 2, alone, rng.integers(2, size=n_trials) * points)
    responses = belief.estimates[np.arange(n_trials), judged]
    guesses = rng.uniform(-40, 40, n_trials)
    if task == "same":
        responses = np.where(alone < 2, responses, belief.common - 0.5)
    responses = np.where(rng.random(n_trials) < 0.02, guesses, responses)
    if task == "buttons":
        responses = 10 * (responses / 10).round().clip(-2, 2)
    elif task != "pointing":
        responses = (responses > 0).astype(int)
    return pd.DataFrame(cues, columns=CUES).assign(asked=np.array(CUES)[judged], response=responses)


def fitted(table, task, **options):
    judged = "same" if task == "same" else "asked"
    options["continuous"] = task == "buttons"
    return ido.cues.fuse(
        table, cues=CUES, response="response", model="causal", judged=judged, **options
    ).tables


def covered(table, truths):
    rows = table.set_index("parameter")
    return {name: rows.loc[name, "low"] <= truth <= rows.loc[name, "high"] for name, truth in truths.items()}


def one_observer(rng, task, n_trials, p_common=None, drift=0.0):
    truths = {
        "p_common": rng.uniform(0.25, 0.8) if p_common is None else p_common,
        "sigma_a": rng.uniform(4, 8),
        "sigma_b": rng.uniform(2, 4),
        "prior_mean": 0,
        "prior_sigma": rng.uniform(10, 20),
    }
    sigmas = [truths["sigma_a"], truths["sigma_b"]]
    tables = fitted(
        session(rng, task, n_trials, sigmas, truths["prior_sigma"], truths["p_common"], drift), task
    )
    chosen = tables["models"].set_index("model")["chosen"]
    return {
        "fitted": chosen.any(),
        **covered(tables["causal"], truths),
        "true model chosen": chosen[{0: "segregation", 1: "fusion"}.get(p_common, "causal")],
    }


def people(rng, task, n_trials, n_people=8):
    """People whose log odds of one cause have an SD of 1.5, in two conditions that do not differ."""
    means = {"p_common": 0.6, "sigma_a": 6, "sigma_b": 3, "prior_sigma": 15}
    sessions = []
    for person in range(n_people):
        p_common = expit(rng.normal(logit(means["p_common"]), 1.5))
        *sigmas, prior_sigma = np.array([6, 3, 15]) * np.exp(rng.normal(0, 0.3, 3))
        for condition in range(2):
            table = session(rng, task, n_trials, sigmas, prior_sigma, p_common)
            sessions.append(table.assign(subject=person, condition=condition))
    # The own fits would take most of the time, and the population's model does not use them.
    trials = ido.cues.read_cues(pd.concat(sessions, ignore_index=True), cues=CUES, response="response")
    trials = for_model(trials, "causal", "same" if task == "same" else "asked", {})
    trials, study = with_participants(trials.with_response(2.0 * trials.response - 1), "condition", None)
    of_cells = partial(cell_model, coding=Coding.of(trials, (0, 1)), lapse="fit")
    tables = add_population(Findings({}, by=study.by), trials, study, (), of_cells).tables
    p = tables["contrasts"].set_index("parameter")["p"]
    means = {name: mean for name, mean in means.items() if name in p}
    return covered(tables["population"].query("condition == 0"), means) | {
        f"{name} rejected": p[name] <= 0.05 for name in means
    }


STUDIES = {
    "pointing": (one_observer, {"task": "pointing", "n_trials": 300}),
    "buttons": (one_observer, {"task": "buttons", "n_trials": 600}),
    "choice": (one_observer, {"task": "choice", "n_trials": 3000}),
    "same": (one_observer, {"task": "same", "n_trials": 1500}),
    "same_drifting": (one_observer, {"task": "same", "n_trials": 1500, "drift": 1.5}),
    "pointing_fusion": (one_observer, {"task": "pointing", "n_trials": 300, "p_common": 1}),
    "pointing_segregation": (one_observer, {"task": "pointing", "n_trials": 300, "p_common": 0}),
    "people_same": (people, {"task": "same", "n_trials": 600}),
    "people_choice": (people, {"task": "choice", "n_trials": 1500}),
}

if __name__ == "__main__":
    report(STUDIES)
