"""What `fuse` reports of a population, and how each number follows from a participant's parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.quantities import LOG, Derived, Own, Quantity, Reading
from idealobserver.core.arrays import Bools, Floats
from idealobserver.cues.fusing.cue_sets import Cues

# The parameters of a set of cues: observed over predicted σ, and observed less predicted weights.
RATIO = "log ratio"
DIFFERENCE = "difference"

SIGMA = Quantity("sigma", scale=LOG)
# Each cue of a combination has these.
_PREDICTED = Quantity("predicted_weight")
_OBSERVED = Quantity("observed_weight")
_WEIGHT_DIFFERENCE = Quantity("weight_difference", has_null=True)
# The whole combination has these.
_PREDICTED_SIGMA = Quantity("predicted_sigma", scale=LOG)
_COMBINED_SIGMA = Quantity("combined_sigma", scale=LOG)
_SIGMA_DIFFERENCE = Quantity("sigma_difference", has_null=True)
_SIGMA_RATIO = Quantity("sigma_ratio", scale=LOG, has_null=True)


def log_sigma(cue: int) -> str:
    """The name of one cue's parameter."""
    return f"log sigma {cue}"


def own_estimates(fusion: pd.DataFrame) -> Iterator[Own]:
    """Each group's own estimates, which are averaged where the population has no fit of its own."""
    several = fusion["combination"].nunique() > 1
    yield Own.of(SIGMA, fusion, SIGMA.name, features=fusion["cue"])
    cues = fusion["cue"]
    if several:
        cues = cues + " in " + fusion["combination"]
    for quantity in (_PREDICTED, _OBSERVED, _WEIGHT_DIFFERENCE):
        yield Own.of(quantity, fusion, quantity.name, features=cues)
    for quantity in (_PREDICTED_SIGMA, _COMBINED_SIGMA, _SIGMA_DIFFERENCE, _SIGMA_RATIO):
        of_set = _of_set(quantity, "", several=several)
        yield Own.of(of_set, fusion, quantity.name, features=fusion["combination"])


def _of_set(quantity: Quantity, combination: str, *, several: bool) -> Quantity:
    return replace(quantity, feature=combination, parameter="" if several else quantity.name)


class Combination:
    """The quantities of one set of cues that were shown together. Its σs are in units of ``spread``."""

    def __init__(self, cues: Cues, names: Sequence[str], spread: float, *, several: bool) -> None:
        self._cues = cues
        self._spread = spread
        self._ratio = f"{RATIO} {cues}"
        name = " + ".join(names[cue] for cue in cues)
        self._features = [f"{names[cue]} in {name}" if several else names[cue] for cue in cues]
        self._whole = partial(_of_set, combination=name, several=several)
        free = [f"{DIFFERENCE} {cue} {cues}" for cue in cues[:-1]]
        self._differences = [*({own: 1.0} for own in free), dict.fromkeys(free, -1.0)]  # they sum to zero

    def readings(self, measured: Bools) -> Iterator[Reading]:
        """The departures from optimal fusion."""
        for feature, weights in zip(self._features, self._differences, strict=True):
            yield Reading(_WEIGHT_DIFFERENCE.of(feature), weights, measured=measured)
        yield Reading(self._whole(_SIGMA_RATIO), {self._ratio: 1}, measured=measured)

    def derived(self, alone: Bools, together: Bools, *, in_conflict: bool) -> Iterator[Derived]:
        """The predictions, in cells that had each cue ``alone``, and the outcomes, in those ``together``."""
        for index, feature in enumerate(self._features):
            yield Derived(_PREDICTED.of(feature), partial(self._predicted_weight, index), alone)
        for index, feature in enumerate(self._features):
            yield Derived(
                _OBSERVED.of(feature), partial(self._observed_weight, index), together & in_conflict
            )
        yield Derived(self._whole(_PREDICTED_SIGMA), self._log_predicted_sigma, alone)
        yield Derived(self._whole(_COMBINED_SIGMA), self._log_combined_sigma, together)
        yield Derived(self._whole(_SIGMA_DIFFERENCE), self._sigma_difference, together & alone)

    def _reliabilities(self, own: Mapping[str, Floats]) -> Floats:
        return np.exp([-2 * own[log_sigma(cue)] for cue in self._cues])

    def _predicted_weight(self, index: int, own: Mapping[str, Floats]) -> Floats:
        reliabilities = self._reliabilities(own)
        weight: Floats = reliabilities[index] / reliabilities.sum(axis=0)
        return weight

    def _observed_weight(self, index: int, own: Mapping[str, Floats]) -> Floats:
        difference = sum(sign * own[name] for name, sign in self._differences[index].items())
        return self._predicted_weight(index, own) + difference

    def _log_predicted_sigma(self, own: Mapping[str, Floats]) -> Floats:
        predicted: Floats = np.log(self._spread) - np.log(self._reliabilities(own).sum(axis=0)) / 2
        return predicted

    def _log_combined_sigma(self, own: Mapping[str, Floats]) -> Floats:
        return self._log_predicted_sigma(own) + own[self._ratio]

    def _sigma_difference(self, own: Mapping[str, Floats]) -> Floats:
        return np.exp(self._log_combined_sigma(own)) - np.exp(self._log_predicted_sigma(own))
