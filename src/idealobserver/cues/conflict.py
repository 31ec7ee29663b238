"""The cue-conflict experiment, and observers for it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.cues.causal import causal_inference
from idealobserver.cues.fusion import weak_fusion
from idealobserver.stats.decisions import decide


class CueConflict:
    """An ensemble of single-cue trials, and of combined ones whose cues may disagree.

    Features are the cues' values, with NaN for a cue that is absent; sensory noise is the observer's.
    The state is 1 where the level is above zero, 0 where it is below, and either at zero. ``table`` holds
    each trial's ``level`` and ``conflict``.

    Parameters
    ----------
    levels : array
        The mean of the cues on a trial is drawn from these.
    conflicts : array
        On a combined trial, one cue differs from the others by one of these. With two cues it is the first;
        with more, any.
    names : sequence of str
        The cues.
    combined_share : float
        The share of combined trials. The cues share the rest equally.

    Examples
    --------
    >>> CueConflict([-1, 1], [-2, 2], combined_share=1).sample(1).features
    array([[ 0., -2.]])
    """

    def __init__(
        self,
        levels: ArrayLike,
        conflicts: ArrayLike = (0.0,),
        *,
        names: Sequence[str] = ("a", "b"),
        combined_share: float = 0.5,
    ) -> None:
        self.levels, self.conflicts = (np.asarray(each, dtype=float).ravel() for each in (levels, conflicts))
        self.names, self.combined_share = tuple(names), combined_share
        if not all(len(each) and np.isfinite(each).all() for each in (self.levels, self.conflicts)):
            raise InputError("`levels` and `conflicts` each need one finite number or more.")
        if len(self.names) < 2 or not 0 <= combined_share <= 1:
            raise InputError("Name two cues or more, and give a `combined_share` from 0 to 1.")

    def sample(self, n_trials: int, *, seed: int = 0) -> Trials:
        """Draw trials."""
        check_count("n_trials", n_trials, least=1)
        rng, width = generator(seed, "cue conflict"), len(self.names)
        level, conflict = rng.choice(self.levels, n_trials), rng.choice(self.conflicts, n_trials)
        combined = rng.random(n_trials) < self.combined_share
        picked = np.where(combined & (width == 2), 0, rng.integers(width, size=n_trials))
        marked = picked[:, None] == np.arange(width)
        values = level[:, None] + (conflict * combined)[:, None] * (marked - 1 / width)
        return Trials(
            np.where(marked | combined[:, None], values, np.nan),
            state=np.where(level == 0, rng.integers(2, size=n_trials), level > 0),
            names=self.names,
            table=pd.DataFrame({"level": level, "conflict": np.where(combined, conflict, np.nan)}),
        )


@dataclass(frozen=True, eq=False)
class FusionObserver:
    """An observer who sees each cue in Gaussian noise, and averages those that are present.

    Parameters
    ----------
    sigmas : array, shape (n_cues,)
    weights : "optimal", "best" or array of shape (n_cues,)
        Optimal weights follow the reliabilities. ``"best"`` uses the most reliable cue alone. Given weights
        are scaled to sum to 1 over the cues present, and a cue that is alone always has all the weight.
    continuous : bool
        Report the estimate. Otherwise say whether it is above zero (1) or below (0).
    prior_sigma : float
        The spread of a Gaussian prior about zero, to which estimates shrink.
    lapse : float
        The share of binary responses that are guesses.

    Examples
    --------
    >>> FusionObserver([0.01, 0.02], continuous=True).respond(Trials([[10.0, 20.0]])).round().tolist()
    [12.0]
    """

    sigmas: ArrayLike
    _: KW_ONLY
    weights: Literal["optimal", "best"] | ArrayLike = "optimal"
    continuous: bool = False
    prior_sigma: float = np.inf
    lapse: float = 0.0

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response a trial."""
        if not 0 <= self.lapse <= (0 if self.continuous else 1):
            raise InputError("`lapse` must be from 0 to 1, and applies only to binary responses.")
        seen, sigmas = _sensed(trials, self.sigmas, seed)
        weights = self._weights(~np.isnan(seen), sigmas)
        average, spread = np.nansum(weights * seen, axis=1), np.sqrt(weights**2 @ sigmas**2)
        belief = weak_fusion(average[:, None], spread[:, None], prior_sigma=self.prior_sigma)
        if self.continuous:
            return belief.estimate
        guessing = generator(seed, "lapses").random(len(trials)) < self.lapse
        return decide(_sides(belief.estimate / belief.sigma * ~guessing), seed=seed)

    def _weights(self, present: Bools, sigmas: Floats) -> Floats:
        if not isinstance(self.weights, str):
            given = np.asarray(self.weights, dtype=float)
        elif self.weights == "best":
            best: Floats = np.eye(len(sigmas))[np.where(present, sigmas, np.inf).argmin(axis=1)]
            return best
        else:
            given = sigmas**-2 if self.weights == "optimal" else np.empty(0)
        if given.shape != sigmas.shape:
            raise InputError(f"`weights` must be `optimal`, `best` or {len(sigmas)} numbers.")
        weights = np.where(present.sum(axis=1, keepdims=True) == 1, 1, given) * present
        if not ((totals := weights.sum(axis=1, keepdims=True)) > 0).all():
            raise InputError("On some trial the `weights` of the cues present do not have a positive sum.")
        scaled: Floats = weights / totals
        return scaled


