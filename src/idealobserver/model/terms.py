"""Terms: named blocks of parameters, with the columns by which they feed a channel."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.trials import Trials
from idealobserver.model.families import MEAN


class Penalty(NamedTuple):
    """What a term's parameters cost in log-likelihood, with two derivatives: (batch, n_parameters)."""

    cost: Floats
    slope: Floats
    curvature: Floats


class Branch(NamedTuple):
    """Some of a term's parameters, by their indices in it, and the design by which they feed one channel."""

    parameters: Ints
    design: Floats  # (n_parameters, n_trials)


class Term:
    """A block of parameters. A subclass sets the attributes in which it differs, and makes the columns.

    Parameters
    ----------
    columns : array, shape (n_trials,) or (n_trials, n_parameters), optional
        In the user's units. Without them, the term is one parameter that is the same on every trial.
    parameters : sequence of str, optional
        A name for each column. A single one takes the term's.
    name : str, optional
        In place of the class's.

    Attributes
    ----------
    name : str
        By which the model finds it: ``model.block(name)``, or ``model.index(name)`` for one parameter.
    label, sentence : str
        Its heading in a report, and what the methods paragraph says of it.
    channel : str
        What it feeds.
    standardised : bool
        Whether the fitter works on its columns centred and scaled, so that any units are safe. Estimates
        are in the user's units either way. The remaining attributes are in the fitter's.
    start, lower, upper : float or array
    fitted : bool or bool array
        Parameters that are not fitted stay at their start.
    optional : bool
        Whether it is kept only where it lowers BIC. Intervals and tests allow for it either way.
    under : str or None
        The one variance model that it goes with.
    details : dict
        Further columns for the table of fits.
    branches : dict of channel to Branch
        For a term that feeds several channels, in place of its columns.
    to_user, into_bias : array or None
        For such a term, the matrices from its parameters to its estimates, and to what they take from the
        bias.
    is_positive : bool
        Whether its parameters are positive, and so log-normal over participants.
    tabled : bool
        Whether tables give its parameters as they are, and not as what follows from them.
    """

    name = ""
    label = ""
    sentence = ""
    channel = MEAN
    standardised = True
    start: float | Floats = 0.0
    lower: float | Floats = -np.inf
    upper: float | Floats = np.inf
    fitted: bool | Bools = True
    optional = False
    under: str | None = None
    details: Mapping[str, Any] = {}
    branches: Mapping[str, Branch] = {}
    to_user: Floats | None = None
    into_bias: Floats | None = None
    is_positive = False
    tabled = True

    def __init__(
        self, columns: Floats | None = None, parameters: Sequence[str] | None = None, *, name: str = ""
    ) -> None:
        self.name = name or self.name
        if columns is not None and columns.ndim == 1:
            columns = columns[:, None]
        self.columns = columns
        if columns is not None:
            self.size: int = columns.shape[1]
        else:
            self.size = len(parameters) if parameters else 1
        if parameters is None:
            numbered = [f"{self.name}_{number + 1}" for number in range(self.size)]
            parameters = [self.name] if self.size == 1 else numbered
        self.parameters = tuple(parameters)

    @classmethod
    def for_trials(cls, trials: Trials, options: Mapping[str, Any]) -> Self | None:
        """The term for one group's trials under an analysis's options, or None where it does not apply."""
        raise NotImplementedError(f"{cls.__name__} is made from arrays.")

    def held_at(self, value: float) -> Self:
        """Fix the parameters, and give the term."""
        self.start = value
        self.fitted = False
        return self

    def penalty(self, values: Floats) -> Penalty | None:
        """The cost of these parameters, if the term has one."""
        return None


class Features(Term):
    """The weights w."""

    name = "features"


class Bias(Term):
    """The bias b. It also takes up the means of the standardised terms' columns."""

    name = "bias"
    standardised = False

    @classmethod
    def for_trials(cls, trials: Trials, options: Mapping[str, Any]) -> Self | None:
        """Unless the user holds it at zero."""
        return cls() if options["bias"] else None


class Columns(Term):
    """Columns that are near unit size already, or whose parameters are bounded or tied in their own units."""

    standardised = False
