"""The cue-conflict experiment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials


class CueConflict:
    """An experiment with single-cue trials, and combined ones whose cues may disagree.

    Features are the cues' values, with NaN for a cue that is absent; sensory noise is the observer's.
    The state is 1 where the level is above zero, 0 where it is below, and either at zero. ``table`` holds
    each trial's ``level`` and ``conflict``.

    Parameters
    ----------
    levels : array
        The stimulus values, in the cues' unit. The mean of the cues on each trial is drawn from these.
    conflicts : array
        On a combined trial, one cue differs from the others by one of these. With two cues it is the first;
        with more, any.
    names : sequence of str
        The cues' names.
    combined_share : float
        The share of combined trials. The cues share the rest equally.

    See Also
    --------
    FusionObserver : A simulated observer for these trials.
    fuse : Analyse the responses.

    Examples
    --------
    One combined trial, with a level of -1 and a conflict of 2:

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
        self.levels = np.asarray(levels, dtype=float).ravel()
        self.conflicts = np.asarray(conflicts, dtype=float).ravel()
        self.names = tuple(names)
        self.combined_share = combined_share
        if not all(len(values) and np.isfinite(values).all() for values in (self.levels, self.conflicts)):
            raise InputError("`levels` and `conflicts` each need one finite number or more.")
        if len(self.names) < 2 or not 0 <= combined_share <= 1:
            raise InputError("Name two cues or more, and give a `combined_share` from 0 to 1.")

    def sample(self, n_trials: int, *, seed: int = 0) -> Trials:
        """Draw trials."""
        check_count("n_trials", n_trials, least=1)
        rng = generator(seed, "cue conflict")
        n_cues = len(self.names)
        level = rng.choice(self.levels, n_trials)
        conflict = rng.choice(self.conflicts, n_trials)
        combined = rng.random(n_trials) < self.combined_share
        # One cue is picked on each trial: the one that is shown alone, or that differs from the others.
        picked = rng.integers(n_cues, size=n_trials)
        if n_cues == 2:
            picked[combined] = 0
        is_picked = picked[:, None] == np.arange(n_cues)
        # The cues' offsets sum to zero, so their mean stays at the level.
        offsets = (conflict * combined)[:, None] * (is_picked - 1 / n_cues)
        shown = is_picked | combined[:, None]
        coin = rng.integers(2, size=n_trials)
        return Trials(
            np.where(shown, level[:, None] + offsets, np.nan),
            state=np.where(level == 0, coin, level > 0),
            names=self.names,
            table=pd.DataFrame({"level": level, "conflict": np.where(combined, conflict, np.nan)}),
        )


def cue_values(trials: Trials) -> Floats:
    """The cues, with NaN where one is absent."""
    if trials.shown is None:
        return trials.evidence
    return np.where(trials.shown, trials.evidence, np.nan)
