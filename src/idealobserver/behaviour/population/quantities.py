"""What an analysis hands to the population model: the quantities to report, and where each comes from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.model.population.cells import Cells, Rate
from idealobserver.model.population.fitting import Parameter
from idealobserver.model.population.inference import Population

# Of a cell's parameters, which it takes as arrays, by name.
Function: TypeAlias = Callable[[Mapping[str, Floats]], Floats]

# The prior on the logarithm of a slope or a σ, in standardised units: 95% lies within a factor of 20.
LOG_SD = 1.5
# That on the logit of a rate over its limit. For lapses of up to 0.2, 95% lies between 0.004 and 0.1.
_RATE_PRIOR = (-2.0, 1.0)
# People usually differ by about a quarter in a slope or a σ, and by a factor of two in a rate.
LOG_SPREAD = 0.25
_RATE_SPREAD = 0.7


class Scale(NamedTuple):
    """The scale on which participants are normally distributed, and the ways to and from the user's."""

    name: str
    back: Callable[[Any], Any]
    forth: Callable[[Any], Any] = np.asarray

    @property
    def has_ratios(self) -> bool:
        """Whether a difference on it is the logarithm of a ratio."""
        return self.name in ("log", "logit")


def _noise_ratio(share: Floats) -> Floats:
    share = np.clip(share, 0, 1)
    with np.errstate(divide="ignore"):
        return np.sqrt(share / (1 - share))


LINEAR = Scale("linear", np.asarray)
LOG = Scale("log", lambda values: np.exp(np.minimum(values, 700)), np.log)  # exp(700) is still finite
# Internal noise as its share of the decision's variance, which is 1 for someone who guesses.
INTERNAL_SHARE = Scale("share of variance", _noise_ratio, lambda ratio: 1 - 1 / (1 + ratio**2))


def bounded(lowest: float, highest: float = np.inf) -> Scale:
    """A linear scale whose limits are cut to the values that the quantity can take."""
    return Scale(LINEAR.name, lambda values: np.clip(values, lowest, highest))


@dataclass(frozen=True)
class Quantity:
    """A number that each participant has in each condition.

    Attributes
    ----------
    name, feature : str
        As in ``weight`` of ``band_1``. Tests are corrected over the features of one name.
    scale : Scale
    has_null : bool
        Whether zero on that scale is a hypothesis worth testing.
    tested_range : pair of float
        On that scale. A mean outside it is extrapolated.
    compared : bool
        Whether conditions are compared in it. They are not in what describes the stimuli.
    alike : tuple of str
        The factors between whose levels it cannot differ.
    parameter : str, optional
        Its name in the tables, where that is not the two joined. ``{}`` stands for the feature.
    """

    name: str
    feature: str = ""
    _: KW_ONLY
    scale: Scale = LINEAR
    has_null: bool = False
    tested_range: tuple[float, float] = (-np.inf, np.inf)
    compared: bool = True
    alike: tuple[str, ...] = ()
    parameter: str = ""

    @property
    def label(self) -> str:
        """Its name in the column ``parameter``."""
        named = self.parameter.replace("{}", self.feature, 1)
        joined = "_".join(filter(None, [self.name, self.feature]))
        return named or joined

    def of(self, feature: str) -> "Quantity":
        """The same quantity, for one feature."""
        return replace(self, feature=feature)


class Own(NamedTuple):
    """A column of the cells' own estimates: on each row of ``table`` a feature, and three ``numbers``."""

    quantity: Quantity
    table: pd.DataFrame
    features: Labels
    numbers: Floats  # rows estimate, low and high, on the quantity's scale

    @staticmethod
    def of(
        quantity: Quantity, table: pd.DataFrame, column: str, *, features: Any = "", exact: bool = False
    ) -> "Own":
        """A column with its limits, from ``<column>_low`` or ``low``, unless it is taken as ``exact``."""
        prefix = f"{column}_" if f"{column}_low" in table else ""
        columns = [column] * 3 if exact else [column, f"{prefix}low", f"{prefix}high"]
        with np.errstate(divide="ignore"):
            numbers = quantity.scale.forth(table[columns].to_numpy(float).T)
        return Own(quantity, table, np.broadcast_to(np.asarray(features, dtype=object), len(table)), numbers)


class Reading(NamedTuple):
    """A quantity that is a weighted sum of a cell's parameters, plus an offset.

    ``measured`` marks the cells that have trials for it, where not all do.
    """

    quantity: Quantity
    weights: Mapping[str, float]
    offset: float = 0.0
    measured: Bools | None = None


class Derived(NamedTuple):
    """A quantity that is another function of a cell's parameters."""

    quantity: Quantity
    function: Function
    measured: Bools


class CellModel(NamedTuple):
    """An analysis's model of all the trials. A ``start`` has shape (n_cells, n_parameters).

    ``curves`` gives a fitted population's levels, curves, and lower and upper limits, in the shape
    (4, n_conditions, n_levels).
    """

    cells: Cells
    parameters: list[Parameter]
    readings: list[Reading]
    derived: Sequence[Derived] = ()
    start: Floats | None = None
    curves: Callable[[Population], Floats] | None = None


def feature_names(table: pd.DataFrame, column: str = "feature") -> list[str]:
    """A column's names, each with its ``class`` where it has a weight for each."""
    classes = table["class"] if "class" in table else [None] * len(table)
    return [
        name if pd.isna(label) else f"{name} for {label}"
        for name, label in zip(table[column], classes, strict=True)
    ]


def rate_parameter(rate: Rate, *, common: bool) -> Parameter:
    """The parameter that stands for a lapse or guess rate."""
    return Parameter(rate.channel, *_RATE_PRIOR, common=common, spread=_RATE_SPREAD)


def rate_reading(rate: Rate, name: str, *, from_top: bool = False) -> Reading:
    """The reading of a rate or, with ``from_top``, of 1 minus the rate."""
    if from_top:
        scale = Scale("logit", lambda values: 1 - rate.limit * expit(-values))
        return Reading(Quantity(name, scale=scale), {rate.channel: -1.0})
    scale = Scale("logit", lambda values: rate.limit * expit(values))
    return Reading(Quantity(name, scale=scale), {rate.channel: 1.0})
