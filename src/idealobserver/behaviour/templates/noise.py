"""What varies in stimuli once strata are allowed for, and how its pixels are correlated."""

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np
from scipy import fft, sparse

from idealobserver.behaviour.double_pass import repeats
from idealobserver.core.arrays import Bools, Floats, Ints, blocks, sums_by, weighed
from idealobserver.core.seeds import generator

_CELLS_AT_ONCE = 2**24
_FEWEST_BUNDLES = 2000
# Up to this many pixels, correlated noise keeps its whole covariance. Beyond, it keeps its spectrum.
_MOST_JOINT = 400
# Noise below this share of the strongest is not made up for.
_FAINT = 0.4


def to_cosines(images: Floats, shape: tuple[int, ...]) -> Floats:
    """Flat images, along the last axis, in the orthonormal cosine basis."""
    found: Floats = fft.dctn(images.reshape(-1, *shape), axes=range(1, len(shape) + 1), norm="ortho")
    return found.reshape(images.shape)


def to_pixels(cosines: Floats, shape: tuple[int, ...]) -> Floats:
    """Undo `to_cosines`."""
    found: Floats = fft.idctn(cosines.reshape(-1, *shape), axes=range(1, len(shape) + 1), norm="ortho")
    return found.reshape(cosines.shape)


def blur_gains(shape: tuple[int, ...], sigmas: Floats) -> Floats:
    """The factor by which a Gaussian blur, of these pixels along each axis, multiplies each cosine."""
    axes = (
        np.exp(-0.5 * (np.pi * sigma * np.arange(n) / n) ** 2) for n, sigma in zip(shape, sigmas, strict=True)
    )
    gains: Floats = reduce(np.multiply.outer, axes).ravel()
    return np.where(gains > 1e-8, gains, 0)


