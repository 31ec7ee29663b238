"""The number of matches between frames: counting it, and what is known of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.trials import Trials
from idealobserver.dots.ideal.distributions import Counts, binomial, hypergeometric, log_falling, mixture
from idealobserver.dots.stimulus.display import Display, Numbers, check_coherences, finite_numbers
from idealobserver.dots.stimulus.field import displacement_vectors
from idealobserver.dots.stimulus.trials import dot_trials


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What an observer takes the stimulus to be. Left out, each is what the ensemble really draws from."""

    coherences: Numbers | None = None
    displacements: Numbers | None = None
    directions_deg: Numbers | None = None
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        for name in ("coherences", "displacements", "directions_deg"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(finite_numbers(values, name).tolist()))
        if self.coherences is not None:
            check_coherences(self.coherences)
        if not 0 <= self.tolerance < np.inf:
            raise InputError(
                f"`tolerance` is {self.tolerance}. Give a radius in degrees, or 0 for exact matches."
            )


def stimulus_of(trials: Trials) -> Display:
    """The stimulus of trials that fit its description."""
    shown = dot_trials(trials)
    dots, positions = shown.stimulus, shown.positions
    if dots is None:
        raise InputError(
            "This observer must know the stimulus. Describe it with its options, or `read_dots`' `stimulus`."
        )
    if positions.shape[1:4] != (dots.n_intervals, dots.n_frames, dots.n_dots):
        raise InputError(
            f"The trials hold (intervals, frames, dots) = {positions.shape[1:4]}, but the stimulus "
            f"has the task `{dots.task}`, {dots.n_frames} frames and {dots.n_dots} dots. Describe "
            "it as it was shown."
        )
    # Made dots are in place. NaN, where recorded ones are missing, fails this too.
    if shown.moves is None and not (np.abs(positions) <= np.array(dots.field[:2]) * 0.501).all():
        raise InputError(
            "Some dots are missing, or lie outside the stimulus's aperture. This observer needs "
            "every dot, in degrees from the centre."
        )
    return dots


