"""Signals in pixel noise, pictures seen through Bubbles, and an observer with a template."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from idealobserver.behaviour.observer import LinearObserver
from idealobserver.behaviour.responses import drawing
from idealobserver.behaviour.responses.choosing import TypeName
from idealobserver.behaviour.templates.bubbles import bubble_masks
from idealobserver.behaviour.templates.cosines import blur_gains, to_cosines, to_pixels
from idealobserver.core.arrays import Bools, Floats, Labels, as_floats
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.labels import combined, decode
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.io.media.arrays import check_cells
from idealobserver.model.lapses import lapsing

# Without some white noise, the ideal would weigh the frequencies that a blur removes without limit.
_WHITE_SHARE = 0.01
_MOST_BUBBLES = 1000
# Stands in for no internal noise, by which the decision variable cannot be divided.
_LEAST_NOISE = 1e-12
_GUMBEL_SD = np.pi / np.sqrt(6)


class PixelNoise:
    """An ensemble of a signal in Gaussian noise.

    With one interval the state is 1 where the signal is present. With two it is 1 where the signal is in the
    second, which is ``features``.

    Parameters
    ----------
    signal : array of one to three dimensions
    noise : float
        Each pixel's standard deviation, on average.
    blur : float
        The pixels of Gaussian blur that correlate the noise. A hundredth of its variance stays white.
    n_intervals : {1, 2}
    n_passes : int
        How often each stimulus is shown.

    Attributes
    ----------
    ideal : LinearObserver
    d_prime : float
        The ideal's, in one interval.

    See Also
    --------
    TemplateObserver : An observer for these stimuli.
    template : Recovers the observer's template.

    Examples
    --------
    >>> round(PixelNoise(np.ones((3, 3)), noise=2).d_prime, 6)
    1.5
    """

    def __init__(
        self,
        signal: ArrayLike,
        *,
        noise: float = 1.0,
        blur: float = 0.0,
        n_intervals: int = 1,
        n_passes: int = 1,
    ) -> None:
        self.signal = _picture(signal, "signal")
        check_choice("n_intervals", n_intervals, (1, 2))
        check_count("n_passes", n_passes, least=1)
        if not (0 < noise < np.inf and 0 <= blur < np.inf):
            raise InputError("`noise` must be positive, and `blur` must not be negative.")
        self.noise = noise
        self.blur = blur
        self.n_intervals = n_intervals
        self.n_passes = n_passes

        shape = self.signal.shape
        blurred = blur_gains(shape, np.full(len(shape), blur)) ** 2
        # The variance of each cosine.
        self._power = noise**2 * ((1 - _WHITE_SHARE) * blurred / blurred.mean() + _WHITE_SHARE)
        # The ideal template is the signal times the inverse of the noise's covariance.
        weights = to_pixels(to_cosines(self.signal.ravel(), shape) / self._power, shape)
        self.d_prime = float(np.sqrt(weights @ self.signal.ravel()))
        # In one interval the product has the means 0 and d′², and the criterion lies midway.
        bias = -(self.d_prime**2) / 2 if n_intervals == 1 else 0.0
        self.ideal = LinearObserver(weights, bias=bias, noise=0, labels=(0, 1))

    def sampling_efficiency(self, template: ArrayLike) -> float:
        """The efficiency of an observer with this template and no internal noise."""
        weights = _picture(template, "template").ravel()
        if weights.size != self.signal.size:
            raise InputError(
                f"The template has {weights.size:,} pixels, and the signal has {self.signal.size:,}."
            )
        variance = to_cosines(weights, self.signal.shape) ** 2 @ self._power
        return float((weights @ self.signal.ravel() / self.d_prime) ** 2 / variance)

    def sample(self, n_trials: int, *, seed: int = 0) -> Trials:
        """Draw stimuli with their true states."""
        check_count("n_trials", n_trials, least=1)
        check_cells((n_trials, self.n_intervals, *self.signal.shape), "The stimuli")
        rng = generator(seed, "pixel noise")
        n_stimuli = math.ceil(n_trials / self.n_passes)
        state = rng.integers(2, size=n_stimuli)
        # A slice spares a copy of the stimuli.
        shown = np.arange(n_trials) % n_stimuli if self.n_passes > 1 else slice(None)
        features = self._images(state == 1, rng)[shown]
        versus = self._images(state == 0, rng)[shown] if self.n_intervals == 2 else None
        return Trials(features, versus=versus, state=state[shown], ideal=self.ideal)

    def _images(self, holds_signal: Bools, rng: np.random.Generator) -> Floats:
        """One interval of each stimulus, in single precision."""
        images: Floats = rng.standard_normal((len(holds_signal), self.signal.size), dtype=np.float32)
        images *= np.sqrt(self._power).astype(np.float32)
        if self.blur:  # white noise is the same in either basis
            images = to_pixels(images, self.signal.shape)
        np.add(images, self.signal.ravel(), out=images, where=holds_signal[:, None], casting="same_kind")
        return images.reshape(-1, *self.signal.shape)


class BubbleTrials(Trials):
    """Trials whose features are what was shown, with the ``masks`` that it was shown through.

    ``picture`` is the first of the two, whole, for figures.
    """

    per_trial = (*Trials.per_trial, "masks")
    masks: Floats
    picture: Floats | None = None


class Bubbles:
    """An ensemble of two pictures, seen through Gaussian holes at random positions. The state is the picture.

    Parameters
    ----------
    pictures : array, shape (2, ...)
        As contrasts about the background, which is 0.
    n_bubbles : int or sequence of int
        With several, each trial takes one at random, as its ``level``.
    sigma : float
        A bubble's standard deviation, in pixels.
    noise : float
        The standard deviation of white noise that is added.

    See Also
    --------
    bubble_masks : The masks, from the centres of their bubbles.
    template : With ``method="bubbles"``, finds the regions that led to correct responses.

    Examples
    --------
    >>> pictures = [np.ones((16, 16)), -np.ones((16, 16))]
    >>> trials = Bubbles(pictures, n_bubbles=[3, 6], sigma=2).sample(50)
    >>> trials.feature_shape, trials.masks.shape, np.unique(trials.level).tolist()
    ((16, 16), (50, 256), [3, 6])
    """

    def __init__(
        self, pictures: ArrayLike, *, n_bubbles: ArrayLike, sigma: float, noise: float = 0.0
    ) -> None:
        given = as_floats(pictures, "pictures")
        if given.shape[:1] != (2,) or not 0 <= noise < np.inf:
            raise InputError("Bubbles needs two pictures of one shape, and a `noise` that is not negative.")
        self.pictures = np.array([_picture(each, "pictures") for each in given], dtype=np.float32)
        self.n_bubbles = np.ravel(n_bubbles)
        self.sigma = sigma
        self.noise = noise
        if not self.n_bubbles.size:
            raise InputError("`n_bubbles` is empty. Give a number of bubbles, or several.")
        for count in self.n_bubbles.tolist():
            check_count("n_bubbles", count, least=1, most=_MOST_BUBBLES)

    def sample(self, n_trials: int, *, seed: int = 0) -> BubbleTrials:
        """Draw stimuli with their true states."""
        check_count("n_trials", n_trials, least=1)
        rng = generator(seed, "bubbles")
        shape = self.pictures.shape[1:]
        check_cells((n_trials, *shape), "The stimuli")
        state = rng.integers(2, size=n_trials)
        counts = rng.choice(self.n_bubbles, n_trials)
        # Centres give x first, and a picture's edge lies half a pixel before its first pixel's centre.
        centres = rng.random((n_trials, counts.max(), len(shape))) * shape[::-1] - 0.5
        centres[np.arange(counts.max()) >= counts[:, None]] = np.nan
        masks = bubble_masks(centres, shape, self.sigma)
        shown = masks * self.pictures[state]
        if self.noise:
            shown += self.noise * rng.standard_normal(shown.shape, dtype=np.float32)
        trials = BubbleTrials(shown, state=state, level=counts)
        trials.masks = masks.reshape(n_trials, -1)
        trials.picture = self.pictures[0]
        return trials


@dataclass(frozen=True, eq=False)
class TemplateObserver:
    """An observer who multiplies the stimulus by a template, adds noise, and compares with a criterion.

    It takes its measure from the trials that it answers, so give it many at once: the external noise is the
    product's spread within states, and an unbiased criterion lies midway between the states' means.

    Parameters
    ----------
    template : array, shaped as one stimulus
        Positive where more favours the later state. A choice among several has one for each class, on a
        first axis.
    response_type : {"binary", "ordinal", "nominal", "continuous", "circular"}
        A measurement is the product plus noise, and an angle is that modulo the ``period``.
    criteria : sequence of float, optional
        For ratings, which count from 1: where each further one begins, in standard deviations of all noise
        from the unbiased criterion.
    period : float, optional
    internal_noise : float
        Its standard deviation, over that of the external noise.
    bias : float
        How far it leans to the later state, or the last class, in standard deviations of all noise.
    lapse : float
        The proportion of trials on which it guesses.

    See Also
    --------
    PixelNoise, Bubbles : Stimuli for this observer.
    template : Recovers the template from the responses.

    Examples
    --------
    With as much internal noise as external, d′ falls from 2 to √2, which is 76% correct:

    >>> trials = PixelNoise(np.ones(4)).sample(20_000)
    >>> responses = TemplateObserver(np.ones(4), internal_noise=1.0).respond(trials)
    >>> round(float(np.mean(responses == trials.state)), 2)
    0.76
    """

    template: ArrayLike
    _: KW_ONLY
    response_type: TypeName = "binary"
    criteria: Sequence[float] | None = None
    period: float | None = None
    internal_noise: float = 1.0
    bias: float = 0.0
    lapse: float = 0.0

    def __post_init__(self) -> None:
        check_choice("response_type", self.response_type, get_args(TypeName))
        template = as_floats(self.template, "template")
        for each in np.atleast_1d(template) if self.response_type == "nominal" else [template]:
            _picture(each, "template")
        object.__setattr__(self, "template", template)
        has_criteria = self.criteria is not None and (np.diff(self.criteria) >= 0).all()
        has_period = self.period is not None and self.period > 0
        if (has_criteria, has_period) != (self.response_type == "ordinal", self.response_type == "circular"):
            raise InputError(
                "Rising `criteria` go with the `response_type` ordinal, and a `period` with circular."
            )
        if not (0 <= self.internal_noise < np.inf and 0 <= self.lapse <= 1 and np.isfinite(self.bias)):
            raise InputError("`internal_noise` must not be negative, and `lapse` must be from 0 to 1.")

    def probability(self, trials: Trials) -> Floats:
        """The probability of the later response on each trial."""
        if self.response_type != "binary":
            raise InputError(f"A {self.response_type} observer has no later response. Use `respond`.")
        (variable,), (middle,), external_sd = self._products(trials)
        decision = (variable - middle) / external_sd + self.bias * np.hypot(1, self.internal_noise)
        return lapsing(ndtr(decision / max(self.internal_noise, _LEAST_NOISE)), self.lapse)

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Draw one response per trial. Choices have the states' labels if as many, and else count from 0."""
        rng = generator(seed, "responses")
        states: list[Any] = [] if trials.state is None else trials.coded("state").labels
        if self.response_type == "binary":
            said_later = rng.random(len(trials)) < self.probability(trials)
            return decode(states if len(states) == 2 else [0, 1], said_later)
        products, middles, external_sd = self._products(trials)
        noise = self.internal_noise * external_sd
        total_sd = np.hypot(external_sd, noise)
        products[-1] += self.bias * total_sd
        if self.period is not None:
            return drawing.angles(products[0], self.period, noise, self.lapse, rng)
        if self.response_type == "continuous":
            return drawing.measurements(products[0], noise, self.lapse, rng)
        if self.criteria is not None:
            criteria = middles[0] + total_sd * np.array(self.criteria)
            return drawing.ratings(products[0], criteria, noise, self.lapse, rng) + 1
        chosen = drawing.choices(products.T - middles, noise / _GUMBEL_SD, self.lapse, rng)
        return decode(states, chosen) if len(states) == len(products) else chosen

    def _products(self, trials: Trials) -> tuple[Floats, Floats, float]:
        """Each template times each stimulus, the middle of each one's states, and the external noise's SD."""
        templates = np.asarray(self.template if self.response_type == "nominal" else [self.template])
        if templates.shape[1:] not in (trials.feature_shape, (len(trials.names),)):
            raise InputError(
                f"The template has shape {templates.shape[1:]}, and a stimulus has {trials.feature_shape}. "
                "Give one weight per pixel."
            )
        products = np.array([trials.weighed(each.ravel()) for each in templates])
        states = combined(len(trials), trials.state)
        means = np.array([np.bincount(states, each) for each in products]) / np.bincount(states)
        external_sd = float(np.std(products - means[:, states]))
        return products, means.mean(axis=1), external_sd or 1.0


def _picture(values: ArrayLike, name: str) -> Floats:
    picture = as_floats(values, name)
    if not (1 <= picture.ndim <= 3 and picture.size and np.isfinite(picture).all()):
        raise InputError(
            f"`{name}` has shape {picture.shape}. Give finite numbers in one to three dimensions."
        )
    return picture
