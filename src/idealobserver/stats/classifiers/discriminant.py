"""The linear discriminant of two classes (Schrater's equation 10), with its sampling noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import fdtrc

from idealobserver.core.arrays import Bools, Floats, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.wording import counted, listing
from idealobserver.stats.dependence import TrialOrder, turning_inflation
from idealobserver.stats.design import check_independent, collinear, standardised
from idealobserver.stats.intervals import Z95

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
        The weights' sampling covariance. It assumes neither Gaussian features nor independent trials.
    shift_variance : float
        The sampling covariance of Δ, as a multiple of C.
    df : int
        The degrees of freedom of C.
    design_effect : float
        The mean over the weights at unit length. The three above allow for it.
    noiseless : bool
        Whether some weighted sum of the features does not vary within a class, and so decides it.
    """

    weights: Floats
    covariance: Floats
    shift: Floats
    noise: Floats
    shift_variance: float
    df: int
    design_effect: float
    noiseless: bool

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
    cells: Floats | None = None,
    order: TrialOrder | None = None,
) -> Discriminant:
    """Fit the discriminant of the ``positive`` trials against the others.

    Where trials differ in length, a sample's mean and noise are taken from the trials that showed it.
    Treating absent samples as zeros would count trial length as noise, and make the first sample, which
    is always shown, look more useful than equally reliable later ones. With ``cells``, which
    divide the classes further (by signal level), noise is what varies about the `cell_means`.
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
    if order is not None and order.stimuli is not None and order.stimuli.max() <= _fewest_df(n_features):
        detail = f"{order.stimuli.max() + 1} different ones, for {counted(n_features, 'feature')}"
        raise NotMeasurableError("too few stimuli", detail)
    design, _, scale = standardised(features, intercept=shown is None)
    check_independent(design, names)

    residuals = design[:-1]  # the standardised features, from which the means are taken in place
    means = residuals @ members.T / n_shown
    for rows in blocks(n_trials, _TRIALS_AT_ONCE):
        residuals[:, rows] -= (means @ members[:, rows]) * present[:, rows]
    df = n_trials - 2 if cells is None else _centre_cells(residuals, present, cells)
    noise = residuals @ residuals.T / df
    noiseless = _ridge_if_singular(noise)

    share_shown = n_shown.sum(axis=1) / n_trials
    difference = means[:, 1] - means[:, 0]
    shift = share_shown * difference
    weights = np.linalg.solve(noise, shift)

    # The sandwich: each trial's influence on Δ − C w, through the class means, the shares shown and C.
    leverage = share_shown[:, None] * n_trials / n_shown * [-1, 1]
    to_weights = np.linalg.inv(noise) / scale[:, None] / n_trials
    influence = residuals  # which it overwrites
    for rows in blocks(n_trials, _TRIALS_AT_ONCE):
        part = residuals[:, rows]
        moved = part * (leverage @ members[:, rows] - weights @ part) + difference[:, None] * present[:, rows]
        influence[:, rows] = to_weights @ moved
    noise *= np.outer(scale, scale)
    independent = Discriminant(
        weights=weights / scale,
        covariance=influence @ influence.T,
        shift=shift * scale,
        noise=noise,
        shift_variance=float(np.sum(1 / sizes)),
        df=df,
        design_effect=1,
        noiseless=noiseless,
    )
    return independent if order is None else _widened(independent, influence, order)


def slope_discriminant(slopes: Floats, residuals: Floats, scale: Floats, order: TrialOrder) -> Discriminant:
    """The discriminant for a state that is a quantity. Δ is then the features' slope on it.

    Parameters
    ----------
    slopes, residuals : array, shape (n_trials, n_features)
        Each trial's term of Δ, which is their mean, and its noise.
    scale : array, shape (n_features,)
        The features' spread, beside which noise may be none.
    order : TrialOrder
    """
    n_trials, n_features = residuals.shape
    if order.n_stimuli(n_trials) - 2 < _fewest_df(n_features):
        detail = f"{order.n_stimuli(n_trials):,} stimuli, for {counted(n_features, 'feature')}"
        raise NotMeasurableError("too few trials", detail)
    noise = residuals.T @ residuals / (n_trials - 2) / np.outer(scale, scale)
    noiseless = _ridge_if_singular(noise)
    inverse = np.linalg.inv(noise) / np.outer(scale, scale)
    shift = slopes.mean(axis=0)
    weights = inverse @ shift
    influence = inverse @ (slopes - residuals * (residuals @ weights)[:, None]).T / n_trials
    shift_variance = np.sum((slopes - shift) @ inverse * (slopes - shift)) / (n_features * n_trials**2)
    noise *= np.outer(scale, scale)
    least_variance = _NO_VARIANCE * (float(weights @ shift) or 1)  # a share, for the state has any unit
    independent = Discriminant(
        weights=weights,
        covariance=influence @ influence.T,
        shift=shift,
        noise=noise,
        shift_variance=shift_variance + least_variance,
        df=n_trials - 2,
        design_effect=1,
        noiseless=noiseless,
    )
    return _widened(independent, influence, order)


def _ridge_if_singular(noise: Floats) -> bool:
    """Whether some sum of standardised features has no noise. It is then given a little, in place."""
    is_singular = bool(np.diag(noise).min() < _NO_VARIANCE or collinear(noise).any())
    if is_singular:
        noise += _RIDGE * np.eye(len(noise))
    return is_singular


def _widened(independent: Discriminant, influence: Floats, order: TrialOrder) -> Discriminant:
    """Allow for dependence, given each trial's influence on the weights."""
    dependence = turning_inflation(independent.weights, influence, order)
    widening = float(np.mean((dependence.radius / Z95) ** 2))
    return replace(
        independent,
        covariance=dependence.widened(independent.covariance),
        shift_variance=widening * independent.shift_variance,
        df=max(round(independent.df / widening), _fewest_df(len(influence))),
        design_effect=float(dependence.design_effect.mean()),
    )


def cell_means(values: Floats, cells: Floats, present: Bools | float = 1.0) -> Floats:
    """The least-squares mean of each trial's cell, among the trials where the value is ``present``.

    A trial in cell 2.25 is a quarter of the way from cell 2 to cell 3, so means can follow a broken line.
    """
    lower = cells.astype(np.intp)
    share = cells - lower
    size = lower.max() + 2

    def sums(to_lower: Floats, to_upper: Floats) -> Floats:
        of_lower = np.bincount(lower, to_lower * present, size)
        return np.add(of_lower, np.bincount(lower + 1, to_upper * present, size), dtype=float)

    diagonal = sums((1 - share) ** 2, share**2) + _RIDGE  # a cell may be empty
    below = sums(share * (1 - share), 0 * share)
    means = solveh_banded([diagonal, below], sums((1 - share) * values, share * values), lower=True)
    fitted: Floats = (1 - share) * means[lower] + share * means[lower + 1]
    return fitted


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


def _centre_cells(residuals: Floats, present: Bools, cells: Floats) -> int:
    """Take each cell's mean out of the residuals, in place, and give the degrees of freedom that are left."""
    df = len(cells) - (int(cells.max()) + 1)
    if df < _fewest_df(len(residuals)):
        raise NotMeasurableError(
            "too few trials a level", "the noise within levels is unknown. Bin the levels"
        )
    for feature, is_shown in zip(residuals, present, strict=True):
        feature -= cell_means(feature, cells, is_shown) * is_shown
    return df
