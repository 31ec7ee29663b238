"""Whether stimuli hold a signal: one that follows a column, or one that shows in their variance."""

import numpy as np

from idealobserver.behaviour.levels import denoised
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.seeds import generator
from idealobserver.stats.design import TINY
from idealobserver.stats.intervals import Z95

# Chance passes this z once in 30,000 tries, and a table offers a few dozen.
_PLAIN_Z = 4
# Among fewer pixels, a signal cannot be told from noise in which some go together.
_FEWEST_PIXELS = 8
# Half of them must outnumber the directions that are compared several times over.
_FEWEST_STIMULI = 100
# The directions of most variance are sought from this many random images, besides the classification image,
# by this many products with the noise's covariance.
_N_PROBES = 2
_N_PRODUCTS = 2
# A direction stands alone if its excess variance is this many times the next one's.
_ALONE = 4
# In any noise, a direction holds a signal if it is flatter than a uniform distribution, has this many times
# the variance of the next, and is more than a few binary features.
_TWO_HUMPS = -1.25
_LEADS = 1.5
_FEWEST_HUMPED = 4


def follows(noise: Noise, contrasts: Floats, sides: Ints | None = None) -> Bools:
    """Whether a signal in the stimuli follows each row of contrasts, and goes against it on neither side.

    Half of the stimuli give its direction and the other half test it, so the noise may have any covariance.
    The two sides are the lower and the upper half of the codes in ``sides``.
    """
    noise, first_half = noise.halved
    contrasts = noise.residual(contrasts)
    contrasts[np.abs(contrasts) < np.sqrt(np.finfo(float).eps)] = 0  # the strata's rounding
    sums = np.zeros((2, *contrasts.shape))  # (as it is or denoised, contrast, trial)
    for half in (first_half, ~first_half):
        images = _mean_images(noise, contrasts * half)
        directions = np.vstack([images, [denoised(image, noise.shape) for image in images]])
        sums += _along(noise, directions).reshape(sums.shape) * ~half

    def z(terms: Floats, rows: Bools) -> Floats:
        """The z of the terms' sum over these rows. A stimulus that is shown again counts once."""
        totals = np.apply_along_axis(lambda each: np.bincount(noise.repeats.stimuli, each), -1, terms * rows)
        found: Floats = totals.sum(axis=-1) / (np.linalg.norm(totals, axis=-1) + TINY)
        return found

    # The two halves test nearly the same thing, so their mean is taken and not their sum.
    terms = sums * contrasts
    plain = (z(terms, first_half) + z(terms, ~first_half)) / 2 > _PLAIN_Z
    if sides is not None:
        middle = (sides.max() + 1) // 2
        plain &= np.minimum(z(terms, sides < middle), z(terms, sides >= middle)) > -1

    found: Bools = plain.any(axis=0) & ~_read_off_noise(noise, contrasts, images, sums[0])
    return found


def _read_off_noise(noise: Noise, contrasts: Floats, images: Floats, along: Floats) -> Bools:
    """Which contrasts were computed from the noise, as the sign of its sum would be, and so mark no signal.

    Such a state adds no variance to that of independent pixels. It takes some away from the trials that
    share it. ``images`` are the contrasts' directions, and ``along`` is each trial's noise along those.
    """
    variance = (along**2).sum(axis=1) / noise.df
    explained = (along * contrasts).sum(axis=1) ** 2 / ((contrasts**2).sum(axis=1) + TINY) / noise.df
    unit = images / (np.linalg.norm(images, axis=1, keepdims=True) + TINY)
    in_single_pixels = explained * (unit**4).sum(axis=1)
    error = np.sqrt(2 / noise.n_independent)  # the standard error of a variance of 1
    adds_none = np.abs(variance - 1) < _PLAIN_Z * error
    explains_much = explained - in_single_pixels > 2 * _PLAIN_Z * error
    found: Bools = adds_none & explains_much
    return found


def _inverse_sds(noise: Noise) -> Floats:
    return np.divide(1, np.sqrt(noise.variance), out=np.zeros(noise.n_pixels), where=noise.varies)


def _mean_images(noise: Noise, weights: Floats) -> Floats:
    """For each row of weights, the weighted sum of the noise, with each pixel in units of its SD."""
    return noise.summed(weights) * _inverse_sds(noise)


def _along(noise: Noise, directions: Floats) -> Floats:
    """The noise along each direction, scaled so that independent pixels would give a variance of 1."""
    directions = directions * noise.varies
    lengths = np.linalg.norm(directions, axis=1, keepdims=True) + TINY
    return noise.times(directions / lengths * _inverse_sds(noise))


def holds_signal(noise: Noise, responses: Ints) -> bool:
    """Whether one direction alone varies more than independent pixels would, and the responses follow it."""
    if noise.n_pixels < _FEWEST_HUMPED or noise.n_independent < _FEWEST_STIMULI:
        return False
    noise, searched = noise.halved
    first_passes = np.unique(noise.repeats.stimuli, return_index=True)[1]
    held_out = first_passes[~searched[first_passes]]
    said = noise.residual(1.0 * responses)
    weights = np.vstack([said, generator(0, "signal").standard_normal((_N_PROBES, noise.n_trials))])
    images = _mean_images(noise, weights * searched)
    span = [np.vstack([denoised(images[0], noise.shape), images])]
    for _ in range(_N_PRODUCTS):
        span.append(_mean_images(noise, _along(noise, span[-1]) * searched))
    basis = np.linalg.qr((np.vstack(span) * noise.varies).T)[0].T

    n_stimuli = len(held_out)
    along = _along(noise, basis)[:, held_out]
    variances, axes = np.linalg.eigh(along @ along.T / n_stimuli * noise.n_trials / noise.df)
    *_, second, first = variances
    signal = axes[:, -1] @ along
    signal /= signal.std() + TINY
    if abs(signal @ said[held_out]) <= _PLAIN_Z * np.linalg.norm(said[held_out]):
        return False  # it would leave no mark on the maps
    kurtosis = np.mean(signal**4) - 3
    n_filled = 1 / ((axes[:, -1] @ basis) ** 4).sum()
    if kurtosis < _TWO_HUMPS and first > _LEADS * second and n_filled >= _FEWEST_HUMPED:
        return True

    # The largest of so many variances is near this by chance (Marchenko and Pastur, 1967).
    chance = (1 + np.sqrt(len(basis) / n_stimuli)) ** 2
    stands_alone = first - chance > max(_PLAIN_Z * np.sqrt(2 / n_stimuli), _ALONE * (second - chance))
    if not stands_alone or noise.n_pixels < _FEWEST_PIXELS:
        return False
    # Gaussian noise too may have a common factor, such as a flickering mean luminance. Two states flatten the
    # distribution by a known amount. Where that is too slight to tell, the factor must fill many pixels.
    error = np.sqrt(24 / n_stimuli)  # the standard error of a normal sample's kurtosis
    of_two_states = -2 * (1 - 1 / first) ** 2
    could_be_two_states = kurtosis < of_two_states + Z95 * error and n_filled >= _FEWEST_PIXELS
    return bool(abs(kurtosis) > _PLAIN_Z * error or could_be_two_states)
