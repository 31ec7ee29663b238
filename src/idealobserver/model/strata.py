"""A likelihood summed over strata of trials, each of which depends on only a few of the parameters."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import Predictors, Rows
from idealobserver.model.likelihood import Channel, Likelihood


class Stratum(NamedTuple):
    """Some of a model's rows, and for how many identical ones each stands."""

    rows: Ints
    frequencies: Floats


class StratumLikelihood(Likelihood):
    """That of a stratum, in the parameters whose columns are not all zero there.

    Parameters
    ----------
    stratum : Stratum
    channels : mapping of name to Channel
        The whole model's.
    log_probability_at : callable
        The whole model's, from the channels' values on some of its rows.

    Attributes
    ----------
    indices : int array
        Where its parameters are among the whole model's.
    """

    def __init__(
        self,
        stratum: Stratum,
        channels: Mapping[str, Channel],
        log_probability_at: Callable[[Predictors, Rows], Derivatives],
    ) -> None:
        self._rows = stratum.rows
        self._log_probability_at = log_probability_at
        used: dict[str, tuple[Ints, Floats | None]] = {}
        for name, (block, design) in channels.items():
            indices = np.r_[block]
            if design is not None:
                design = design[:, stratum.rows]
                is_used = design.any(axis=1)
                indices = indices[is_used]
                design = np.ascontiguousarray(design[is_used])
            used[name] = indices, design
        self.indices = np.unique(np.concatenate([indices for indices, _ in used.values()]))
        own = {
            name: Channel(np.searchsorted(self.indices, indices), design)
            for name, (indices, design) in used.items()
        }
        super().__init__(own, len(self.indices), len(stratum.rows), stratum.frequencies)

    def log_probability(self, parameters: Floats, rows: slice) -> Derivatives:
        """The whole model's, on these of the stratum's rows."""
        predictors = {name: channel.predictor(parameters, rows) for name, channel in self.channels.items()}
        return self._log_probability_at(predictors, self._rows[rows])
