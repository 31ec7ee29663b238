"""Observers of several cues, for the cue-conflict experiment."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from idealobserver.behaviour.responses import drawing
from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.cues.causal import causal_inference
from idealobserver.cues.conflict import cue_values
from idealobserver.cues.fusing.responses import with_unwrapped_cues
from idealobserver.cues.fusion import Fused, weak_fusion
from idealobserver.model.lapses import lapsing
from idealobserver.stats.decisions import decide


@dataclass(frozen=True, eq=False)
class FusionObserver:
    """An observer who sees each cue in Gaussian noise, and averages those that are present.

    Parameters
    ----------
    sigmas : array, shape (n_cues,)
        The standard deviation of each cue's noise, in the cues' unit.
    weights : "optimal", "best" or array of shape (n_cues,)
        Optimal weights follow the reliabilities. ``"best"`` uses the most reliable cue alone. Given weights
        are scaled to sum to 1 over the cues present, and a cue that is alone always has all the weight.
    continuous : bool
        Report the estimate. Otherwise say whether it is above zero (1) or below (0).
    prior_sigma : float
        The standard deviation of a Gaussian prior about zero, which pulls estimates towards zero.
    lapse : float
        The share of responses that are guesses. Those of a continuous observer are Cauchy outliers.
    criteria : array, optional
        Rising boundaries between ratings. The response is then 1 for an estimate below the first, 2 below the
        second, and so on.
    period : float, optional
        Take the cues as angles that repeat after this, and report an angle from 0 to it.

    See Also
    --------
    CueConflict : Trials for this observer.
    weak_fusion : The optimal rule.
    CausalObserver : An observer who stops fusing cues that disagree.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 1.

    Examples
    --------
    The first cue has half the noise, so the estimate lies four times nearer to it:

    >>> FusionObserver([0.01, 0.02], continuous=True).respond(Trials([[10.0, 20.0]])).round().tolist()
    [12.0]
    """

    sigmas: ArrayLike
    _: KW_ONLY
    weights: Literal["optimal", "best"] | ArrayLike = "optimal"
    continuous: bool = False
    prior_sigma: float = np.inf
    lapse: float = 0.0
    criteria: ArrayLike | None = None
    period: float | None = None

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response per trial."""
        self._check()
        if self.period is not None:
            trials = with_unwrapped_cues(trials, self.period)
        seen, sigmas = _sensed(trials, self.sigmas, seed)
        weights = self._weights(~np.isnan(seen), sigmas)
        average = np.nansum(weights * seen, axis=1)
        average_sigma = np.sqrt(weights**2 @ sigmas**2)
        belief = weak_fusion(average[:, None], average_sigma[:, None], prior_sigma=self.prior_sigma)
        rng = generator(seed, "lapses")
        if self.period is not None:
            return drawing.angles(belief.estimate, self.period, 0, self.lapse, rng)
        if self.criteria is not None:
            return 1 + drawing.ratings(belief.estimate, np.ravel(self.criteria), 0, self.lapse, rng)
        if self.continuous:
            return drawing.measurements(belief.estimate, 0, self.lapse, rng)
        # The observer takes the likelier side and does not match probabilities, so which trials lapse is
        # drawn first. On those, both sides are equally likely.
        lapsed = rng.random((len(trials), 1)) < self.lapse
        return _likelier_side(lapsing(_p_sides(belief), lapsed.astype(float)), seed)

    def _check(self) -> None:
        if not 0 <= self.lapse <= 1:
            raise InputError("`lapse` must be from 0 to 1.")
        if self.period is not None and not (0 < self.period < np.inf and np.isinf(self.prior_sigma)):
            raise InputError("`period` must be above 0, and takes no `prior_sigma`.")
        if self.criteria is not None and (
            self.continuous or self.period or not (np.diff(np.ravel(self.criteria)) > 0).all()
        ):
            raise InputError("`criteria` must rise, and go with neither `continuous` nor `period`.")

    def _weights(self, present: Bools, sigmas: Floats) -> Floats:
        """Each cue's weight on each trial. A trial's weights sum to 1."""
        n_cues = len(sigmas)
        message = f"`weights` must be `optimal`, `best` or {n_cues} numbers."
        if not isinstance(self.weights, str):
            given = np.asarray(self.weights, dtype=float)
            if given.shape != (n_cues,):
                raise InputError(message)
            return _scaled_weights(given, present)
        if self.weights == "optimal":
            return _scaled_weights(sigmas**-2, present)
        if self.weights == "best":
            most_reliable = np.where(present, sigmas, np.inf).argmin(axis=1)
            weights: Floats = np.eye(n_cues)[most_reliable]
            return weights
        raise InputError(message)


