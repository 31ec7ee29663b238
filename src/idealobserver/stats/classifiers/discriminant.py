"""The linear discriminant of two classes (Schrater's equation 10), with its sampling noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.wording import counted, listing
from idealobserver.stats.design import check_independent, collinear, standardised


@dataclass(frozen=True)
class Discriminant:
    """The weights C⁻¹Δ, in the features' units.

    Attributes
    ----------
    shift, noise : array
        Δ, the difference of the class means, and C, the covariance within classes.
    covariance : array
        The weights' sampling covariance. It does not assume Gaussian features.
    freedom : int
        The degrees of freedom of C.
    noiseless : bool
        Whether some weighted sum of the features does not vary within a class, and so decides it.
    """

    weights: Floats
    covariance: Floats
    shift: Floats
    noise: Floats
    class_sizes: tuple[int, int]
    freedom: int
    noiseless: bool

    @property
    def shift_variance(self) -> float:
        """The sampling covariance of Δ, as a multiple of C."""
        return 1 / self.class_sizes[0] + 1 / self.class_sizes[1]

    @property
    def distance(self) -> float:
        """The Mahalanobis distance between the classes, with the upward bias of its square removed."""
        n_features = len(self.weights)
        square = float(self.weights @ self.shift) * (self.freedom - n_features - 1) / self.freedom
        return float(np.sqrt(max(square - n_features * self.shift_variance, 0)))

    @property
    def p(self) -> float:
        """Hotelling's test that the class means are equal."""
        n_features = len(self.weights)
        left = self.freedom - n_features + 1
        statistic = self.weights @ self.shift / self.shift_variance * left / (self.freedom * n_features)
        return float(fdtrc(n_features, left, statistic))


def discriminant(
    features: Floats,
    positive: Bools,
    *,
    names: Sequence[str],
    shown: Bools | None = None,
    cells: Ints | None = None,
) -> Discriminant:
    """Fit the discriminant of the ``positive`` trials against the others.

    Where trials differ in length, a sample's mean and noise are taken from the trials that showed it.
    Treating absent samples as zeros would count trial length as noise, and make the first sample, which
    is always shown, look more useful than equally reliable later ones. With ``cells``, which
    divide the classes further (by signal level), noise is what varies within a cell.
    """
    n_trials, n_features = features.shape
    members = np.array([~positive, positive], dtype=float)
    sizes = members.sum(axis=1)
    present = np.broadcast_to(True, features.shape[::-1]) if shown is None else shown.T
    n_shown = np.tile(sizes, (n_features, 1)) if shown is None else present @ members.T
    if (rare := n_shown.min(axis=1) < 2).any() and sizes.min() >= 2:
        raise NotMeasurableError(
            f"too few trials: {listing(np.array(names)[rare])} must be shown twice in each state"
        )
    if n_trials < 2 * n_features + 6 or sizes.min() < 2:
        raise NotMeasurableError(
            f"too few trials: {int(sizes.min()):,} of the rarer state and {n_trials:,} in all, for "
            f"{counted(n_features, 'feature')}"
        )
    design, _, scale = standardised(features, intercept=shown is None)
    check_independent(design, names)
    residuals = design[:-1]
    means = residuals @ members.T / n_shown
    for rows in blocks(n_trials, 2**13):
        residuals[:, rows] -= (means @ members[:, rows]) * present[:, rows]
    freedom = n_trials - 2
    if cells is not None:
        freedom = n_trials - int(cells.max()) - 1
        if freedom < 2 * n_features + 4:
            raise NotMeasurableError(
                "too few trials a level: the noise within levels is unknown. Bin the levels"
            )
        for row, seen in zip(residuals, present, strict=True):
            row -= (np.bincount(cells, row) / np.maximum(np.bincount(cells, seen), 1))[cells] * seen
    noise = residuals @ residuals.T / freedom
    noiseless = bool(np.diag(noise).min() < 1e-12 or collinear(noise).any())
    if noiseless:
        noise += 1e-9 * np.eye(n_features)
    share_shown, difference = n_shown.sum(axis=1) / n_trials, means[:, 1] - means[:, 0]
    shift = share_shown * difference
    weights = np.linalg.solve(noise, shift)

    # The sandwich: each trial's influence on Δ − C w, through the class means, the shares shown and C.
    leverage = share_shown[:, None] * n_trials / n_shown * [-1, 1]
    scatter = np.zeros((n_features, n_features))
    for rows in blocks(n_trials, 2**13):
        part = residuals[:, rows]
        influence = (
            part * (leverage @ members[:, rows] - weights @ part) + difference[:, None] * present[:, rows]
        )
        scatter += influence @ influence.T
    covariance = np.linalg.solve(noise, np.linalg.solve(noise, scatter).T) / n_trials**2
    units = np.outer(scale, scale)
    class_sizes = (int(sizes[0]), int(sizes[1]))
    return Discriminant(
        weights / scale, covariance / units, shift * scale, noise * units, class_sizes, freedom, noiseless
    )
