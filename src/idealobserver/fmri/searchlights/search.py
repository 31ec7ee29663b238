"""The options of `searchlight` that say what is computed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from idealobserver.core.errors import InputError, check_count
from idealobserver.core.options import option
from idealobserver.stats.classifiers.shrinkage import check_shrinkage
from idealobserver.stats.resampling import check_permutations


@dataclass(frozen=True)
class Search:
    """The spheres, the tasks, the model and its test."""

    radius: float
    train_task: object
    test_task: object
    shrinkage: float
    shrink_to: Literal["auto", "blocks", "total", "identity"]
    permutations: int
    seed: int

    def __post_init__(self) -> None:
        if not isinstance(self.radius, int | float | np.number) or not 0 < self.radius < np.inf:
            raise InputError(f"{option('radius')} is {self.radius!r}. Give a positive number of millimetres.")
        check_shrinkage(self.shrinkage)
        check_permutations(self.permutations, "permutations")
        check_count("seed", self.seed)
        # The variances within classes would need a refit of every sphere for every permutation.
        if self.shrink_to not in ("auto", "blocks", "total", "identity"):
            raise InputError(
                f"{option('shrink_to')} is `{self.shrink_to}`. A searchlight takes `blocks`, `total` or "
                "`identity`."
            )
