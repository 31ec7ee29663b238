"""The cosine between used and ideal weights in the noise metric, corrected for estimation noise."""

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.seeds import generator
from idealobserver.stats.classifiers.discriminant import Discriminant
from idealobserver.stats.intervals import Estimate

_ANGLES = np.pi * np.sin(np.linspace(0, np.pi / 2, 81)) ** 2  # closest at the ends, where the curves bend
_N_DRAWS = 2000  # simulated measurements at each true angle, which puts 50 in each 2.5% tail
_PARALLEL = 1e-9  # the sine of an angle that is zero but for rounding


def noise_cosine(
    weights: Floats,
    covariance: Floats,
    task: Discriminant,
    *,
    given: tuple[Floats, Floats] | None = None,
    seed: int = 0,
) -> Estimate:
    """Estimate cos = wᵀC w* / √(wᵀC w · w*ᵀC w*), where w* is the task's discriminant or is given.

    ``given`` holds other ideal weights, and their covariance.

    Noise in either vector widens the measured angle, so that even an ideal observer would fall short of
    one. We therefore simulate the measured angle at each true angle. The estimate is the true angle at
    which the measured one is the median, and the interval holds those at which it is not in a 2.5% tail.
    """
    spread = np.sqrt(np.diag(task.noise))
    root = np.linalg.cholesky(task.noise / spread / spread[:, None]).T * spread
    used = root @ weights  # in coordinates where the stimulus noise is white
    noise = root @ covariance @ root.T
    ideal = root @ (task.weights if given is None else given[0])
    along = used / np.linalg.norm(used)
    across = ideal - (ideal @ along) * along
    measured = np.arctan2(np.linalg.norm(across), ideal @ along)
    if np.linalg.norm(across) < _PARALLEL * np.linalg.norm(ideal):  # any direction across will do
        across = np.linalg.svd(along[None])[2][-1]
    plane = np.array([along, across / np.linalg.norm(across)])

    rng = generator(seed, "cosine")
    n_features = len(weights)
    # Noise lengthens both vectors. What is left without it is kept to at least a tenth.
    length = np.sqrt(max(used @ used - np.trace(noise), 0.01 * used @ used))
    drawn = length * along + _draws(noise, rng)
    drawn /= np.linalg.norm(drawn, axis=1, keepdims=True)
    true = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    if given is None:
        true *= max(task.distance, 0.1 * float(np.linalg.norm(ideal)))
        errors = rng.normal(size=drawn.shape) * np.sqrt(task.shift_variance)
    else:
        errors = _draws(root @ given[1] @ root.T / (ideal @ ideal), rng)
    # The drawn ideal vector's parts along the drawn weights and across them: (draws, angles).
    parallel = drawn @ plane.T @ true + np.sum(drawn * errors, axis=1, keepdims=True)
    square = np.sum(true**2, axis=0) + 2 * errors @ plane.T @ true + np.sum(errors**2, axis=1, keepdims=True)
    perpendicular = np.sqrt(np.maximum(square - parallel**2, 0))

    # C is estimated too. Bartlett's decomposition of its Wishart law needs only a few scalars per draw.
    def chi(df: int) -> Floats:
        return np.sqrt(2 * rng.gamma(df / 2, size=(_N_DRAWS, 1)))

    first = chi(task.df)
    shear = rng.normal(size=(_N_DRAWS, 1))
    if given is None:
        parallel = parallel / first
        perpendicular = np.hypot(perpendicular - parallel * shear, parallel * chi(n_features - 2))
        perpendicular /= chi(task.df - n_features + 1)
    else:
        parallel = parallel * first + perpendicular * shear
        perpendicular = perpendicular * chi(task.df - 1)

    curves = np.quantile(np.arctan2(perpendicular, parallel), [0.5, 0.025, 0.975], axis=0)
    median, lowest, highest = np.maximum.accumulate(curves, axis=1)
    # An angle smaller than noise alone usually gives is luck, and must not narrow the interval.
    cases = [(measured, median), (max(measured, median[0]), lowest), (min(measured, median[-1]), highest)]
    return Estimate(*(float(np.cos(np.interp(angle, curve, _ANGLES))) for angle, curve in cases))


def cosine_design_effect(
    weights: Floats, covariance: Floats, design_effect: float, task: Discriminant
) -> float:
    """The cosine's design effect: the weights' and the task's, in proportion to the noise that each adds."""
    used = np.trace(covariance @ task.noise) / (weights @ task.noise @ weights)
    ideal = len(weights) * (task.shift_variance / (task.weights @ task.shift) + 1 / task.df)
    return float((used + ideal) / (used / design_effect + ideal / task.design_effect))


def _draws(covariance: Floats, rng: np.random.Generator) -> Floats:
    return rng.multivariate_normal(
        np.zeros(len(covariance)), covariance, _N_DRAWS, check_valid="ignore", method="eigh"
    )
