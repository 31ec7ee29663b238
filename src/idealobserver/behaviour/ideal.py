"""The ideal observer for some trials: the ensemble's own where known, else estimated from the states."""

from dataclasses import dataclass

import numpy as np

from idealobserver.behaviour.coding import is_label
from idealobserver.behaviour.observer import LinearObserver
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError, listing
from idealobserver.core.labels import encode
from idealobserver.core.trials import Trials
from idealobserver.stats.design import varies
from idealobserver.stats.discriminant import Discriminant, discriminant
from idealobserver.stats.intervals import unit_length

KNOWN = "the ensemble's ideal observer"
ESTIMATED = "the linear discriminant for the state"
UNINFORMATIVE = "uninformative features: no weighted sum of them tells the states apart on these trials"


@dataclass(frozen=True)
class IdealWeights:
    """The task's discriminant over the features that vary, and the true weights where they are known."""

    task: Discriminant
    kept: Bools
    known: Floats | None

    @property
    def source(self) -> str:
        """Where the weights come from, in words."""
        return ESTIMATED if self.known is None else KNOWN

    @property
    def weights(self) -> Floats:
        """The weights of the features that vary."""
        return self.task.weights if self.known is None else self.known

    def relative(self) -> Floats:
        """All features' weights at unit length, with intervals: rows value, low, high."""
        rows = np.full((3, len(self.kept)), np.nan)
        rows[:, self.kept] = unit_length(self.weights, self.task.covariance * (self.known is None))
        return rows


def positive_state(trials: Trials, labels: tuple[object, object]) -> Bools:
    """On which trials the positive response was the correct one."""
    assert trials.state is not None
    negative, positive = (is_label(trials.state, label) for label in labels)
    if not (negative | positive).all():
        raise NotMeasurableError(
            f"more than two states: {listing(encode(trials.state)[1], most=5)}. This needs two that match "
            "the responses. Keep two with `--where`, or give each state its correct response with `--map`"
        )
    return positive


def ideal_weights(trials: Trials, labels: tuple[object, object]) -> IdealWeights:
    """Raises `NotMeasurableError` where the trials do not determine ideal weights."""
    positive, evidence = positive_state(trials, labels), trials.evidence
    if not (kept := varies(evidence)).any():
        raise NotMeasurableError("constant features: none of them varies over these trials")
    task = discriminant(
        evidence if kept.all() else evidence[:, kept],
        positive,
        names=np.array(trials.names)[kept].tolist(),
        shown=None if trials.shown is None else trials.shown[:, kept],
    )
    if isinstance(trials.ideal, LinearObserver):
        favoured = trials.ideal.response_labels(trials)[1]
        sign = 1 if is_label(np.array([favoured]), labels[1])[0] else -1
        if (known := sign * trials.ideal.weights_for(trials)[kept]).any():
            return IdealWeights(task, kept, known)
    if task.p > 0.05:
        raise NotMeasurableError(UNINFORMATIVE)
    return IdealWeights(task, kept, None)
