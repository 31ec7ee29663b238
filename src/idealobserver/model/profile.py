"""Profile likelihood: hold one parameter away from its estimate, and refit the others.

Distances from the peak are measured by the *root deviance*, √(2 × the fall in log-likelihood). For a
quadratic log-likelihood that is the distance in standard errors, so a 95% confidence interval ends at 1.96.
"""

from collections.abc import Sequence

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.model.newton import Optima, covariance_of, maximise
from idealobserver.model.objective import Objective
from idealobserver.stats.intervals import Z95

_MOST_ROUNDS = 20
# A refit needs only its log-likelihood, which after a last step of this size is right to far below it.
_TOLERANCE = 1e-3
# Where the likelihood gives no hint, the first step is this large for a parameter of unit reach.
_BLIND_STEP = 0.03
# A bracket this narrow, as a share of its distance, holds a jump in the profile: the search can end.
_NARROW = 0.01
# A failed refit counts as lying far outside any interval.
_FAILED = -1e100


class Profile:
    """The profiles of an objective about its peak.

    Parameters
    ----------
    objective : Objective
    peak : array, shape (n_parameters,)
    free : bool array, shape (n_parameters,)
    elsewhere : sequence of arrays
        Further starts for each refit, where the likelihood can have several peaks.
    most_steps : int
        Of each refit.
    """

    def __init__(
        self,
        objective: Objective,
        peak: Floats,
        free: Bools,
        *,
        elsewhere: Sequence[Floats] = (),
        most_steps: int = 40,
    ) -> None:
        self.objective = objective
        self.peak = peak
        self.free = free
        self.elsewhere = elsewhere
        self.most_steps = most_steps
        self.top, self.gradient, self.information = (part[0] for part in objective.evaluate(peak[None]))
        try:
            self.covariance = covariance_of(self.information, free & objective.interior(peak))
        except np.linalg.LinAlgError:  # a plateau, as under separation
            self.covariance = np.zeros_like(self.information)

    def limits(
        self,
        indices: Sequence[int],
        *,
        radius: float | Floats = Z95,
        fan: Sequence[float] = (0.95, 1.05),
        precision: float = 0.13,
    ) -> Floats:
        """How far each of these parameters can move before the root deviance is ``radius``: rows low, high.

        A limit is the parameter's bound, or infinite, where the likelihood never falls that far. Each round
        refits one batch: a few points on both sides of every parameter.

        Parameters
        ----------
        indices : sequence of int
        radius : float, or array with one for each index
        fan : sequence of float
            The first round's points, as multiples of Wald's limit. A wide fan saves rounds on few trials.
        precision : float
            The search ends when the root deviances about a limit differ by this share of the radius. The
            root deviance is nearly straight, so the interpolated limit is far more exact than that.
        """
        wanted = list(zip(indices, np.broadcast_to(radius, len(indices)).tolist(), strict=True))
        sides = [_Side(self, index, sign, own, precision) for sign in (-1, 1) for index, own in wanted]
        for _ in range(_MOST_ROUNDS):
            going = [side for side in sides if not side.done]
            if not going:
                break
            distances = np.array([side.proposals(np.array(fan)) for side in going])  # (side, point)
            starts = np.vstack([side.starts(row) for side, row in zip(going, distances, strict=True)])
            refits = self._refit(starts, [side.index for side in going for _ in fan])
            roots = self.root_deviance(refits).reshape(distances.shape)
            parameters = refits.parameters.reshape(*distances.shape, -1)
            for side, *outcome in zip(going, distances, roots, parameters, strict=True):
                side.update(*outcome)
        return np.reshape([self.peak[side.index] + side.sign * side.crossing() for side in sides], (2, -1))

    def at(self, index: int, values: Floats) -> Optima:
        """The best fit with one parameter held at each of these values."""
        starts = self.peak + np.outer(values - self.peak[index], self.trend(index))
        starts[:, index] = values
        return self._refit(starts, [index] * len(values))

    def root_deviance(self, refits: Optima) -> Floats:
        """How far each refit lies below the peak."""
        roots: Floats = np.sqrt(2 * np.maximum(self.top - refits.value, 0))
        return roots

    def trend(self, index: int) -> Floats:
        """How all parameters move near the peak, per unit of one of them."""
        variance = self.covariance[index, index]
        if not variance:  # on a bound or a plateau, it moves alone
            alone: Floats = np.eye(len(self.peak))[index]
            return alone
        trend: Floats = self.covariance[index] / variance
        return trend

    def first_guess(self, index: int, radius: float) -> float:
        """Where the root deviance would be ``radius``, if the log-likelihood were quadratic."""
        if variance := abs(self.covariance[index, index]):
            return float(radius * np.sqrt(variance))
        # On a bound the log-likelihood falls at once, by its slope.
        slope = abs(self.gradient[index])
        if fall := slope + np.sqrt(slope**2 + radius**2 * max(self.information[index, index], 0)):
            return float(radius**2 / fall)
        return _BLIND_STEP / max(float(self.objective.reach[index]), 1)

    def _refit(self, starts: Floats, held: Sequence[int]) -> Optima:
        """Climb from each start and from ``elsewhere`` with that parameter held, and keep the best."""
        others = self.free & (np.arange(len(self.peak)) != np.array(held)[:, None])
        every = np.vstack([starts, *(np.where(others, other, starts) for other in self.elsewhere)])
        n_tries = 1 + len(self.elsewhere)
        found = maximise(
            self.objective,
            np.clip(every, self.objective.lower, self.objective.upper),
            np.tile(others, (n_tries, 1)),
            tolerance=_TOLERANCE,
            most_steps=self.most_steps,
        )
        values = np.where(np.isfinite(found.value), found.value, _FAILED)
        best = values.reshape(n_tries, -1).argmax(axis=0) * len(starts) + np.arange(len(starts))
        return Optima(
            found.parameters[best],
            values[best],
            found.information[best],
            found.converged[best],
            found.diverged[best],
        )


