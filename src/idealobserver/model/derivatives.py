"""A quantity on every trial with its first two derivatives, and the chain rule for it.

A *channel* is a linear predictor, such as the mean b + w·x. Families, lapses and variances each give their
derivatives in the channels that they read, and never need to know which parameters feed those.
"""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from idealobserver.core.arrays import Floats

Pair: TypeAlias = tuple[str, str]

# Keeps the logarithm and the squared slopes finite for a response that the model holds to be impossible.
_LEAST_PROBABILITY = 1e-30


class Derivatives(NamedTuple):
    """Arrays of shape (batch, n_trials).

    Attributes
    ----------
    value : array
    slopes : dict
        The first derivative in each channel.
    curvatures : dict
        The negated second derivative in each `pair` of channels. A pair that is left out has zero.
    """

    value: Floats
    slopes: dict[str, Floats]
    curvatures: dict[Pair, Floats]


def pair(first: str, second: str) -> Pair:
    """Two channels in the order in which curvatures are kept."""
    return (first, second) if first <= second else (second, first)


def logarithm(probability: Derivatives) -> Derivatives:
    """The logarithm of a probability."""
    value = np.maximum(probability.value, _LEAST_PROBABILITY)
    inverse = 1 / value
    slopes: dict[str, Floats] = {channel: slope * inverse for channel, slope in probability.slopes.items()}
    pairs = combinations_with_replacement(sorted(slopes), 2)
    curvatures: dict[Pair, Floats] = {(a, b): slopes[a] * slopes[b] for a, b in pairs}
    for channels, curvature in probability.curvatures.items():
        curvatures[channels] += curvature * inverse
    return Derivatives(np.log(value), slopes, curvatures)


def exponential(log: Derivatives) -> Derivatives:
    """The inverse of `logarithm`."""
    value = np.exp(log.value)
    curvatures = outer_products(-value, log.slopes)
    for channels, curvature in log.curvatures.items():
        curvatures[channels] += value * curvature
    return Derivatives(value, {channel: value * slope for channel, slope in log.slopes.items()}, curvatures)


def chained(outer: Derivatives, name: str, inner: Derivatives) -> Derivatives:
    """Carry derivatives in the quantity ``name`` on to the channels that it depends on, as ``inner`` says."""
    slopes = dict(outer.slopes)
    slope = slopes.pop(name)
    for channel, own in inner.slopes.items():
        _add(slopes, channel, slope * own)

    curvatures: dict[Pair, Floats] = {channels: slope * own for channels, own in inner.curvatures.items()}
    for channels, curvature in outer.curvatures.items():
        others = [channel for channel in channels if channel != name]
        if len(others) == 2:
            _add(curvatures, channels, curvature)
        elif len(others) == 1:
            for channel, own in inner.slopes.items():
                product = curvature * own
                if channel == others[0]:  # both of a pair's orders then fall on the diagonal
                    product = 2 * product
                _add(curvatures, pair(channel, others[0]), product)
        else:
            for both, own in outer_products(curvature, inner.slopes).items():
                _add(curvatures, both, own)
    return Derivatives(outer.value, slopes, curvatures)


def outer_products(factor: Floats, slopes: dict[str, Floats]) -> dict[Pair, Floats]:
    """The factor times the product of each pair of slopes."""
    scaled = {channel: factor * slope for channel, slope in slopes.items()}
    return {(a, b): scaled[a] * slopes[b] for a, b in combinations_with_replacement(sorted(slopes), 2)}


def _add(sums: dict[Any, Floats], key: object, values: Floats) -> None:
    sums[key] = sums[key] + values if key in sums else values
