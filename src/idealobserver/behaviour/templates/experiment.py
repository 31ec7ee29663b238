"""The settings of `template`, and trials made ready for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from idealobserver.behaviour.coding import is_label
from idealobserver.behaviour.templates.design import conditions, stratified
from idealobserver.behaviour.templates.fitting import Responses
from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.trials import Trials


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
    n_permutations: int
    seed: int

    @property
    def maps(self) -> dict[str, str]:
        """The maps that are tested, and how their arrays' names begin."""
        return {"template": "", **({} if self.compare is None else {"difference": "difference_"})}


class Experiment:
    """One group's trials, or those of several that ``observers`` numbers.

    Attributes
    ----------
    positive, later : bool arrays
        The trials with the positive response, and those of the later of two compared conditions.
    blocks : list of arrays
        The labels, besides state and level, between which the criterion may differ.
    check_of : array, shape (n_pixels,)
        Each pixel's place in the noise of ``responses``, where blocks that vary as one are single checks.
    """

    def __init__(self, trials: Trials, plan: Plan, observers: Ints | None = None) -> None:
        self.trials, self.plan, self.bubbles = trials, plan, plan.method == "bubbles"
        self.observers = np.zeros(len(trials), dtype=int) if observers is None else observers
        self.positive = is_label(np.asarray(trials.response), plan.positive)
        self.later: Bools = np.zeros(len(trials), dtype=bool)
        if plan.compare is not None:
            self.later = is_label(conditions(trials, plan.compare)[0], plan.compared[1])
        self.blocks: list[Labels] = [self.observers, self.later]
        if plan.block is not None:
            self.blocks.append(trials.table[plan.block].to_numpy())
        self.check_of: Ints = np.arange(len(trials.names))

    @cached_property
    def responses(self) -> Responses:
        """Raises `NotMeasurableError` where the trials can give no template."""
        if not len(self.trials):
            raise NotMeasurableError("no trials: all were dropped")
        noise = stratified(self.trials, self.blocks, bubbles=self.bubbles)
        if not self.bubbles:
            noise, self.check_of = noise.in_checks()
        return Responses(self.positive, noise)

    def image(self, checks: Any) -> Floats:
        """Values of the checks, or one for all, shaped as a stimulus."""
        flat = checks[self.check_of] if np.ndim(checks) else np.full(len(self.check_of), checks)
        return np.reshape(flat, self.trials.feature_shape)
