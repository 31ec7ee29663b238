"""What varies in stimuli once strata are allowed for, and how its pixels are correlated."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from idealobserver.behaviour.design import are_repeated
from idealobserver.behaviour.double_pass import Repeats, repeats
from idealobserver.behaviour.templates.cosines import blur_gains, to_cosines, to_pixels
from idealobserver.core.arrays import Bools, Floats, Ints, Labels, blocks, sums_by, weighed
from idealobserver.core.labels import combined
from idealobserver.core.seeds import generator
from idealobserver.stats.design import TINY

Design: TypeAlias = "sparse.csr_array[np.float64, tuple[int, int]]"

# Trials are taken in blocks of about this many pixels: many for a matrix product, where only memory bounds
# them, and few for work on each pixel, to stay in the processor's cache.
_CELLS_AT_ONCE = 2**24
CELLS_IN_CACHE = 2**18
# Trials are bundled only while this many bundles are left, which give an SD to 1/√(2 × 2000), under 2%,
# and only while the bundles hold this many pixels.
_FEWEST_BUNDLES = 2000
_FEWEST_BUNDLED_CELLS = 2**25

# What is below these is rounding: a covariate's deviation, as a share of its largest value; a pixel's SD,
# in units of its last digit; and the difference between two rows of one check, as a share of their size.
_COVARIATE_ROUNDING = 1e-6
_PIXEL_ROUNDING = 8
_CHECK_ROUNDING = 1e-4
# Stimuli that are shown more often than this, on average, may be a few discrete features recurring by chance.
_MOST_PASSES = 20

# The noise's local strength is taken under a blur whose SD is the image's side over this.
_WINDOW_BLURS_PER_SIDE = 24
# Where less of that blur than this falls on pixels with noise, it is not scaled up any further.
_LEAST_FILLED = 1e-3
# Noise is even if its local SD's 95th percentile over its 5th is below this, plus 3/√df for chance.
_EVEN_RATIO = 1.25
# Noise below this share of the strongest is not made up for.
_FAINT = 0.4

# Up to this many pixels, correlated noise keeps its whole covariance. Beyond, it keeps its spectrum.
_MOST_JOINT = 400
# Noise is taken as correlated if χ² exceeds this multiple of its df, plus this multiple of their root.
_CORRELATED_PER_DF = 1.5
_CORRELATED_PER_ROOT_DF = 8
# Along a longer side the matrix of cosines is too large, and white noise is given a flat spectrum.
_LONGEST_SIDE = 2048


class Evened(NamedTuple):
    """Noise of about one strength everywhere, and the gain on each pixel that made it so."""

    noise: "Noise"
    gains: Floats


class Checks(NamedTuple):
    """Noise with one pixel for each block that varies as one, and the check of each original pixel."""

    noise: "Noise"
    check_of: Ints


class Noise:
    """Stimuli, less each stratum's mean and its slopes in covariates. They are never copied whole.

    Parameters
    ----------
    intervals : one or two arrays, shape (n_trials, n_pixels)
        The second is subtracted from the first.
    shape : tuple of int
        Of one stimulus.
    strata : array, shape (n_trials,)
        Numbered from 0, without gaps.
    covariate : array, shape (n_trials,) or (n_covariates, n_trials), optional
    held : sparse array, shape (n_trials, n_columns), optional
        What else is taken out. See `holding`.

    Attributes
    ----------
    design : sparse array, shape (n_trials, n_terms)
        What is taken out, as orthonormal columns.
    df : int
        The degrees of freedom that this leaves each pixel.
    """

    def __init__(
        self,
        intervals: list[Floats],
        shape: tuple[int, ...],
        strata: Ints,
        covariate: Floats | None = None,
        held: "Design | None" = None,
    ) -> None:
        self.intervals = intervals
        self.shape = shape
        self.strata = strata
        self.covariate = covariate
        self.n_trials, self.n_pixels = intervals[0].shape
        self.held = held
        self.design = _strata_design(strata, covariate)
        if held is not None:
            self.design = sparse.csr_array(sparse.hstack([self.design, held]))
        self.df = max(self.n_trials - self.design.shape[1], 1)

    def holding(self, columns: Floats, observers: Ints) -> "Noise":
        """The noise less its slopes in these columns too. Each observer has their own, and whole strata."""
        scaled = columns / (np.abs(columns).max(axis=0) + TINY)
        left = self.residual(scaled.T).T
        parts = []
        for observer in np.unique(observers):
            own = left[observers == observer]
            basis, sizes, _ = np.linalg.svd(own, full_matrices=False)
            parts.append(basis[:, sizes > _COVARIATE_ROUNDING * np.sqrt(len(own))])
        by_observer = sparse.csr_array(sparse.block_diag(parts))
        held = by_observer[np.argsort(np.argsort(observers, kind="stable"))]
        return Noise(self.intervals, self.shape, self.strata, self.covariate, held)

    def within(self, labels: Labels) -> "Noise":
        """The noise within each of these labels too. Held columns get one slope for all trials."""
        strata = combined(self.n_trials, self.strata, labels)
        finer = Noise(self.intervals, self.shape, strata, self.covariate)
        if self.held is not None and self.held.shape[1]:
            finer = finer.holding(self.held.toarray(), np.zeros_like(self.strata))
        finer.repeats = self.repeats
        return finer

    @cached_property
    def halved(self) -> tuple["Noise", Bools]:
        """The noise centred apart in two random halves of the stimuli, and the trials of the first."""
        stimuli = self.repeats.stimuli
        first_half = (generator(0, "halves").permutation(stimuli.max() + 1) % 2 == 0)[stimuli]
        return self.within(first_half), first_half

    @property
    def unheld(self) -> "Noise":
        """The noise with only its strata allowed for."""
        return self if self.held is None else Noise(self.intervals, self.shape, self.strata, self.covariate)

    def residual(self, values: Floats) -> Floats:
        """Values of the trials, along the last axis, less what the design accounts for."""
        fitted = self.design @ (self.design.T @ values.T)
        residuals: Floats = values - fitted.T
        return residuals

    def times(self, template: Floats) -> Floats:
        """Each trial's noise times a template, or times each row of several."""
        return self.residual(weighed(self.intervals, template.T).T)

    def summed(self, weights: Floats) -> Floats:
        """The weighted sum of the trials' noise, or one for each of a few rows of weights."""
        # Taking the design out of the weights is the same as taking it out of every pixel.
        return weighed([each.T for each in self.intervals], self.residual(weights).T).T

    def sums(self, weights: "Floats | sparse.csc_array[np.floating[Any]]") -> Floats:
        """As `summed`, for many rows of weights, in single precision."""
        total = np.zeros((weights.shape[0], self.n_pixels), dtype=np.float32)
        for rows, images in self._in_blocks(_CELLS_AT_ONCE // self.n_pixels):
            total += weights[:, rows].astype(np.float32) @ images
        return total

    def bundles(self, weights: Floats) -> Iterator[Floats]:
        """Images whose squares, after any linear filter, add up to the weighted sum of the trials' squares.

        They are the trials themselves, or where those are very many, sums of a few with random signs.
        """
        fewest_bundles = max(_FEWEST_BUNDLES, _FEWEST_BUNDLED_CELLS // self.n_pixels)
        trials_per_bundle = max(self.n_trials // fewest_bundles, 1)
        bundles_at_once = max(CELLS_IN_CACHE // 2 // self.n_pixels, 1)
        signs = generator(0, "bundles").choice([-1, 1], self.n_trials)
        factors = (np.sqrt(weights) * signs).astype(np.float32)
        for rows, images in self._in_blocks(trials_per_bundle * bundles_at_once):
            trials = np.arange(len(images))
            bundling = sparse.csr_array((factors[rows], (trials // trials_per_bundle, trials)))
            yield bundling @ images

    def squares(self, weights: Floats) -> Floats:
        """Each pixel's weighted sum of squares."""
        total = np.zeros(self.n_pixels)
        for rows, images in self._in_blocks(CELLS_IN_CACHE // self.n_pixels):
            total += weights[rows] @ np.square(images, dtype=float)
        return total

    @cached_property
    def variance(self) -> Floats:
        """Each pixel's variance, or zero where it varies by no more than rounding."""
        variance = self.squares(np.ones(self.n_trials)) / self.df
        # Rounding grows with what was subtracted.
        subtracted = np.square(self._coefficients, dtype=float).sum(axis=0)
        precision = _PIXEL_ROUNDING * np.finfo(self.intervals[0].dtype).eps
        return np.where(variance > precision**2 * subtracted / self.df, variance, 0)

    @property
    def varies(self) -> Bools:
        """Which pixels hold any noise."""
        return self.variance > 0

    @property
    def coverage(self) -> float:
        """The share of the pixels that the noise fills, in effect."""
        return float(self.variance.mean() ** 2 / (self.variance**2).mean())

    @cached_property
    def repeats(self) -> Repeats:
        """Each trial's stimulus and its sign. A stimulus that is shown again is no new sample.

        A few discrete features recur by chance, and then each trial counts as a stimulus of its own.
        """
        found = repeats(self.intervals)
        n_stimuli = found.stimuli.max() + 1
        recur_often = self.n_pixels < n_stimuli < self.n_trials / _MOST_PASSES
        if recur_often and not are_repeated(found.stimuli, self.intervals):
            return Repeats(np.arange(self.n_trials), np.ones_like(found.signs))
        return found

    @cached_property
    def passes(self) -> Ints:
        """How often each trial's stimulus was shown."""
        return np.bincount(self.repeats.stimuli)[self.repeats.stimuli]

    @property
    def n_independent(self) -> float:
        """The degrees of freedom, with the passes of one stimulus counted once."""
        return float(self.df / self.passes.mean())

    def per_stimulus(self, weights: Floats) -> Floats:
        """The weight of each stimulus, from those of its trials."""
        return sums_by(self.repeats.stimuli, weights * self.repeats.signs)[0]

    def per_trial(self, weights: Floats) -> Floats:
        """Share out weights of the stimuli, along the last axis, among their trials."""
        shared: Floats = weights[..., self.repeats.stimuli] * (self.repeats.signs / self.passes)
        return shared

    @cached_property
    def evened(self) -> Evened:
        """The noise with any window taken out.

        Where the noise fades, the gain does too, so that nothing is made of what was hardly shown.
        """
        unchanged = Evened(self, self.varies.astype(float))
        if len(self.shape) == 1 and self.n_pixels <= _MOST_JOINT:
            return unchanged  # its whole covariance allows for unequal variances
        local_sd = self._local_sd()
        low, high = np.quantile(local_sd[self.varies], [0.05, 0.95])
        if high < (_EVEN_RATIO + 3 / np.sqrt(self.df)) * low:
            return unchanged
        gains = self.varies * local_sd * high / np.maximum(local_sd, _FAINT * local_sd.max()) ** 2
        intervals = [each * gains.astype(each.dtype) for each in self.intervals]
        even = Noise(intervals, self.shape, self.strata, self.covariate, self.held)
        even.repeats = self.repeats
        return Evened(even, gains)

    def _local_sd(self) -> Floats:
        """The SD of the noise around each pixel, among the pixels that have any."""
        blur = blur_gains(self.shape, np.array(self.shape) / _WINDOW_BLURS_PER_SIDE)

        def blurred(image: Floats) -> Floats:
            return to_pixels(to_cosines(image, self.shape) * blur, self.shape)

        power = np.maximum(blurred(self.variance), 0)
        filled = np.maximum(blurred(self.varies.astype(float)), _LEAST_FILLED)
        local_sd: Floats = np.sqrt(power / filled)
        return local_sd

    @cached_property
    def covariance(self) -> Floats | None:
        """In the cosine basis: a matrix, or for many pixels its diagonal. None where the noise is white."""
        # It is tested against white noise, which may have pixels that never vary, or a window.
        if self.n_pixels <= _MOST_JOINT:
            covariance, n_bundles = self._whole_covariance()
            basis = to_cosines(np.eye(self.n_pixels)[self.varies], self.shape)
            departure = covariance / self.variance[self.varies].mean() - basis.T @ basis
            test_df = len(basis) * (len(basis) + 1) / 2
        else:
            covariance, n_bundles = self._spectrum()
            departure = (covariance - self._white_spectrum()) / self.variance.mean()
            test_df = self.n_pixels
        chi2 = (departure**2).sum() * min(n_bundles, self.n_independent) / 2
        if chi2 > _CORRELATED_PER_DF * test_df + _CORRELATED_PER_ROOT_DF * np.sqrt(test_df):
            return covariance
        return None

    def _whole_covariance(self) -> tuple[Floats, int]:
        """The covariance of the cosines, and the number of bundles that it rests on."""
        total = np.zeros((self.n_pixels, self.n_pixels))
        n_bundles = 0
        for images in self.bundles(np.ones(self.n_trials)):
            cosines = to_cosines(images.astype(float), self.shape)
            total += cosines.T @ cosines
            n_bundles += len(images)
        return total / self.df, n_bundles

    def _spectrum(self) -> tuple[Floats, int]:
        """The variance of each cosine, and the number of bundles that it rests on."""
        total = np.zeros(self.n_pixels)
        n_bundles = 0
        for images in self.bundles(np.ones(self.n_trials)):
            cosines = to_cosines(images, self.shape)
            total += np.einsum("np,np->p", cosines, cosines)
            n_bundles += len(images)
        return total / self.df, n_bundles

    def _white_spectrum(self) -> Floats:
        """The variance that each cosine would have if these pixels were independent."""
        power = self.variance.reshape(self.shape)
        for side in self.shape:
            power = np.moveaxis(power, 0, -1)  # after the last turn, the axes are back in order
            if side <= _LONGEST_SIDE:
                power = power @ to_cosines(np.eye(side), (side,)) ** 2
            else:
                power = power.mean(axis=-1, keepdims=True).repeat(side, axis=-1)
        return power.ravel()

    def in_checks(self) -> Checks:
        """Find the blocks of pixels that vary as one, and keep one pixel of each."""
        # Pixels that agree in two random sums of the trials agree on every trial.
        probes = generator(0, "checks").standard_normal((2, self.n_trials))
        images = np.array([self.summed(probe) for probe in probes])
        images = (images * self.varies).reshape(len(probes), *self.shape)
        starts = []  # for each axis, where a new check begins
        for axis, side in enumerate(self.shape, start=1):
            lines = np.moveaxis(images, axis, 0).reshape(side, -1)
            change = np.abs(np.diff(lines, axis=0)).max(axis=1)
            differs = change >= _CHECK_ROUNDING * np.abs(lines[1:]).max(axis=1)
            starts.append(np.append(True, differs))
        shape = tuple(int(each.sum()) for each in starts)
        if shape == self.shape:
            return Checks(self, np.arange(self.n_pixels))
        corners = np.flatnonzero(reduce(np.logical_and.outer, starts))
        check_along_axes = [np.cumsum(each) - 1 for each in starts]
        check_of = np.ravel_multi_index(np.ix_(*check_along_axes), shape)
        intervals = [each.take(corners, axis=1) for each in self.intervals]
        return Checks(Noise(intervals, shape, self.strata, self.covariate, self.held), np.ravel(check_of))

    def _stimuli(self, rows: slice) -> Floats:
        """These trials' first interval, less the second if there is one."""
        return reduce(np.subtract, (each[rows] for each in self.intervals))

    @cached_property
    def _coefficients(self) -> Floats:
        """Each pixel's regression on the design: shape (n_terms, n_pixels)."""
        total = np.zeros((self.design.shape[1], self.n_pixels))
        for rows in blocks(self.n_trials, _CELLS_AT_ONCE // 4 // self.n_pixels):  # in double precision
            total += self.design[rows].T @ self._stimuli(rows)
        return total.astype(self.intervals[0].dtype)

    def _in_blocks(self, n_rows: int) -> Iterator[tuple[slice, Floats]]:
        """The rows of one block of trials after another, with their noise in single precision."""
        design = self.design.astype(self._coefficients.dtype)
        for rows in blocks(self.n_trials, n_rows):
            fitted = design[rows] @ self._coefficients
            images = np.subtract(self._stimuli(rows), fitted, out=fitted)
            yield rows, images.astype(np.float32, copy=False)


def _strata_design(strata: Ints, covariate: Floats | None) -> Design:
    """Orthonormal columns: each stratum's mean, then its slope in each covariate that varies in it."""
    terms = [np.ones(len(strata))]
    covariates = [] if covariate is None else list(np.atleast_2d(covariate))
    for values in covariates:
        left = values
        for term in terms:  # Gram and Schmidt's method, within each stratum
            slopes = np.bincount(strata, left * term) / (np.bincount(strata, term**2) + TINY)
            left = left - term * slopes[strata]
        terms.append(np.where(np.abs(left) > _COVARIATE_ROUNDING * np.abs(values).max(), left, 0))
    columns = []
    for term in terms:
        lengths = np.sqrt(np.bincount(strata, term**2))
        unit = term / np.maximum(lengths, TINY)[strata]
        by_stratum = sparse.csc_array((unit, (np.arange(len(strata)), strata)))
        columns.append(by_stratum[:, lengths > 0])
    return sparse.csr_array(sparse.hstack(columns))
