"""The ideal observer for some trials: the ensemble's own where known, else estimated from the states."""

from dataclasses import dataclass, field

import numpy as np

from idealobserver.behaviour.credit.efficiency.ratios import Linearised
from idealobserver.behaviour.credit.efficiency.signal_levels import level_cells, levels_are_mixed
from idealobserver.behaviour.credit.posterior import Posterior, PosteriorModel, logistic_weights
from idealobserver.behaviour.evidence import centred_evidence, constant_features, neutral_values
from idealobserver.behaviour.observer import LinearObserver
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.stats.classifiers.discriminant import Discriminant, discriminant
from idealobserver.stats.dependence import TrialOrder
from idealobserver.stats.design import varies
from idealobserver.stats.intervals import unit_length

DISCRIMINANT = "the linear discriminant for the state"
LOGISTIC = "the logistic discriminant for the state"
# The held-out log-likelihood, in nats, by which logistic weights must beat the linear discriminant's.
_MARGIN = 5.0


@dataclass(frozen=True)
class IdealWeights:
    """Ideal weights over the ``kept`` features, which are those that vary.

    Attributes
    ----------
    given : (weights, covariance) or None
        Weights that take the place of the ``task``'s linear discriminant.
    variable : array, shape (n_trials,)
        The ideal's decision variable, centred.
    cells : array, shape (n_trials,)
        With two states, each trial's state and signal level, from `level_cells`.
    mixes_levels : bool
        Whether the signal's strength plainly varied, with no level to say how.
    """

    task: Discriminant
    kept: Bools
    given: tuple[Floats, Floats] | None
    source: str
    variable: Floats
    cells: Floats = field(default_factory=lambda: np.zeros(0))
    mixes_levels: bool = False

    def relative(self) -> Floats:
        """All features' weights at unit length, with intervals: rows value, low, high."""
        rows = np.full((3, len(self.kept)), np.nan)
        rows[:, self.kept] = unit_length(*(self.given or (self.task.weights, self.task.covariance)))
        return rows

    def debiased(self, sensitivity: Linearised) -> Linearised:
        """The decision variable's sensitivity, less what it gained from being fitted to the same trials."""
        task = self.task
        is_known = self.given is not None and not self.given[1].any()
        factor = 1 if is_known else task.distance / float(np.sqrt(task.weights @ task.shift))
        return Linearised(factor * sensitivity.value, factor * sensitivity.influence)


def uninformative() -> NotMeasurableError:
    """The error for features that offer nothing."""
    return NotMeasurableError(
        "uninformative features", "no weighted sum of them tells the states apart on these trials"
    )


def check_all_shown(trials: Trials) -> None:
    """An estimate from fewer samples weighs each more, so no one set of weights is ideal."""
    if trials.shown is not None and not trials.shown.all():
        raise NotMeasurableError(
            "absent samples", f"ideal weights depend on their number. Put the count in {option('by')}"
        )


def known_name(trials: Trials) -> str:
    """What to call the ideal observer that trials carry. A limited one has a ``description``."""
    return getattr(trials.ideal, "description", "the ensemble's ideal observer")


def positive_state(trials: Trials, labels: tuple[object, ...]) -> Bools:
    """On which trials the positive response was the correct one."""
    states = trials.coded("state")
    negative, positive = map(states.means, labels)
    if not (negative | positive).all():
        raise NotMeasurableError(
            "more than two states",
            f"{listing(states.labels, most=5)}. This needs two that match the responses. Keep two with "
            f"{option('where')}, or give each state its correct response with {option('state_map')}",
        )
    return positive


def ideal_weights(
    trials: Trials, state: Bools, positive: object, posterior: Posterior | None, order: TrialOrder
) -> IdealWeights:
    """Raises `NotMeasurableError` where the trials do not determine ideal weights."""
    evidence = centred_evidence(trials, neutral_values(trials))
    kept = varies(evidence)
    if not kept.any():
        raise constant_features()
    if not kept.all():
        evidence = evidence[:, kept]
    cells = level_cells(trials, state)
    shown = None if trials.shown is None else trials.shown[:, kept]
    task = discriminant(
        evidence,
        state,
        names=np.array(trials.names)[kept].tolist(),
        shown=shown,
        cells=None if trials.level is None else cells,
        order=order,
    )
    given = _known(trials, kept, positive)
    source = known_name(trials)
    if given is None:
        if task.p > 0.05:
            raise uninformative()
        source = DISCRIMINANT
        # The linear discriminant is ideal for Gaussian features, but not for binary cues, say.
        if posterior is not None and not task.noiseless:
            along = PosteriorModel((evidence @ task.weights)[:, None], posterior.classes, order.stimuli)
            gain = posterior.gains.mean() - along.posterior.gains.mean()
            if gain * order.n_stimuli(len(trials)) > _MARGIN:
                given = logistic_weights(evidence, state, order)
                source = LOGISTIC
    weights = task.weights if given is None else given[0]
    variable = evidence @ weights
    level_is_open = trials.level is None and not trials.source.get("no_level") and not task.noiseless
    mixes_levels = level_is_open and levels_are_mixed(evidence * weights, shown, state, order)
    return IdealWeights(task, kept, given, source, variable - variable.mean(), cells, mixes_levels)


def _known(trials: Trials, kept: Bools, positive: object) -> tuple[Floats, Floats] | None:
    if not isinstance(trials.ideal, LinearObserver):
        return None
    weights = trials.ideal.weights_towards(trials, positive)[kept]
    return (weights, np.zeros((len(weights),) * 2)) if weights.any() else None
