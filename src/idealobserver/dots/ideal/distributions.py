"""Exact distributions of counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add

import numpy as np
from scipy.special import gammaln

from idealobserver.core.arrays import Floats, Ints

# Probabilities this far below the greatest are left out.
_NEGLIGIBLE = 1e-18
# Counts are followed to 13√mean + 40 from their mean. For a variance of at most twice the mean, that is
# over nine standard deviations, where a Gaussian is about as far below its peak as `_NEGLIGIBLE`.
_REACH_IN_ROOTS = 13
_LEAST_REACH = 40


@dataclass(frozen=True, eq=False)
class Counts:
    """The probabilities of ``start``, ``start`` + 1 and so on."""

    start: int
    chances: Floats

    @property
    def values(self) -> Ints:
        """The counts that the probabilities belong to."""
        return np.arange(self.start, self.start + len(self.chances))

    def __add__(self, other: "Counts | int") -> "Counts":
        """The distribution of the sum with an independent count."""
        if not isinstance(other, Counts):
            return Counts(self.start + other, self.chances)
        return trimmed(self.start + other.start, np.convolve(self.chances, other.chances))

    def repeated(self, times: int) -> "Counts":
        """The distribution of the sum of this many independent counts."""
        return reduce(add, [self] * times)

    def items(self) -> list[tuple[int, float]]:
        """Each count with its probability."""
        return list(zip(self.values.tolist(), self.chances.tolist(), strict=True))

    def at(self, values: Ints) -> Floats:
        """The probabilities of any counts."""
        padded = np.concatenate([[0], self.chances, [0]])
        chances: Floats = padded[np.clip(values - self.start + 1, 0, len(padded) - 1)]
        return chances


def certain(count: int) -> Counts:
    """A count that always has this value."""
    return Counts(count, np.ones(1))


def trimmed(start: int, weights: Floats) -> Counts:
    """Normalise, without the tails that cannot matter."""
    kept = np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
    chances = weights[kept[0] : kept[-1] + 1]
    return Counts(start + int(kept[0]), chances / chances.sum())


def mixture(parts: Iterable[tuple[Counts, float]]) -> Counts:
    """Distributions mixed by their weights."""
    parts = list(parts)
    start = min(part.start for part, _ in parts)
    stop = max(part.start + len(part.chances) for part, _ in parts)
    total = np.zeros(stop - start)
    for part, weight in parts:
        offset = part.start - start
        total[offset : offset + len(part.chances)] += weight * part.chances
    return trimmed(start, total)


def rounded(mean: float) -> Counts:
    """A number rounded up or down at random, so as to keep its mean."""
    whole, fraction = divmod(round(mean, 9), 1)  # so that 0.29 of 100 is 29, and not 28.999…
    return trimmed(int(whole), np.array([1 - fraction, fraction]))


@lru_cache(maxsize=4096)
def hypergeometric(total: float, marked: int, drawn: int) -> Counts:
    """The marked among those drawn without replacement. ``total`` may be too large for factorials."""
    mean = marked * drawn / max(total, 1)
    k = _window(mean, least=max(marked + drawn - total, 0), most=min(marked, drawn))
    return _from_ratios(k, (marked - k) * (drawn - k) / ((k + 1) * (total - marked - drawn + k + 1)))


@lru_cache(maxsize=4096)
def binomial(n: int, p: float) -> Counts:
    """The successes of independent tries."""
    if p <= 0:
        return certain(0)
    if p >= 1:
        return certain(n)
    k = _window(n * p, least=0, most=n)
    return _from_ratios(k, (n - k) / (k + 1) * p / (1 - p))


def log_falling(top: float | Ints, length: int) -> Floats:
    """The log of top (top − 1) … with ``length`` factors, which is −inf for a whole number below that."""
    if np.ndim(top) == 0 and top >= length:  # a sum keeps its digits where top is huge
        return np.asarray(np.log(top - np.arange(length)).sum())
    logs = gammaln(top + 1) - gammaln(np.maximum(top - length, 0) + 1)
    return np.where(np.asarray(top) < length, -np.inf, logs)


@lru_cache(maxsize=16)
def neighbour_pairs(n_cells: int, n_dots: int, loop: int) -> Counts:
    """How many dots have another in the next cell, when the cells form closed loops of this length.

    For independent cells, the joint generating function of dots and pairs is the trace of a power of a
    2 × 2 transfer matrix. A Fourier transform picks out the terms with this many dots.
    """
    if loop == 1 or n_dots == n_cells:
        return certain(n_dots)
    share = n_dots / n_cells
    pairs = _window(n_dots * share, least=0, most=n_dots).astype(int)
    # Numbers of dots that differ by n_angles are confused, so it is 12 standard deviations or more.
    n_angles = min(n_cells + 1, int(12 * np.sqrt(n_dots)) + _LEAST_REACH)
    # Powers of x count the dots, and powers of y the pairs. Both go round the unit circle.
    x = np.exp(2j * np.pi * np.arange(n_angles) / n_angles)[:, None]
    y = np.exp(2j * np.pi * np.arange(len(pairs)) / len(pairs))

    # The matrix's eigenvalues are half_trace ± root.
    half_trace = (1 - share + share * x * y) / 2
    determinant = (1 - share) * share * x * (y - 1)
    root = np.sqrt(half_trace**2 - determinant)
    one_loop = (half_trace + root) ** loop + (half_trace - root) ** loop
    generating = one_loop ** (n_cells // loop)

    with_n_dots = x[:, 0] ** -(n_dots % n_angles) @ generating
    weights = np.fft.fft(with_n_dots).real[pairs % len(pairs)]
    rounding_error = max(1e-14, 1e-16 * n_cells) * weights.max()  # it grows with the power that was taken
    return trimmed(int(pairs[0]), np.where(weights > rounding_error, weights, 0))


def _window(mean: float, *, least: float, most: float) -> Floats:
    """The counts that a variance of at most twice the mean leaves possible."""
    reach = _REACH_IN_ROOTS * np.sqrt(mean) + _LEAST_REACH
    first = max(np.ceil(least), np.floor(mean - reach))
    last = min(most, np.ceil(mean + reach))
    return np.arange(first, last + 1)


def _from_ratios(k: Floats, ratios: Floats) -> Counts:
    """The distribution over the counts k that has these ratios P(k + 1)/P(k)."""
    logs = np.append(0, np.cumsum(np.log(ratios[:-1])))
    return trimmed(int(k[0]), np.exp(logs - logs.max()))