class _Side:
    """The search for one limit.

    It keeps the distance and the root deviance of the farthest point that was found ``inside`` the interval,
    and of the next one ``outside``.
    """

    def __init__(self, profile: Profile, index: int, sign: int, radius: float, precision: float) -> None:
        self.index = index
        self.sign = sign
        self.radius = radius
        self.precision = precision
        bounds = profile.objective.upper if sign > 0 else profile.objective.lower
        self.room = float(abs(bounds[index] - profile.peak[index]))
        self.guess = profile.first_guess(index, radius)
        self.anchor = profile.peak  # the parameters at the point inside
        self.trend = sign * profile.trend(index)
        self.inside = 0.0
        self.inside_root = 0.0
        self.outside = np.inf
        self.outside_root = np.inf

    @property
    def done(self) -> bool:
        return (
            self.inside >= self.room
            or self.outside_root - self.inside_root < self.precision * self.radius
            or self.outside - self.inside < _NARROW * self.inside
        )

    def crossing(self) -> float:
        """The limit's distance from the peak, by a straight line between the two points."""
        if np.isinf(self.outside):
            return self.room
        share = (self.radius - self.inside_root) / (self.outside_root - self.inside_root)
        return float(self.inside + share * (self.outside - self.inside))

    def proposals(self, fan: Floats) -> Floats:
        """The next distances to try: between the two points, or else ever farther out."""
        if np.isfinite(self.outside):
            return np.linspace(self.inside, self.outside, len(fan) + 2)[1:-1]
        distances: Floats
        if self.inside:
            # Reach the farther, the more the likelihood has yet to fall, and the more points there are.
            farthest = 1.1 + 3 * len(fan) * (1 - self.inside_root / self.radius)
            distances = self.inside * np.geomspace(1, farthest, len(fan) + 1)[1:]
        else:
            distances = min(self.guess, self.room / fan.mean()) * fan
        within: Floats = np.minimum(distances, self.room)
        return within

    def starts(self, distances: Floats) -> Floats:
        """Points on the line along which the other parameters have so far moved."""
        starts: Floats = self.anchor + np.outer(distances - self.inside, self.trend)
        return starts

    def update(self, distances: Floats, roots: Floats, parameters: Floats) -> None:
        """Take in refits at these distances, which rise."""
        within = np.flatnonzero(roots < self.radius)
        if len(within):
            last = within[-1]
            self.trend = (parameters[last] - self.anchor) / (distances[last] - self.inside)
            self.inside = distances[last]
            self.inside_root = roots[last]
            self.anchor = parameters[last]
        beyond = np.flatnonzero(distances > self.inside)
        if len(beyond):
            self.outside = distances[beyond[0]]
            self.outside_root = roots[beyond[0]]