@dataclass(frozen=True, eq=False)
class CausalObserver:
    """An observer of two cues who reports on the cause of one, and fuses them only as far as they agree.

    Parameters
    ----------
    sigmas, prior_sigma, p_common
        As in `causal_inference`. The prior is centred on zero.
    target : {0, 1, "same"}
        The cue to report on. Where it is absent, the other is. With ``"same"``, trials with both cues get 1
        where one cause is the likelier, and otherwise 0.
    continuous : bool
        Report the posterior mean. Otherwise say whether the cause is more likely above zero (1) or below (0).
    by_mean : bool
        Say instead whether the posterior mean is above zero, as the causal model of `fuse` assumes.

    See Also
    --------
    causal_inference : The computation behind each response.
    fuse : With ``model="causal"``, fit this observer to responses.

    References
    ----------
    - Körding and others (2007), for causal inference.

    Examples
    --------
    The estimate of the first cue is drawn towards a second that is near, but not towards a distant one:

    >>> observer = CausalObserver([1, 1], prior_sigma=20, continuous=True)
    >>> trials = Trials(np.repeat([[0.0, 2.0], [0.0, 20.0]], 1000, axis=0))
    >>> abs(observer.respond(trials).reshape(2, 1000).mean(axis=1)).round().tolist()
    [1.0, 0.0]
    """

    sigmas: ArrayLike
    _: KW_ONLY
    prior_sigma: float
    p_common: float = 0.5
    target: int | Literal["same"] = 0
    continuous: bool = False
    by_mean: bool = False

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response per trial."""
        # A judgement of one cause reports no cue of its own, except on trials that show only one.
        cue = 0 if self.target == "same" and not self.continuous else self.target
        check_choice("target", cue, (0, 1))
        seen, sigmas = _sensed(trials, self.sigmas, seed)
        belief = causal_inference(seen, sigmas, prior_sigma=self.prior_sigma, p_common=self.p_common)
        rows = np.arange(len(trials))
        reported = np.where(np.isnan(seen[:, int(cue)]), 1 - int(cue), cue)
        estimates = belief.estimates[rows, reported]
        if self.continuous:
            return estimates
        if self.target == "same":
            return np.where(np.isnan(seen).any(axis=1), estimates > 0, belief.common > 0.5).astype(int)
        if self.by_mean:
            return (estimates > 0).astype(int)
        if_one_cause = _p_sides(belief.together)
        if_two_causes = _p_sides(belief.apart)[rows, reported]
        p_common = belief.common[:, None]
        return _likelier_side(p_common * if_one_cause + (1 - p_common) * if_two_causes, seed)


def _sensed(trials: Trials, sigmas: ArrayLike, seed: int) -> tuple[Floats, Floats]:
    """The cues in sensory noise, and that noise's standard deviations."""
    values = cue_values(trials)
    sds = np.asarray(sigmas, dtype=float)
    if sds.shape != values.shape[1:] or not (np.isfinite(sds) & (sds > 0)).all():
        raise InputError(f"`sigmas` needs a positive number for each of the {values.shape[1]} cues.")
    if np.isnan(values).all(axis=1).any():
        raise InputError("Some trials show no cue, so there is nothing to respond to. Leave them out.")
    noise = sds * generator(seed, "sensory noise").normal(size=values.shape)
    return values + noise, sds


def _scaled_weights(weights: Floats, present: Bools) -> Floats:
    """Weights that sum to 1 over the cues present. A cue that is alone counts even if its weight is 0."""
    alone = present.sum(axis=1, keepdims=True) == 1
    per_trial = np.where(alone, 1, weights) * present
    totals = per_trial.sum(axis=1, keepdims=True)
    if not (totals > 0).all():
        raise InputError("On some trial the `weights` of the cues present do not have a positive sum.")
    scaled: Floats = per_trial / totals
    return scaled


def _p_sides(belief: Fused) -> Floats:
    """The probabilities that the cause is below zero and above it, on a new last axis."""
    z = belief.estimate / belief.sigma
    return ndtr(z[..., None] * [-1, 1])


def _likelier_side(p_sides: Floats, seed: int) -> Ints:
    """0 for below zero and 1 for above. Ties are broken at random."""
    with np.errstate(divide="ignore"):
        return decide(np.log(p_sides), seed=seed)
