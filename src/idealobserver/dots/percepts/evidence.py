"""A model's evidence: one number per trial, which is a direction in degrees or the support for a choice."""

from itertools import product

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.percepts.flow import direction_of
from idealobserver.dots.percepts.global_motion import strengths
from idealobserver.dots.signals import signal_signs
from idealobserver.dots.stimulus.trials import DotTrials

# The ideal observer's log ratios are often infinite, and a probit needs finite evidence.
_MOST_LOG_RATIO = 10
# The powers of the coherence with which a person's sensitivity to the signal may grow.
_COHERENCE_POWERS = (0.25, 0.5, 1, 2)


def evidence_of(trials: DotTrials, velocity: Floats) -> Floats:
    """The evidence, (..., n_trials), from percepts of the shape (..., n_trials, n_intervals, 2)."""
    percepts = velocity.reshape(-1, *velocity.shape[-2:])
    if trials.task == "report":
        evidence = direction_of(percepts[:, 0])
    else:
        evidence = _net_support(strengths(trials, percepts))
    return evidence.reshape(velocity.shape[:-2])


def ideal_evidence(trials: DotTrials) -> dict[str, Floats]:
    """The ideal observer's evidence, by the description of each of its settings.

    One signal dot often makes it certain, whereas people improve with coherence. And it finds no signal dot
    among positions that were rounded. So for choices it may also be told the signal, or else any graded model
    would beat it on a person who only follows that. Raises `NotMeasurableError` where it lacks what it must
    know.
    """
    if trials.stimulus is not None and trials.stimulus.varying_signal:
        raise NotMeasurableError("unsuited stimulus", f"it does not model {trials.stimulus.varying_signal}")
    if trials.task == "report":
        return {"": _ideal_reports(trials)}
    signs = _true_signs(trials)
    settings = {}
    try:
        settings[""] = _matched_support(trials)
    except NotMeasurableError:
        if signs is None:
            raise
    if signs is not None:
        settings["told the signal"] = signs
    coherence = np.abs(trials.features[:, 0])
    if np.ptp(coherence) > 0:
        for (name, support), power in product(list(settings.items()), _COHERENCE_POWERS):
            description = f"{name or 'matches'}, times coherence to the power {power:g}"
            settings[description] = support * coherence**power
    return settings


def _matched_support(trials: DotTrials) -> Floats:
    """The Bayesian observer's support for the positive choice, from the dots that match."""
    try:
        logs = BayesObserver(approximate=True).log_ratios(trials)
    except InputError as error:
        raise NotMeasurableError("unsuited stimulus", str(error).rstrip(".")) from error
    logs = np.clip(logs, -_MOST_LOG_RATIO, _MOST_LOG_RATIO)
    by_alternative = logs[:, 0] if trials.task == "direction" else logs.max(axis=-1)
    # From zero, so that an interval that is surely noise gives no support at any coherence.
    support = _net_support(by_alternative + _MOST_LOG_RATIO)
    if not np.ptp(support):
        raise NotMeasurableError(
            "unknown signal", "no dot takes the stimulus's step. Give each trial's `state`"
        )
    return support


def _true_signs(trials: DotTrials) -> Floats | None:
    """How far each trial's signal favours the positive choice, where the trials say so."""
    table = trials.table if trials.state is None else trials.table.assign(state=trials.state)
    if trials.stimulus is not None and trials.task == "direction":
        signs = signal_signs(table, trials.task, trials.stimulus.directions[1])
    else:  # motion counts whichever way it goes
        signs = signal_signs(table.drop(columns="direction_deg", errors="ignore"), trials.task, 0)
    if signs is None:
        return None
    if "coherence" in table:
        signs = np.where(table["coherence"] == 0, 0, signs)
    return np.nan_to_num(signs)


def _ideal_reports(trials: DotTrials) -> Floats:
    """At continuous positions one signal dot gives the direction away, and without one it can only guess."""
    if not {"direction_deg", "coherence"} <= set(trials.table):
        raise NotMeasurableError("unknown signal", "it needs the columns `coherence` and `direction_deg`")
    if trials.moves is None:
        has_signal = trials.table["coherence"].to_numpy() > 0
    else:
        has_signal = np.asarray(trials.signal.any(axis=(1, 2, 3)))
    return np.where(has_signal, trials.table["direction_deg"].to_numpy(float), np.nan)


def _net_support(support: Floats) -> Floats:
    """The support for the positive choice, less that for the other if it has any of its own."""
    if support.shape[1] == 2:
        return support[:, 1] - support[:, 0]
    return support[:, -1]
