"""The linear discriminant of two classes (Schrater's equation 10), with its sampling noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.wording import counted, listing
from idealobserver.stats.design import check_independent, collinear, standardised

# Trials are worked through in batches, so that no second copy of the features is made.
_TRIALS_AT_ONCE = 2**13
# Features have unit variance here. Within classes, one with less than this does not vary.
_NO_VARIANCE = 1e-12
# Added to a singular covariance, so that the direction without noise gets a huge but finite weight.
_RIDGE = 1e-9


@dataclass(frozen=True)
class Discriminant:
    """The weights C⁻¹Δ, in the features' units.

    Attributes
    ----------
    shift, noise : array
        Δ, the difference of the class means, and C, the covariance within classes.
    covariance : array
        The weights' sampling covariance. It does not assume Gaussian features.
    class_sizes : tuple of int
        The numbers of negative and of positive trials.
    df : int
        The degrees of freedom of C.
    noiseless : bool
        Whether some weighted sum of the features does not vary within a class, and so decides it.
    """

    weights: Floats
    covariance: Floats
    shift: Floats
    noise: Floats
    class_sizes: tuple[int, int]
    df: int
    noiseless: bool

    @property
    def shift_variance(self) -> float:
        """The sampling covariance of Δ, as a multiple of C."""
        return 1 / self.class_sizes[0] + 1 / self.class_sizes[1]

    @property
    def distance(self) -> float:
        """The Mahalanobis distance between the classes, with the upward bias of its square removed."""
        n_features = len(self.weights)
        square = float(self.weights @ self.shift) * (self.df - n_features - 1) / self.df
        return float(np.sqrt(max(square - n_features * self.shift_variance, 0)))

    @property
    def p(self) -> float:
        """Hotelling's test that the class means are equal."""
        n_features = len(self.weights)
        denominator_df = self.df - n_features + 1
        t_squared = self.weights @ self.shift / self.shift_variance
        f = t_squared * denominator_df / (self.df * n_features)
        return float(fdtrc(n_features, denominator_df, f))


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
    members = np.array([~positive, positive], dtype=float)  # (2, n_trials)
    sizes = members.sum(axis=1)
    # `present` has shape (n_features, n_trials), and `n_shown` (n_features, 2).
    if shown is None:
        present = np.broadcast_to(True, (n_features, n_trials))
        n_shown = np.tile(sizes, (n_features, 1))
    else:
        present = shown.T
        n_shown = present @ members.T
    _check_sizes(sizes, n_shown, names)
    design, _, scale = standardised(features, intercept=shown is None)
    check_independent(design, names)

    residuals = design[:-1]  # the standardised features, from which the means are taken in place
    means = residuals @ members.T / n_shown
    for rows in blocks(n_trials, _TRIALS_AT_ONCE):
        residuals[:, rows] -= (means @ members[:, rows]) * present[:, rows]
    df = n_trials - 2 if cells is None else _centre_cells(residuals, present, cells)
    noise = residuals @ residuals.T / df
    noiseless = bool(np.diag(noise).min() < _NO_VARIANCE or collinear(noise).any())
    if noiseless:
        noise += _RIDGE * np.eye(n_features)

    share_shown = n_shown.sum(axis=1) / n_trials
    difference = means[:, 1] - means[:, 0]
    shift = share_shown * difference
    weights = np.linalg.solve(noise, shift)

    # The sandwich: each trial's influence on Δ − C w, through the class means, the shares shown and C.
    leverage = share_shown[:, None] * n_trials / n_shown * [-1, 1]
    scatter = np.zeros((n_features, n_features))
    for rows in blocks(n_trials, _TRIALS_AT_ONCE):
        part = residuals[:, rows]
        influence = part * (leverage @ members[:, rows] - weights @ part)
        influence += difference[:, None] * present[:, rows]
        scatter += influence @ influence.T
    covariance = np.linalg.solve(noise, np.linalg.solve(noise, scatter).T) / n_trials**2

    units = np.outer(scale, scale)
    return Discriminant(
        weights=weights / scale,
        covariance=covariance / units,
        shift=shift * scale,
        noise=noise * units,
        class_sizes=(int(sizes[0]), int(sizes[1])),
        df=df,
        noiseless=noiseless,
    )


def _fewest_df(n_features: int) -> int:
    """The degrees of freedom that C needs. With fewer than n_features + 4, C⁻¹ has no finite variance."""
    return 2 * n_features + 4


def _check_sizes(sizes: Floats, n_shown: Floats, names: Sequence[str]) -> None:
    rare = n_shown.min(axis=1) < 2
    if rare.any() and sizes.min() >= 2:
        raise NotMeasurableError(
            "too few trials", f"{listing(np.array(names)[rare])} must be shown twice in each state"
        )
    n_trials = int(sizes.sum())
    n_features = len(n_shown)
    if n_trials - 2 < _fewest_df(n_features) or sizes.min() < 2:
        raise NotMeasurableError(
            "too few trials",
            f"{int(sizes.min()):,} of the rarer state and {n_trials:,} in all, for "
            f"{counted(n_features, 'feature')}",
        )


def _centre_cells(residuals: Floats, present: Bools, cells: Ints) -> int:
    """Take each cell's mean out of the residuals, in place, and give the degrees of freedom that are left."""
    df = len(cells) - (int(cells.max()) + 1)
    if df < _fewest_df(len(residuals)):
        raise NotMeasurableError(
            "too few trials a level", "the noise within levels is unknown. Bin the levels"
        )
    for feature, is_shown in zip(residuals, present, strict=True):
        cell_means = np.bincount(cells, feature) / np.maximum(np.bincount(cells, is_shown), 1)
        feature -= cell_means[cells] * is_shown
    return df
