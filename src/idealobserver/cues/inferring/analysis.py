"""Causal inference, fitted to each group and compared with simpler observers."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from idealobserver.behaviour.population.reading import Study
from idealobserver.core.arrays import Ints
from idealobserver.core.errors import InputError
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.stats.dependence import TrialOrder


def infer_causes(
    trials: Trials,
    study: Study,
    labels: tuple[Any, ...],
    design: Mapping[str, Any],
    *,
    lapse: Literal["fit"] | float | None,
    order_of: Callable[[Trials, Ints], TrialOrder],
    seed: int,
    jobs: Jobs,
) -> Result:
    """The result of `fuse` under the causal model.

    The trials have passed `for_model`, and groups have their copies of shared ones. Responses are ±1 for
    the two ``labels``, or measurements if there are none. ``design`` holds the settings of `with_context`.
    """
    raise InputError("The causal model cannot be fitted yet.")
