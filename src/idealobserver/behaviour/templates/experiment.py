"""The settings of `template`, and trials made ready for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.templates.controls import decorrelated
from idealobserver.behaviour.templates.design import conditions, stratified
from idealobserver.behaviour.templates.noise import Checks, Noise
from idealobserver.behaviour.templates.scores.baselines import BASELINES, Baseline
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
    kind: ResponseType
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
    classes : tuple
        For a choice among several, the responses that each have a template. Otherwise there are none.
    later : bool array, shape (n_trials,)
        The trials of the later of two compared conditions.
    blocks : list of arrays
        The labels, besides state and level, between which the criterion may differ.
    """

    def __init__(self, trials: Trials, plan: Plan, observers: Ints | None = None) -> None:
        self.trials = trials
        self.plan = plan
        self.bubbles = plan.method == "bubbles"
        self.observers = np.zeros(len(trials), dtype=int) if observers is None else observers
        self.classes = plan.kind.labels if plan.kind.name == "nominal" else ()
        self.shape = (len(self.classes), *trials.feature_shape) if self.classes else trials.feature_shape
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
        noise = stratified(
            self.trials,
            self.blocks,
            bubbles=self.bubbles,
            observers=self.observers,
            n_classes=len(self.classes),
        )
        if self.bubbles:
            return Checks(noise, np.arange(noise.n_pixels))
        return noise.in_checks()

    @property
    def check_sizes(self) -> Ints:
        """The number of pixels in each check."""
        return np.bincount(self.checks.check_of)

    @cached_property
    def baseline(self) -> Baseline:
        """Raises `NotMeasurableError` where the trials can give no template."""
        kind = self.plan.kind
        return BASELINES[kind.name](self.trials, kind, self.checks.noise, self.observers, self.plan.lapse)

    @cached_property
    def mapped(self) -> Noise:
        """The noise of which images and maps are made."""
        return decorrelated(self.baseline.noise, self.observers)

    @cached_property
    def order(self) -> TrialOrder:
        """How the trials hang together. Stimuli count as repeated just as they do in the permutations."""
        noise = self.checks.noise
        stimuli = noise.repeats.stimuli
        blocks = None if self.trials.context is None else self.trials.context.blocks
        repeated = stimuli if noise.passes.max() > 1 else None
        outcomes = self.trials.coded("response").codes
        return TrialOrder.of(outcomes, alike=stimuli, stimuli=repeated, blocks=blocks)

    def image(self, values: ArrayLike, blank: float = np.nan) -> NDArray[Any]:
        """A value per check for each of the baseline's scores, as maps. A class without any is ``blank``."""
        measured = self.baseline.measured
        pixels = np.reshape(values, (len(measured), -1))[:, self.checks.check_of]
        maps = np.full((len(self.classes) or 1, pixels.shape[1]), blank, dtype=pixels.dtype)
        maps[measured, :] = pixels
        return maps.reshape(self.shape)

    def empty_image(self) -> Floats:
        """The map of what could not be measured."""
        return np.full(self.shape, np.nan)

    def location(self, pixel: int) -> dict[str, Any]:
        """The ``class``, if any, of a flat map's pixel, and as ``peak_at`` its index along each axis."""
        indices = list(np.unravel_index(pixel, self.shape))
        found = {"class": self.classes[indices.pop(0)]} if self.classes else {}
        return found | {"peak_at": ", ".join(map(str, indices))}