@dataclass(frozen=True, eq=False)
class CausalObserver:
    """An observer of two cues who reports on the cause of one, and fuses them only as far as they agree.

    Parameters
    ----------
    sigmas, prior_sigma, p_common
        As in `causal_inference`. The prior is centred on zero.
    target : {0, 1}
        The cue to report on. Where it is absent, the other is.
    continuous : bool
        Report the posterior mean. Otherwise say whether the cause is more likely above zero (1) or below (0).
    """

    sigmas: ArrayLike
    _: KW_ONLY
    prior_sigma: float
    p_common: float = 0.5
    target: int = 0
    continuous: bool = False

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response a trial."""
        check_count("target", self.target, most=1)
        seen, sigmas = _sensed(trials, self.sigmas, seed)
        belief = causal_inference(seen, sigmas, prior_sigma=self.prior_sigma, p_common=self.p_common)
        own = np.arange(len(seen)), np.where(np.isnan(seen[:, self.target]), 1 - self.target, self.target)
        if self.continuous:
            return belief.estimates[own]
        share = belief.common[:, None]
        sides = share * np.exp(_sides(belief.together.estimate / belief.together.sigma))
        sides += (1 - share) * np.exp(_sides((belief.apart.estimate / belief.apart.sigma)[own]))
        return decide(np.log(np.maximum(sides, 1e-300)), seed=seed)


def cue_values(trials: Trials) -> Floats:
    """The cues, with NaN where one is absent."""
    return trials.evidence if trials.shown is None else np.where(trials.shown, trials.evidence, np.nan)


def _sensed(trials: Trials, sigmas: ArrayLike, seed: int) -> tuple[Floats, Floats]:
    values, spreads = cue_values(trials), np.asarray(sigmas, dtype=float)
    if spreads.shape != values.shape[1:] or not (np.isfinite(spreads) & (spreads > 0)).all():
        raise InputError(f"`sigmas` needs a positive number for each of the {values.shape[1]} cues.")
    if np.isnan(values).all(axis=1).any():
        raise InputError("Some trials show no cue, so there is nothing to respond to. Leave them out.")
    return values + spreads * generator(seed, "sensory noise").normal(size=values.shape), spreads


def _sides(z: Floats) -> Floats:
    """The log probabilities that a Gaussian, this many standard deviations above zero, is below and above."""
    return log_ndtr(z[:, None] * [-1, 1])
