"""Observers who pool energy over frequency."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.behaviour.observer import LinearObserver
from idealobserver.core.arrays import Floats, Ints, as_floats
from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.energy.accuracy import weighted_accuracy
from idealobserver.energy.signal_in_noise import SignalInNoise, likelihood_weights
from idealobserver.energy.trials import POOLINGS, EnergyTrials
from idealobserver.model.lapses import lapsing
from idealobserver.stats.decisions import decide


@dataclass(frozen=True)
class EnergyDetector:
    """The observer who knows the signal's filter and level, and picks the interval of more pooled energy.

    Parameters
    ----------
    pooling : {"ideal", "power", "bands"}
        How the energy at each frequency is weighted. ``"ideal"`` follows the likelihood ratio, with s/(1 + s)
        for a ratio s of signal to noise. ``"power"`` uses the filter's power, which Schrater takes to be
        ideal, though it is so only for a flat filter or a faint signal. ``"bands"`` uses the ideal weight for
        each band's mean ratio.

    See Also
    --------
    FilteredNoise : Its task.
    BandObserver : An observer with any weights, and internal noise.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.

    Examples
    --------
    The proportion correct with each kind of pooling:

    >>> from idealobserver.energy import FilteredNoise, planar
    >>> task = FilteredNoise(planar(), energy=50)
    >>> [round(EnergyDetector(pooling).accuracy(task), 4) for pooling in ("ideal", "power", "bands")]
    [0.8965, 0.896, 0.6525]
    """

    pooling: Literal["ideal", "power", "bands"] = "ideal"

    def __post_init__(self) -> None:
        check_choice("pooling", self.pooling, (*POOLINGS, "bands"))

    def respond(self, trials: Trials, *, seed: int = 0) -> Ints:
        """Choose interval 0 or 1 on each trial."""
        if not isinstance(trials, EnergyTrials):
            raise InputError(
                "This observer needs trials of `FilteredNoise`. For a table of bands, use `BandObserver`."
            )
        if self.pooling == "bands":
            weights = trials.stimulus.band_weights(np.asarray(trials.level))
            difference = (trials.evidence * weights).sum(axis=1)
        else:
            first, second = trials.pooled[..., POOLINGS.index(self.pooling)].T
            difference = second - first
        # Each pair's energy is counted twice, so half the ideal's difference is the log-likelihood ratio.
        log_likelihoods = np.column_stack([np.zeros(len(trials)), difference / 2])
        return decide(log_likelihoods, seed=seed)

    def accuracy(self, task: object) -> float | None:
        """The exact accuracy on a `FilteredNoise`, averaged over its levels. For any other task, None."""
        if not isinstance(task, SignalInNoise):
            return None
        return float(np.mean([self._accuracy_at(task, level) for level in task.levels]))

    def _accuracy_at(self, task: SignalInNoise, level: float) -> float:
        if self.pooling == "bands":
            return _band_accuracy(task, level, task.band_weights(level))
        ratios = level * task.pair_power
        weights = likelihood_weights(ratios) if self.pooling == "ideal" else task.pair_power
        return weighted_accuracy(weights, ratios, n_pairs=np.ones(len(ratios)))


@dataclass(frozen=True, eq=False)
class BandIdeal(LinearObserver):
    """The reference of `credit`, which sees only bands. The detector that weighs each bin does far better."""

    description = "the ideal weighting of whole bands"


@dataclass(frozen=True, eq=False)
class BandObserver:
    """An observer who weighs the energy in each frequency band, and picks the interval of the larger sum.

    Its decision variable is Σ Δg(wᵢ(eᵢ + Nᵢ)) + N, where eᵢ is the energy in band i, and Δ is the second
    interval less the first. With a linear g this is the model that `credit` fits. With any other, the fitted
    weights are g's slopes at each band's usual energy, and are biased as estimates of w.

    Parameters
    ----------
    weights : array, shape (n_bands,)
        w, the weight of each band's energy.
    band_noise : float or array
        The standard deviation of each band's noise Nᵢ, in units of energy.
    nonlinearity : function, optional
        g, applied to an array.
    central_noise : float
        The standard deviation of N, the noise that is added after the sum.
    bias : float
        Added to the decision variable, in favour of the second interval.
    lapse : float
        The share of trials that are guesses.

    See Also
    --------
    FilteredNoise : Its task.
    idealobserver.credit : Recover the weights from responses.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, equations 14
      and 15.

    Examples
    --------
    >>> BandObserver([1, -1]).respond(Trials([[5, 1], [2, 4]], versus=[[3, 3], [3, 3]])).tolist()
    [1, 0]
    """

    weights: ArrayLike
    _: KW_ONLY
    band_noise: ArrayLike = 0.0
    nonlinearity: Callable[[Floats], ArrayLike] | None = None
    central_noise: float = 0.0
    bias: float = 0.0
    lapse: float = 0.0

    def respond(self, trials: Trials, *, seed: int = 0) -> Ints:
        """Choose interval 0 or 1 on each trial."""
        weights, band_noise = self._checked_parameters(len(trials.names))
        if trials.versus is None:
            raise InputError("This observer compares two intervals. Give the first's energies as `versus`.")
        rng = generator(seed, "band noise")
        energies = np.array([trials.versus, trials.features])  # (interval, trial, band)
        if band_noise.any():
            energies = energies + band_noise * rng.normal(size=energies.shape)
        first, second = self._transduced(weights * energies)
        central_noise = rng.normal(0, self.central_noise, len(trials))
        decision = (second - first).sum(axis=1) + self.bias + central_noise
        p_second = lapsing(np.heaviside(decision, 0.5), self.lapse)
        return (rng.random(len(trials)) < p_second).astype(int)

    def accuracy(self, task: object) -> float | None:
        """The exact accuracy on a `FilteredNoise`, if there is no non-linearity. Otherwise None."""
        if not isinstance(task, SignalInNoise) or self.nonlinearity is not None:
            return None
        weights, band_noise = self._checked_parameters(len(task.partition.names))
        band_variance = 2 * np.sum((weights * band_noise) ** 2)  # each interval has its own band noise
        noise = float(np.sqrt(band_variance + self.central_noise**2))
        accuracies = [_band_accuracy(task, level, weights, noise, self.bias) for level in task.levels]
        return float(lapsing(np.array(accuracies), self.lapse).mean())

    def _transduced(self, weighted: Floats) -> Floats:
        """The weighted energies after the non-linearity g."""
        outputs = weighted
        if self.nonlinearity is not None:
            outputs = np.asarray(self.nonlinearity(weighted), dtype=float)
        if outputs.shape != weighted.shape or not np.isfinite(outputs).all():
            raise InputError(
                "`nonlinearity` must give a finite number for each weighted energy, negative ones too."
            )
        return outputs

    def _checked_parameters(self, n_bands: int) -> tuple[Floats, Floats]:
        """The weights and the band noise, as arrays."""
        weights = as_floats(self.weights, "weights")
        band_noise = as_floats(self.band_noise, "band_noise")
        shapes_fit = weights.shape == (n_bands,) and band_noise.shape in ((), (n_bands,))
        if not shapes_fit or not np.isfinite(weights).all():
            raise InputError(
                f"Give a weight for each of the {n_bands} bands, and one `band_noise` or as many."
            )
        if not ((band_noise >= 0).all() and self.central_noise >= 0 and 0 <= self.lapse <= 1):
            raise InputError("Noise must not be negative, and `lapse` must be from 0 to 1.")
        return weights, band_noise


def _band_accuracy(
    task: SignalInNoise, level: float, band_weights: Floats, noise: float = 0.0, bias: float = 0.0
) -> float:
    """The exact accuracy of weighting whole bands.

    Each conjugate pair that carries signal has its own ratio of signal to noise. A band's other pairs are
    all alike, and so are one term.
    """
    weights = np.append(0, band_weights)  # the residual has no weight
    return weighted_accuracy(
        weights=np.append(weights[task.pair_bands], weights),
        ratios=np.append(level * task.pair_power, np.zeros(len(weights))),
        n_pairs=np.append(np.ones(len(task.pair_power)), task.n_noise_pairs),
        noise=noise,
        bias=bias,
    )