class Matches:
    """Counts of matches for one stimulus, as an observer with this knowledge models them.

    Attributes
    ----------
    vectors : array, shape (n_directions, n_lengths, 2)
        The displacements that are tried.
    n_positions : float
        Q: the number of cells, or of windows of tolerance that fit in the aperture.
    windowed : bool
        Whether a window can hold several dots. Pairs are then counted, and taken to be independent.
    """

    def __init__(self, dots: Display, knowledge: Knowledge) -> None:
        self.dots, self.n_dots, field = dots, dots.n_dots, dots.field
        if dots.task == "report" or (dots.task == "direction" and knowledge.directions_deg is not None):
            raise InputError(
                "This observer chooses among a task's own directions, and reports no others. Use "
                "`task='direction'`, with the alternatives in the stimulus's `direction_deg`."
            )
        if knowledge.tolerance >= min(field.width, field.height) / 2:
            raise InputError(
                f"A `tolerance` of {knowledge.tolerance:g}° covers the display. Give a smaller radius."
            )
        self.coherences = np.atleast_1d(
            dots.coherence if knowledge.coherences is None else knowledge.coherences
        )
        lengths = finite_numbers(
            dots.displacement if knowledge.displacements is None else knowledge.displacements, "displacements"
        )
        directions = (
            dots.directions
            if knowledge.directions_deg is None
            else finite_numbers(knowledge.directions_deg, "directions_deg")
        )
        if not 0 < lengths.min() <= lengths.max() < dots.size:
            raise InputError("`displacements` must be above 0, and below the display's size.")
        self.vectors = displacement_vectors(field, lengths, directions)
        self.windowed = knowledge.tolerance > field.precision and knowledge.tolerance >= 0.999 * field.pitch
        self.radius = knowledge.tolerance + 1e-3 * field.pitch if self.windowed else field.precision
        if field.pitch:
            steps = (
                np.arange(-int(self.radius / field.pitch), int(self.radius / field.pitch) + 1) * field.pitch
            )
            self.n_positions = field.n_cells / (np.hypot(steps[:, None], steps) <= self.radius).sum()
        else:
            self.n_positions = field.area / (np.pi * self.radius**2)

    @property
    def modelled(self) -> bool:
        """Whether chance matches come as the formulas here assume."""
        return self.dots.noise == "position" and self.dots.field.wraps

    @property
    def on_target(self) -> bool:
        """Whether the displacements tried are just the true one, or a direction task's two."""
        alternatives = (2 if self.dots.task == "direction" else 1, 1, 2)
        return self.vectors.shape == self.dots.vectors.shape == alternatives and np.allclose(
            self.vectors, self.dots.vectors
        )

    def count(self, trials: Trials, *, tracks: bool = False) -> tuple[Ints, Ints]:
        """ψ, and the dots that stay inside: (trial, interval, direction, length, pair of frames)."""
        if self.dots.jitter and not self.windowed:
            raise InputError(
                "Jittered dots never match exactly. Give a `tolerance` of about twice the jitter."
            )
        positions = dot_trials(trials).positions
        movies = positions.reshape(-1, *positions.shape[2:])
        found = self._count_within(self.radius, movies, tracks)
        if dot_trials(trials).moves is None and not (self.windowed or self.dots.positions):
            self._check_rounding(movies)
        counts, inside = (each.reshape(*positions.shape[:2], *self.vectors.shape[:2], -1) for each in found)
        return counts, inside

    def _count_within(self, radius: float, movies: Floats, tracks: bool = False) -> tuple[Ints, Ints]:
        from idealobserver.dots.stimulus.kernels import count_matches

        steps = self.vectors.reshape(-1, 2)
        return count_matches(movies, steps, self.dots.field, radius, int(self.dots.interleave), tracks)

    def _check_rounding(self, movies: Floats) -> None:
        """Refuse recorded dots that nearly match far more often than chance allows, but not exactly."""
        dots, wide = self.dots, self.dots.size / 200
        exact, near = (self._count_within(radius, movies)[0] for radius in (self.radius, wide))
        chance = near.size * dots.n_dots**2 * np.pi * wide**2 / dots.field.area
        if (near - exact).sum() > chance + 5 * np.sqrt(chance) + 0.05 * exact.sum() and self.modelled:
            raise InputError(
                "These dots nearly match, but not exactly: their positions were rounded. Give the observer a "
                "`tolerance` of about twice the rounding, in degrees."
            )

    @cached_property
    def survival(self) -> float:
        """The chance that a signal dot lives, and lands within the tolerance."""
        landing = -np.expm1(-0.5 * (self.radius / self.dots.jitter) ** 2) if self.dots.jitter else 1
        return float(landing * (1 - 1 / (self.dots.lifetime or np.inf)))

    def step(self, n_signal: int) -> Counts:
        """The distribution of ψ at one step. It is approximate where dots leave without wrapping."""
        field, n_dots, length = self.dots.field, self.n_dots, np.linalg.norm(self.vectors, axis=-1).mean()
        staying = 1 if field.wraps else max(1 - length * field.height / field.area, 0)
        inside, parts = round(n_dots * staying), []
        for found, chance in binomial(n_signal, self.survival * staying).items():
            if self.windowed:
                by_chance = binomial(max(inside * n_dots - found, 0), 1 / self.n_positions)
            else:
                by_chance = hypergeometric(self.n_positions - found, max(inside - found, 0), n_dots - found)
            parts.append((by_chance + found, chance))
        return mixture(parts)

    def tracks(self, n_signal: int, n_steps: int) -> Counts:
        """The distribution of K, the complete tracks over some steps, when the same dots carry the signal."""
        counts, total = Counts(self.n_dots - n_signal, np.ones(1)), self.n_positions - n_signal
        for _ in range(n_steps):
            counts = mixture(
                (hypergeometric(total, left, self.n_dots - n_signal), chance)
                for left, chance in counts.items()
            )
        return counts + n_signal

    def log_ratio(self, n_signal: int, counts: Ints, inside: Ints) -> Floats:
        """The log of Lu and Yuille's Λ = (Q)ₛ(ψ)ₛ / ((N)ₛ)² for one step.

        It is averaged over the signal dots that show. ``inside`` counts the dots that stay in view.
        """
        logs = np.empty(len(counts))
        for n_inside in np.unique(inside).tolist():
            showing = hypergeometric(self.n_dots, n_inside, n_signal)
            if self.survival < 1:
                showing = binomial(n_signal, self.survival * n_inside / self.n_dots)
            rows, terms = inside == n_inside, []
            for found, chance in showing.items():
                if self.windowed:
                    scale = found * np.log(self.n_positions) - log_falling(
                        max(n_inside * self.n_dots, found), found
                    )
                else:
                    scale = (
                        log_falling(self.n_positions, found)
                        - log_falling(max(n_inside, found), found)
                        - log_falling(self.n_dots, found)
                    )
                terms.append(np.log(chance) + scale + log_falling(counts[rows], found))
            logs[rows] = logsumexp(terms, axis=0)
        return logs

    def track_log_ratio(self, n_signal: int, tracks: Ints, n_steps: int | Ints) -> Floats:
        """The log of Λ = [(K)ₛ/(N)ₛ] [(Q)ₛ/(N)ₛ]^steps."""
        ways = log_falling(self.n_dots, n_signal)
        logs: Floats = (
            log_falling(tracks, n_signal) - ways + n_steps * (log_falling(self.n_positions, n_signal) - ways)
        )
        return logs
