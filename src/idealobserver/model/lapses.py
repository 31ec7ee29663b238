"""Lapses: on a share λ of trials the response ignores the stimulus, so that P = (1 − λ)·f + λ·g.

f is the family's probability of the response, and g that of a guess. A psychometric curve's guess rate and
lapse rate are two such shares, whose guesses are always right and always wrong.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.model.derivatives import Derivatives, pair
from idealobserver.model.families import Family
from idealobserver.model.terms import Penalty, Term

# A rate; or fitted; or fitted, and kept where it earns its place.
LapseChoice: TypeAlias = Literal["auto", "fit"] | float

LAPSE = "lapse"
MOST_LAPSE = Family.most_lapse


class Lapse(Term):
    """A share of trials on which the observer guesses.

    Parameters
    ----------
    rate : "fit" or float
    guesses : array, shape (n_trials,), optional
        g, where it is not the family's own.
    cost : float
        The log-likelihood that a fitted rate costs, per unit.
    most : float, optional
        The highest rate that a fit may reach.
    """

    name = LAPSE
    standardised = False
    lower = 0.0
    upper = MOST_LAPSE

    def __init__(
        self,
        rate: Literal["fit"] | float = "fit",
        *,
        guesses: Floats | None = None,
        cost: float = 0.0,
        most: float | None = None,
    ) -> None:
        super().__init__()
        self.channel = self.name
        self.guesses = guesses
        self.cost = cost
        self.upper = most or self.upper
        if rate != "fit":
            self.held_at(rate)

    def penalty(self, values: Floats) -> Penalty | None:
        """A cost that grows in proportion to the rate."""
        if not (self.cost and self.fitted):
            return None
        return Penalty(self.cost * values, np.array(self.cost), np.array(0.0))


class Share(NamedTuple):
    """A rate on some trials, with its g. Derivatives are taken in it if it names a ``channel``."""

    rate: Floats
    guesses: float | Floats
    channel: str | None


def mixed(attentive: Derivatives, shares: Sequence[Share]) -> Derivatives:
    """The probability of each response, given its probability on trials without a lapse."""
    attention = 1 - sum(share.rate for share in shares)
    value = attention * attentive.value
    slopes = {name: attention * slope for name, slope in attentive.slopes.items()}
    curvatures = {names: attention * curvature for names, curvature in attentive.curvatures.items()}
    for rate, guesses, channel in shares:
        value += rate * guesses
        if channel is not None:
            slopes[channel] = guesses - attentive.value
            curvatures |= {pair(name, channel): slope for name, slope in attentive.slopes.items()}
    return Derivatives(value, slopes, curvatures)


def lapsing(probability: Floats, lapse: float | Floats) -> Floats:
    """The same mixture for one of two responses, without derivatives."""
    return lapse / 2 + (1 - lapse) * probability


def checked_rate(name: str, value: object, words: Sequence[str], most: float = MOST_LAPSE) -> Any:
    """An option that must be one of these words, or a rate up to ``most``."""
    if isinstance(value, Real) and 0 <= float(value) <= most:
        return float(value)
    if isinstance(value, str) and value in words:
        return value
    choices = "".join(f"`{word}`, " for word in words)
    raise InputError(f"{option(name)} is `{value}`. Give {choices}or a rate from 0 to {most}.")
