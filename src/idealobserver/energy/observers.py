"""Observers who pool energy over frequency."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, Ints, as_floats
from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.energy.accuracy import weighted_accuracy
from idealobserver.energy.stimulus import EnergyTrials, FilteredNoise
from idealobserver.model.lapses import lapsing
from idealobserver.stats.decisions import decide

_POOLINGS = ("ideal", "power", "bands")


@dataclass(frozen=True)
class EnergyDetector:
    """The observer who knows the signal's filter and level, and picks the interval of more pooled energy.

    Parameters
    ----------
    pooling : {"ideal", "power", "bands"}
        Each bin's weight. The likelihood ratio's is s/(1 + s), for its ratio s of signal to noise. The paper
        takes the filter's power to be ideal, which holds only for a flat filter or a faint signal.
        ``"bands"`` is the ideal's weight for each band's mean ratio.

    Examples
    --------
    >>> from idealobserver.energy import planar
    >>> task = FilteredNoise(planar(), energy=50)
    >>> [round(EnergyDetector(pooling).accuracy(task), 4) for pooling in ("ideal", "power", "bands")]
    [0.8965, 0.896, 0.6525]
    """

    pooling: Literal["ideal", "power", "bands"] = "ideal"

    def __post_init__(self) -> None:
        check_choice("pooling", self.pooling, _POOLINGS)

    def respond(self, trials: Trials, *, seed: int = 0) -> Ints:
        """Choose interval 0 or 1 on each trial."""
        if not isinstance(trials, EnergyTrials):
            raise InputError(
                "This observer needs trials of `FilteredNoise`. For a table of bands, use `BandObserver`."
            )
        if self.pooling == "bands":
            lead = (trials.evidence * trials.stimulus.band_weights(np.asarray(trials.level))).sum(axis=1)
        else:
            lead = np.diff(trials.pooled[..., _POOLINGS.index(self.pooling)])[:, 0]
        # Each pair's energy is counted twice, so half the ideal's lead is the log-likelihood ratio.
        return decide(np.column_stack([np.zeros(len(lead)), lead / 2]), seed=seed)

    def accuracy(self, task: object) -> float | None:
        """The exact accuracy."""
        if not isinstance(task, FilteredNoise):
            return None
        found = []
        for level in task.levels:
            if self.pooling == "bands":
                found.append(_band_accuracy(task, level, task.band_weights(level)))
            else:
                ratios = level * task.pair_power
                weights = ratios / (1 + ratios) if self.pooling == "ideal" else task.pair_power
                found.append(weighted_accuracy(weights, ratios, np.ones(len(ratios))))
        return float(np.mean(found))


@dataclass(frozen=True, eq=False)
class BandObserver:
    """The observer of Schrater's equation 14: Σ Δg(wᵢ(eᵢ + Nᵢ)) + N.

    Δ is the second interval less the first. With a linear g this is equation 15, which `credit` fits. With
    any other, the fitted weights are g's slopes at each band's usual energy, and are biased as estimates of
    w.

    Parameters
    ----------
    weights : array, shape (n_bands,)
    band_noise : float or array
        The standard deviation of each Nᵢ, in units of energy.
    nonlinearity : function, optional
        g, applied to an array.
    central_noise : float
        The standard deviation of N.
    bias : float
        Added to the decision variable, in favour of the second interval.
    lapse : float
        The share of trials that are guesses.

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
        weights, noise = self._checked(len(trials.names))
        rng = generator(seed, "band noise")
        if trials.versus is None:
            raise InputError("This observer compares two intervals. Give the first's energies as `versus`.")
        energies = np.array([trials.versus, trials.features])
        pooled = weights * (energies + noise * rng.normal(size=energies.shape) if noise.any() else energies)
        passed = pooled if self.nonlinearity is None else np.asarray(self.nonlinearity(pooled), dtype=float)
        if passed.shape != pooled.shape or not np.isfinite(passed).all():
            raise InputError(
                "`nonlinearity` must give a finite number for each weighted energy, negative ones too."
            )
        lead = (
            (passed[1] - passed[0]).sum(axis=1) + self.bias + rng.normal(0, self.central_noise, len(trials))
        )
        return (rng.random(len(trials)) < lapsing((np.sign(lead) + 1) / 2, self.lapse)) * 1

    def accuracy(self, task: object) -> float | None:
        """The exact accuracy, if there is no non-linearity."""
        if not isinstance(task, FilteredNoise) or self.nonlinearity is not None:
            return None
        weights, noise = self._checked(len(task.partition.names))
        spread = float(np.sqrt(2 * np.sum((weights * noise) ** 2) + self.central_noise**2))
        found = [_band_accuracy(task, level, weights, spread, self.bias) for level in task.levels]
        return float(lapsing(np.array(found), self.lapse).mean())

    def _checked(self, n_bands: int) -> tuple[Floats, Floats]:
        weights, noise = as_floats(self.weights, "weights"), as_floats(self.band_noise, "band_noise")
        if (
            weights.shape != (n_bands,)
            or noise.shape not in ((), (n_bands,))
            or not np.isfinite(weights).all()
        ):
            raise InputError(
                f"Give a weight for each of the {n_bands} bands, and one `band_noise` or as many."
            )
        if not ((noise >= 0).all() and self.central_noise >= 0 and 0 <= self.lapse <= 1):
            raise InputError("Noise must not be negative, and `lapse` must be from 0 to 1.")
        return weights, noise


def _band_accuracy(
    task: FilteredNoise, level: float, weights: Floats, noise: float = 0.0, bias: float = 0.0
) -> float:
    """The pairs that carry signal count one by one, and each band's others together."""
    each = np.append(0, weights)
    others = task.partition.counts / 2 - np.bincount(task.pair_bands, minlength=len(each))
    ratios = np.append(level * task.pair_power, np.zeros(len(each)))
    n_pairs = np.append(np.ones(len(task.pair_power)), others)
    return weighted_accuracy(np.append(each[task.pair_bands], each), ratios, n_pairs, noise, bias)
