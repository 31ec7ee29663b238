"""The settings of `template`, and trials made ready for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from idealobserver.behaviour.templates.controls import decorrelated
from idealobserver.behaviour.templates.design import conditions, stratified
from idealobserver.behaviour.templates.fitting import Responses
from idealobserver.behaviour.templates.noise import Checks, Noise
from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.trials import Trials
from idealobserver.model.lapses import LapseChoice
from idealobserver.stats.dependence import TrialOrder

# How the names of each map's arrays begin, as in `z` and `difference_z`.
PREFIXES = {"template": "", "difference": "difference_"}


@dataclass(frozen=True)
class Plan:
    """The settings of `template`. ``compared`` holds the two labels of the column ``compare``."""

    method: str
    positive: object
    block: str | None
    compare: str | None
    compared: Sequence[Any]
    scales: Sequence[float] | None
    ideal: Floats | None
    lapse: LapseChoice
    n_permutations: int
    seed: int

    @property
    def maps(self) -> list[str]:
        """The maps that are tested."""
        return ["template"] if self.compare is None else ["template", "difference"]


class Experiment:
    """One group's trials, or those of several that ``observers`` numbers.

    Attributes
    ----------
    positive, later : bool array, shape (n_trials,)
        The trials with the positive response, and those of the later of two compared conditions.
    blocks : list of arrays
        The labels, besides state and level, between which the criterion may differ.
    """

    def __init__(self, trials: Trials, plan: Plan, observers: Ints | None = None) -> None:
        self.trials = trials
        self.plan = plan
        self.bubbles = plan.method == "bubbles"
        self.observers = np.zeros(len(trials), dtype=int) if observers is None else observers
        self.positive = trials.coded("response").means(plan.positive)
        self.later: Bools = np.zeros(len(trials), dtype=bool)
        if plan.compare is not None:
            self.later = conditions(trials, plan.compare).means(plan.compared[1])
        self.blocks: list[Labels] = [self.observers, self.later]
        if plan.block is not None:
            self.blocks.append(trials.table[plan.block].to_numpy())

    @cached_property
    def checks(self) -> Checks:
        """The noise that is analysed, in which a block of pixels that vary as one is a single check."""
        if not len(self.trials):
            raise NotMeasurableError("no trials", "all were dropped")
        noise = stratified(self.trials, self.blocks, bubbles=self.bubbles, observers=self.observers)
        if self.bubbles:
            return Checks(noise, np.arange(noise.n_pixels))
        return noise.in_checks()

    @property
    def check_sizes(self) -> Ints:
        """The number of pixels in each check."""
        return np.bincount(self.checks.check_of)

    @cached_property
    def responses(self) -> Responses:
        """Raises `NotMeasurableError` where the trials can give no template."""
        return Responses(self.positive, self.checks.noise)

    @cached_property
    def mapped(self) -> Noise:
        """The noise of which images and maps are made."""
        return decorrelated(self.responses.noise, self.observers)

    @cached_property
    def order(self) -> TrialOrder:
        """How the trials hang together. Stimuli count as repeated just as they do in the permutations."""
        noise = self.checks.noise
        stimuli = noise.repeats.stimuli
        blocks = None if self.trials.context is None else self.trials.context.blocks
        repeated = stimuli if noise.passes.max() > 1 else None
        return TrialOrder.of(self.positive, alike=stimuli, stimuli=repeated, blocks=blocks)

    def image(self, values: NDArray[Any]) -> NDArray[Any]:
        """An array with one value per check, shaped as a stimulus."""
        return np.reshape(values[self.checks.check_of], self.trials.feature_shape)

    def empty_image(self) -> Floats:
        """The map of what could not be measured."""
        return np.full(self.trials.feature_shape, np.nan)