class Noise:
    """Stimuli, less each stratum's mean and its slope in a covariate. They are never copied whole.

    Parameters
    ----------
    intervals : one or two arrays, shape (n_trials, n_pixels)
        The second is subtracted from the first.
    strata : array, shape (n_trials,)
        Numbered from 0, without gaps.

    Attributes
    ----------
    design : sparse array, shape (n_trials, n_terms)
        What is taken out, as orthonormal columns.
    """

    def __init__(
        self, intervals: list[Floats], shape: tuple[int, ...], strata: Ints, covariate: Floats | None = None
    ) -> None:
        self.intervals, self.shape, self.strata, self.covariate = intervals, shape, strata, covariate
        self.n_trials, self.n_pixels = intervals[0].shape
        terms, parts = [np.ones(self.n_trials)], []
        if covariate is not None:
            centred = covariate - (np.bincount(strata, covariate) / np.bincount(strata))[strata]
            terms.append(np.where(np.abs(centred) > 1e-6 * np.abs(covariate).max(), centred, 0))
        for term in terms:
            lengths = np.sqrt(np.bincount(strata, term**2))
            unit = term / np.maximum(lengths, 1e-300)[strata]
            parts.append(sparse.csc_array((unit, (np.arange(self.n_trials), strata)))[:, lengths > 0])
        self.design = sparse.csr_array(sparse.hstack(parts))
        self.df = max(self.n_trials - self.design.shape[1], 1)

    def residual(self, values: Floats) -> Floats:
        """Values of the trials, along the last axis, less what the design accounts for."""
        left: Floats = values - (self.design @ (self.design.T @ values.T)).T
        return left

    def times(self, template: Floats) -> Floats:
        """Each trial's noise times a template."""
        return self.residual(weighed(self.intervals, template))

    def summed(self, weights: Floats) -> Floats:
        """The weighted sum of the trials' noise."""
        left = self.residual(weights)
        return weighed([each.T for each in self.intervals], left)

    def sums(self, weights: Floats) -> Floats:
        """The same for many rows of weights, in single precision."""
        total = np.zeros((len(weights), self.n_pixels), dtype=np.float32)
        for rows, part in self._parts(_CELLS_AT_ONCE // self.n_pixels):
            total += weights[:, rows].astype(np.float32) @ part
        return total

    def bundles(self, weights: Floats) -> Iterator[Floats]:
        """Images whose squares, after any linear filter, add up to the weighted sum of the trials' squares.

        They are the trials themselves, or where those are very many, sums of a few with random signs.
        """
        size = self.n_trials // max(_FEWEST_BUNDLES, 2 * _CELLS_AT_ONCE // self.n_pixels) or 1
        signs = generator(0, "bundles").choice([-1, 1], self.n_trials)
        factors = (np.sqrt(weights) * signs).astype(np.float32)
        for rows, part in self._parts(size * max(2**17 // self.n_pixels, 1)):
            places = np.arange(len(part))
            yield sparse.csr_array((factors[rows], (places // size, places))) @ part

    def squares(self, weights: Floats) -> Floats:
        """Each pixel's weighted sum of squares."""
        total = np.zeros(self.n_pixels)
        for rows, part in self._parts(2**18 // self.n_pixels):
            total += weights[rows] @ np.square(part, dtype=float)
        return total

    @cached_property
    def variance(self) -> Floats:
        """Each pixel's variance, or zero where it varies by no more than rounding."""
        variance = self.squares(np.ones(self.n_trials)) / self.df
        precision = 8 * np.finfo(self.intervals[0].dtype).eps
        rounding = precision**2 * np.square(self._terms, dtype=float).sum(axis=0)
        return np.where(variance > rounding / self.df, variance, 0)

    @property
    def varies(self) -> Bools:
        """Which pixels hold any noise."""
        return self.variance > 0

    @cached_property
    def repeats(self) -> tuple[Ints, Ints]:
        """Each trial's stimulus, numbered from 0, and its sign. One that is shown again is no new sample.

        A few discrete features recur by chance, and then each trial is its own unit.
        """
        units, signs = repeats(self.intervals)
        if self.n_pixels < units.max() + 1 < self.n_trials / 20:
            return np.arange(self.n_trials), np.abs(signs)
        return units, signs

    @cached_property
    def passes(self) -> Ints:
        """How often each trial's stimulus was shown."""
        return np.bincount(self.repeats[0])[self.repeats[0]]

    def per_stimulus(self, weights: Floats) -> Floats:
        """The weight of each stimulus, from those of its trials."""
        return sums_by(self.repeats[0], weights * self.repeats[1])[0]

    def per_trial(self, weights: Floats) -> Floats:
        """Share out weights of the stimuli, along the last axis, among their trials."""
        shared: Floats = weights[..., self.repeats[0]] * (self.repeats[1] / self.passes)
        return shared

    @property
    def coverage(self) -> float:
        """The share of the pixels that the noise fills, in effect."""
        return float(self.variance.mean() ** 2 / (self.variance**2).mean())

    @cached_property
    def evened(self) -> tuple["Noise", Floats]:
        """Noise of about one strength everywhere, and the gain that gives it, as for a window.

        Where the noise fades, the gain does too, so that nothing is made of what was hardly shown.
        """
        blur = blur_gains(self.shape, np.array(self.shape) / 24)
        power, filled = (
            to_pixels(to_cosines(each, self.shape) * blur, self.shape)
            for each in (self.variance, self.varies * 1.0)
        )
        spread = np.sqrt(np.maximum(power, 0) / np.maximum(filled, 1e-3))
        low, high = np.quantile(spread[self.varies], [0.05, 0.95])
        if high < (1.25 + 3 / np.sqrt(self.df)) * low or (
            len(self.shape) == 1 and self.n_pixels <= _MOST_JOINT
        ):
            return self, self.varies * 1.0
        gains = self.varies * spread * high / np.maximum(spread, _FAINT * spread.max()) ** 2
        intervals = [each * gains.astype(each.dtype) for each in self.intervals]
        even = Noise(intervals, self.shape, self.strata, self.covariate)
        even.repeats = self.repeats
        return even, gains

    @cached_property
    def covariance(self) -> Floats | None:
        """In the cosine basis: a matrix, or for many pixels its diagonal. None where the noise is white."""
        joint, size = self.n_pixels <= _MOST_JOINT, self.n_pixels
        total, count = np.zeros((size, size) if joint else size), 0
        for bundle in self.bundles(np.ones(self.n_trials)):
            cosines = to_cosines(bundle.astype(float) if joint else bundle, self.shape)
            total += cosines.T @ cosines if joint else np.einsum("np,np->p", cosines, cosines)
            count += len(bundle)
        total /= self.df
        # White noise may have pixels that never vary, and a window shapes its spectrum.
        if joint:
            basis = to_cosines(np.eye(size)[self.varies], self.shape)
            relative = total / self.variance[self.varies].mean() - basis.T @ basis
        else:
            relative = (total - self._white_spectrum()) / self.variance.mean()
        n_terms = (n := self.varies.sum()) * (n + 1) / 2 if joint else size
        chi2 = (relative**2).sum() * min(count, self.df / self.passes.mean()) / 2
        return total if chi2 > 1.5 * n_terms + 8 * np.sqrt(n_terms) else None

    def in_checks(self) -> tuple["Noise", Ints]:
        """The noise with one pixel for each block that varies as one, and each pixel's block."""
        probes = generator(0, "checks").standard_normal((2, self.n_trials))
        images = np.array([self.summed(probe) for probe in probes])
        images = (images * self.varies).reshape(2, *self.shape)
        starts = []
        for axis in range(1, images.ndim):
            lines = np.moveaxis(images, axis, 0).reshape(images.shape[axis], -1)
            differ = np.abs(np.diff(lines, axis=0)).max(axis=1) >= 1e-4 * np.abs(lines[1:]).max(axis=1)
            starts.append(np.append(True, differ))
        shape = tuple(int(each.sum()) for each in starts)
        if shape == self.shape:
            return self, np.arange(self.n_pixels)
        kept = np.flatnonzero(reduce(np.logical_and.outer, starts))
        check_of = np.ravel_multi_index(np.ix_(*(np.cumsum(each) - 1 for each in starts)), shape)
        intervals = [each.take(kept, axis=1) for each in self.intervals]
        return Noise(intervals, shape, self.strata, self.covariate), np.ravel(check_of)

    def _white_spectrum(self) -> Floats:
        power = self.variance.reshape(self.shape)
        for side in self.shape:  # each turn puts one axis last
            power = np.moveaxis(power, 0, -1)
            if side <= 2048:
                power = power @ to_cosines(np.eye(side), (side,)) ** 2
            else:
                power = power.mean(axis=-1, keepdims=True).repeat(side, axis=-1)
        return power.ravel()

    def _whole(self, rows: slice) -> Floats:
        return reduce(np.subtract, (each[rows] for each in self.intervals))

    @cached_property
    def _terms(self) -> Floats:
        total = np.zeros((self.design.shape[1], self.n_pixels))
        for rows in blocks(self.n_trials, _CELLS_AT_ONCE // 4 // self.n_pixels):
            total += self.design[rows].T @ self._whole(rows)
        return total.astype(self.intervals[0].dtype)

    def _parts(self, size: int) -> Iterator[tuple[slice, Floats]]:
        design = self.design.astype(self._terms.dtype)
        for rows in blocks(self.n_trials, size):
            fitted = design[rows] @ self._terms
            yield rows, np.subtract(self._whole(rows), fitted, out=fitted).astype(np.float32, copy=False)
