"""The number of matches between frames: counting it, and what is known of it.

The symbols are those of Lu's slides: N dots, s of them signal, Q positions and ψ matches. (x)ₛ is the falling
factorial x (x − 1) … (x − s + 1).
"""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.dots.ideal.distributions import (
    Counts,
    binomial,
    certain,
    hypergeometric,
    log_falling,
    mixture,
)
from idealobserver.dots.ideal.knowledge import Knowledge
from idealobserver.dots.stimulus.display import Display, Numbers
from idealobserver.dots.stimulus.field import Field, displacement_vectors
from idealobserver.dots.stimulus.trials import dot_trials

# A share of a cell, so that rounding does not decide whether a cell on a window's rim is inside it.
_CELL_SLACK = 1e-3
# Recorded dots nearly match within this share of the display's side. They are taken to have been rounded
# if near matches exceed chance by this many standard deviations, and by this share of the exact matches.
_NEAR = 1 / 200
_EXCESS_IN_SDS = 5
_EXCESS_SHARE = 0.05


class Matches:
    """Counts of matches for one stimulus, as an observer with this knowledge models them.

    Attributes
    ----------
    coherences : array
        Those that the observer takes to be equally likely.
    vectors : array, shape (n_directions, n_lengths, 2)
        The displacements that are tried.
    windowed : bool
        Whether a window can hold several dots. Pairs are then counted, and taken to be independent.
    radius : float
        The distance within which dots match, in degrees.
    n_positions : float
        Q: the number of cells, or of windows of tolerance that fit in the aperture.
    """

    def __init__(self, dots: Display, knowledge: Knowledge) -> None:
        field = dots.field
        tolerance = knowledge.tolerance
        if dots.task == "report" or (dots.task == "direction" and knowledge.directions_deg is not None):
            raise InputError(
                "This observer chooses among a task's own directions, and reports no others. Use "
                f"{option('task', 'direction')}, with the alternatives in the stimulus's "
                f"{option('direction_deg')}."
            )
        if tolerance >= min(field.width, field.height) / 2:
            raise InputError(
                f"A {option('tolerance')} of {tolerance:g}° covers the display. Give a smaller radius."
            )
        lengths = _assumed(knowledge.displacements, dots.lengths)
        if not 0 < lengths.min() <= lengths.max() < dots.size:
            raise InputError("`displacements` must be above 0, and below the display's size.")

        self.dots = dots
        self.n_dots = dots.n_dots
        self.coherences = _assumed(knowledge.coherences, dots.coherences)
        directions = _assumed(knowledge.directions_deg, dots.directions)
        self.vectors = displacement_vectors(field, lengths, directions)
        self.windowed = tolerance > field.precision and tolerance >= (1 - _CELL_SLACK) * field.pitch
        self.radius = tolerance + _CELL_SLACK * field.pitch if self.windowed else field.precision
        self.n_positions = _n_windows(field, self.radius)

    @property
    def modelled(self) -> bool:
        """Whether matches come as the formulas here assume."""
        return self.dots.noise == "position" and self.dots.field.wraps and not self.dots.varying_signal

    @property
    def on_target(self) -> bool:
        """Whether the displacements tried are just the true one, or a direction task's two."""
        n_directions = 2 if self.dots.task == "direction" else 1
        if not self.vectors.shape == self.dots.vectors.shape == (n_directions, 1, 2):
            return False
        return np.allclose(self.vectors, self.dots.vectors)

    @property
    def exact(self) -> bool:
        """Whether the counts have their exact distributions, and the observer looks where the signal is."""
        return self.modelled and self.on_target and self.survival == 1 and not self.windowed

    @cached_property
    def survival(self) -> float:
        """The chance that a signal dot lives, and lands within the tolerance."""
        chance = 1.0
        if self.dots.jitter:  # the length of a Gaussian error has Rayleigh's distribution
            chance *= float(-np.expm1(-0.5 * (self.radius / self.dots.jitter) ** 2))
        if self.dots.lifetime:
            chance *= 1 - 1 / self.dots.lifetime
        return chance

    def count(self, trials: Trials, *, tracks: bool = False) -> tuple[Ints, Ints]:
        """ψ, and the dots that stay inside: (trial, interval, direction, length, pair of frames)."""
        self._check_matchable()
        shown = dot_trials(trials)
        movies = shown.positions.reshape(-1, *shown.positions.shape[2:])
        counts, inside = self._count_within(self.radius, movies, tracks)
        was_recorded = shown.moves is None
        if was_recorded and self.modelled and not self.windowed and not self.dots.positions:
            self._check_rounding(movies)
        shape = (*shown.positions.shape[:2], *self.vectors.shape[:2], -1)
        return counts.reshape(shape), inside.reshape(shape)

    def _check_matchable(self) -> None:
        """Refuse a signal that the displacements tried would miss."""
        dots = self.dots
        if dots.sheets or dots.pattern != "translation":
            raise InputError(
                f"This observer looks for dots that all take one step, and does not know "
                f"{dots.varying_signal}. Use the slow-and-smooth observer."
            )
        if dots.jitter and not self.windowed:
            raise InputError(
                f"Jittered dots never match exactly. Give a {option('tolerance')} of about twice the jitter."
            )
        if dots.direction_sd and not self.windowed:
            raise InputError(
                f"Dots with a spread of directions never match exactly. Give a {option('tolerance')} of "
                "about twice that spread in radians, times the displacement."
            )

    def _count_within(self, radius: float, movies: Floats, tracks: bool = False) -> tuple[Ints, Ints]:
        from idealobserver.dots.stimulus.kernels import count_matches  # numba is slow to import

        steps = self.vectors.reshape(-1, 2)
        return count_matches(movies, steps, self.dots.field, radius, int(self.dots.interleave), tracks)

    def _check_rounding(self, movies: Floats) -> None:
        """Refuse recorded dots that nearly match far more often than chance allows, but not exactly."""
        near_radius = _NEAR * self.dots.size
        exact, _ = self._count_within(self.radius, movies)
        near, _ = self._count_within(near_radius, movies)
        by_chance = near.size * self.n_dots**2 * np.pi * near_radius**2 / self.dots.field.area
        allowed = by_chance + _EXCESS_IN_SDS * np.sqrt(by_chance) + _EXCESS_SHARE * exact.sum()
        if (near - exact).sum() > allowed:
            raise InputError(
                "These dots nearly match, but not exactly: their positions were rounded. Give the observer a "
                "`tolerance` of about twice the rounding, in degrees."
            )

    def step(self, n_signal: int) -> Counts:
        """The distribution of ψ at one step. It is approximate where dots leave without wrapping."""
        field = self.dots.field
        staying = 1.0
        if not field.wraps:
            length = np.linalg.norm(self.vectors, axis=-1).mean()
            staying = max(1 - length * field.height / field.area, 0)
        n_inside = round(self.n_dots * staying)
        parts = [
            (self._chance_matches(n_shown, n_inside) + n_shown, chance)
            for n_shown, chance in binomial(n_signal, self.survival * staying).items()
        ]
        return mixture(parts)

    def _chance_matches(self, n_shown: int, n_inside: int) -> Counts:
        """The distribution of the matches beyond those of the signal dots that show."""
        if self.windowed:
            n_pairs = max(n_inside * self.n_dots - n_shown, 0)
            return binomial(n_pairs, 1 / self.n_positions)
        return hypergeometric(self.n_positions - n_shown, max(n_inside - n_shown, 0), self.n_dots - n_shown)

    def tracks(self, n_signal: int, n_steps: int) -> Counts:
        """The distribution of K, the complete tracks over some steps, when the same dots carry the signal."""
        n_noise = self.n_dots - n_signal
        n_free = self.n_positions - n_signal
        by_chance = certain(n_noise)
        for _ in range(n_steps):
            by_chance = mixture(
                (hypergeometric(n_free, unbroken, n_noise), chance) for unbroken, chance in by_chance.items()
            )
        return by_chance + n_signal

    def log_ratio(self, n_signal: int, counts: Ints, inside: Ints) -> Floats:
        """The log of Lu and Yuille's Λ = (Q)ₛ(ψ)ₛ / ((N)ₛ)² for one step.

        It is averaged over the signal dots that show. ``inside`` counts the dots that stay in view.
        """
        logs = np.empty(len(counts))
        for n_inside in np.unique(inside).tolist():
            if self.survival < 1:
                showing = binomial(n_signal, self.survival * n_inside / self.n_dots)
            else:
                showing = hypergeometric(self.n_dots, n_inside, n_signal)
            rows = inside == n_inside
            terms = [
                np.log(chance) + self._log_scale(n_shown, n_inside) + log_falling(counts[rows], n_shown)
                for n_shown, chance in showing.items()
            ]
            logs[rows] = logsumexp(terms, axis=0)
        return logs

    def _log_scale(self, n_shown: int, n_inside: int) -> Floats:
        """The log of the part of Λ that does not depend on ψ."""
        if self.windowed:
            n_pairs = max(n_inside * self.n_dots, n_shown)
            scale: Floats = n_shown * np.log(self.n_positions) - log_falling(n_pairs, n_shown)
            return scale
        return (
            log_falling(self.n_positions, n_shown)
            - log_falling(max(n_inside, n_shown), n_shown)
            - log_falling(self.n_dots, n_shown)
        )

    def track_log_ratio(self, n_signal: int, tracks: Ints, n_steps: int | Ints) -> Floats:
        """The log of Λ = [(K)ₛ/(N)ₛ] [(Q)ₛ/(N)ₛ]^steps."""
        among_dots = log_falling(self.n_dots, n_signal)
        per_step = log_falling(self.n_positions, n_signal) - among_dots
        logs: Floats = log_falling(tracks, n_signal) - among_dots + n_steps * per_step
        return logs


def _assumed(known: Numbers | None, true: Floats) -> Floats:
    return true if known is None else np.array(known)


def _n_windows(field: Field, radius: float) -> float:
    """The aperture's size over that of a window of this radius: in cells on a lattice, and else in area."""
    if not field.pitch:
        return field.area / (np.pi * radius**2)
    reach = int(radius / field.pitch)
    offsets = np.arange(-reach, reach + 1) * field.pitch
    in_window = np.hypot(offsets[:, None], offsets) <= radius
    return float(field.n_cells / in_window.sum())
